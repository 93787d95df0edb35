#include "engine/generate/near_miss.h"

#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "engine/call/text.h"

namespace ulpfuzz {
namespace {

// Each is taken modulo what the call has. Most counts divide them.
constexpr std::int64_t kSiteChoices = 840;
constexpr std::int64_t kFaultChoices = 840;

// Large ones are past any memory, so that an honest allocation fails at once.
std::int64_t spoiled_integer(std::int64_t value, std::int64_t fault) {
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
  return values[fault % values.size()];
}

std::string_view class_of(const Operand& spoiled) {
  const auto* integer = std::get_if<std::int64_t>(&spoiled.value);
  if (integer == nullptr) return std::holds_alternative<double>(spoiled.value) ? "float" : "length";
  if (*integer <= 0) return *integer == 0 ? "zero" : "negative";
  return *integer >= std::int64_t{1} << 31 ? "huge" : "positive";
}

class Spoiler {
 public:
  Spoiler(Trial& trial, std::int64_t fault) : trial_(trial), call_(trial.call), fault_(fault) {}

  bool run(std::int64_t site) {
    int places = 0;
    for (Step& step : call_.steps) {
      if (step.callee != trial_.binding().callee && step.callee != kApply) continue;
      for (Operand& each : step.arguments) collect(each, places++);
      for (auto& [name, each] : step.keywords) collect(each, places++);
    }
    if (sites_.empty()) return false;
    const auto [chosen, place] = sites_[site % std::ssize(sites_)];
    Operand& operand = *chosen;
    if (const auto* slot = std::get_if<Slot>(&operand.value)) return spoil_tensor(call_.buffers[slot->index]);
    const std::string before = operand_text(call_, operand, "");
    if (auto* integer = std::get_if<std::int64_t>(&operand.value))
      *integer = spoiled_integer(*integer, fault_);
    if (auto* real = std::get_if<double>(&operand.value)) {
      constexpr double kEndless = std::numeric_limits<double>::infinity();
      *real = std::array{
          0.0, -1.0, 1e30, kEndless, -kEndless, std::numeric_limits<double>::quiet_NaN()}[fault_ % 6];
    }
    if (auto* items = std::get_if<std::vector<Operand>>(&operand.value)) spoil_list(*items);
    const std::string after = operand_text(call_, operand, "");
    trial_.spoiled = fmt::format("{} in the place of {}", after, before);
    trial_.spoiled_kind = fmt::format("{} {}", place, class_of(operand));
    return after != before;
  }

 private:
  void collect(Operand& operand, int place) {
    const auto* slot = std::get_if<Slot>(&operand.value);
    auto* items = std::get_if<std::vector<Operand>>(&operand.value);
    const bool is_number =
        std::holds_alternative<std::int64_t>(operand.value) || std::holds_alternative<double>(operand.value);
    if (is_number || items != nullptr || (slot != nullptr && slot->index < std::ssize(call_.buffers)))
      sites_.emplace_back(&operand, place);
    if (items == nullptr) return;
    for (Operand& item : *items) collect(item, place);
  }

  void spoil_list(std::vector<Operand>& items) const {
    if (items.empty()) return items.push_back({std::int64_t{1}});
    if (fault_ % 3 == 0) return items.clear();
    if (fault_ % 3 == 1) return items.pop_back();
    items.push_back(Operand(items.back()));
  }

  bool spoil_tensor(Buffer& buffer) {
    const Tensor& old = *buffer.tensor;
    Shape shape = old.shape;
    DType dtype = old.dtype;
    const std::int64_t variant = fault_ / 10;
    std::int64_t unused = 0;
    std::int64_t& size = shape.empty() ? unused : shape[variant % shape.size()];
    switch (fault_ % 10) {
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
        dtype = kAllDTypes[variant % kAllDTypes.size()];
        break;
      default:
        return spoil_value(buffer, variant);
    }
    if (shape == old.shape && dtype == old.dtype) return false;
    Tensor tensor = filled(dtype, shape, {});
    for (std::int64_t i = 0; i < tensor.count() && old.count() > 0; ++i)
      tensor.set(i, old.at(i % old.count()));
    trial_.spoiled = fmt::format("{} made {}[{}]", buffer.name, name_of(dtype), fmt::join(shape, ","));
    trial_.spoiled_kind = buffer.name + (tensor.count() == 0 ? " empty" : " form");
    return replace(buffer, std::move(tensor));
  }

  bool spoil_value(Buffer& buffer, std::int64_t variant) {
    Tensor tensor = *buffer.tensor;
    if (tensor.count() == 0) return false;
    const std::int64_t last = tensor.count() - 1;
    const Wide value =
        is_inexact(tensor.dtype)
            ? std::array{kNan, kInfinity, Wide{-1e30}}[variant % 3]
            : static_cast<Wide>(spoiled_integer(static_cast<std::int64_t>(tensor.at(last).re), variant));
    tensor.set(last, {value});
    trial_.spoiled =
        fmt::format("the last of {} made {}", buffer.name, number_text(tensor.at(last), tensor.dtype));
    trial_.spoiled_kind = buffer.name + " value";
    return tensor != *buffer.tensor && replace(buffer, std::move(tensor));
  }

  static bool replace(Buffer& buffer, Tensor tensor) {
    buffer.layout = contiguous_layout(tensor.shape);
    buffer.tensor = std::make_shared<const Tensor>(std::move(tensor));
    return true;
  }

  Trial& trial_;
  Call& call_;
  std::int64_t fault_;
  // Each with the position of the argument that holds it.
  std::vector<std::pair<Operand*, int>> sites_;
};

}  // namespace

void add_near_miss(Draft& draft) {
  if (draft.planned(kMissChoice) == 0) return;
  draft.chooser.choose(kMissChoice, {1, 1}, Choice::Role::kPlan);
  draft.made.near_miss = {draft.chooser.choose("@site", {0, kSiteChoices - 1}, Choice::Role::kPlan),
                          draft.chooser.choose("@fault", {0, kFaultChoices - 1}, Choice::Role::kPlan)};
}

bool apply_near_miss(Trial& trial) {
  // An out= of the wrong size is resized, over its guards.
  if (trial.binding().form == CallForm::kOut || trial.drawn.steps.size() > 1 || trial.drawn.tiling)
    return false;
  const NearMiss miss = trial.drawn.near_miss.value_or(NearMiss{});
  trial.call.is_speculative = true;
  return Spoiler(trial, miss.fault).run(miss.site);
}

}  // namespace ulpfuzz
