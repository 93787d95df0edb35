#include "oracles/tiles/walk.h"

#include <atomic>
#include <future>
#include <map>
#include <mutex>
#include <thread>

#include "core/base/time_limit.h"
#include "oracles/reference/array.h"
#include "oracles/tiles/plan.h"
#include "oracles/tiles/simulation.h"

namespace ulpfuzz::tiles {
namespace {

// The threads' tiles take at most this much together, and so do the nodes that are kept, besides an allowance
// of the inputs' own size for each.
constexpr double kBaseBytes = 2 * kUsualBytes;

// Widens an input's errors for a target that may read a subnormal number as zero, or keeps fewer digits.
Tile as_read(Tile tile, DType dtype, const Profile& profile) {
  if (!is_inexact(dtype)) return tile;
  const Format& format = format_of(profile.accumulator_of(dtype));
  const bool flushes =
      profile.flushing_in(format).inputs || (dtype == DType::kBFloat16 && profile.flushes_bfloat16_factors);
  const auto min_normal = static_cast<double>(format.min_normal);
  const auto lost = [&](double x) { return std::fabs(x) < min_normal ? std::fabs(x) : 0; };
  const std::span values(tile.values.get(), element_count(tile.shape));
  const Format& held = format_of(profile.held_as(dtype));
  const auto dropped = [&](double x) {
    if (held.dtype == dtype || !std::isfinite(x) || round_to(held, x) == x) return 0.0;
    return std::fabs(x) > held.max ? HUGE_VAL : static_cast<double>(ulp(held, std::fabs(x)));
  };
  if (held.dtype != dtype) {
    tile.traits.format = &held;
    tile.traits.is_from_narrow = is_narrow(held.dtype);
  }
  if (profile.input_blur == 0 && (!flushes || std::ranges::none_of(values, lost)) &&
      (held.dtype == dtype || std::ranges::none_of(values, dropped)))
    return tile;
  tile.bounds = new_buffer(std::ssize(values));
  tile.variances = new_buffer(std::ssize(values));
  tile.traits.is_whole = false;
  for (std::int64_t i = 0; i < std::ssize(values); ++i) {
    const double blur = std::isfinite(values[i]) ? profile.input_blur * std::fabs(values[i]) : 0;
    tile.bounds[i] = std::max(blur, flushes ? lost(values[i]) : 0);
    tile.variances[i] = tile.bounds[i] * tile.bounds[i];
    // The dropped digits are spread evenly over an ULP.
    const double most = dropped(values[i]);
    tile.bounds[i] += most;
    tile.variances[i] += most * most / 3;
  }
  return tile;
}

class Walker {
 public:
  explicit Walker(const Walk& walk) : walk_(walk), is_given_(walk.part.graph.size()) {
    for (const SharedTensor& each : walk.inputs) room_ += static_cast<double>(each->bytes.size());
    tile_room_ = room_;
  }

  double run(const Visitor& visit) {
    const std::vector<NodeId>& roots = walk_.part.roots;
    const Plan plan = settled_plan(roots);
    run_tiles(roots, plan, visit);
    return cost_;
  }

 private:
  [[nodiscard]] Subgraph part_for(const std::vector<NodeId>& roots) const {
    return {walk_.part.graph, roots, walk_.part.is_plain, is_given_};
  }

  // Computes the nodes that are worth keeping, and plans what is left.
  Plan settled_plan(const std::vector<NodeId>& roots) {
    while (true) {
      const Subgraph part = part_for(roots);
      Plan plan = plan_for(part);
      std::optional<NodeId> node = node_to_keep(part, plan, room_);
      for (const NodeId root : roots) {
        if (!node && is_long_sum(root, plan)) node = root;
      }
      if (!node) return plan;
      keep(*node);
    }
  }

  [[nodiscard]] bool is_long_sum(NodeId id, const Plan& plan) const {
    const Node& node = walk_.part.graph[id];
    return node.primitive == Primitive::kSum && plan.bytes > kUsualBytes && !is_given_[id.index] &&
           bytes_of(node) <= room_;
  }

  void keep(NodeId id) {
    const Node& node = walk_.part.graph[id];
    const bool is_in_parts = is_long_sum(id, plan_for(part_for({id})));
    room_ -= bytes_of(node);
    Tile whole = is_in_parts ? sum_in_parts(node) : whole_of(id);
    kept_[id.index] = std::move(whole);
    is_given_[id.index] = true;
  }

  Tile whole_of(NodeId id) {
    const Node& node = walk_.part.graph[id];
    if (node.primitive == Primitive::kInput) return source(id, whole_box(node.shape));
    const Plan plan = settled_plan({id});
    Tile whole = new_tile(plan.whole, false);
    std::mutex mutex;
    std::optional<Traits> traits;
    bool is_exact = true;
    run_tiles({id}, plan, [&](std::int64_t /*which*/, const Box& box, const std::vector<Tile>& tiles) {
      paste(tiles[0], whole.part(box));
      const std::lock_guard lock(mutex);
      if (!traits) traits = tiles[0].traits;
      traits->merge(tiles[0].traits);
      is_exact = is_exact && tiles[0].is_exact();
    });
    whole.traits = traits.value();
    if (is_exact) whole.bounds = whole.variances = nullptr;
    return whole;
  }

