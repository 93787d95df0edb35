#include "core/cases/choice_map.h"

#include <gtest/gtest.h>

#include <map>

#include "core/cases/random.h"

namespace ulpfuzz {
namespace {

TEST(ChoiceMap, KeepsTheEntriesAndTheOrderOfAMap) {
  Random random(1);
  ChoiceMap flat;
  std::map<std::string, Choice> tree;
  for (int step = 0; step < 3000; ++step) {
    std::string name;
    for (std::int64_t left = random.between(0, 3); left > 0; --left)
      name += random.one_of({'s', '[', '.', '\xc3'});
    ASSERT_EQ(flat.contains(name), tree.contains(name));
    if (random.chance(0.4)) {
      ASSERT_EQ(flat.erase(name), tree.erase(name));
    } else {
      flat[name].value = tree[name].value = step;
    }
    ASSERT_TRUE(std::ranges::equal(ChoiceMap(flat), tree, [](const auto& a, const auto& b) {
      return a.first == b.first && a.second == b.second;
    }));
  }
  EXPECT_THROW(flat.at("missing"), std::out_of_range);
}

}  // namespace
}  // namespace ulpfuzz
