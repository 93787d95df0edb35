#include "engine/triage/emitter.h"

#include <fmt/format.h>

#include <boost/algorithm/hex.hpp>

#include "core/program/text.h"

namespace ulpfuzz {
namespace {

// These limits keep a tensor to a line or two of literals, or to a handful of assignments.
constexpr std::int64_t kLongestLiteral = 256;
constexpr std::int64_t kShortLiteral = 12;
constexpr std::size_t kMostExceptions = 6;

// The positions that differ from `usual`, or one too many of them.
std::vector<std::int64_t> exceptions_to(const Tensor& tensor, Number usual) {
  std::vector<std::int64_t> positions;
  for (std::int64_t i = 0; i < tensor.count() && positions.size() <= kMostExceptions; ++i) {
    if (!identical(tensor.at(i), usual)) positions.push_back(i);
  }
  return positions;
}

// The first element along each expanded axis.
Tensor unexpanded(const Operand& operand) {
  const Tensor& tensor = *operand.tensor;
  Shape shape = tensor.shape;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (operand.layout.strides[axis] == 0) shape[axis] = std::min<std::int64_t>(shape[axis], 1);
  }
  if (shape == tensor.shape) return tensor;
  Tensor stored = filled(tensor.dtype, shape, {});
  std::int64_t next = 0;
  walk(shape, contiguous_strides(tensor.shape), 0,
       [&](std::int64_t from) { stored.set(next++, tensor.at(from)); });
  return stored;
}

}  // namespace

std::string Emitter::fill(const std::string& name, Fields fields) const {
  if (name == "element" && sends_inputs()) fields["x"] = fill("fetched", {{"x", fields["x"]}});
  fields["name"] = ulpfuzz::quoted(device_);
  fields["device"] = device_ == "cpu" || name == "device" || !dialect_.templates.contains("device")
                         ? ""
                         : fill("device", {});
  return dialect_.fill(name, fields);
}

bool Emitter::sends_inputs() const {
  return !device_.starts_with("cpu") && dialect_.templates.contains("sent") &&
         !dialect_.devices.contains(device_.substr(0, device_.find(':')));
}

std::string Emitter::full(DType dtype, const Shape& shape, Number value) const {
  if (sends_inputs()) return fill("sent", {{"x", Emitter(dialect_, "cpu").full(dtype, shape, value)}});
  return fill("full", {{"shape", tuple_text(shape)},
                       {"value", python_number(convert(dtype, value), dtype)},
                       {"dtype", dialect_.dtype_prefix + std::string(name_of(dtype))}});
}

std::string Emitter::literal(const Tensor& tensor, std::int64_t count) const {
  const std::string dtype = dialect_.dtype_prefix + std::string(name_of(tensor.dtype));
  if (count > kLongestLiteral) {
    std::string hex;
    const auto* bytes = reinterpret_cast<const char*>(tensor.bytes.data());
    boost::algorithm::hex_lower(bytes, bytes + count * size_of(tensor.dtype), std::back_inserter(hex));
    return fill("from_bytes", {{"hex", ulpfuzz::quoted(hex)}, {"dtype", dtype}});
  }
  std::vector<std::string> items;
  for (std::int64_t i = 0; i < count; ++i) items.push_back(python_number(tensor.at(i), tensor.dtype));
  return fill("literal", {{"values", fmt::format("[{}]", fmt::join(items, ", "))}, {"dtype", dtype}});
}

std::vector<std::string> Emitter::values(const std::string& name, const Tensor& tensor) const {
  if (sends_inputs()) {
    std::vector<std::string> lines = Emitter(dialect_, "cpu").values(name, tensor);
    if (lines.size() == 1) return {fill("sent", {{"x", lines.front()}})};
    lines.push_back(name + " = " + fill("sent", {{"x", name}}));
    return lines;
  }
  const std::int64_t count = tensor.count();
  if (count == 0) return {fmt::format("{} = {}", name, full(tensor.dtype, tensor.shape, {}))};
  for (const std::int64_t usual : {std::int64_t{0}, count / 2, count - 1}) {
    const std::vector<std::int64_t> exceptions = exceptions_to(tensor, tensor.at(usual));
    if (exceptions.size() > (count <= kShortLiteral ? 0 : kMostExceptions)) continue;
    std::vector<std::string> lines = {
        fmt::format("{} = {}", name, full(tensor.dtype, tensor.shape, tensor.at(usual)))};
    for (const std::int64_t position : exceptions) {
      lines.push_back(fill("set_flat", {{"x", name},
                                        {"position", std::to_string(position)},
                                        {"value", python_number(tensor.at(position), tensor.dtype)}}));
    }
    return lines;
  }
  std::int64_t period = count <= kShortLiteral ? count : 2;
  while (period <= kLongestLiteral && !repeats_every(tensor, period)) ++period;
  if (period > kLongestLiteral)
    period = repeats_every(tensor, kLongPeriod) ? std::min(count, kLongPeriod) : count;
  std::string flat = literal(tensor, period);
  if (period < count)
    flat = fill("tiled", {{"x", flat},
                          {"times", std::to_string((count + period - 1) / period)},
                          {"count", std::to_string(count)}});
  return {fmt::format(
      "{} = {}", name,
      tensor.shape.size() == 1 ? flat : fill("reshape", {{"x", flat}, {"shape", tuple_text(tensor.shape)}}))};
}

