#include "oracles/oracle.h"

namespace ulpfuzz {

void judge_ending(const Witness& witness, Judgement& judgement) {
  const auto fail = [&](Symptom symptom, Evidence evidence) {
    judgement.add({Outcome::kFail, OracleName::kCrash, symptom, std::move(evidence)});
  };
  if (const auto* crashed = std::get_if<Crashed>(&witness.observation)) {
    fail(crashed->cause == kOutOfMemory ? Symptom::kRunsOutOfMemory : Symptom::kKilled, *crashed);
  } else if (const auto* hung = std::get_if<TimedOut>(&witness.observation)) {
    fail(Symptom::kHang, *hung);
  } else if (const auto* raised = std::get_if<Raised>(&witness.observation);
             raised != nullptr && raised->is_internal_assert) {
    fail(Symptom::kAssert, *raised);
  }
}

}  // namespace ulpfuzz
