// Computes chosen elements of a node from only the elements that they depend on, with the same steps as the
// whole-array evaluator. Only evaluate_wide.cc includes it.
#pragma once

#include <numeric>

#include "core/spec/result_shape.h"
#include "oracles/reference/evaluator.h"

namespace ulpfuzz {

class Sampler {
 public:
  // Indices of elements in row-major order.
  using Positions = std::vector<std::int64_t>;
  // A one-dimensional array with an element for each position.
  using Row = Array<Extended>;

  Sampler(const EvaluationContext& evaluation, Memo& memo)
      : evaluation_(evaluation), graph_(evaluation.graph), memo_(memo), latest_(graph_.size()) {
    memo_.resize(graph_.size());
  }

  Row at(NodeId id, const Positions& positions) {
    // Several steps often ask for the same elements of a shared operand, so the latest row is cached.
    if (latest_[id.index].second.storage && latest_[id.index].first == positions)
      return latest_[id.index].second;
    if (++depth_ > kDeepest) throw TooCostly{};
    Row row = element_count(graph_[id].shape) == 1 && positions.size() > 1
                  ? at(id, {0}).broadcast({std::ssize(positions)})
                  : computed(id, positions);
    --depth_;
    latest_[id.index] = {positions, row};
    return row;
  }

 private:
  using enum Primitive;
  // The number of a sum's terms that are held in memory at once.
  static constexpr std::int64_t kChunk = 2048;
  // Keeps the recursion well within a thread's stack.
  static constexpr int kDeepest = 1500;

  Row new_row(std::size_t count) {
    return evaluation_.budget.allocate<Extended>({static_cast<std::int64_t>(count)});
  }

  static const Bounded<Extended>& item(const Row& row, std::int64_t i) {
    return row[row.offset + i * row.strides[0]];
  }

  static Positions progression(std::int64_t first, std::int64_t count, std::int64_t step) {
    if (count > Budget::kLargestArray) throw TooCostly{};
    Positions positions(count);
    for (std::int64_t i = 0; i < count; ++i) positions[i] = first + i * step;
    return positions;
  }

  static std::int64_t moved(std::int64_t flat, const Shape& shape, const Strides& strides) {
    std::int64_t position = 0;
    for (std::size_t axis = shape.size(); axis-- > 0 && flat > 0;) {
      position += flat % shape[axis] * strides[axis];
      flat /= shape[axis];
    }
    return position;
  }

  static Positions moved(Positions positions, const Shape& shape, const Strides& strides,
                         std::int64_t offset) {
    for (std::int64_t& each : positions) each = offset + moved(each, shape, strides);
    return positions;
  }

  // A contiguous view of the node's shape with no storage, for computing positions.
  [[nodiscard]] Row frame_of(NodeId id) const {
    return {graph_[id].shape, contiguous_strides(graph_[id].shape)};
  }

  // The positions in `id` along `axis`, through the element `flat` of an array of `shape`.
  [[nodiscard]] Positions lane(NodeId id, std::int64_t axis, std::int64_t flat, const Shape& shape) const {
    Row frame = frame_of(id);
    const std::int64_t step = std::exchange(frame.strides[axis], 0);
    return progression(moved(flat, shape, frame.strides), frame.shape[axis], step);
  }

  // Applies the node's primitive to one-dimensional operands.
  Row on_rows(Node node, const std::vector<Row>& operands) const {
    node.shape = operands.front().shape;
    if (primitive_signature(node.primitive).group >= Group::kMovement) node.attributes = {{0}};
    return compute(node, operands, evaluation_);
  }

