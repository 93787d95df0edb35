#include "oracles/truth.h"

#include <algorithm>

#include "oracles/sample_places.h"

namespace ulpfuzz {
namespace {

// A recorded call is computed whole up to about a quarter of a second, or at 200 bits a few seconds.
constexpr Wide kMostWholeWork = 1'500'000;
constexpr Wide kMostPreciseWork = 100'000;
// Sampling stops at the first, once it has a few elements. One loss over a large batch may need the second.
constexpr std::int64_t kSamplingWork = 3'000'000;
constexpr std::int64_t kMostSamplingWork = 200'000'000;
constexpr std::size_t kFewestSampled = 4;

}  // namespace

std::optional<std::vector<Array<Wide>>> Truth::compute(const std::vector<NodeId>& roots,
                                                       const std::vector<Tensor>* observed,
                                                       const Profile& profile) {
  Depth depth = depth_;
  const auto is_constant = [](const SharedTensor& each) { return each->count() <= 1 || is_uniform(*each); };
  if (trial_.is_recorded) {
    Wide work = 0;
    for (const NodeId root : roots) work += trial_.formula.graph.work_for(root);
    const Wide most = trial_.formula.graph.is_recurrent() ? Budget::kMostWork : kMostWholeWork;
    if (work > most && !std::ranges::all_of(inputs_, is_constant)) return std::nullopt;
    if (work > kMostPreciseWork) depth = Depth::kWide;
  }
  Budget budget;
  auto arrays = evaluate({trial_.formula.graph, inputs_, observed, profile, budget}, roots, depth);
  work_ += budget.spent();
  return arrays;
}

Truth::OfProfile& Truth::known_for(const Profile& profile) {
  const auto found = std::ranges::find(known_, profile, &OfProfile::profile);
  return found != known_.end() ? *found : known_.emplace_back(OfProfile{profile});
}

const Array<Wide>* Truth::of(NodeId node, const Profile& profile) {
  if (!node) return nullptr;
  const auto [known, is_new] = known_for(profile).arrays.try_emplace(node.index);
  if (is_new) known->second = compute({node}, nullptr, profile);
  return known->second ? &known->second->front() : nullptr;
}

std::optional<Bounded<Wide>> Truth::at(NodeId node, const Index& index, const Profile& profile) {
  if (const Array<Wide>* whole = of(node, profile)) return whole->at(index);
  if (!node) return std::nullopt;
  const std::int64_t place = wrapped_position(index, trial_.formula.graph[node].shape);
  const Samples one = sample(node, {place}, nullptr, profile, known_for(profile).memo);
  return one.empty() ? std::nullopt : std::optional(one.front().second);
}

Samples Truth::sample(NodeId node, const std::vector<std::int64_t>& places,
                      const std::vector<Tensor>* observed, const Profile& profile, Memo& memo) {
  Samples samples;
  // The sampler would compute each earlier step again for every path that leads to it.
  if (trial_.formula.graph.is_recurrent()) return samples;
  Budget budget(kMostSamplingWork);
  while (trial_.is_recorded && samples.size() < places.size() &&
         (budget.spent() < kSamplingWork ||
          (samples.size() < kFewestSampled && budget.spent() < kMostSamplingWork / 8))) {
    const std::size_t count = std::min(samples.size() / 2 + 1, places.size() - samples.size());
    const auto next = places.begin() + std::ssize(samples);
    const std::vector<std::int64_t> batch(next, next + static_cast<std::ptrdiff_t>(count));
    const auto elements =
        evaluate_at({trial_.formula.graph, inputs_, observed, profile, budget}, node, batch, memo);
    if (!elements) break;
    for (std::size_t i = 0; i < count; ++i) samples.emplace_back(batch[i], (*elements)[i]);
  }
  work_ += budget.spent();
  return samples;
}

std::vector<const Tensor*> Truth::results_for(std::size_t output) const {
  std::vector<const Tensor*> results;
  for (std::size_t i = 0; observations_ != nullptr && i < observations_->size(); ++i) {
    const auto* returned = std::get_if<Returned>(&(*observations_)[i]);
    if (returned != nullptr && output < returned->outputs.size() &&
        returned->outputs[output].shape == trial_.formula.outputs[output].shape)
      results.push_back(&returned->outputs[output]);
  }
  return results;
}

const Samples& Truth::samples_of(std::size_t output, const Profile& profile) {
  OfProfile& known = known_for(profile);
  const auto [entry, is_new] = known.samples.try_emplace(output);
  const Output& wanted = trial_.formula.outputs[output];
  if (!is_new || !trial_.is_recorded || !wanted.truth) return entry->second;
  return entry->second = sample(wanted.truth, sample_places(element_count(wanted.shape), results_for(output)),
                                nullptr, profile, known.memo);
}

Samples Truth::samples_given(NodeId node, const std::vector<Tensor>& observed, const Profile& profile) {
  if (!trial_.is_recorded) return {};
  Memo memo;
  return sample(node, sample_places(element_count(trial_.formula.graph[node].shape), {}), &observed, profile,
                memo);
}

}  // namespace ulpfuzz
