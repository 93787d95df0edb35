// Converts single values to and from JSON. Each reader throws for a value of the wrong kind.
#pragma once

#include <algorithm>
#include <cmath>

#include "core/base/error.h"
#include "core/spec/value.h"
#include "engine/store/json_text.h"

// NOLINTBEGIN(bugprone-macro-parentheses): a type cannot be put in parentheses.

// Defines a record's writer and reader from one list of members, whose names are the keys. This is
// NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE, which takes ordered_json only from nlohmann-json 3.12 on.
#define ULPFUZZ_JSON_RECORD(Type, ...)                                               \
  inline void to_json(OrderedJson& nlohmann_json_j, const Type& nlohmann_json_t) {   \
    NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(NLOHMANN_JSON_TO, __VA_ARGS__))         \
  }                                                                                  \
  inline void from_json(const OrderedJson& nlohmann_json_j, Type& nlohmann_json_t) { \
    NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(NLOHMANN_JSON_FROM, __VA_ARGS__))       \
  }

// Stores an enum by its name. NLOHMANN_JSON_SERIALIZE_ENUM would read an unknown name as the first one.
#define ULPFUZZ_JSON_ENUM(Type, names)                                                                    \
  inline void to_json(OrderedJson& json, Type value) { json = (names)[static_cast<std::size_t>(value)]; } \
  inline void from_json(const OrderedJson& json, Type& value) { value = named_in<Type>(names, json); }

// NOLINTEND(bugprone-macro-parentheses)

namespace ulpfuzz {

// Prepares untrusted JSON for a record's reader, in place. Text becomes one printable line, and a count that
// is out of range throws SpecError. `key` is the name that `json` has in its object.
const OrderedJson& sanitised(OrderedJson& json, std::string_view key);

inline OrderedJson finite_or_null(Extended value) {
  return std::isfinite(static_cast<double>(value)) ? OrderedJson(static_cast<double>(value)) : OrderedJson();
}
// Reads null, or a missing key, as infinity.
inline double real_at(const OrderedJson& json, const char* key) {
  return json.contains(key) && json[key].is_number() ? json[key].get<double>() : HUGE_VAL;
}

inline OrderedJson text_or_null(const std::string& text) {
  return text.empty() ? OrderedJson() : OrderedJson(text);
}
// Returns one printable line. Reads null, or a missing key, as empty text.
inline std::string text_at(const OrderedJson& json, const char* key) {
  if (!json.contains(key) || json[key].is_null()) return "";
  const auto& text = json[key].get_ref<const std::string&>();
  return one_line(text, text.size());
}
template <class Texts = std::vector<std::string>>
Texts texts_at(const OrderedJson& json, const char* key) {
  Texts texts;
  for (const std::string& each : json.value(key, std::vector<std::string>{}))
    texts.insert(texts.end(), one_line(each, each.size()));
  return texts;
}

template <class Enum, std::size_t Count>
Enum named_in(const std::array<std::string_view, Count>& names, const std::string& name) {
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) throw SpecError("'" + one_line(name, 40) + "' is unknown to this ulpfuzz");
  return static_cast<Enum>(found - names.begin());
}

inline DType dtype_in(const std::string& name) {
  if (const std::optional<DType> dtype = dtype_named(name)) return *dtype;
  throw SpecError("'" + one_line(name, 40) + "' is no dtype");
}
inline void to_json(OrderedJson& json, DType dtype) { json = name_of(dtype); }
inline void from_json(const OrderedJson& json, DType& dtype) { dtype = dtype_in(json); }

}  // namespace ulpfuzz
