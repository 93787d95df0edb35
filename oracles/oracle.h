// The oracles, which oracles/judge.cc runs in order. Each is pure, and adds to the judgements that it is
// given.
#pragma once

#include <functional>
#include <vector>
#include "oracles/policy.h"
#include "oracles/reference_values.h"

namespace ulpfuzz {

// One target's run of a test case, as an oracle sees it.
struct Witness {
  const TestCase& test;
  const Policy& policy;
  ReferenceValues& reference;
  const Profile& profile;
  const Observation& observation;

  // Null where the call did not return.
  [[nodiscard]] const Returned* returned() const { return std::get_if<Returned>(&observation); }
};

// A call must not kill its process, hang, trip an internal assert or exhaust memory.
void judge_ending(const Witness& witness, Judgement& judgement);
// Inputs, guard bytes and the gaps of strided outputs must stay as they were.
void judge_memory(const Witness& witness, Judgement& judgement);
// These three are for a call that returned. The first holds its shapes, dtypes and values to the formula, the
// second tests only the op's checks, and the third holds the result to its twin.
void judge_by_formula(const Witness& witness, Judgement& judgement);
void judge_checks(const Witness& witness, Judgement& judgement);
void judge_twin(const Witness& witness, Judgement& judgement);
// Holds the targets to each other, where no other oracle has said which is wrong.
void judge_peers(const std::vector<Witness>& witnesses, std::vector<Judgement>& judgements);

// Gives `visit` what `judge_by_formula` finds for every element, with its reference value.
using ElementVisitor = std::function<void(std::int64_t flat, const ElementOutcome& outcome, Number expected)>;
void judge_each_element(const Witness& witness, const ElementVisitor& visit);

}  // namespace ulpfuzz
