#include "core/spec/value.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "core/program/text.h"

namespace ulpfuzz {

bool Held::operator==(const Held& other) const {
  const auto is_equal = [&]<class T>(const T* own) { return own == nullptr || *own == *other.get_if<T>(); };
  return plain_ == other.plain_ && is_equal(get_if<std::string>()) && is_equal(get_if<Value::List>()) &&
         is_equal(get_if<Constraint>()) && is_equal(get_if<Named>());
}

std::string_view type_name(const Value& value) {
  constexpr std::array<std::string_view, Held::kTypeCount> kNames = {
      "none",   "true or false", "an integer", "a number",     "a string",   "a dtype",  "a range",
      "a list", "a tensor",      "a tensor",   "a constraint", "a function", "a device", "a given object"};
  return kNames[value.held.index()];
}

void Value::refuse(const Value& wanted) const {
  throw SpecError(fmt::format("got {} where {} belongs; pass {}", type_name(*this), type_name(wanted),
                              type_name(wanted)));
}

Extended Value::number() const {
  if (is<bool>()) return as<bool>() ? 1 : 0;
  return is<std::int64_t>() ? static_cast<Extended>(integer()) : as<double>();
}

Integers Value::integers() const {
  Integers integers;
  integers.reserve(as<List>().size());
  for (const Value& item : as<List>()) integers.push_back(item.integer());
  return integers;
}

Value::List Value::items() const {
  List items;
  if (const auto* range = held.get_if<Range>()) {
    if (static_cast<Extended>(range->high) - static_cast<Extended>(range->low) >= kLongestList) {
      throw SpecError(
          fmt::format("a list holds at most {} items; give the range a nearer end", kLongestList));
    }
    items.reserve(std::max<std::int64_t>(range->high - range->low + 1, 0));
    for (std::int64_t i = 0; i <= range->high - range->low; ++i) items.push_back({range->low + i});
  } else if (const auto* text = held.get_if<std::string>()) {
    for (const char letter : *text) items.push_back({std::string(1, letter)});
  } else {
    items = as<List>();
  }
  return items;
}

Value list_of(const Integers& integers) {
  Value::List list(integers.size());
  for (std::size_t i = 0; i < list.size(); ++i) list[i] = {integers[i]};
  return {std::move(list)};
}

std::vector<NodeId> tensors_within(const Value& value) {
  if (value.is<NodeId>()) return {value.as<NodeId>()};
  std::vector<NodeId> tensors;
  if (const auto* items = value.held.get_if<Value::List>()) {
    for (const Value& item : *items) std::ranges::copy(tensors_within(item), std::back_inserter(tensors));
  }
  return tensors;
}

bool are_alike(const Value& a, const Value& b) {
  if (a.is_number() && b.is_number())
    return a.number() == b.number() || identical({a.number()}, {b.number()});
  if (!a.is<Value::List>()) return b.is<Value::List>() ? are_alike(b, a) : a == b;
  const Value::List& items = a.as<Value::List>();
  if (b.is<Value::List>()) return std::ranges::equal(items, b.as<Value::List>(), are_alike);
  return !items.empty() && b.is_number() && std::ranges::all_of(items, [&](const Value& each) {
    return each.is_number() && are_alike(each, b);
  });
}

std::string value_text(const Value& value) {
  if (value.is<bool>()) return value.as<bool>() ? "true" : "false";
  if (value.is<std::int64_t>()) return std::to_string(value.integer());
  if (value.is<double>()) return number_text({value.number()}, DType::kFloat64);
  if (value.is<std::string>()) return ulpfuzz::quoted(value.as<std::string>());
  if (value.is<DType>()) return std::string(name_of(value.as<DType>()));
  if (value.is<Named>()) return fmt::format("given({})", ulpfuzz::quoted(value.as<Named>().path));
  if (!value.is<Value::List>()) return std::string(type_name(value));
  std::vector<std::string> items;
  for (const Value& item : value.as<Value::List>()) items.push_back(value_text(item));
  return fmt::format("[{}]", fmt::join(items, ", "));
}

}  // namespace ulpfuzz
