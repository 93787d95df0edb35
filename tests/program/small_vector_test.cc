#include "core/program/small_vector.h"

#include <gtest/gtest.h>

#include "core/cases/random.h"

namespace ulpfuzz {
namespace {

TEST(SmallVector, ActsAsAVectorOnBothSidesOfItsInlineSize) {
  Random random(1);
  for (int round = 0; round < 500; ++round) {
    SmallVector<int, 3> small;
    std::vector<int> plain;
    for (int step = 0; step < 20; ++step) {
      const std::int64_t at = random.between(0, std::ssize(plain));
      const std::int64_t edit = random.between(0, 4);
      if (edit == 0) {
        small.insert(small.begin() + at, step);
        plain.insert(plain.begin() + at, step);
      } else if (edit == 1) {
        small.erase(small.begin() + at / 2, small.begin() + at);
        plain.erase(plain.begin() + at / 2, plain.begin() + at);
      } else if (edit == 2) {
        small.resize(at + 2, step);
        plain.resize(at + 2, step);
      } else {
        SmallVector<int, 3> other(random.between(0, 6), -1);
        other = small;
        small = edit == 3 ? std::move(other) : SmallVector<int, 3>(small);
      }
      ASSERT_TRUE(std::ranges::equal(small, plain));
    }
  }
}

}  // namespace
}  // namespace ulpfuzz
