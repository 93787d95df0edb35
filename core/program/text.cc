#include "core/program/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdlib>
#include <span>

#include "tolerance/format.h"

namespace ulpfuzz {
namespace {

std::string float_text(Extended value, DType dtype) {
  if (std::isnan(value)) return "nan";
  // Python reads a literal as a double first, so that is the path that must give the value back.
  const auto exact = static_cast<double>(value);
  const Extended stored = convert(real_dtype(dtype), {value}).re;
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

std::string python_float(Extended value, DType dtype) {
  const std::string text = float_text(value, dtype);
  return std::isfinite(static_cast<double>(value)) ? text : fmt::format("float(\"{}\")", text);
}

std::string operand_text(const Operand& operand) {
  constexpr std::int64_t kShown = 4;
  const Tensor& tensor = *operand.tensor;
  std::string text =
      fmt::format("{}: {}[{}]", operand.name, name_of(tensor.dtype), fmt::join(tensor.shape, ","));
  if (operand.layout != contiguous_layout(tensor.shape)) {
    text += fmt::format(" strides {} offset {}", tuple_text(operand.layout.strides), operand.layout.offset);
  }
  if (operand.storage) text += fmt::format(" in storage {}", *operand.storage);
  if (tensor.count() > 1 && is_uniform(tensor))
    return text + " all " + number_text(tensor.at(0), tensor.dtype);
  for (std::int64_t i = 0; i < std::min(tensor.count(), kShown); ++i) {
    text += (i == 0 ? " = " : ", ") + number_text(tensor.at(i), tensor.dtype);
  }
  return tensor.count() > kShown ? text + ", ..." : text;
}

// Writes the steps of a program, or of one of its bodies.
struct StepWriter {
  std::span<const Operand> parameters;
  std::span<const Step> steps;
  std::string_view dtype_prefix;

  [[nodiscard]] std::string variable(int slot) const {
    const auto index = static_cast<std::size_t>(slot);
    if (index < parameters.size()) return parameters[index].name;
    const std::size_t step = index - parameters.size();
    if (!steps[step].name.empty()) return steps[step].name;
    return step + 1 == steps.size() ? "result" : fmt::format("step{}", step + 1);
  }

  [[nodiscard]] std::string text_of(const Argument& argument) const {
    const auto& value = argument.value;
    if (const auto* flag = std::get_if<bool>(&value)) return *flag ? "True" : "False";
    if (const auto* integer = std::get_if<std::int64_t>(&value)) return std::to_string(*integer);
    if (const auto* real = std::get_if<double>(&value)) return python_float(*real, DType::kFloat64);
    if (const auto* text = std::get_if<std::string>(&value)) return ulpfuzz::quoted(*text);
    if (const auto* dtype = std::get_if<DType>(&value))
      return fmt::format("{}{}", dtype_prefix, name_of(*dtype));
    if (const auto* named = std::get_if<Named>(&value)) return named->path;
    if (const auto* slot = std::get_if<Slot>(&value))
      return variable(slot->index) + (slot->item < 0 ? "" : fmt::format("[{}]", slot->item));
    if (const auto* list = std::get_if<std::vector<Argument>>(&value)) {
      std::vector<std::string> items;
      for (const Argument& item : *list) items.push_back(text_of(item));
      return fmt::format("({}{})", fmt::join(items, ", "), items.size() == 1 ? "," : "");
    }
    return std::string(std::holds_alternative<TargetDevice>(value) ? kDeviceVariable : "None");
  }

  [[nodiscard]] std::string text_of(const Step& step) const {
    std::vector<std::string> arguments;
    if (step.body && step.is_transform()) arguments.push_back(step.body->name);
    for (const Argument& argument : step.arguments) arguments.push_back(text_of(argument));
    for (const auto& [name, argument] : step.keywords) arguments.push_back(name + "=" + text_of(argument));
    std::string callee = step.body && !step.is_transform() ? step.body->name : step.callee;
    const auto* attribute = callee == kReadAttribute && arguments.size() == 2
                                ? std::get_if<std::string>(&step.arguments.back().value)
                                : nullptr;
    if (attribute != nullptr && is_dotted_name(*attribute)) return arguments.front() + "." + *attribute;
    if (step.is_method) {
      callee = arguments.front() + (callee == kApply ? "" : "." + callee);
      arguments.erase(arguments.begin());
    }
    return fmt::format("{}({})", callee, fmt::join(arguments, ", "));
  }
};

void add_slots(const Argument& argument, std::set<int>& slots) {
  if (const auto* slot = std::get_if<Slot>(&argument.value)) slots.insert(slot->index);
  if (const auto* items = std::get_if<std::vector<Argument>>(&argument.value)) {
    for (const Argument& item : *items) add_slots(item, slots);
  }
}

std::string function_text(const Body& body, const Program& program, std::string_view dtype_prefix) {
  const StepWriter writer{std::span(program.operands).first(body.arity), body.steps, dtype_prefix};
  std::set<int> needed;
  add_slots(body.result, needed);
  // The statements are collected from the last to the first.
  std::vector<std::string> lines = {"return " + writer.text_of(body.result)};
  for (int slot = body.arity + static_cast<int>(body.steps.size()); slot-- > body.arity;) {
    const Step& step = body.steps[slot - body.arity];
    if (!needed.contains(slot) && step.kind != Step::Kind::kWrite) continue;
    if (lines.size() == 1 && lines.front() == "return " + writer.variable(slot)) {
      lines.front() = "return " + writer.text_of(step);
    } else {
      lines.push_back((needed.contains(slot) ? writer.variable(slot) + " = " : "") + writer.text_of(step));
    }
    for (const Argument& argument : step.arguments) add_slots(argument, needed);
    for (const auto& [keyword, argument] : step.keywords) add_slots(argument, needed);
  }
  if (body.state.seeding) lines.push_back(state_text(body.state));
  for (const Step& copy : body.copies)
    lines.push_back(writer.text_of(copy.arguments.front()) + " = " + writer.text_of(copy));
  std::vector<std::string_view> parameters;
  for (const Operand& each : writer.parameters) parameters.push_back(each.name);
  return fmt::format("def {}({}):\n    {}\n\n", body.name, fmt::join(parameters, ", "),
                     fmt::join(lines.rbegin(), lines.rend(), "\n    "));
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

std::string tuple_text(const Integers& values) {
  return fmt::format("({}{})", fmt::join(values, ", "), values.size() == 1 ? "," : "");
}

std::string ending_text(const Observation& observation) {
  if (const auto* raised = std::get_if<Raised>(&observation)) return "raised " + raised->message;
  if (const auto* refused = std::get_if<Unsupported>(&observation))
    return (refused->is_unconverted ? "could not be converted: " : "was refused: ") + refused->message;
  if (const auto* crashed = std::get_if<Crashed>(&observation))
    return "ended its worker with " + crashed->cause;
  return std::holds_alternative<TimedOut>(observation) ? "hung" : "returned";
}

std::string slot_name(const Program& program, int slot) {
  return StepWriter{program.operands, program.steps}.variable(slot);
}

std::string argument_text(const Program& program, const Argument& argument, std::string_view dtype_prefix) {
  return StepWriter{program.operands, program.steps, dtype_prefix}.text_of(argument);
}

std::string step_text(const Program& program, const Step& step, std::string_view dtype_prefix) {
  return StepWriter{program.operands, program.steps, dtype_prefix}.text_of(step);
}

std::string state_text(const State& state) {
  return state.seeding ? fmt::format("{}({})", state.seeding->function, state.seeding->seed) : "";
}

std::string definitions_text(const Program& program, std::string_view dtype_prefix) {
  std::string text;
  for (const Body* body : bodies_of(program)) text += function_text(*body, program, dtype_prefix);
  for (const Step& step : program.steps) {
    constexpr std::string_view kField = "{f}";
    const std::size_t at = step.kind == Step::Kind::kCompile ? step.callee.find(kField) : std::string::npos;
    if (at == std::string::npos) continue;
    const std::string& name = step.body->name;
    text += fmt::format("{} = {}\n", name, std::string(step.callee).replace(at, kField.size(), name));
  }
  return text;
}

std::string call_text(const Program& program, std::string_view dtype_prefix) {
  std::vector<std::string> parts = {on_one_line(definitions_text(program, dtype_prefix)),
                                    state_text(program.state)};
  std::erase(parts, "");
  for (const Step& step : program.steps) parts.push_back(step_text(program, step, dtype_prefix));
  for (const Operand& operand : program.operands) parts.push_back(operand_text(operand));
  return fmt::format("{}", fmt::join(parts, "; "));
}

std::size_t compile_key(const Program& program) {
  std::string key = definitions_text(program, "") + state_text(program.state);
  for (const Step& step : program.steps) key += step_text(program, step, "");
  for (const Operand& operand : program.operands) {
    key += tuple_text(operand.tensor->shape) + tuple_text(operand.layout.strides) +
           std::string(name_of(operand.tensor->dtype));
    if (operand.storage) key += std::to_string(*operand.storage);
  }
  return std::hash<std::string>{}(key);
}

}  // namespace ulpfuzz
