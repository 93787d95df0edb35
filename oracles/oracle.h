// Oracles are pure: they read a trial's observations and add to its judgements.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "backends/target.h"
#include "oracles/truth.h"
#include "oracles/verdict.h"

namespace ulpfuzz {

struct Evidence {
  const Trial& trial;
  // One of each for every target.
  const std::vector<const TargetInfo*>& targets;
  const std::vector<Observation>& observations;
  Truth& truth;
};

class Oracle {
 public:
  virtual ~Oracle() = default;
  // Else it is asked about near misses too.
  [[nodiscard]] virtual bool needs_valid_call() const { return true; }
  // `judgements` has one for every target, with what earlier oracles said.
  virtual void judge(const Evidence& evidence, std::vector<Judgement>& judgements) const = 0;
};

// A valid call must not kill, hang, trip an internal assert or exhaust memory.
std::unique_ptr<Oracle> crash_oracle();
// Inputs, guard bytes and the gaps of strided outputs must stay as they were.
std::unique_ptr<Oracle> memory_oracle();
// Each target's shapes, dtypes and values are held to the formula.
std::unique_ptr<Oracle> reference_oracle();
// Targets are held to each other where the reference has not said who is wrong.
std::unique_ptr<Oracle> differential_oracle();
// A result and its twin must agree, and an op's checks must hold.
std::unique_ptr<Oracle> metamorphic_oracle();
// A derivative is held to that of the formula, and to its twin.
std::unique_ptr<Oracle> gradient_oracle();

// The reference oracle's work on one target's outputs, and the part of it that reads only the op's checks.
void judge_by_formula(const Trial& trial, const Returned& returned, const Profile& profile, Truth& truth,
                      Judgement& judgement);
void judge_checks(const Trial& trial, const Returned& returned, const Profile& profile, Truth& truth,
                  Judgement& judgement);

// The reference oracle's word on every element of an output of the right form, with its true value.
using ElementVisitor = std::function<void(std::int64_t flat, const ElementFit& fit, Number expected)>;
void judge_each_element(const Trial& trial, const Returned& returned, const Profile& profile, Truth& truth,
                        const ElementVisitor& visit);

// No names means all.
bool is_chosen(OracleName oracle, const std::vector<OracleName>& names);
// In the order to run them.
std::vector<std::unique_ptr<Oracle>> make_oracles(const std::vector<OracleName>& names);

}  // namespace ulpfuzz
