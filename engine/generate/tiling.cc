#include "engine/generate/tiling.h"

#include <algorithm>

#include <fmt/format.h>
#include "engine/generate/plan.h"

namespace ulpfuzz {
namespace {

using enum Primitive;

// A prime, so that an index that wraps at a power of two lands on another row's values.
constexpr std::int64_t kPeriod = 29;
constexpr int kUnchanged = -1;

// Empty unless at most one axis differs, and that by doubling.
std::optional<int> grown_axis(const Shape& small, const Shape& doubled) {
  if (small == doubled) return kUnchanged;
  if (small.size() != doubled.size()) return std::nullopt;
  const auto axis = std::mismatch(small.begin(), small.end(), doubled.begin()).first - small.begin();
  Shape expected = small;
  expected[axis] *= 2;
  return expected == doubled ? std::optional(static_cast<int>(axis)) : std::nullopt;
}

std::int64_t count_before(const Shape& shape, int axis) {
  return element_count({shape.begin(), shape.begin() + axis});
}

bool works_along(const Node& node, const Node& argument, int axis) {
  const PrimitiveSignature& signature = primitive_signature(node.primitive);
  if (node.primitive == kPermute) return false;
  if (signature.group == Group::kLinearAlgebra && signature.attributes.empty())
    return axis + 2 >= std::ssize(argument.shape);
  // A sum of products broadcasts its operands, whose last axes then align.
  const auto aligned =
      axis + (is_reduction(node.primitive) ? std::ssize(node.shape) - std::ssize(argument.shape) : 0);
  for (std::size_t i = 0; i < signature.attributes.size(); ++i) {
    const Attribute::Type type = signature.attributes[i].type;
    const bool names_axes = type == Attribute::Type::kAxis || type == Attribute::Type::kAxes;
    if (names_axes && std::count(node.attributes[i].begin(), node.attributes[i].end(), aligned) > 0)
      return true;
  }
  return false;
}

// `axes` has the grown axis of every node up to this one.
bool keeps_rows_apart(const Graph& graph, const Node& node, const Node& doubled,
                      const std::vector<int>& axes) {
  const bool states_shape = node.primitive == kReshape || node.primitive == kBroadcast;
  if (node.primitive != doubled.primitive || node.operands != doubled.operands ||
      !identical({node.constant}, {doubled.constant}) ||
      (!states_shape && node.attributes != doubled.attributes))
    return false;
  return std::all_of(node.operands.begin(), node.operands.end(), [&](NodeId id) {
    const int axis = axes[id.index];
    if (axis == kUnchanged) return true;
    if (axes.back() == kUnchanged || works_along(node, graph[id], axis)) return false;
    return node.primitive != kReshape ||
           count_before(graph[id].shape, axis) == count_before(node.shape, axes.back());
  });
}

// Which copy each row is taken from: the last and the first, those on either side of each limit, and some
// between.
SharedTensor picked_rows(std::int64_t rows, std::int64_t repeats, std::int64_t elements_a_copy) {
  std::vector<std::int64_t> copies = {repeats - 1, 0, repeats - 1, repeats / 3, repeats / 2, repeats / 4 * 3};
  for (const std::int64_t limit : {kLongestGridAxis / rows, (std::int64_t{1} << 31) / elements_a_copy,
                                   (std::int64_t{1} << 32) / elements_a_copy}) {
    if (limit + 1 < repeats) copies.insert(copies.end(), {limit, limit + 1});
  }
  Tensor picked = filled(DType::kInt64, {rows}, {});
  for (std::int64_t row = 0; row < rows; ++row)
    picked.set(row, {static_cast<Extended>(row + rows * copies[(rows - 1 - row) % copies.size()])});
  return std::make_shared<const Tensor>(std::move(picked));
}

// Adds a tensor to the totals of those that are repeated.
void count_tiled(TestCase& test, DType dtype, const Shape& shape) {
  Tiling& tiling = *test.drawn.tiling;
  const std::int64_t elements = element_count({element_count(shape), tiling.repeats});
  tiling.most_elements = std::max(tiling.most_elements, elements);
  test.program.made_bytes += elements * static_cast<std::int64_t>(size_of(dtype));
}

// A size that comes in blocks is drawn under its name with an underscore.
bool mentions(const Expr& expression, const std::string& size) {
  return (expression.form == Expr::Form::kName &&
          (expression.name == size || expression.name + '_' == size)) ||
         std::ranges::any_of(expression.children, [&](const Expr& each) { return mentions(each, size); });
}

// The op's step and formula with one size changed, for their shapes alone.
std::optional<std::pair<Application, Formula>> resized(const Generator& generator, const Op& op,
                                                       Choices choices, const std::string& size,
                                                       std::int64_t factor) {
  const std::int64_t wanted = choices.values[size].value *= factor;
  Chooser chooser(choices, nullptr);
  const std::optional<Outline> outline = draw_outline(op, generator.dialect(), generator.dtypes, {}, chooser);
  if (!outline || chooser.made().values[size].value != wanted) return std::nullopt;
  std::vector<SharedTensor> tensors;
  for (const FillRequest& each : outline->tensors)
    tensors.push_back(std::make_shared<const Tensor>(Tensor{each.dtype, each.shape}));
  try {
    return std::pair(outline->step, build_formula({outline->step}, tensors, generator.dialect()));
  } catch (const TooManySteps&) {
    return skip_case();
  }
}

}  // namespace

std::optional<Tiling> find_tiling(const Generator& generator, const Op& op, const Choices& choices,
                                  const std::string& size) {
  const auto drawn = resized(generator, op, choices, size, 1);
  const auto doubled = resized(generator, op, choices, size, 2);
  // A traced op has its sizes among its arguments, though its kernel may get none of them.
  if (!drawn || !doubled || (drawn->first != doubled->first && !op.is_partial)) return std::nullopt;
  const Formula& small = drawn->second;
  const Formula& large = doubled->second;
  if (small.graph.size() != large.graph.size()) return std::nullopt;
  std::vector<int> axes;
  for (int i = 0; i < small.graph.size(); ++i) {
    const std::optional<int> axis = grown_axis(small.graph[{i}].shape, large.graph[{i}].shape);
    if (!axis) return std::nullopt;
    axes.push_back(*axis);
    if (!keeps_rows_apart(small.graph, small.graph[{i}], large.graph[{i}], axes)) return std::nullopt;
  }
  Tiling tiling{.main_output = main_output(small.outputs)};
  for (int i = 0; small.graph[{i}].primitive == kInput; ++i) tiling.input_axes.push_back(axes[i]);
  for (std::size_t i = 0; i < small.outputs.size(); ++i) {
    const std::optional<int> axis = grown_axis(small.outputs[i].shape, large.outputs[i].shape);
    if (axis.value_or(kUnchanged) == kUnchanged) return std::nullopt;
    tiling.output_axes.push_back(*axis);
  }
  return tiling;
}

bool add_repeats(Case& drawn, const Choices& choices, const Generator& generator) {
  const auto found = choices.values.lower_bound(kRepeatsPrefix);
  if (found == choices.values.end() || !found->first.starts_with(kRepeatsPrefix)) return true;
  const auto& [name, repeats] = *found;
  if (repeats.value <= 1) return true;
  drawn.tiling =
      find_tiling(generator, *drawn.steps.front().op, drawn.choices, name.substr(kRepeatsPrefix.size()));
  if (!drawn.tiling) return false;
  drawn.tiling->repeats = repeats.value;
  drawn.choices.values[name] = {repeats.value, {1}, Choice::Role::kRepeats};
  return true;
}

bool apply_tiling(TestCase& test, const Dialect& dialect) {
  if (!test.drawn.tiling) return true;
  Tiling& tiling = *test.drawn.tiling;
  Program& program = test.program;
  const std::vector<Output>& outputs = test.formula.outputs;
  if (test.binding().form > CallVariant::kMethod || program.steps.size() != 1 || program.state.seeding ||
      tiling.input_axes.size() != program.operands.size() || tiling.output_axes.size() != outputs.size())
    return false;
  Step own = std::move(program.steps.front());
  program.steps.clear();
  const auto next_slot = [&, first = program.operands.size() + outputs.size()] {
    return static_cast<int>(first + program.steps.size());
  };

  std::vector<int> slots;
  for (std::size_t i = 0; i < tiling.input_axes.size(); ++i) {
    const Tensor& input = *program.operands[i].tensor;
    const int axis = tiling.input_axes[i];
    slots.push_back(axis == kUnchanged ? static_cast<int>(i) : next_slot());
    if (axis == kUnchanged) continue;
    if (axis < 0 || axis >= std::ssize(input.shape)) return false;
    std::vector<Argument> times(input.shape.size(), {std::int64_t{1}});
    times[axis] = {tiling.repeats};
    program.steps.push_back({dialect.tile_method, true, {{Slot{static_cast<int>(i)}}, {std::move(times)}}});
    count_tiled(test, input.dtype, input.shape);
  }
  renumber(own, [&](int slot) { return slots[slot]; });
  const int result = next_slot();
  program.steps.push_back(std::move(own));

  for (const Output& output : outputs) count_tiled(test, output.dtype, output.shape);
  program.results.clear();
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const int axis = tiling.output_axes[i];
    if (axis < 0 || axis >= std::ssize(outputs[i].shape) || element_count(outputs[i].shape) == 0)
      return false;
    const SharedTensor rows =
        picked_rows(outputs[i].shape[axis], tiling.repeats, tiling.most_elements / tiling.repeats);
    const Slot picked{static_cast<int>(program.operands.size())};
    program.operands.push_back({"rows_of_" + outputs[i].name, rows, contiguous_layout(rows->shape)});
    program.results.push_back(next_slot());
    const Slot whole{result, outputs.size() == 1 ? outputs[i].item : static_cast<int>(i)};
    program.steps.push_back({dialect.take_method, true, {{whole}, {std::int64_t{axis}}, {picked}}});
  }
  const int axis = tiling.output_axes.front();
  test.variation = {"large",
                    fmt::format("repeated to {} along axis {} of the result, in tensors of up to {} elements",
                                outputs.front().shape[axis] * tiling.repeats, axis, tiling.most_elements),
                    tiling.most_elements};
  return true;
}