  Row computed(NodeId id, const Positions& positions) {
    const Node& node = graph_[id];
    const Group group = primitive_signature(node.primitive).group;
    if (group == Group::kSource) return read(node, positions);
    if (group < Group::kMovement) {
      std::vector<Row> operands;
      for (const NodeId operand : node.operands) {
        const bool is_alike = graph_[operand].shape == node.shape;
        operands.push_back(at(operand, is_alike ? positions
                                                : moved(positions, node.shape,
                                                        frame_of(operand).broadcast(node.shape).strides, 0)));
      }
      return on_rows(node, operands);
    }
    if (node.primitive == kReshape) return at(node.operands[0], positions);
    if (node.primitive <= kWindows) {
      const std::vector<Row> frames = {frame_of(node.operands[0])};
      const Row view = movement(Operation<Extended>{node, frames, precision_of(node, evaluation_.profile),
                                                    false, evaluation_.budget});
      return at(node.operands[0], moved(positions, node.shape, view.strides, view.offset));
    }
    if (node.primitive == kConcat) return concatenated_at(node, positions);
    if (node.primitive == kGather) return gathered_at(node, positions);
    Row row = new_row(positions.size());
    for (std::size_t i = 0; i < positions.size(); ++i) {
      if (!memo_[id.index].contains(positions[i])) remember(id, positions[i]);
      row[static_cast<std::int64_t>(i)] = memo_[id.index].at(positions[i]);
    }
    return row;
  }

  Row read(const Node& node, const Positions& positions) {
    if (node.primitive == kConstant || node.primitive == kPi)
      return compute<Extended>(node, {}, evaluation_).broadcast({std::ssize(positions)});
    const Tensor* tensor = nullptr;
    if (node.primitive == kInput) tensor = evaluation_.inputs.at(node.attribute(0)).get();
    if (node.primitive == kObserved) tensor = &evaluation_.observed->at(node.attribute(0));
    Row row = new_row(positions.size());
    for (std::int64_t i = 0; i < std::ssize(positions); ++i)
      row[i] = exactly<Extended>(tensor == nullptr ? Number{static_cast<Extended>(positions[i])}
                                                   : tensor->at(positions[i]));
    return node.primitive == kInput ? as_read(std::move(row), tensor->dtype, evaluation_.profile) : row;
  }

  Row concatenated_at(const Node& node, const Positions& positions) {
    const std::int64_t axis = node.attribute(0);
    const std::int64_t step = contiguous_strides(node.shape)[axis];
    Row row = new_row(positions.size());
    std::int64_t start = 0;
    for (const NodeId part : node.operands) {
      const Row frame = frame_of(part);
      Positions places;
      Positions wanted;
      for (std::int64_t i = 0; i < std::ssize(positions); ++i) {
        const std::int64_t along = positions[i] / step % node.shape[axis] - start;
        if (along < 0 || along >= frame.shape[axis]) continue;
        places.push_back(i);
        wanted.push_back(moved(positions[i] - start * step, node.shape, frame.strides));
      }
      start += frame.shape[axis];
      if (wanted.empty()) continue;
      const Row found = at(part, wanted);
      for (std::int64_t i = 0; i < std::ssize(places); ++i) row[places[i]] = item(found, i);
    }
    return row;
  }

  Row gathered_at(const Node& node, const Positions& positions) {
    const std::int64_t axis = node.attribute(0);
    Row frame = frame_of(node.operands[0]);
    if (frame.shape[axis] == 0) throw TooCostly{};
    const std::int64_t step = std::exchange(frame.strides[axis], 0);
    Positions wanted = moved(positions, node.shape, frame.strides, 0);
    const Row picks = copy_of(at(node.operands[1], positions), evaluation_.budget);
    for (std::int64_t i = 0; i < std::ssize(wanted); ++i) {
      const std::int64_t along = position_in(picks[i], frame.shape[axis]);
      wanted[i] += std::max<std::int64_t>(along, 0) * step;
      picks[i].re = along < 0 ? -1 : static_cast<Extended>(i);
    }
    return on_rows(node, {at(node.operands[0], wanted), picks});
  }

  // Computes and memoises an element that depends on many others, along with any that the same work yields.
  void remember(NodeId id, std::int64_t flat) {
    const Node& node = graph_[id];
    auto& known = memo_[id.index];
    if (is_reduction(node.primitive) || node.primitive == kScatterAdd) {
      const Bounded<Extended> element = combined(node, flat);
      known[flat] = element;
      return;
    }
    if (node.attributes.empty()) return remember_factorised(id, flat);
    const Positions along = lane(id, node.attribute(0), flat, node.shape);
    const Row row = on_rows(node, {at(node.operands[0], along)});
    for (std::int64_t i = 0; i < std::ssize(along); ++i) known[along[i]] = item(row, i);
  }

