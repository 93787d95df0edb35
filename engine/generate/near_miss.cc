#include "engine/generate/near_miss.h"

#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "core/program/text.h"

namespace ulpfuzz {
namespace {

// These choices are reduced modulo the number of sites or changes that a call has. Most such numbers divide
// 840.
constexpr std::int64_t kSiteChoices = 840;
constexpr std::int64_t kChangeChoices = 840;

// The large values exceed any memory, so that a library that tries to allocate them fails at once.
std::int64_t spoiled_integer(std::int64_t value, std::int64_t change) {
  using Limits = std::numeric_limits<std::int64_t>;
  const auto near = std::clamp<std::int64_t>(value, -Range::kOpen, Range::kOpen);
  const std::array<std::int64_t, 12> values = {0,
                                               -1,
                                               near + 1,
                                               near - 1,
                                               2 * near + 7,
                                               -near - 7,
                                               std::int64_t{1} << 40,
                                               -(std::int64_t{1} << 40),
                                               std::int64_t{1} << 32,
                                               std::int64_t{1} << 62,
                                               Limits::max(),
                                               Limits::min()};
  return values[change % values.size()];
}

std::string_view class_of(const Argument& spoiled) {
  const auto* integer = std::get_if<std::int64_t>(&spoiled.value);
  if (integer == nullptr) return std::holds_alternative<double>(spoiled.value) ? "float" : "length";
  if (*integer <= 0) return *integer == 0 ? "zero" : "negative";
  return *integer >= std::int64_t{1} << 31 ? "huge" : "positive";
}

class Spoiler {
 public:
  Spoiler(TestCase& test, std::int64_t change) : test_(test), program_(test.program), change_(change) {}

  bool run(std::int64_t site) {
    int places = 0;
    for (Step& step : program_.steps) {
      if (step.callee != test_.binding().callee && step.callee != kApply) continue;
      for (Argument& each : step.arguments) collect(each, places++);
      for (auto& [name, each] : step.keywords) collect(each, places++);
    }
    if (sites_.empty()) return false;
    const auto [chosen, place] = sites_[site % std::ssize(sites_)];
    Argument& argument = *chosen;
    if (const auto* slot = std::get_if<Slot>(&argument.value))
      return spoil_tensor(program_.operands[slot->index]);
    const std::string before = argument_text(program_, argument, "");
    if (auto* integer = std::get_if<std::int64_t>(&argument.value))
      *integer = spoiled_integer(*integer, change_);
    if (auto* real = std::get_if<double>(&argument.value)) {
      constexpr double kEndless = std::numeric_limits<double>::infinity();
      *real = std::array{
          0.0, -1.0, 1e30, kEndless, -kEndless, std::numeric_limits<double>::quiet_NaN()}[change_ % 6];
    }
    if (auto* items = std::get_if<std::vector<Argument>>(&argument.value)) spoil_list(*items);
    const std::string after = argument_text(program_, argument, "");
    describe(fmt::format("{} {}", place, class_of(argument)),
             fmt::format("{} in the place of {}", after, before));
    return after != before;
  }

 private:
  // `kind` names the argument and the class of its change, which tell one missing check from another.
  void describe(const std::string& kind, const std::string& text) {
    test_.variation = {"near miss " + kind, "with " + text};
  }

  void collect(Argument& argument, int place) {
    const auto* slot = std::get_if<Slot>(&argument.value);
    auto* items = std::get_if<std::vector<Argument>>(&argument.value);
    const bool is_number = std::holds_alternative<std::int64_t>(argument.value) ||
                           std::holds_alternative<double>(argument.value);
    if (is_number || items != nullptr || (slot != nullptr && slot->index < std::ssize(program_.operands)))
      sites_.emplace_back(&argument, place);
    if (items == nullptr) return;
    for (Argument& item : *items) collect(item, place);
  }

  void spoil_list(std::vector<Argument>& items) const {
    if (items.empty()) return items.push_back({std::int64_t{1}});
    if (change_ % 3 == 0) return items.clear();
    if (change_ % 3 == 1) return items.pop_back();
    items.push_back(Argument(items.back()));
  }

  bool spoil_tensor(Operand& operand) {
    const Tensor& old = *operand.tensor;
    Shape shape = old.shape;
    DType dtype = old.dtype;
    const std::int64_t variant = change_ / 10;
    std::int64_t unused = 0;
    std::int64_t& size = shape.empty() ? unused : shape[variant % shape.size()];
    switch (change_ % 10) {
      case 0:
        shape = {0};
        break;
      case 1:
        size = 0;
        break;
      case 2:
        size = std::max<std::int64_t>(size - 1, 0);
        break;
      case 3:
        size += variant % 2 == 0 ? 1 : size + 7;
        break;
      case 4:
        shape.resize(variant % std::max<std::size_t>(shape.size(), 1));
        break;
      case 5:
        shape.insert(variant % 2 == 0 ? shape.begin() : shape.end(), 2);
        break;
      case 6:
        dtype = standard_dtypes()[variant % standard_dtypes().size()];
        break;
      default:
        return spoil_value(operand, variant);
    }
    if (shape == old.shape && dtype == old.dtype) return false;
    Tensor tensor = filled(dtype, shape, {});
    for (std::int64_t i = 0; i < tensor.count() && old.count() > 0; ++i)
      tensor.set(i, old.at(i % old.count()));
    describe(operand.name + (tensor.count() == 0 ? " empty" : " form"),
             fmt::format("{} made {}[{}]", operand.name, name_of(dtype), fmt::join(shape, ",")));
    return replace(operand, std::move(tensor));
  }

  bool spoil_value(Operand& operand, std::int64_t variant) {
    Tensor tensor = *operand.tensor;
    if (tensor.count() == 0) return false;
    const std::int64_t last = tensor.count() - 1;
    const Extended value =
        is_inexact(tensor.dtype)
            ? std::array{kNan, kInfinity, Extended{-1e30}}[variant % 3]
            : static_cast<Extended>(spoiled_integer(static_cast<std::int64_t>(tensor.at(last).re), variant));
    tensor.set(last, {value});
    describe(operand.name + " value",
             fmt::format("the last of {} made {}", operand.name, number_text(tensor.at(last), tensor.dtype)));
    return tensor != *operand.tensor && replace(operand, std::move(tensor));
  }

  static bool replace(Operand& operand, Tensor tensor) {
    operand.layout = contiguous_layout(tensor.shape);
    operand.tensor = std::make_shared<const Tensor>(std::move(tensor));
    return true;
  }

  TestCase& test_;
  Program& program_;
  std::int64_t change_;
  // The values that can be spoiled, each with the position of the argument that holds it.
  std::vector<std::pair<Argument*, int>> sites_;
};

}  // namespace

void add_near_miss(Draft& draft) {
  if (draft.planned(kMissChoice) == 0) return;
  draft.chooser.choose(kMissChoice, {1, 1}, Choice::Role::kPlan);
  draft.made.near_miss = {draft.chooser.choose("@site", {0, kSiteChoices - 1}, Choice::Role::kPlan),
                          draft.chooser.choose("@fault", {0, kChangeChoices - 1}, Choice::Role::kPlan)};
}

bool apply_near_miss(TestCase& test) {
  if (!test.drawn.near_miss) return true;
  // An out= of the wrong size is resized, over its guards.
  if (test.binding().form == CallVariant::kOut || test.drawn.steps.size() > 1 || test.variation) return false;
  const NearMiss miss = *test.drawn.near_miss;
  return Spoiler(test, miss.change).run(miss.site);
}

}  // namespace ulpfuzz