  // The parts are added in the order of their tiles, whichever thread ends first.
  Tile sum_in_parts(const Node& node) {
    const Graph& graph = walk_.part.graph;
    const NodeId operand = node.operands[0];
    const std::int64_t terms = element_count(graph[operand].shape) / element_count(node.shape);
    std::map<std::int64_t, std::pair<Box, Tile>> parts;
    std::mutex mutex;
    run_tiles({operand}, settled_plan({operand}),
              [&](std::int64_t which, Box box, const std::vector<Tile>& tiles) {
                for (const std::int64_t axis : node.attributes[0]) box.set(axis, 0, 1);
                Node own = node;
                own.shape = box.shape;
                Tile part = walk_.lane.part_of_sum({graph, own, tiles, walk_.model}, terms);
                const std::lock_guard lock(mutex);
                parts[which] = {std::move(box), std::move(part)};
              });
    const Tile& first = parts.begin()->second.second;
    Tile sum = new_tile(node.shape, first.is_exact());
    sum.traits = first.traits;
    for (Buffer Tile::*array : {&Tile::values, &Tile::bounds, &Tile::variances}) {
      if (!(sum.*array)) continue;
      std::fill_n((sum.*array).get(), element_count(node.shape), 0.0);
      for (const auto& [which, placed] : parts) {
        const auto& [box, part] = placed;
        const double* next = (part.*array).get();
        walk(box.shape, sum.strides, box.offset(sum.strides),
             [&](std::int64_t at) { (sum.*array)[at] += *next++; });
        sum.traits.merge(part.traits);
      }
    }
    walk_.lane.finish_sum(sum, {graph, node, {sum}, walk_.model}, terms);
    return sum;
  }

  [[nodiscard]] Tile source(NodeId id, const Box& box) const {
    if (is_given_[id.index]) return kept_.at(id.index).part(box);
    const Tensor& input = *walk_.inputs.at(walk_.part.graph[id].attribute(0));
    Tile tile = tile_of(input, box);
    return &walk_.lane == &kWithErrors ? as_read(std::move(tile), input.dtype, walk_.model.profile) : tile;
  }

  // Frees each tile after its last use.
  [[nodiscard]] std::vector<Tile> tiles_of(const Crop& part) const {
    const Graph& graph = part.graph;
    std::vector<int> last_use(graph.size());
    for (int i = 0; i < graph.size(); ++i) {
      for (const NodeId operand : graph[{i}].operands) last_use[operand.index] = i;
    }
    for (const NodeId root : part.roots) last_use[root.index] = graph.size();
    std::vector<Tile> tiles(graph.size());
    std::vector<Tile> operands;
    for (int i = 0; i < graph.size(); ++i) {
      const Node& node = graph[{i}];
      operands.clear();
      for (const NodeId operand : node.operands) operands.push_back(tiles[operand.index]);
      for (const NodeId operand : node.operands) {
        if (last_use[operand.index] == i) tiles[operand.index] = {};
      }
      if (node.primitive == Primitive::kInput) {
        const auto& [id, box] = part.sources[node.attribute(0)];
        tiles[i] = source(id, box);
      } else {
        tiles[i] = walk_.lane.compute({graph, node, operands, walk_.model});
      }
    }
    std::vector<Tile> roots;
    for (const NodeId root : part.roots) roots.push_back(tiles[root.index]);
    return roots;
  }

  void run_tiles(const std::vector<NodeId>& roots, const Plan& plan, const Visitor& visit) {
    cost_ += plan.cost;
    if (plan.bytes > kMostTileBytes || cost_ > walk_.most_cost) throw TooCostly{};
    const Subgraph part = part_for(roots);
    const std::int64_t count = plan.count();
    std::atomic<std::int64_t> next = 0;
    const auto work = [&] {
      try {
        for (std::int64_t which = next++; which < count; which = next++) {
          keep_time_limit();
          const Box box = plan.box(which);
          visit(which, box, tiles_of(crop(part, box)));
        }
      } catch (...) {
        next = count;
        throw;
      }
    };
    static const std::int64_t cores = std::thread::hardware_concurrency();
    const std::int64_t threads =
        std::min({cores, count, static_cast<std::int64_t>(tile_room_ / (plan.bytes + 1))});
    std::vector<std::future<void>> helpers;
    for (std::int64_t i = 1; i < threads; ++i) helpers.push_back(std::async(std::launch::async, work));
    work();
    for (std::future<void>& each : helpers) each.get();
  }

  // This is the first member, so that it is destroyed after those that hold buffers.
  struct Releaser {
    ~Releaser() { release_kept_buffers(); }
  } releaser_;
  const Walk& walk_;
  std::vector<bool> is_given_;
  std::map<int, Tile> kept_;
  double room_ = kBaseBytes;
  double tile_room_;
  double cost_ = 0;
};

}  // namespace

const Lane kWithErrors{compute, part_of_sum, finish_long_sum};
const Lane kSimulated{simulate, [](const Step& step, std::int64_t /*terms*/) { return simulate(step); },
                      [](Tile& /*sum*/, const Step& /*step*/, std::int64_t /*terms*/) {}};

bool can_walk(const Subgraph& part) {
  const std::vector<bool> needed = part.graph.needed_by(part.roots);
  for (int i = 0; i < part.graph.size(); ++i) {
    const Node& node = part.graph[{i}];
    if (needed[i] && (node.kind == Kind::kComplex || node.primitive == Primitive::kObserved)) return false;
  }
  return true;
}

double for_each_tile(const Walk& walk, const Visitor& visit) { return Walker(walk).run(visit); }

}  // namespace ulpfuzz::tiles