std::optional<TestCase> draw_large_case(const Generator& generator, const Binding& binding, bool is_huge,
                                        Random& random) {
  const std::optional<Case> seed = generator.fresh(*binding.op, Length::kShort, random);
  if (!seed) return std::nullopt;
  Choices choices = seed->choices;
  for (const Input& input : seed->inputs) {
    choices.data.erase(input.name);
    // Equal rows would hide a wrong index.
    choices.values[input.name + ".constant"].value = choices.values[input.name + ".layout"].value = 0;
  }
  std::vector<std::string> sizes;
  for (const auto& [name, choice] : choices.values) {
    // The step is lowered from the small case, so its arguments must not state the size.
    if (binding.op->is_partial && mentions(binding.rule->call, name)) continue;
    if (choice.role == Choice::Role::kSize && choice.range.high >= Range::kOpen) sizes.push_back(name);
  }
  if (sizes.empty()) return std::nullopt;
  const std::string size = sizes[random.next() % sizes.size()];
  const std::string repeats = std::string(kRepeatsPrefix) + size;
  choices.values[size].value = kPeriod;
  choices.values[repeats].value = 2;
  std::optional<Case> twice = generator.replay(*binding.op, choices, &random);
  const std::optional<TestCase> probe =
      twice ? prepare(std::move(*twice), binding, generator.catalog) : std::nullopt;
  if (!probe) return std::nullopt;

  const std::int64_t elements_a_copy = probe->drawn.tiling->most_elements / 2;
  const std::int64_t at_limit =
      is_huge ? (std::int64_t{1} << random.between(31, 32)) / elements_a_copy : kLongestGridAxis / kPeriod;
  choices = probe->drawn.choices;
  choices.values[repeats].value = at_limit + 2 + random.between(0, at_limit / 32);
  return replay_case(generator, binding, choices);
}

}  // namespace ulpfuzz
