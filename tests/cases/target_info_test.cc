#include "core/cases/target_info.h"

#include <gtest/gtest.h>

namespace ulpfuzz {
namespace {

bool is_older_version(const std::string& a, const std::string& b) {
  return is_older({"a", "torch", a}, {"b", "torch", b});
}

TEST(Versions, AreInTheOrderOfPep440) {
  const std::vector<std::string> versions = {"2.5.1+cu121",
                                             "2.6.0.dev20241101",
                                             "2.6.0.dev20241102+cpu",
                                             "2.6.0a0+git1a2b3c",
                                             "2.6.0a1",
                                             "2.6.0b1",
                                             "2.6.0rc1.dev3",
                                             "2.6.0rc1",
                                             "2.6.0-rc2",
                                             "2.6.0rc10",
                                             "2.6.0",
                                             "2.6.0.post1.dev1",
                                             "2.6.0.post1",
                                             "2.6.1.dev0",
                                             "2.10"};
  for (std::size_t i = 0; i < versions.size(); ++i) {
    for (std::size_t j = 0; j < versions.size(); ++j)
      EXPECT_EQ(is_older_version(versions[i], versions[j]), i < j) << versions[i] << " and " << versions[j];
  }
}

TEST(Versions, ALocalPartOrATrailingZeroMakesNoDifference) {
  for (const std::string same : {"2.6", "2.6.0+cpu", "2.6.0+a1.dev2"})
    EXPECT_FALSE(is_older_version(same, "2.6.0") || is_older_version("2.6.0", same)) << same;
}

TEST(Versions, ANightlyBelongsToItsRelease) { EXPECT_EQ(release_of("2.6.0.dev20241101"), release_of("2.6")); }

}  // namespace
}  // namespace ulpfuzz
