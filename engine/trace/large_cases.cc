#include "engine/trace/large_cases.h"

#include "engine/trace/as_made.h"
#include "engine/trace/tensor_values.h"

namespace ulpfuzz {
namespace {

// Counted in steps of the formula. A library does this much in about a second on one core.
constexpr Extended kMostLargeWork = 0x1p32L;
// More than one, so that a stride along the other axes matters.
constexpr std::int64_t kLeastOtherSize = 2;

// Keeps the sizes, dtypes and options, and fills each tensor with one value, which is cheap.
Choices outline_of(const Choices& choices) {
  Choices outline{choices.values};
  outline.values.erase_if([](const auto& each) {
    return each.second.role == Choice::Role::kLayout || each.second.role == Choice::Role::kRecipe;
  });
  for (const auto& [name, tensor] : choices.data)
    outline.data[name] = std::make_shared<const Tensor>(filled(tensor->dtype, {}, {1}));
  return outline;
}

std::optional<TestCase> test_of(const Generator& generator, const Binding& binding, const Choices& choices,
                                Extended most_work = kInfinity) {
  std::optional<Case> drawn = generator.replay(*binding.op, choices);
  std::optional<Formula> formula = drawn ? formula_of(*drawn, generator.dialect()) : std::nullopt;
  if (!formula || formula->graph.work_for(formula->outputs.front().reference) > most_work)
    return std::nullopt;
  return prepare(std::move(*drawn), std::move(formula), binding, generator.catalog);
}

// The largest size among the input axes that differ between the two cases.
std::int64_t longest_change(const Case& before, const Case& after) {
  std::int64_t longest = 0;
  for (std::size_t i = 0; i < std::min(before.inputs.size(), after.inputs.size()); ++i) {
    const Shape& a = before.inputs[i].tensor->shape;
    const Shape& b = after.inputs[i].tensor->shape;
    for (std::size_t axis = 0; axis < std::min(a.size(), b.size()); ++axis)
      longest = std::max(longest, a[axis] == b[axis] ? 0 : b[axis]);
  }
  return longest;
}

// Returns a value for the size choice that makes its axis large, or else the choice's maximum. The value is
// searched for, since a size may count blocks of any length. Returns nothing if no such case can be drawn.
std::optional<std::int64_t> large_value(const Generator& generator, const TestCase& least,
                                        const Choices& choices, const std::string& name,
                                        std::int64_t extent) {
  Choices grown = choices;
  Choice& size = grown.values.at(name);
  while (size.value < size.range.high) {
    size.value = std::min(size.value + size.value / 2 + 1, size.range.high);
    const std::optional<Case> drawn = generator.replay(least.op(), grown);
    if (!drawn) return std::nullopt;
    if (longest_change(least.drawn, *drawn) > extent) break;
  }
  return size.value;
}

}  // namespace

std::optional<TestCase> with_varied_values(const Generator& generator, const Binding& binding,
                                           Choices choices) {
  choices = outline_of(choices);
  const std::optional<Case> outline = generator.replay(*binding.op, choices);
  if (!outline) return std::nullopt;
  std::uint64_t seed = 0;
  for (const Input& input : outline->inputs) {
    const Tensor& form = *input.tensor;
    const Spread spread =
        is_inexact(form.dtype) ? Spread{} : Spread{0, form.dtype == DType::kBool ? 1.0L : 100.0L};
    choices.data[input.name] = std::make_shared<const Tensor>(
        stand_in({form.dtype, form.shape, contiguous_layout(form.shape), false, {}, spread}, ++seed,
                 std::clamp<std::int64_t>(form.count(), 1, kLongPeriod)));
  }
  std::optional<TestCase> test = test_of(generator, binding, choices);
  if (test) test->origin = Origin::kRecorded;
  return test;
}

LargeCases large_cases(const Generator& generator, const TestCase& small, std::int64_t extent) {
  Choices choices = outline_of(small.drawn.choices);
  for (auto& [name, choice] : choices.values) {
    if (choice.role == Choice::Role::kSize)
      choice.value = std::clamp(kLeastOtherSize, choice.range.low, choice.range.high);
  }
  LargeCases cases;
  const std::optional<TestCase> least = test_of(generator, small.binding(), choices);
  if (!least) return cases;
  // The fixed sizes may be large already, and the free ones then get room in proportion.
  const Extended most_work =
      std::max(kMostLargeWork, 256 * least->formula.graph.work_for(least->formula.outputs.front().reference));
  std::map<std::string, std::int64_t> large;
  for (const auto& [name, choice] : choices.values) {
    if (choice.role != Choice::Role::kSize) continue;
    const std::optional<std::int64_t> value = large_value(generator, *least, choices, name, extent);
    if (value) large[name] = *value;
    if (!value) cases.left_small.push_back(name);
  }
  std::set<std::string> done;
  const auto add_case = [&](const std::string& first) {
    Choices grown = choices;
    if (!first.empty()) grown.values[first].value = large.at(first);
    for (const auto& [name, value] : large) {
      const std::int64_t before = std::exchange(grown.values[name].value, value);
      if (test_of(generator, small.binding(), grown, most_work)) {
        done.insert(name);
      } else {
        grown.values[name].value = before;
      }
    }
    const bool fits = first.empty() || test_of(generator, small.binding(), grown, most_work);
    std::optional<TestCase> test =
        fits ? with_varied_values(generator, small.binding(), grown) : std::nullopt;
    if (test) cases.tests.push_back(std::move(*test));
    if (!test && !first.empty()) cases.left_small.push_back(first);
  };
  if (large.empty()) add_case("");
  for (const auto& [name, value] : large) {
    if (!done.contains(name)) add_case(name);
  }
  return cases;
}

}  // namespace ulpfuzz