std::vector<std::string> Emitter::operand(const Program& program, int index, std::int64_t guard) const {
  const Operand& operand = program.operands[index];
  const std::string& name = operand.name;
  const Tensor stored = unexpanded(operand);
  std::vector<std::string> lines = values(name, stored);
  const bool is_one_expanded =
      stored.count() == 1 && operand.tensor->count() > 1 && operand.layout.offset == 0;
  const bool names_storage = guard > 0 || operand.storage;
  if (names_storage || (operand.layout != contiguous_layout(operand.tensor->shape) && !is_one_expanded)) {
    const int owner = storage_owner(program, index);
    std::string storage = owner == index ? full(stored.dtype, {storage_count(program, owner) + 2 * guard},
                                                guard_of(stored.dtype))
                                         : program.operands[owner].name + "_storage";
    if (names_storage) {
      lines.push_back(fmt::format("{}_storage = {}", name, storage));
      storage = name + "_storage";
    }
    lines.push_back(name + " = " +
                    fill("placed", {{"storage", storage},
                                    {"shape", tuple_text(stored.shape)},
                                    {"strides", tuple_text(operand.layout.strides)},
                                    {"offset", std::to_string(guard + operand.layout.offset)},
                                    {"x", name}}));
  }
  if (stored.shape != operand.tensor->shape)
    lines.push_back(name + " = " +
                    fill("broadcast", {{"x", name}, {"shape", tuple_text(operand.tensor->shape)}}));
  if (dialect_.templates.contains("adopted")) lines.push_back(name + " = " + fill("adopted", {{"x", name}}));
  return lines;
}

std::optional<std::string> Emitter::node(const TestCase& test, NodeId id,
                                         const std::vector<std::string>& outputs) const {
  const Node& step = test.formula.graph[id];
  if (step.primitive == Primitive::kConstant)
    return full(step.kind == Kind::kReal ? DType::kFloat64 : DType::kInt64, {}, {step.constant});
  if (step.primitive == Primitive::kInput || step.primitive == Primitive::kObserved) {
    const std::string name = step.primitive == Primitive::kInput
                                 ? test.program.operands[step.attribute(0)].name
                                 : outputs[step.attribute(0)];
    return step.kind <= Kind::kInteger
               ? name
               : fill(step.kind == Kind::kReal ? "widen_real" : "widen_complex", {{"x", name}});
  }
  if (step.primitive == Primitive::kSlack) return node(test, step.operands[0], outputs);
  const PrimitiveSignature& signature = primitive_signature(step.primitive);
  if (!dialect_.templates.contains(std::string(signature.name))) return std::nullopt;
  Fields fields;
  for (std::size_t i = 0; i < step.operands.size(); ++i) {
    const std::optional<std::string> text = node(test, step.operands[i], outputs);
    if (!text) return std::nullopt;
    // A formula adds booleans as numbers. Libraries take their sum for "or", and refuse a difference.
    const bool is_counted = (step.primitive == Primitive::kAdd || step.primitive == Primitive::kSub) &&
                            test.formula.graph[step.operands[i]].kind == Kind::kBool;
    fields[std::string(signature.operands[i])] = is_counted ? fill("widen_real", {{"x", *text}}) : *text;
  }
  for (std::size_t i = 0; i < step.attributes.size(); ++i) {
    const Value value = attribute_value(step, i);
    fields[std::string(signature.attributes[i].name)] =
        value.is<Value::List>() ? tuple_text(step.attributes[i]) : value_text(value);
  }
  return fill(std::string(signature.name), std::move(fields));
}

}  // namespace ulpfuzz