  void remember_factorised(NodeId id, std::int64_t flat) {
    Node node = graph_[id];
    const Shape& whole = graph_[node.operands[0]].shape;
    const Shape matrix(whole.end() - 2, whole.end());
    const std::int64_t count = node.primitive == kDet ? 1 : node.shape.back();
    const Row entries =
        at(node.operands[0], progression(flat / count * element_count(matrix), element_count(matrix), 1));
    node.shape = {count};
    const Row row = compute<Extended>(node, {reshaped(entries, matrix, evaluation_.budget)}, evaluation_);
    for (std::int64_t i = 0; i < count; ++i) memo_[id.index][flat / count * count + i] = item(row, i);
  }

  Bounded<Extended> combined(const Node& node, std::int64_t flat) {
    switch (node.primitive) {
      case kSum:
        return reduced_at<Sum<Extended>>(node, flat);
      case kProd:
        return reduced_at<Product<Extended>>(node, flat);
      case kAmax:
        return reduced_at<Maximum<Extended>>(node, flat);
      case kScatterAdd:
        return scattered_at(node, flat);
      default:
        return reduced_at<ProductSum<Extended>>(node, flat);
    }
  }

  template <class Accumulator>
  Bounded<Extended> reduced_at(const Node& node, std::int64_t flat) {
    const Shape full = common_shape(graph_, node);
    Shape terms(full.size(), 1);
    for (const std::int64_t axis : node.attributes[0]) terms[axis] = full[axis];
    const std::int64_t count = element_count(terms);
    evaluation_.budget.spend(count);
    const auto operand_at = [&](std::size_t which, const Positions& chunk) {
      const Strides strides = frame_of(node.operands[which]).broadcast(full).strides;
      return at(node.operands[which], moved(chunk, terms, strides, moved(flat, node.shape, strides)));
    };
    const StepArithmetic precision = precision_of(node, evaluation_.profile);
    Accumulator accumulator(precision);
    if (node.operands.size() == 3) accumulator.take(as_start(item(operand_at(2, {0}), 0), precision));
    for (std::int64_t done = 0; done < count; done += kChunk) {
      const Positions chunk = progression(done, std::min(kChunk, count - done), 1);
      const Row a = operand_at(0, chunk);
      const Row b = node.operands.size() > 1 ? operand_at(1, chunk) : Row{};
      for (std::int64_t i = 0; i < std::ssize(chunk); ++i)
        accumulator.take(b.storage ? dot_term(item(a, i), item(b, i), precision) : item(a, i));
    }
    const Row result = new_row(1);
    result[0] = accumulator.result();
    if (node.kind == Kind::kComplex) result[0].flags |= complex_flags(result[0]);
    return (precision.flushes() ? maybe_flushed(result, precision.accumulator) : result)[0];
  }

  Bounded<Extended> scattered_at(const Node& node, std::int64_t flat) {
    const std::int64_t axis = node.attribute(0);
    const Index place = unflatten(flat, node.shape);
    const Shape& reach = graph_[node.operands[1]].shape;
    bool is_reached = reach[axis] > 0;
    for (std::int64_t i = 0; i < std::ssize(place); ++i)
      is_reached = is_reached && (i == axis || place[i] < reach[i]);
    Positions sources;
    if (is_reached) {
      const Row targets = at(node.operands[1], lane(node.operands[1], axis, flat, node.shape));
      const Positions offered = lane(node.operands[2], axis, flat, node.shape);
      for (std::int64_t i = 0; i < reach[axis]; ++i) {
        if (position_in(item(targets, i), node.shape[axis]) == place[axis]) sources.push_back(offered[i]);
      }
    }
    const Row zeros = new_row(sources.size());
    return item(on_rows(node, {at(node.operands[0], {flat}), zeros,
                               sources.empty() ? zeros : at(node.operands[2], sources)}),
                0);
  }

  const EvaluationContext& evaluation_;
  const Graph& graph_;
  Memo& memo_;
  std::vector<std::pair<Positions, Row>> latest_;
  int depth_ = 0;
};

}  // namespace ulpfuzz
