// The formula graph: primitives applied to whole arrays, with every shape known.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "core/program/shape.h"
#include "core/spec/primitive.h"
#include "core/spec/value.h"
#include "tolerance/profile.h"

namespace ulpfuzz {

struct Node {
  Primitive primitive = Primitive::kConstant;
  SmallVector<NodeId, 4> operands;
  // One list for each attribute of the signature. Axes are not negative.
  // An input or observed node holds its position among the inputs or outputs.
  std::vector<Integers> attributes;
  Shape shape;
  Kind kind = Kind::kReal;
  // Known for inputs, observed outputs, and the results of `cast` and `rounded`.
  std::optional<DType> dtype;
  // The value of a constant, or the first value of an iota.
  Extended constant = 0;
  // The step is held to the accumulator of this dtype or, if `is_narrow`, to the dtype itself.
  DType precision = DType::kFloat32;
  bool is_narrow = false;
  // These matter only for a sum of products.
  Routine routine = Routine::kProduct;
  FactorDTypes factors;

  [[nodiscard]] std::int64_t attribute(std::size_t which) const { return attributes[which].front(); }
};

// In a matrix product on tiles, a term takes this share of the time of an element.
inline constexpr Extended kWorkOfTiledTerm = 1.0L / 20;

// Operands come before the nodes that use them. Bad shapes and kinds throw SpecError.
class Graph {
 public:
  [[nodiscard]] const Node& operator[](NodeId id) const {
    return (*nodes_)[static_cast<std::size_t>(id.index)];
  }
  [[nodiscard]] int size() const { return static_cast<int>(nodes_->size()); }

  NodeId add(Node node);
  // `primitive` is kInput or kObserved.
  NodeId source(Primitive primitive, int position, DType dtype, Shape shape);
  // A tensor's node, or a new constant for a number.
  NodeId lift(const Value& value);
  // `arguments` are the signature's operands and then its attributes. A reduction keeps its axes.
  NodeId apply(Primitive primitive, std::span<const Value> arguments);
  NodeId apply(Primitive primitive, std::initializer_list<Value> arguments) {
    return apply(primitive, std::span(arguments));
  }

  // Gives the nodes from `first` on the arithmetic of `dtype`, except those that are already narrow.
  void set_precision(int first, DType dtype, bool is_narrow = false);
  void set_routine(NodeId id, Routine routine) { own_nodes()[id.index].routine = routine; }
  void set_recurrent() { is_recurrent_ = true; }
  // Whether a step is applied repeatedly to its own result. One element then needs nearly all of the work.
  [[nodiscard]] bool is_recurrent() const { return is_recurrent_; }
  // Whether `root` depends on a convolution within the same library call.
  [[nodiscard]] bool is_convolved(NodeId root) const;
  // For each node, whether one of `roots` depends on it.
  [[nodiscard]] std::vector<bool> needed_by(const std::vector<NodeId>& roots) const;
  // Whether one of `roots` depends on one of `primitives`.
  [[nodiscard]] bool uses_any(const std::vector<NodeId>& roots,
                              std::initializer_list<Primitive> primitives) const;
  // About how many elements and terms it takes to compute all of `root`, on inputs that vary. A term of a sum
  // of products counts as `term_work` elements.
  [[nodiscard]] Extended work_for(NodeId root, Extended term_work = 1) const;
  // Whether each element of `root` depends only on the input elements at the same position.
  [[nodiscard]] bool is_pointwise(NodeId root) const;

 private:
  std::vector<Node>& own_nodes();

  // Copies of a graph share their nodes until one changes, since each resampling copies the test case.
  std::shared_ptr<std::vector<Node>> nodes_ = std::make_shared<std::vector<Node>>();
  bool is_recurrent_ = false;
};

// A node's attribute as the language sees it.
Value attribute_value(const Node& node, std::size_t which);

}  // namespace ulpfuzz
