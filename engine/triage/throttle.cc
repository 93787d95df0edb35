#include "engine/triage/throttle.h"

#include <fmt/format.h>
#include "engine/feedback/result_features.h"
#include "engine/generate/generator.h"
#include "engine/triage/extent.h"

namespace ulpfuzz {
namespace {

// Ends the key under which the memory holds the largest absolute error.
constexpr const char* kAbsolute = "|absolute";

// Returns cheap signs that two failures with one symptom may yet have different causes.
std::string circumstances(const TestCase& test, const Verdict& verdict) {
  std::string text = fmt::format(
      "{}|{}|{}",
      test.binding().form == CallVariant::kInplace || test.binding().form == CallVariant::kOut ? 1 : 0,
      test.drawn.elements() > kLongestShort, verdict.ratio() > 16);
  for (const Operand& operand : test.program.operands) {
    const Tensor& tensor = *operand.tensor;
    text += operand.layout == contiguous_layout(tensor.shape) ? "|" : "|strided";
    if (tensor.count() > 0 && is_about_element(verdict.symptom))
      text += std::to_string(region_of(tensor.at(wrapped_position(verdict.index, tensor.shape))));
  }
  return text;
}

std::string sighting_key(const std::string& manifestation, TargetSet targets, DType dtype) {
  return fmt::format("{}|{}|{}", manifestation, targets, format_of(dtype).kernel_class);
}

// The keys under which one failure is counted, from the coarsest to the finest.
struct SightingKeys {
  SightingKeys(const TestCase& test, const Evaluation& evaluation, const Verdict& verdict,
               const Policy& policy) {
    const std::string manifestation = key_of(manifestation_of(test, verdict));
    const TargetSet targets = targets_key(evaluation, verdict, policy);
    any_dtype = fmt::format("{}|{}", manifestation, targets);
    with_dtype = sighting_key(manifestation, targets, test.drawn.dtype());
    with_circumstances = with_dtype + circumstances(test, verdict);
  }

  std::string any_dtype;
  std::string with_dtype;
  std::string with_circumstances;
};

std::array<std::string, 3> keys_of(const Failure& failure, const Policy& policy) {
  const SightingKeys keys(failure.test, failure.evaluation, failure.verdict, policy);
  return {keys.any_dtype, keys.with_dtype, keys.with_circumstances};
}

}  // namespace

void Throttle::earn(const Op& op, Cost cost) {
  // Suspects get a tenth of the search's cost, chains a quarter, and the histories of crashes a twentieth.
  constexpr std::array<Cost, 3> kParts = {10, 4, 20};
  const std::lock_guard lock(mutex_);
  // Investigating repeated symptoms gets a quarter of what the op's search costs.
  credit_of_op_[&op] += cost / 4;
  for (std::size_t i = 0; i < kParts.size(); ++i) credit_[i] += cost / kParts[i];
}

bool Throttle::can_afford(Purpose purpose) const {
  const std::lock_guard lock(mutex_);
  return credit_[static_cast<std::size_t>(purpose)] >= 0;
}

void Throttle::charge(Purpose purpose, Cost cost) {
  const std::lock_guard lock(mutex_);
  credit_[static_cast<std::size_t>(purpose)] -= cost;
}

bool Throttle::admits(const TestCase& test, const Evaluation& evaluation, const Verdict& verdict,
                      const Policy& policy, bool is_last) {
  const bool is_suspect = verdict.outcome != Outcome::kFail;
  // A `diff` reports only differences, and its change log already covers errors inside the hard bound.
  const bool has_sides = policy.has_sides();
  if (is_suspect && (is_last || !can_afford(Purpose::kSuspects) ||
                     (has_sides && verdict.oracle != OracleName::kDifferential)))
    return false;
  const SightingKeys keys(test, evaluation, verdict, policy);
  const std::lock_guard lock(mutex_);
  // Suspects and calls that may be invalid are the least urgent, and each try of an invalid call costs a
  // worker, so only the first sighting is investigated.
  if (is_suspect || test.may_be_invalid()) return seen_.sightings[keys.any_dtype]++ == 0;
  if (const ErrorSize size = error_size(test, evaluation, verdict); std::isfinite(size.ulps)) {
    for (const auto& [key, error] :
         {std::pair(keys.with_dtype, size.ulps), {keys.with_dtype + kAbsolute, size.absolute}})
      seen_.worst_ulps[key] = std::max(seen_.worst_ulps[key], error);
  }
  if (has_sides && passing_targets(evaluation, verdict) == 0)
    return seen_.sightings[evaluation.is_unanimous() ? keys.any_dtype : keys.with_dtype]++ == 0 && !is_last;
  const bool is_new = seen_.sightings[keys.with_dtype]++ == 0;
  if (!is_new && (is_last || credit_of_op_[&test.op()] < 0)) return false;
  // A known cause may hide another, so the same circumstances are looked at again, ever more rarely.
  const auto seen = static_cast<std::uint64_t>(++seen_.sightings[keys.with_circumstances]);
  return std::has_single_bit(seen) && std::countr_zero(seen) % 3 == 0;
}

bool Throttle::is_new_chain(const TestCase& chain) {
  const std::lock_guard lock(mutex_);
  return seen_.sightings["chain|" + key_of(manifestation_of(chain, {}))]++ == 0;
}

void Throttle::open(const Failure& failure, const Policy& policy) {
  const std::lock_guard lock(mutex_);
  for (const std::string& key : keys_of(failure, policy)) open_.insert(key);
}

void Throttle::close(const Failure& failure, const Policy& policy, Cost cost) {
  if (failure.verdict.outcome != Outcome::kFail) charge(Purpose::kSuspects, cost);
  const std::lock_guard lock(mutex_);
  for (const std::string& key : keys_of(failure, policy)) open_.erase(open_.find(key));
  if (failure.verdict.outcome == Outcome::kFail) credit_of_op_[&failure.test.op()] -= cost;
}

void Throttle::add_errors(Finding& finding) const {
  const std::lock_guard lock(mutex_);
  for (const DType dtype : finding.dtypes) {
    const std::string key = sighting_key(finding.sighting, finding.targets, dtype);
    const auto ulps = seen_.worst_ulps.find(key);
    const auto absolute = seen_.worst_ulps.find(key + kAbsolute);
    if (ulps != seen_.worst_ulps.end())
      note_error(finding, dtype,
                 {ulps->second, absolute == seen_.worst_ulps.end() ? kInfinity : absolute->second});
  }
}

Throttle::Memory Throttle::memory() const {
  const std::lock_guard lock(mutex_);
  Memory memory = seen_;
  for (const std::string& key : open_) memory.sightings.erase(key);
  return memory;
}

void Throttle::recall(Memory memory) {
  const std::lock_guard lock(mutex_);
  seen_ = std::move(memory);
}

}  // namespace ulpfuzz
