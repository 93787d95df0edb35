#include "engine/triage/input_words.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <complex>

#include "core/program/text.h"

namespace ulpfuzz {
namespace {

std::string extremes_words(const Input& input) {
  const Tensor& tensor = *input.tensor;
  const bool is_complex = kind_of(tensor.dtype) == Kind::kComplex;
  const auto key = [&](Number value) { return is_complex ? magnitude(value) : value.re; };
  std::optional<std::pair<Number, Number>> ends;
  bool has_nan = false;
  for (std::int64_t i = 0; i < tensor.count(); ++i) {
    const Number value = tensor.at(i);
    if (std::isnan(value.re) || std::isnan(value.im)) {
      has_nan = true;
    } else if (!ends) {
      ends = {value, value};
    } else if (key(value) < key(ends->first)) {
      ends->first = value;
    } else if (key(value) > key(ends->second)) {
      ends->second = value;
    }
  }
  if (!ends) return input.name + " holds nan";
  return fmt::format("{} runs from {} to {}{}", input.name, number_text(ends->first, tensor.dtype),
                     number_text(ends->second, tensor.dtype), has_nan ? " and holds nan" : "");
}

std::string values_words(const Input& input) {
  constexpr std::size_t kListed = 3;
  const Tensor& tensor = *input.tensor;
  if (tensor.count() == 0) return input.name + " is empty";
  if (is_uniform(tensor)) return fmt::format("{} = {}", input.name, number_text(tensor.at(0), tensor.dtype));
  std::vector<std::string> values;
  for (std::int64_t i = 0; i < tensor.count() && values.size() <= kListed; ++i) {
    if (identical(tensor.at(i), {})) continue;
    std::string text = number_text(tensor.at(i), tensor.dtype);
    if (std::ranges::count(values, text) == 0) values.push_back(std::move(text));
  }
  return values.size() > kListed ? extremes_words(input)
                                 : fmt::format("{} holds {}", input.name, fmt::join(values, " and "));
}

using MatrixRows = std::vector<std::vector<std::complex<Extended>>>;

// Eliminates with partial pivoting. A pivot at the level of the elimination's own rounding counts as zero.
bool has_zero_pivot(MatrixRows rows) {
  constexpr Extended kRounding = 1e-17L;
  for (auto top = rows.begin(); top != rows.end(); ++top) {
    const auto column = static_cast<std::size_t>(top - rows.begin());
    std::iter_swap(top, std::ranges::max_element(top, rows.end(), {},
                                                 [&](const auto& row) { return std::abs(row[column]); }));
    if ((*top)[column] == Extended{0}) return true;
    for (auto row = top + 1; row != rows.end(); ++row) {
      const std::complex<Extended> factor = (*row)[column] / (*top)[column];
      for (std::size_t i = column; i < rows.size(); ++i) {
        const Extended before = std::abs((*row)[i]);
        (*row)[i] -= factor * (*top)[i];
        if (std::abs((*row)[i]) < kRounding * before) (*row)[i] = 0;
      }
    }
  }
  return false;
}

// Whether the tensor is a batch of square matrices that are all singular.
bool is_singular_batch(const Tensor& tensor) {
  // Elimination on more elements than this would delay triage.
  constexpr std::int64_t kMostEliminated = 1 << 14;
  const Shape& shape = tensor.shape;
  if (shape.size() < 2 || shape.back() != shape[shape.size() - 2] || tensor.count() == 0 ||
      tensor.count() > kMostEliminated)
    return false;
  const std::int64_t order = shape.back();
  for (std::int64_t start = 0; start < tensor.count(); start += order * order) {
    MatrixRows rows(order);
    for (std::int64_t i = 0; i < order * order; ++i)
      rows[i / order].emplace_back(tensor.at(start + i).re, tensor.at(start + i).im);
    if (!has_zero_pivot(std::move(rows))) return false;
  }
  return true;
}

// Whether the formula speaks of a determinant or of singular values, so that a matrix's rank may matter.
bool depends_on_rank(const Graph& graph) {
  for (int i = 0; i < graph.size(); ++i) {
    const Primitive primitive = graph[NodeId{i}].primitive;
    if (primitive == Primitive::kDet || primitive == Primitive::kSvdvals) return true;
  }
  return false;
}

bool is_telling_shape(const Shape& shape) {
  return shape.size() > 2 || (shape.size() == 2 && (shape.front() != 1 || shape.back() != 1));
}

std::vector<std::string> shape_words(const TestCase& test) {
  std::vector<std::pair<Shape, std::vector<std::string>>> groups;
  const auto group_of = [&](const Shape& shape) {
    return std::ranges::find_if(groups, [&](const auto& each) { return each.first == shape; });
  };
  for (const Input& input : test.drawn.own_inputs()) {
    const Shape& shape = input.tensor->shape;
    if (!is_telling_shape(shape)) continue;
    if (group_of(shape) == groups.end()) groups.push_back({shape, {}});
    group_of(shape)->second.push_back(input.name);
  }
  std::vector<std::string> words;
  words.reserve(groups.size());
  for (const auto& [shape, names] : groups)
    words.push_back(fmt::format("{} {} shape {}", fmt::join(names, " and "),
                                names.size() == 1 ? "has" : "have", tuple_text(shape)));
  if (!test.has_known_form() || test.drawn.is_varied()) return words;
  const Shape& output = test.formula.step_outputs.front().front().shape;
  if (is_telling_shape(output) && group_of(output) == groups.end())
    words.push_back("for an output of shape " + tuple_text(output));
  return words;
}

}  // namespace

std::vector<std::string> input_value_words(const Case& drawn) {
  std::vector<std::string> words(drawn.inputs.size());
  std::ranges::transform(drawn.inputs, words.begin(), values_words);
  return words;
}

std::vector<std::string> input_words(const TestCase& test) {
  const Case& drawn = test.drawn;
  std::vector<std::string> words = input_value_words(drawn);
  if (!drawn.own_inputs().empty() && depends_on_rank(test.formula.graph) &&
      is_singular_batch(*drawn.inputs.front().tensor))
    words.push_back(drawn.inputs.front().name + " is singular");
  // The inputs of the large tier are only one tile of the tensors that the library gets.
  if (!drawn.tiling) std::ranges::move(shape_words(test), std::back_inserter(words));
  return words;
}

}  // namespace ulpfuzz
