#include "engine/triage/library_names.h"

#include <gtest/gtest.h>

#include "tests/generate/shipped_cases.h"

namespace ulpfuzz {
namespace {

std::string id_name_for(const Binding& binding, const Trigger& trigger = {}) {
  return library_name_of({.bindings = {&binding}}, trigger);
}

TEST(LibraryNames, AnIdNamesTheFunctionThatCanHaveItsTrigger) {
  const Binding& copy = shipped_binding("torch.narrow_copy");
  EXPECT_EQ(id_name_for(copy, {.has_out = true}), "narrow_copy");
  EXPECT_EQ(id_name_for(copy), "narrow");
  EXPECT_EQ(id_name_for(shipped_binding("torch.optim.AdamW")), "Adam");
  EXPECT_EQ(id_name_for(shipped_binding("torch.special.ndtr")), "");
}

TEST(LibraryNames, NoFunctionNamesTheBugsOfUnlikeOnes) {
  EXPECT_EQ(id_name_for(shipped_binding("torch.optim.lr_scheduler.StepLR")), "");
}

TEST(LibraryNames, EveryApiOfAnOpGivesOneNameThatTheLibraryHas) {
  int renamed = 0;
  for (const Binding& binding : shipped_catalog().bindings()) {
    const std::vector<const Binding*>& all = binding.op->shipped_bindings;
    const std::string name = id_name_for(binding);
    EXPECT_EQ(name, id_name_for(*all.front())) << binding.api;
    if (name.empty()) continue;
    ++renamed;
    EXPECT_TRUE(std::ranges::any_of(all, [&](const Binding* each) {
      return each->api.ends_with("." + name);
    })) << name;
  }
  EXPECT_GT(renamed, 0);
}

TEST(LibraryNames, EveryOpsCallIsShown) {
  for (const Binding* binding : first_bindings()) {
    if (is_bulky(*binding->op)) continue;
    const std::string call = library_call_of(tests_of(*binding, 1).front());
    EXPECT_NE(call.find(binding->callee), std::string::npos) << binding->op->name << ": " << call;
  }
}

}  // namespace
}  // namespace ulpfuzz
