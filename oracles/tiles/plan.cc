#include "oracles/tiles/plan.h"

#include <numeric>

#include "core/spec/result_shape.h"
#include "oracles/tiles/step.h"

namespace ulpfuzz::tiles {
namespace {

using enum Primitive;

constexpr double kElementBytes = 3 * sizeof(double);
// These were measured against a vector loop over an array that is in the cache.
constexpr double kCostOfNode = 1000;
constexpr double kCostOfTerm = kWorkOfTiledTerm;
constexpr double kCostOfPacking = 2;
constexpr double kCostOfIndexing = 6;
constexpr double kCostOfLibraryFunction = 16;
constexpr double kCostOfScalarStep = 100;
constexpr double kCostOfScalarFunction = 400;
// A plan that costs more than this has at least kFewestTiles, so that threads can share it.
constexpr double kLeastSharedCost = 4e6;
constexpr std::int64_t kFewestTiles = 4;

double cost_of_element(Primitive primitive) {
  const Group group = primitive_signature(primitive).group;
  if (primitive == kExp || primitive == kLog || primitive == kSqrt || primitive == kCumsum) return 2;
  if (primitive == kGather || primitive == kScatterAdd) return kCostOfIndexing;
  if (is_library_function(primitive)) return kCostOfLibraryFunction;
  if (group == Group::kComplexFunction || group == Group::kRealFunction) return kCostOfScalarFunction;
  const bool is_scalar =
      group == Group::kLinearAlgebra || (primitive >= kSign && primitive <= kIsNan) ||
      (primitive >= kAtan2 && primitive <= kFloorDivide) ||
      std::ranges::count(std::array{kGcd, kBitXor, kCopysign, kProd, kCumprod, kCummax, kSort}, primitive) >
          0;
  return is_scalar ? kCostOfScalarStep : 1;
}

// Whether a reshape does more than add or remove axes of size 1.
bool regroups(std::vector<std::int64_t> from, std::vector<std::int64_t> to) {
  std::erase(from, 1);
  std::erase(to, 1);
  return from != to;
}

struct Load {
  double bytes = 0;
  double cost = 0;
};

Load load_of(const Subgraph& part, const Demands& demands) {
  const Graph& graph = part.graph;
  // An array is freed after its last use, so the largest few stand for the peak.
  std::array<double, 4> largest{};
  double streamed = 0;
  double other = 0;
  const auto count_of = [&](NodeId id) {
    return demands[id.index] ? static_cast<double>(element_count(demands[id.index]->shape)) : 0;
  };
  for (int i = 0; i < std::ssize(demands); ++i) {
    if (!demands[i]) continue;
    const Node& node = graph[{i}];
    other += kCostOfNode;
    const bool is_given = !part.is_given.empty() && part.is_given[i];
    if (is_given || is_view(node.primitive) || (node.primitive == kEither && part.is_plain) ||
        (node.primitive == kReshape && !regroups(graph[node.operands[0]].shape, node.shape)))
      continue;
    double count = count_of({i});
    largest[0] = std::max(largest[0], count * (part.is_source(i) ? sizeof(double) : kElementBytes));
    std::ranges::sort(largest);
    if (node.primitive == kDot || node.primitive == kDotOnto) {
      const double terms = static_cast<double>(element_count(common_shape(graph, node))) /
                           static_cast<double>(std::max<std::int64_t>(element_count(node.shape), 1));
      other += kCostOfTerm * count * terms +
               kCostOfPacking * (count_of(node.operands[0]) + count_of(node.operands[1]));
    } else if (!node.operands.empty() && primitive_signature(node.primitive).group >= Group::kAlongAxes) {
      for (const NodeId operand : node.operands) count = std::max(count, count_of(operand));
      // A factorisation takes a step for each element and row.
      if (node.primitive > kFft) count *= static_cast<double>(graph[node.operands[0]].shape.back()) / 4;
    }
    streamed += count * cost_of_element(node.primitive);
  }
  const double bytes = std::accumulate(largest.begin(), largest.end(), 0.0);
  // Arrays that outgrow the caches are slower to go through.
  return {bytes, other + streamed * (1 + 0.15 * std::log2(std::max(bytes / (1 << 20), 1.0)))};
}

// A running sum makes the last tile the most costly.
Box last_full_box(const Plan& plan) {
  Box box{plan.whole, plan.tile};
  for (std::size_t axis = 0; axis < box.start.size(); ++axis)
    box.start[axis] = (plan.whole[axis] / plan.tile[axis] - 1) * plan.tile[axis];
  return box;
}

Plan plan_with(const Subgraph& part, Shape tile) {
  Plan plan{part.graph[part.roots.front()].shape, std::move(tile)};
  const Load load = load_of(part, demands_of(part, last_full_box(plan)));
  plan.bytes = load.bytes;
  // A shorter tile at the end of an axis costs less in proportion.
  plan.cost = load.cost * static_cast<double>(element_count(plan.whole)) /
              static_cast<double>(element_count(plan.tile));
  return plan;
}

// A gather may read anywhere along its axis, so each tile would load all of a table, such as the keys of
// every head. That would also distort the plan by which the other nodes are chosen.
std::optional<NodeId> table_to_keep(const Subgraph& part, const Demands& demands, double room) {
  const Graph& graph = part.graph;
  for (int i = 0; i < std::ssize(demands); ++i) {
    const Node& node = graph[{i}];
    if (!demands[i] || part.is_source(i) || node.primitive != kGather) continue;
    NodeId table = node.operands[0];
    if (graph[table].shape[node.attribute(0)] <= demands[i]->shape[node.attribute(0)]) continue;
    while (!part.is_source(table.index) &&
           (is_view(graph[table].primitive) || graph[table].primitive == kReshape))
      table = graph[table].operands[0];
    if (graph[table].primitive == kInput && !part.is_given[table.index] && bytes_of(graph[table]) <= room)
      return table;
  }
  return std::nullopt;
}

}  // namespace

std::int64_t Plan::count() const {
  std::int64_t tiles = 1;
  for (std::size_t axis = 0; axis < whole.size(); ++axis)
    tiles *= (whole[axis] + tile[axis] - 1) / tile[axis];
  return tiles;
}

Box Plan::box(std::int64_t which) const {
  Box box = whole_box(whole);
  for (std::size_t axis = whole.size(); axis-- > 0;) {
    const std::int64_t along = (whole[axis] + tile[axis] - 1) / tile[axis];
    const std::int64_t start = which % along * tile[axis];
    box.set(axis, start, std::min(tile[axis], whole[axis] - start));
    which /= along;
  }
  return box;
}

// Halves the axis that costs least, until the tile fits and halving no longer pays.
Plan plan_for(const Subgraph& part) {
  Plan plan = plan_with(part, part.graph[part.roots.front()].shape);
  while (plan.bytes > 1 << 20) {
    std::optional<Plan> best;
    for (std::size_t axis = 0; axis < plan.tile.size(); ++axis) {
      Shape tile = plan.tile;
      if (std::exchange(tile[axis], (plan.tile[axis] + 1) / 2) == 1) continue;
      Plan half = plan_with(part, std::move(tile));
      // An outer axis wins a near tie, since long rows are faster to read.
      if (half.bytes < 0.9 * plan.bytes && (!best || half.cost < 0.98 * best->cost)) best = std::move(half);
    }
    const bool wants_more = plan.cost > kLeastSharedCost && plan.count() < kFewestTiles;
    if (!best || (plan.bytes <= kUsualBytes && best->cost > plan.cost * (wants_more ? 1.2 : 1))) break;
    plan = std::move(*best);
  }
  // An early halving may have been needed only while the other axes were long.
  for (std::size_t axis = plan.tile.size(); axis-- > 0;) {
    while (plan.tile[axis] < plan.whole[axis] && plan.count() >= 2 * kFewestTiles) {
      Shape tile = plan.tile;
      tile[axis] = std::min(2 * tile[axis], plan.whole[axis]);
      Plan doubled = plan_with(part, std::move(tile));
      if (doubled.bytes > kUsualBytes || doubled.cost >= plan.cost) break;
      plan = std::move(doubled);
    }
  }
  return plan;
}

double bytes_of(const Node& node) {
  return (node.primitive == kInput ? sizeof(double) : kElementBytes) *
         static_cast<double>(element_count(node.shape));
}

std::optional<NodeId> node_to_keep(const Subgraph& part, const Plan& plan, double room) {
  if (plan.count() == 1 && plan.bytes <= kUsualBytes) return std::nullopt;
  const Demands demands = demands_of(part, last_full_box(plan));
  if (const std::optional<NodeId> table =
          plan.count() > 1 ? table_to_keep(part, demands, room) : std::nullopt)
    return table;
  for (int i = static_cast<int>(demands.size()); i-- > 0;) {
    const Node& node = part.graph[{i}];
    const bool is_root = std::ranges::count(part.roots, i, &NodeId::index) > 0;
    if (!demands[i] || is_root || part.is_source(i) || is_view(node.primitive) || bytes_of(node) > room ||
        element_count(node.shape) == 0)
      continue;
    const double share = static_cast<double>(element_count(demands[i]->shape)) /
                         static_cast<double>(element_count(node.shape));
    const bool is_repeated = share * static_cast<double>(plan.count()) >= 2;
    if (!is_repeated && plan.bytes <= kUsualBytes) continue;
    const Subgraph cone{part.graph, {{i}}, part.is_plain, part.is_given};
    const Load each = load_of(cone, demands_of(cone, *demands[i]));
    const bool is_narrow_neck = each.bytes > kUsualBytes && 2 * share * bytes_of(node) < each.bytes;
    const bool is_costly = each.cost > 4 * share * static_cast<double>(element_count(node.shape)) &&
                           each.cost * static_cast<double>(plan.count()) > plan.cost / 4;
    if (is_narrow_neck || (is_repeated && is_costly)) return NodeId{i};
  }
  return std::nullopt;
}

}  // namespace ulpfuzz::tiles
