#include "engine/call/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdlib>

#include "tolerance/format.h"

namespace ulpfuzz {
namespace {

std::string float_text(Wide value, DType dtype) {
  if (std::isnan(value)) return "nan";
  // Python reads a literal as a double first, so that is the path that must give the value back.
  const auto exact = static_cast<double>(value);
  const Wide stored = convert(real_dtype(dtype), {value}).re;
  const bool is_short_integer = std::fabs(exact) < 1e7 && exact == std::rint(exact);
  std::string text = fmt::format("{}", exact);
  for (int digits = 1; digits < 17 && std::isfinite(stored) && !is_short_integer; ++digits) {
    const double shorter = std::strtod(fmt::format("{:.{}g}", exact, digits).c_str(), nullptr);
    if (convert(real_dtype(dtype), {shorter}).re == stored && std::fabs(shorter) <= format_of(dtype).max) {
      text = fmt::format("{}", shorter);
      break;
    }
  }
  return text.find_first_of(".ei") == std::string::npos ? text + ".0" : text;
}

std::string python_float(Wide value, DType dtype) {
  const std::string text = float_text(value, dtype);
  return std::isfinite(static_cast<double>(value)) ? text : fmt::format("float(\"{}\")", text);
}

std::string buffer_text(const Buffer& buffer) {
  constexpr std::int64_t kShown = 4;
  const Tensor& tensor = *buffer.tensor;
  std::string text =
      fmt::format("{}: {}[{}]", buffer.name, name_of(tensor.dtype), fmt::join(tensor.shape, ","));
  if (buffer.layout != contiguous_layout(tensor.shape)) {
    text += fmt::format(" strides {} offset {}", tuple_text(buffer.layout.strides), buffer.layout.offset);
  }
  if (tensor.count() > 1 && is_uniform(tensor))
    return text + " all " + number_text(tensor.at(0), tensor.dtype);
  for (std::int64_t i = 0; i < std::min(tensor.count(), kShown); ++i) {
    text += (i == 0 ? " = " : ", ") + number_text(tensor.at(i), tensor.dtype);
  }
  return tensor.count() > kShown ? text + ", ..." : text;
}

void add_slots(const Operand& operand, std::set<int>& slots) {
  if (const auto* slot = std::get_if<Slot>(&operand.value)) slots.insert(slot->index);
  if (const auto* items = std::get_if<std::vector<Operand>>(&operand.value)) {
    for (const Operand& item : *items) add_slots(item, slots);
  }
}

std::string on_one_line(std::string_view source) {
  std::string line;
  for (const char letter : source.substr(0, source.find_last_not_of('\n') + 1)) {
    if (letter == '\n' && !line.ends_with(' ')) line += line.ends_with(':') ? " " : "; ";
    if (letter != '\n' && !(letter == ' ' && line.ends_with(' '))) line += letter;
  }
  return line;
}

}  // namespace

std::string number_text(Number value, DType dtype) {
  switch (kind_of(dtype)) {
    case Kind::kBool:
      return value.re != 0 ? "True" : "False";
    case Kind::kInteger:
      return fmt::format("{:.0f}", value.re + 0);
    case Kind::kReal:
      return float_text(value.re, dtype);
    case Kind::kComplex:
      break;
  }
  const std::string imaginary = float_text(value.im, dtype);
  return fmt::format("({}{}{}j)", float_text(value.re, dtype), imaginary.starts_with('-') ? "" : "+",
                     imaginary);
}

std::string python_number(Number value, DType dtype) {
  if (kind_of(dtype) == Kind::kReal) return python_float(value.re, dtype);
  if (kind_of(dtype) != Kind::kComplex) return number_text(value, dtype);
  return fmt::format("complex({}, {})", python_float(value.re, dtype), python_float(value.im, dtype));
}

std::string quoted(std::string_view text) {
  std::string literal = "\"";
  for (std::size_t at = 0; at < text.size();) {
    const auto byte = [&](std::size_t i) {
      return at + i < text.size() ? static_cast<unsigned char>(text[at + i]) : 0U;
    };
    const unsigned first = byte(0);
    std::size_t length = first >= 0xf8 ? 0 : std::countl_one(static_cast<unsigned char>(first));
    unsigned code = first & (0x7fU >> length);
    for (std::size_t i = 1; i < length; ++i) {
      if (byte(i) >> 6U != 2) length = 0;
      code = code << 6U | (byte(i) & 0x3fU);
    }
    constexpr std::array<unsigned, 5> kLeastCodes = {0, 0, 0x80, 0x800, 0x10000};
    if (code < kLeastCodes[length] || code > 0x10ffff || (code >= 0xd800 && code < 0xe000)) length = 0;
    // Python has a byte that is no UTF-8 as a lone surrogate, in file names too.
    if (length < 2) code = first < 0x80 ? first : 0xdc00 + first;
    if (code == '"' || code == '\\') literal += '\\';
    const bool is_bare = code > 0xffff || (code >= 0x20 && code <= 0x7e);
    length = std::max<std::size_t>(length, 1);
    literal += is_bare ? std::string(text.substr(at, length)) : fmt::format("\\u{:04x}", code);
    at += length;
  }
  return literal + '"';
}

bool is_dotted_name(std::string_view text) {
  char before = '.';
  for (const char letter : text) {
    const auto code = static_cast<unsigned char>(letter);
    const bool may_start = std::isalpha(code) != 0 || letter == '_';
    if (!may_start && (before == '.' || (std::isdigit(code) == 0 && letter != '.'))) return false;
    before = letter;
  }
  return before != '.';
}

std::string tuple_text(const std::vector<std::int64_t>& values) {
  return fmt::format("({}{})", fmt::join(values, ", "), values.size() == 1 ? "," : "");
}

std::string ending_text(const Observation& observation) {
  if (const auto* raised = std::get_if<Raised>(&observation)) return "raised " + raised->message;
  if (const auto* refused = std::get_if<Unsupported>(&observation)) return "was refused: " + refused->message;
  if (const auto* crashed = std::get_if<Crashed>(&observation))
    return "ended its worker with " + crashed->cause;
  return std::holds_alternative<TimedOut>(observation) ? "hung" : "returned";
}

std::string slot_name(const Call& call, int slot) {
  const auto index = static_cast<std::size_t>(slot);
  if (index < call.buffers.size()) return call.buffers[index].name;
  const std::size_t step = index - call.buffers.size();
  if (!call.steps[step].name.empty()) return call.steps[step].name;
  return step + 1 == call.steps.size() ? "result" : fmt::format("step{}", step + 1);
}

std::string operand_text(const Call& call, const Operand& operand, std::string_view dtype_prefix) {
  const auto& value = operand.value;
  if (const auto* flag = std::get_if<bool>(&value)) return *flag ? "True" : "False";
  if (const auto* integer = std::get_if<std::int64_t>(&value)) return std::to_string(*integer);
  if (const auto* real = std::get_if<double>(&value)) return python_float(*real, DType::kFloat64);
  if (const auto* text = std::get_if<std::string>(&value)) return ulpfuzz::quoted(*text);
  if (const auto* dtype = std::get_if<DType>(&value))
    return fmt::format("{}{}", dtype_prefix, name_of(*dtype));
  if (const auto* named = std::get_if<Named>(&value)) return named->path;
  if (const auto* slot = std::get_if<Slot>(&value)) {
    return slot_name(call, slot->index) + (slot->item < 0 ? "" : fmt::format("[{}]", slot->item));
  }
  if (const auto* list = std::get_if<std::vector<Operand>>(&value)) {
    std::vector<std::string> items;
    for (const Operand& item : *list) items.push_back(operand_text(call, item, dtype_prefix));
    return fmt::format("({}{})", fmt::join(items, ", "), items.size() == 1 ? "," : "");
  }
  return std::string(std::holds_alternative<TargetDevice>(value) ? kDeviceVariable : "None");
}

std::string step_text(const Call& call, const Step& step, std::string_view dtype_prefix) {
  std::vector<std::string> arguments;
  for (const Operand& argument : step.arguments)
    arguments.push_back(operand_text(call, argument, dtype_prefix));
  for (const auto& [name, argument] : step.keywords) {
    arguments.push_back(name + "=" + operand_text(call, argument, dtype_prefix));
  }
  std::string callee = step.callee;
  if (step.is_method) {
    callee = arguments.front() + (callee == kApply ? "" : "." + callee);
    arguments.erase(arguments.begin());
  }
  return fmt::format("{}({})", callee, fmt::join(arguments, ", "));
}

std::string body_text(const Call& call, const Operand& result, std::string_view dtype_prefix) {
  std::set<int> needed;
  add_slots(result, needed);
  const auto first = static_cast<int>(call.buffers.size());
  std::string text = "return " + operand_text(call, result, dtype_prefix);
  for (int slot = first + static_cast<int>(call.steps.size()); slot-- > first;) {
    const Step& step = call.steps[slot - first];
    const bool has_effect =
        !step.name.empty() || (step.is_method && step.callee.ends_with('_')) ||
        std::ranges::count(step.keywords, "out", &std::pair<std::string, Operand>::first) > 0;
    if (!needed.contains(slot) && !has_effect) continue;
    const std::string name = slot_name(call, slot);
    const std::string made = step_text(call, step, dtype_prefix);
    text = text == "return " + name
               ? "return " + made
               : fmt::format("{}{}\n{}", needed.contains(slot) ? name + " = " : "", made, text);
    for (const Operand& argument : step.arguments) add_slots(argument, needed);
    for (const auto& [keyword, argument] : step.keywords) add_slots(argument, needed);
  }
  return text;
}

std::string function_text(std::string_view name, std::string_view parameters, std::string_view body) {
  std::string text = fmt::format("def {}({}):\n    ", name, parameters);
  for (const char letter : body.substr(0, body.find_last_not_of('\n') + 1))
    text += letter == '\n' ? "\n    " : std::string(1, letter);
  return text + "\n\n";
}

void add_callees(const Call& call, std::set<std::string>& callees) {
  callees.insert(call.callees.begin(), call.callees.end());
  for (const Step& step : call.steps) {
    if (!step.is_method && step.callee.find('.') != std::string::npos) callees.insert(step.callee);
  }
}

Call as_function(const Call& call, std::string_view dtype_prefix) {
  Call wrapped = call;
  add_callees(call, wrapped.callees);
  Step run{"run"};
  std::vector<std::string> names;
  for (const Buffer& buffer : call.buffers) {
    run.arguments.push_back({Slot{static_cast<int>(names.size())}});
    names.push_back(buffer.name);
  }
  std::vector<Operand> results;
  for (const int slot : call.results) results.push_back({Slot{slot}});
  const Operand result = results.size() == 1 ? results.front() : Operand{results};
  wrapped.definitions += function_text(run.callee, fmt::format("{}", fmt::join(names, ", ")),
                                       body_text(call, result, dtype_prefix));
  wrapped.steps = {std::move(run)};
  wrapped.results = {static_cast<int>(call.buffers.size())};
  return wrapped;
}

std::string call_text(const Call& call, std::string_view dtype_prefix) {
  std::vector<std::string> parts;
  if (!call.definitions.empty()) parts.push_back(on_one_line(call.definitions));
  for (const Step& step : call.steps) parts.push_back(step_text(call, step, dtype_prefix));
  for (const Buffer& buffer : call.buffers) parts.push_back(buffer_text(buffer));
  return fmt::format("{}", fmt::join(parts, "; "));
}

}  // namespace ulpfuzz
