#include "engine/model/input_space.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/base/error.h"
#include "core/program/text.h"

namespace ulpfuzz::model {
namespace {

// A size with no upper limit goes this many steps past its least, which keeps a run short.
constexpr std::int64_t kOpenSteps = 15;
constexpr std::int64_t kUsualSteps = 3;
// A target that compiles pays seconds for each form, so only this many have drawn sizes.
constexpr int kDrawnForms = 2;
// A search keeps hundreds of inputs as doubles.
constexpr std::int64_t kMostInputElements = std::int64_t{1} << 24U;
// Past these, the width of a range would overflow a double, or a double would skip integers.
constexpr double kWidestReal = 1e150;
constexpr double kWidestWhole = 0x1p53;

// Returns the nearest value of the dtype that is not on the far side of `end`. `inward` is 1 or -1.
double inward_end(DType dtype, double end, int inward) {
  const Format& format = format_of(dtype);
  const double widest = is_inexact(dtype) ? kWidestReal : kWidestWhole;
  const Extended inside = std::clamp<Extended>(std::clamp(end, -widest, widest), format.lowest, format.max);
  if (!is_inexact(dtype)) return static_cast<double>(inward > 0 ? std::ceil(inside) : std::floor(inside));
  const Extended rounded = round_to(format, inside);
  return static_cast<double>((rounded - inside) * inward >= 0 ? rounded
                                                              : rounded + inward * ulp(format, inside));
}

// Each named size is `steps(most)` steps past its least, where `most` is the number of steps that it has.
Sizes sizes_at(const ArgumentList& list, const std::function<std::int64_t(std::int64_t)>& steps) {
  Sizes sizes;
  for (const auto& [name, range] : list.sizes) {
    const std::int64_t most =
        range.high == Range::kOpen ? kOpenSteps : (range.most() - range.least()) / range.step;
    sizes[name] = range.least() + range.step * std::min(steps(most), most);
  }
  return sizes;
}

void require_tensor(const ArgumentList& list, const std::string& name, std::string_view flag) {
  std::vector<std::string> names;
  for (const KernelArgument& each : list.arguments) {
    if (each.is_tensor) names.push_back(each.name);
  }
  if (std::ranges::count(names, name) == 0)
    throw UserError(
        fmt::format("{}: --args has no tensor '{}'; {}", flag, one_line(name, 60), suggestion(name, names)));
}

}  // namespace

double Slot::held(double value) const {
  const double inside = value >= low ? std::min(value, high) : low;
  if (dtype == DType::kFloat32) return static_cast<float>(inside);
  return is_whole() ? std::nearbyint(inside) : static_cast<double>(convert(dtype, {inside}).re);
}

InputSpace::InputSpace(ArgumentList arguments, std::vector<DeclaredRange> ranges,
                       std::vector<std::string> images, Random& random)
    : arguments_(std::move(arguments)), ranges_(std::move(ranges)), images_(std::move(images)) {
  for (const DeclaredRange& each : ranges_) {
    if (each.name) require_tensor(arguments_, *each.name, "--range");
  }
  for (const std::string& each : images_) require_tensor(arguments_, each, "--image");
  std::vector<Sizes> choices = {sizes_at(arguments_, [](std::int64_t) { return kUsualSteps; }),
                                arguments_.least_sizes(),
                                sizes_at(arguments_, [](std::int64_t most) { return most; })};
  for (int i = 0; i < kDrawnForms; ++i)
    choices.push_back(sizes_at(arguments_, [&](std::int64_t most) { return random.between(0, most); }));
  for (const Sizes& sizes : choices) {
    if (arguments_.most_elements(sizes) > kMostInputElements)
      throw UserError(fmt::format(
          "a model's input may have {} elements in a tensor; give smaller sizes in --args or --size",
          kMostInputElements));
    for (const DType dtype : arguments_.dtypes) form_for(sizes, dtype);
    if (arguments_.dtypes.empty()) form_for(sizes, DType::kFloat32);
  }
}

const DeclaredRange* InputSpace::range_of(const std::string& name, DType dtype) const {
  const DeclaredRange* found = nullptr;
  for (const DeclaredRange& each : ranges_) {
    if (each.name == name || (!each.name && is_inexact(dtype) && (found == nullptr || !found->name)))
      found = &each;
  }
  return found;
}

Slot InputSpace::slot_for(const KernelArgument& tensor, const Sizes& sizes, DType shared) const {
  Slot slot{tensor.name, tensor.variable, tensor.dtype.value_or(shared), shape_at(tensor, sizes)};
  const auto refuse = [&](std::string_view what, const std::string& remedy) {
    throw UserError(fmt::format("'{}' {}; {}", tensor.name, what, remedy));
  };
  const Kind kind = kind_of(slot.dtype);
  const DeclaredRange* declared = range_of(slot.name, slot.dtype);
  if (kind == Kind::kComplex) refuse("is complex, and so has no range", "pass its parts as two real tensors");
  if (kind == Kind::kInteger && declared == nullptr && !tensor.bound && size_of(slot.dtype) > 1)
    refuse("holds integers, and has no range",
           fmt::format("write '< COUNT' after its sizes, or give --range {}=LOW:HIGH", tensor.name));
  const double reach = slot.is_whole() || tensor.bound ? kWidestWhole : kDefaultReach;
  DeclaredRange range = declared != nullptr ? *declared : DeclaredRange{{}, -reach, reach};
  if (tensor.bound)
    range = {
        {}, std::max(range.low, 0.0), std::min(range.high, static_cast<double>(tensor.bound->at(sizes) - 1))};
  slot.low = inward_end(slot.dtype, range.low, 1);
  slot.high = inward_end(slot.dtype, range.high, -1);
  if (slot.low > slot.high || slot.low < range.low || slot.high > range.high)
    refuse(fmt::format("has no {} in its range", name_of(slot.dtype)), "widen the range");
  slot.is_image = std::ranges::count(images_, slot.name) > 0;
  if (slot.is_image && slot.shape.size() < 2) refuse("has no rows and columns", "leave it out of --image");
  return slot;
}

const Form& InputSpace::form_for(const Sizes& sizes, DType shared) {
  Form form{sizes};
  for (const KernelArgument& each : arguments_.arguments) {
    if (each.is_tensor) form.slots.push_back(slot_for(each, sizes, shared));
  }
  const auto known = std::ranges::find_if(forms_, [&](const Form& each) {
    return each.sizes == sizes && std::ranges::equal(each.slots, form.slots, {}, &Slot::dtype, &Slot::dtype);
  });
  return known != forms_.end() ? *known : forms_.emplace_back(std::move(form));
}

void InputSpace::add_example(std::span<const Tensor> tensors) {
  const auto refuse = [&](const std::string& what) {
    throw UserError(fmt::format("--examples: example {} has {}", examples_.size() + 1, what));
  };
  Sizes sizes = forms_.front().sizes;
  auto tensor = tensors.begin();
  for (const KernelArgument& each : arguments_.arguments) {
    if (!each.is_tensor) continue;
    for (std::size_t axis = 0; axis < std::min(each.shape.size(), tensor->shape.size()); ++axis) {
      const auto range = arguments_.sizes.find(each.shape[axis].text());
      if (range == arguments_.sizes.end()) continue;
      const SizeRange& allowed = range->second;
      sizes[range->first] =
          std::clamp(tensor->shape[axis] / allowed.step * allowed.step, allowed.least(), allowed.most());
    }
    ++tensor;
  }
  Input input{
      &form_for(sizes, arguments_.dtypes.empty() ? DType::kFloat32 : arguments_.dtypes.front()), {}, true};
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    const Slot& slot = input.form->slots[i];
    if (tensors[i].shape != slot.shape)
      refuse(fmt::format("'{}' of shape {}; give it the sizes that --args and --size declare", slot.name,
                         tuple_text(tensors[i].shape)));
    Values& values = input.values.emplace_back();
    for (std::int64_t flat = 0; flat < tensors[i].count(); ++flat) {
      values.push_back(static_cast<double>(tensors[i].at(flat).re));
      // An end of the range may have been rounded inward, where the example's value was rounded outward.
      const Extended slack = slot.is_whole() ? 0 : ulp(format_of(slot.dtype), std::fabs(values.back()));
      if (!(values.back() >= slot.low - slack && values.back() <= slot.high + slack))
        refuse(fmt::format("a value of '{}' outside its range; widen --range", slot.name));
    }
  }
  examples_.push_back(std::move(input));
}

