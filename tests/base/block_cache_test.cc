#include "core/base/block_cache.h"

#include <gtest/gtest.h>

#include <cstring>
#include <thread>

namespace ulpfuzz {
namespace {

TEST(BlockCache, HandsOutTheLastBlockOfASizeWhicheverThreadTookIt) {
  void* foreign = nullptr;
  std::thread([&] { foreign = block_cache.take(17); }).join();
  std::thread([&] {
    void* own = block_cache.take(32);
    block_cache.give_back(own, 32);
    block_cache.give_back(foreign, 17);
    void* larger = block_cache.take(33);
    EXPECT_TRUE(larger != own && larger != foreign);
    EXPECT_EQ(std::memset(block_cache.take(32), 1, 32), foreign);
    block_cache.give_back(foreign, 32);
    block_cache.give_back(larger, 33);
  }).join();
}

}  // namespace
}  // namespace ulpfuzz
