#include "oracles/oracle.h"

namespace ulpfuzz {

void judge_memory(const Witness& witness, Judgement& judgement) {
  if (witness.returned() == nullptr) return;
  const TestCase& test = witness.test;
  for (const Damage& damage : witness.returned()->damage) {
    // Only a description says which inputs a call may change.
    if (damage.is_inside_tensor && (test.may_be_invalid() || !test.outside_description.empty())) continue;
    judgement.add({Outcome::kFail,
                   OracleName::kMemory,
                   damage.is_inside_tensor ? Symptom::kChangedInput : Symptom::kStrayWrite,
                   BadWrite{test.program.operands[damage.operand].name},
                   damage.operand,
                   {damage.position}});
  }
}

}  // namespace ulpfuzz
