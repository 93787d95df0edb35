#include "oracles/reference_values.h"

#include <algorithm>

#include "oracles/sample_places.h"
#include "oracles/screening.h"

namespace ulpfuzz {
namespace {

// Where sampling is allowed, an output is computed whole up to about a quarter of a second, or in
// multiprecision up to a few seconds.
constexpr Extended kMostWholeWork = 1'500'000;
constexpr Extended kMostPreciseWork = 100'000;
// A node with less work than this is computed whole even for one element.
constexpr Extended kMostWorkOfSmallNode = 1000;
// An element with more work than this goes to tiles, if they can take it. Its arrays would pass 100 MB.
constexpr Extended kMostWorkOfElement = 3'000'000;
constexpr std::int64_t kLargestArrayOfElement = 1'000'000;
// An element that tiles cannot take, such as a complex sum over a large batch, gets this much.
constexpr std::int64_t kMostWorkOfLoneElement = 50'000'000;
constexpr std::int64_t kLargestArrayOfLoneElement = std::int64_t{1} << 22;
constexpr std::int64_t kSamplingWork = 3'000'000;
// A scalar step takes as long as this many on tiles.
constexpr double kTileStepsPerStep = 50;
constexpr int kExtendedBits = std::numeric_limits<Extended>::digits;

}  // namespace

bool ReferenceValues::has_constant_inputs() const {
  return std::ranges::all_of(
      inputs_, [](const SharedTensor& each) { return each->count() <= 1 || is_uniform(*each); });
}

std::optional<std::vector<Array<Extended>>> ReferenceValues::compute(const std::vector<NodeId>& roots,
                                                                     const std::vector<Tensor>* observed,
                                                                     const Profile& profile) {
  const Graph& graph = test_.formula.graph;
  Precision precision = precision_;
  if (samples_ || precision == Precision::kMultiprecision || test_.drawn.elements() > kMostWorkOfSmallNode) {
    Extended work = 0;
    for (const NodeId root : roots) work += graph.work_for(root);
    const Extended most = samples_ && !graph.is_recurrent() ? kMostWholeWork : Budget::kMostWork;
    if (work > most && !has_constant_inputs()) return std::nullopt;
    if (samples_ && work > kMostPreciseWork) precision = Precision::kExtended;
  }
  Budget budget;
  auto arrays = evaluate({graph, inputs_, observed, profile, budget}, roots, precision);
  if (precision == Precision::kExtended) bits_ = std::min(bits_, kExtendedBits);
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

Extended ReferenceValues::work_at(NodeId node, const Index& index) const {
  const Crop part = crop({test_.formula.graph, {node}}, element_box(index));
  return part.graph.work_for(part.roots.front());
}

bool ReferenceValues::is_cheap(NodeId node, const Index& index) const {
  const Extended whole = test_.formula.graph.work_for(node);
  return whole <= kLeastScreenedWork || work_at(node, index) <= (samples_ ? kMostPreciseWork : whole / 32);
}

// Single elements are computed until they have cost as much as the whole array would.
std::optional<Bounded<Extended>> ReferenceValues::at(NodeId node, const Index& index,
                                                     const Profile& profile) {
  if (!node) return std::nullopt;
  const Shape& shape = test_.formula.graph[node].shape;
  OfProfile& known = known_for(profile);
  Extended& spent = known.work_of_elements[node.index];
  if (known.arrays.contains(node.index) ||
      test_.formula.graph.work_for(node) <= spent + kMostWorkOfSmallNode || stays_constant(node)) {
    if (const Array<Extended>* whole = of(node, profile)) return whole->at(index);
  }
  const std::int64_t before = work_;
  const auto element = compute_at(node, unflatten(wrapped_position(index, shape), shape), nullptr, profile);
  spent += work_ - before;
  return element;
}

std::optional<Bounded<Extended>> ReferenceValues::compute_at(NodeId node, const Index& index,
                                                             const std::vector<Tensor>* observed,
                                                             const Profile& profile) {
  const Graph& graph = test_.formula.graph;
  const Extended work = work_at(node, index);
  // Cropping the formula costs about this much for each node.
  work_ += 8 * std::int64_t{graph.size()};
  const bool has_tiles = tiles::can_walk({graph, {node}});
  if (work <= (has_tiles ? kMostWorkOfElement : kMostWorkOfLoneElement)) {
    const Precision precision = work > kMostPreciseWork ? Precision::kExtended : precision_;
    Budget budget(2 * kMostWorkOfLoneElement,
                  has_tiles ? kLargestArrayOfElement : kLargestArrayOfLoneElement);
    const auto element = evaluate_at({graph, inputs_, observed, profile, budget}, node, index, precision);
    work_ += budget.spent();
    if (precision == Precision::kExtended) bits_ = std::min(bits_, kExtendedBits);
    if (element) return element;
  }
  double cost = 0;
  const auto element = element_by_tiles(test_, node, index, profile, cost);
  work_ += static_cast<std::int64_t>(cost / kTileStepsPerStep);
  if (element) bits_ = std::numeric_limits<double>::digits;
  return element;
}

// The scalar steps take a constant axis in one step, however long it is.
bool ReferenceValues::stays_constant(NodeId node) const {
  using enum Primitive;
  return has_constant_inputs() &&
         !test_.formula.graph.uses_any({node}, {kIota, kConcat, kGather, kScatterAdd, kCumsum, kCummax});
}

bool ReferenceValues::is_screened(NodeId node) const {
  return node && test_.formula.graph.work_for(node) >= kLeastScreenedWork && !stays_constant(node) &&
         tiles::can_walk({test_.formula.graph, {node}});
}

const tiles::Scan* ReferenceValues::screen(const Tensor& observed, std::size_t output, const Profile& profile,
                                           const Policy& policy) {
  const Output& wanted = test_.formula.outputs[output];
  const auto known = known_for(profile).arrays.find(wanted.reference.index);
  const bool is_whole = known != known_for(profile).arrays.end() && known->second;
  if (is_whole && test_.formula.graph.work_for(wanted.reference) < kLeastScreenedWork) return nullptr;
  if (!is_screened(wanted.reference) && of(wanted.reference, profile) != nullptr) return nullptr;
  // Targets that return the same bytes share one scan. Only the observations are known to be alive.
  const std::vector<const Tensor*> results = results_for(output);
  const auto same = std::ranges::find_if(screened_, [&](const Screened& each) {
    return each.observed != &observed && std::ranges::count(results, each.observed) > 0 &&
           each.profile == profile && *each.observed == observed;
  });
  std::shared_ptr<const tiles::Scan> scan = same == screened_.end() ? nullptr : same->scan;
  if (same == screened_.end()) {
    const Tensor* control = policy.has_control && results.size() > 1 ? results.back() : nullptr;
    if (std::optional<tiles::Scan> made =
            screen_result({test_, wanted, observed, profile, policy, control, has_constant_inputs()})) {
      work_ += static_cast<std::int64_t>(made->cost / kTileStepsPerStep);
      scan = std::make_shared<const tiles::Scan>(std::move(*made));
    }
  }
  return screened_.emplace_back(Screened{&observed, profile, std::move(scan)}).scan.get();
}

const tiles::Scan* ReferenceValues::screening_of(const Tensor& observed) const {
  const auto found = std::ranges::find(screened_, &observed, &Screened::observed);
  return found == screened_.end() ? nullptr : found->scan.get();
}

Samples ReferenceValues::sample(NodeId node, const std::vector<std::int64_t>& places,
                                const std::vector<Tensor>* observed, const Profile& profile) {
  Samples samples;
  const std::int64_t limit = work_ + kSamplingWork;
  for (auto place = places.begin(); place != places.end() && work_ < limit; ++place) {
    const auto element =
        compute_at(node, unflatten(*place, test_.formula.graph[node].shape), observed, profile);
    if (!element) break;
    samples.emplace_back(*place, *element);
  }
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
  if (!is_new || !wanted.reference) return entry->second;
  return entry->second =
             sample(wanted.reference, sample_places(element_count(wanted.shape), results_for(output)),
                    nullptr, profile);
}

Samples ReferenceValues::samples_given(NodeId node, const std::vector<Tensor>& observed,
                                       const Profile& profile) {
  if (!samples_) return {};
  return sample(node, sample_places(element_count(test_.formula.graph[node].shape), {}), &observed, profile);
}

}  // namespace ulpfuzz
