#include "oracles/screening.h"

#include "core/program/elements.h"
#include "core/spec/result_shape.h"
#include "oracles/reference/array.h"

namespace ulpfuzz {
namespace {

// Up to this many terms, a sum's tight bound is within a few times its usual error.
constexpr std::int64_t kLongestShortSum = 16;

// A search of a library gives one case about a second, since it can go on to another.
constexpr double kMostCostInSearch = 5e8;
// A result that has had its first scan is worth this many times as much for its accepted formulas.
constexpr double kMostFormulas = 8;

// Whether a sum has more than `terms` terms.
bool has_sum_of(const Graph& graph, NodeId root, std::int64_t terms) {
  const std::vector<bool> needed = graph.needed_by({root});
  for (int i = 0; i <= root.index; ++i) {
    const Node& node = graph[{i}];
    if (!needed[i]) continue;
    if (node.primitive == Primitive::kCumsum && node.shape[node.attribute(0)] > terms) return true;
    if (is_reduction(node.primitive) && node.primitive != Primitive::kAmax &&
        element_count(common_shape(graph, node)) / terms > element_count(node.shape))
      return true;
  }
  return false;
}

// Returns the baseline's own result, in the output's dtype.
Tensor simulated(const ScreeningRequest& request, const tiles::Walk& walk, double& cost) {
  Tensor result = zeroed(request.observed.dtype, request.observed.shape);
  const Strides strides = contiguous_strides(result.shape);
  cost += tiles::for_each_tile(
      {{walk.part.graph, {request.output.reference}, true},
       walk.inputs,
       walk.model,
       tiles::kSimulated,
       walk.most_cost},
      [&](std::int64_t /*which*/, const Box& box, const std::vector<tiles::Tile>& roots) {
        tiles::Reader reader(roots.front());
        tiles::for_each_row({box.shape, strides, box.offset(strides)},
                            [&](std::int64_t at, std::int64_t length) {
                              tiles::for_each_run(length, [&](std::int64_t first, int count) {
                                store_values(result.dtype, std::span(reader.next(count).values, count),
                                             &result.bytes[(at + first) * size_of(result.dtype)]);
                              });
                            });
      });
  return result;
}

Extended squared_distance(const Tensor& a, const Tensor& b) {
  Extended sum = 0;
  for (std::int64_t i = 0; i < a.count(); ++i) sum += std::pow(a.at(i).re - b.at(i).re, 2);
  return sum;
}

// Few kernels are written for sums so long that they must be split. One that is not split may drift by
// several per cent, which would hide most faults, so that counts as sound only if the result has the very
// same drift.
std::optional<Tensor> unsplit_if_alike(const ScreeningRequest& request, const tiles::Walk& walk,
                                       const Tensor& split, double& cost) {
  if (!request.policy.has_hidden_steps || !has_sum_of(walk.part.graph, request.output.reference,
                                                      static_cast<std::int64_t>(request.profile.sum_cap)))
    return std::nullopt;
  Profile profile = request.profile;
  profile.sum_cap = kMostElements;
  Tensor unsplit = simulated(request, {walk.part, walk.inputs, {profile, walk.model.baseline}}, cost);
  const bool is_alike = 4 * squared_distance(request.observed, unsplit) <= squared_distance(unsplit, split);
  return is_alike ? std::optional(std::move(unsplit)) : std::nullopt;
}

// A library may take a very long sum in a few vector lanes, as PyTorch does the norm of a weight. Each lane
// then loses its small terms, as a serial sum does. Until that costs this share, the sum is left to its
// bound.
bool is_lane_drift(const ScreeningRequest& request, const Tensor& split) {
  constexpr Extended kMostDrift = 0x1p-10L;
  constexpr Extended kFewestLanes = 4;
  const auto terms = static_cast<std::int64_t>(kFewestLanes * request.profile.sum_cap);
  if (request.policy.has_hidden_steps ||
      !has_sum_of(request.test.formula.graph, request.output.reference, terms))
    return false;
  for (std::int64_t i = 0; i < split.count(); ++i) {
    const Extended size = std::fabs(split.at(i).re);
    const Extended loss = (split.at(i).re - request.observed.at(i).re) * (split.at(i).re < 0 ? -1 : 1);
    if (!(loss >= 0 && loss <= kMostDrift * size)) return false;
  }
  return true;
}

// The first scan takes the formula alone, which passes nearly every sound result. A result that it does not
// pass gets a second one, which also admits the accepted formulas, and the errors of two sound results.
tiles::Scan scan_twice(const ScreeningRequest& request) {
  const Graph& graph = request.test.formula.graph;
  const NodeId root = request.output.reference;
  const std::optional<DType> narrow = narrowest_of(request.test, request.profile);
  const tiles::ErrorModel model{request.profile,
                                {narrow ? &format_of(*narrow) : nullptr, !request.policy.has_hidden_steps}};
  const std::vector<SharedTensor> inputs = request.test.drawn.tensors();
  tiles::Walk walk{{graph, {root}, true}, inputs, model};
  if (!request.policy.is_asked_about) walk.most_cost = kMostCostInSearch;
  tiles::ScanOptions options{
      request.observed, {}, request.has_constant_inputs || !has_sum_of(graph, root, kLongestShortSum)};
  options.decides_cancelled =
      request.policy.is_asked_about && !request.policy.has_hidden_steps && !narrow && !options.trusts_bound;
  tiles::Scan first = tiles::scan(walk, options);
  options.decides_cancelled = false;

  const bool has_other_formulas =
      !request.output.accepted.empty() || graph.uses_any({root}, {Primitive::kEither});
  const bool is_past_baseline = first.regions.worst().has_value();
  if (!is_past_baseline && !(has_other_formulas && first.open_doubts > 0)) return first;
  std::optional<Tensor> serial;
  std::optional<Tensor> unsplit;
  if (is_past_baseline && is_inexact(request.observed.dtype)) {
    options.sound_results = {&serial.emplace(simulated(request, walk, first.cost))};
    unsplit = unsplit_if_alike(request, walk, *serial, first.cost);
    if (unsplit) options.sound_results.push_back(&*unsplit);
    if (is_lane_drift(request, *serial)) options.sound_results.push_back(&request.observed);
    if (request.control != nullptr) options.sound_results.push_back(request.control);
  }
  walk.part.is_plain = false;
  walk.most_cost *= kMostFormulas;
  for (const Accepted& each : request.output.accepted) walk.part.roots.push_back(each.reference);
  tiles::Scan second = tiles::scan(walk, options);
  second.cost += first.cost;
  return second;
}

}  // namespace

std::optional<DType> narrowest_of(const TestCase& test, const Profile& profile) {
  std::optional<DType> narrowest;
  for (const std::vector<Output>& outputs : test.formula.step_outputs) {
    const DType dtype = profile.held_as(outputs.front().dtype);
    if (is_narrow(dtype) && (!narrowest || format_of(dtype).digits < format_of(*narrowest).digits))
      narrowest = dtype;
  }
  return narrowest;
}

std::optional<tiles::Scan> screen_result(const ScreeningRequest& request) {
  Subgraph formulas{request.test.formula.graph, {request.output.reference}};
  for (const Accepted& each : request.output.accepted) formulas.roots.push_back(each.reference);
  if (kind_of(request.observed.dtype) == Kind::kComplex || !tiles::can_walk(formulas)) return std::nullopt;
  try {
    return scan_twice(request);
  } catch (const TooCostly&) {
    return std::nullopt;
  }
}

std::optional<Bounded<Extended>> element_by_tiles(const TestCase& test, NodeId root, const Index& index,
                                                  const Profile& profile, double& cost) {
  Graph graph = test.formula.graph;
  if (!tiles::can_walk({graph, {root}})) return std::nullopt;
  // In float64, a value's own error is as large as the target's may be.
  const Extended widening = format_of(graph[root].precision).digits > 24 ? 2 : 1;
  for (std::int64_t axis = 0; axis < std::ssize(index); ++axis)
    root =
        graph.apply(Primitive::kSlice, {{root}, {axis}, {index[axis]}, {std::int64_t{1}}, {std::int64_t{1}}});
  const std::vector<SharedTensor> inputs = test.drawn.tensors();
  Bounded<Extended> element;
  try {
    for (Extended Error::*tier : {&Error::tight, &Error::hard}) {
      cost += tiles::for_each_tile(
          {{graph, {root}}, inputs, {profile, {}, tier}},
          [&](std::int64_t /*which*/, const Box& /*box*/, const std::vector<tiles::Tile>& roots) {
            const tiles::Tile& tile = roots.front();
            const double bound = tile.is_exact() ? 0 : tile.bounds[tile.offset];
            element.re = tile.values[tile.offset];
            element.error.*tier = std::isnan(bound) ? kInfinity : widening * bound;
            // Tiles do not follow an overflow or a NaN to see what it may give.
            element.flags =
                static_cast<Flags>((tile.traits.is_rounded ? kRounded : 0) |
                                   (tile.traits.may_overflow || element.is_nan() ? kIndeterminate : 0));
          });
    }
  } catch (const TooCostly&) {
    return std::nullopt;
  }
  return element;
}

}  // namespace ulpfuzz
