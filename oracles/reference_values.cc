#include "oracles/reference_values.h"

#include <algorithm>

#include "oracles/sample_places.h"

namespace ulpfuzz {
namespace {

// Where sampling is allowed, an output is computed whole up to about a quarter of a second, or in
// multiprecision up to a few seconds.
constexpr Extended kMostWholeWork = 1'500'000;
constexpr Extended kMostPreciseWork = 100'000;
// Sampling stops at kSamplingWork once it has a few elements. One loss over a large batch may need far more.
constexpr std::int64_t kSamplingWork = 3'000'000;
constexpr std::int64_t kMostSamplingWork = 200'000'000;
constexpr std::size_t kFewestSampled = 4;

}  // namespace

std::optional<std::vector<Array<Extended>>> ReferenceValues::compute(const std::vector<NodeId>& roots,
                                                                     const std::vector<Tensor>* observed,
                                                                     const Profile& profile) {
  Precision precision = precision_;
  const auto is_constant = [](const SharedTensor& each) { return each->count() <= 1 || is_uniform(*each); };
  if (samples_) {
    Extended work = 0;
    for (const NodeId root : roots) work += test_.formula.graph.work_for(root);
    const Extended most = test_.formula.graph.is_recurrent() ? Budget::kMostWork : kMostWholeWork;
    if (work > most && !std::ranges::all_of(inputs_, is_constant)) return std::nullopt;
    if (work > kMostPreciseWork) precision = Precision::kExtended;
  }
  has_used_extended_ = has_used_extended_ || precision == Precision::kExtended;
  Budget budget;
  auto arrays = evaluate({test_.formula.graph, inputs_, observed, profile, budget}, roots, precision);
  work_ += budget.spent();
  return arrays;
}

ReferenceValues::OfProfile& ReferenceValues::known_for(const Profile& profile) {
  const auto found = std::ranges::find(known_, profile, &OfProfile::profile);
  return found != known_.end() ? *found : known_.emplace_back(OfProfile{profile});
}

const Array<Extended>* ReferenceValues::of(NodeId node, const Profile& profile) {
  if (!node) return nullptr;
  const auto [known, is_new] = known_for(profile).arrays.try_emplace(node.index);
  if (is_new) known->second = compute({node}, nullptr, profile);
  return known->second ? &known->second->front() : nullptr;
}

std::optional<Bounded<Extended>> ReferenceValues::at(NodeId node, const Index& index,
                                                     const Profile& profile) {
  if (const Array<Extended>* whole = of(node, profile)) return whole->at(index);
  if (!node) return std::nullopt;
  const std::int64_t place = wrapped_position(index, test_.formula.graph[node].shape);
  const Samples one = sample(node, {place}, nullptr, profile, known_for(profile).memo);
  return one.empty() ? std::nullopt : std::optional(one.front().second);
}

Samples ReferenceValues::sample(NodeId node, const std::vector<std::int64_t>& places,
                                const std::vector<Tensor>* observed, const Profile& profile, Memo& memo) {
  Samples samples;
  // The sampler would compute each earlier step again for every path that leads to it.
  if (test_.formula.graph.is_recurrent()) return samples;
  has_used_extended_ = has_used_extended_ || samples_;
  Budget budget(kMostSamplingWork);
  while (samples_ && samples.size() < places.size() &&
         (budget.spent() < kSamplingWork ||
          (samples.size() < kFewestSampled && budget.spent() < kMostSamplingWork / 8))) {
    const std::size_t count = std::min(samples.size() / 2 + 1, places.size() - samples.size());
    const auto next = places.begin() + std::ssize(samples);
    const std::vector<std::int64_t> batch(next, next + static_cast<std::ptrdiff_t>(count));
    const auto elements =
        evaluate_at({test_.formula.graph, inputs_, observed, profile, budget}, node, batch, memo);
    if (!elements) break;
    for (std::size_t i = 0; i < count; ++i) samples.emplace_back(batch[i], (*elements)[i]);
  }
  work_ += budget.spent();
  return samples;
}

std::vector<const Tensor*> ReferenceValues::results_for(std::size_t output) const {
  std::vector<const Tensor*> results;
  for (const Observation& observation : observations_) {
    const auto* returned = std::get_if<Returned>(&observation);
    if (returned != nullptr && output < returned->outputs.size() &&
        returned->outputs[output].shape == test_.formula.outputs[output].shape)
      results.push_back(&returned->outputs[output]);
  }
  return results;
}

const Samples& ReferenceValues::samples_of(std::size_t output, const Profile& profile) {
  OfProfile& known = known_for(profile);
  const auto [entry, is_new] = known.samples.try_emplace(output);
  const Output& wanted = test_.formula.outputs[output];
  if (!is_new || !samples_ || !wanted.reference) return entry->second;
  return entry->second =
             sample(wanted.reference, sample_places(element_count(wanted.shape), results_for(output)),
                    nullptr, profile, known.memo);
}

Samples ReferenceValues::samples_given(NodeId node, const std::vector<Tensor>& observed,
                                       const Profile& profile) {
  if (!samples_) return {};
  Memo memo;
  return sample(node, sample_places(element_count(test_.formula.graph[node].shape), {}), &observed, profile,
                memo);
}

}  // namespace ulpfuzz
