#include "oracles/policy.h"

#include "oracles/relaxations.h"

namespace ulpfuzz {
namespace {

std::vector<const Relaxation*> relaxations_for(Relaxation::Scope scope) {
  std::vector<const Relaxation*> rows;
  for (const Relaxation& row : all_relaxations()) {
    if (row.scope == Relaxation::Scope::kAll || row.scope == scope) rows.push_back(&row);
  }
  return rows;
}

}  // namespace

bool is_chosen(OracleName oracle, const std::vector<OracleName>& names) {
  return names.empty() || std::ranges::count(names, oracle) > 0;
}

Policy library_policy(std::vector<OracleName> oracles) {
  return {std::move(oracles), relaxations_for(Relaxation::Scope::kAll)};
}

Policy kernel_policy(std::vector<OracleName> oracles) {
  return {.oracles = std::move(oracles),
          .relaxations = relaxations_for(Relaxation::Scope::kKernels),
          .is_asked_about = true,
          .has_hidden_steps = true};
}

Policy for_own_calls(Policy policy) {
  policy.is_asked_about = policy.has_given_values = policy.samples = policy.measures_accuracy = true;
  return policy;
}

}  // namespace ulpfuzz