std::vector<std::string> InputSpace::descriptions() const {
  std::vector<std::string> lines;
  auto slot = forms_.front().slots.begin();
  for (const KernelArgument& each : arguments_.arguments) {
    if (!each.is_tensor) continue;
    std::vector<std::string> extents;
    for (const Extent& extent : each.shape) extents.push_back(extent.text());
    std::vector<std::string_view> dtypes;
    for (const DType dtype : each.dtype ? std::vector{*each.dtype} : arguments_.dtypes)
      dtypes.push_back(name_of(dtype));
    const bool is_declared = range_of(each.name, slot->dtype) != nullptr;
    const std::string high =
        each.bound && !is_declared ? "below " + each.bound->text() : fmt::format("{:g}", slot->high);
    lines.push_back(
        fmt::format("{}: {}[{}] from {:g} to {}{}", each.name, fmt::join(dtypes, "|"),
                    fmt::join(extents, ", "), slot->low, high,
                    is_declared || slot->is_whole() || each.bound ? "" : ", as no --range says otherwise"));
    ++slot;
  }
  for (const auto& [name, range] : arguments_.sizes) {
    std::set<std::int64_t> tried;
    for (const Form& form : forms_) tried.insert(form.sizes.at(name));
    lines.push_back(fmt::format("{} = {}", name, fmt::join(tried, ", ")));
  }
  return lines;
}

Input uniform_input(const Form& form, Random& random) {
  Input input{&form};
  for (const Slot& slot : form.slots) {
    const double spare = slot.is_whole() ? 0.5 : 0;
    for (double& each : input.values.emplace_back(element_count(slot.shape)))
      each = slot.held(random.uniform(slot.low - spare, slot.high + spare));
  }
  return input;
}

void settle(Input& input) {
  for (std::size_t i = 0; i < input.values.size(); ++i) {
    for (double& each : input.values[i]) each = input.form->slots[i].held(each);
  }
}

Program operands_of(const Input& input) {
  Program program;
  for (std::size_t i = 0; i < input.values.size(); ++i) {
    const Slot& slot = input.form->slots[i];
    Tensor tensor = filled(slot.dtype, slot.shape, {});
    for (std::int64_t flat = 0; flat < tensor.count(); ++flat)
      tensor.set(flat, {slot.held(input.values[i][flat])});
    program.operands.push_back(
        {slot.variable, std::make_shared<const Tensor>(std::move(tensor)), contiguous_layout(slot.shape)});
  }
  return program;
}

std::string sizes_text(const Form& form) {
  std::vector<std::string> parts;
  for (const auto& [name, size] : form.sizes) parts.push_back(fmt::format("{} = {}", name, size));
  return fmt::format("{}", fmt::join(parts, ", "));
}

}  // namespace ulpfuzz::model
