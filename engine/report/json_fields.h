// Values of report.json that several of its parts have, written and read. Readers throw for a wrong one.
#pragma once

#include <algorithm>
#include <cmath>
#include <set>

#include "engine/call/error.h"
#include "engine/search/changes.h"
#include "engine/store/json_text.h"

namespace ulpfuzz {

inline OrderedJson finite_or_null(Wide value) {
  return std::isfinite(static_cast<double>(value)) ? OrderedJson(static_cast<double>(value)) : OrderedJson();
}
// Null, or no such key, is infinity.
inline double real_at(const OrderedJson& json, const char* key) {
  return json.contains(key) && json[key].is_number() ? json[key].get<double>() : HUGE_VAL;
}

inline OrderedJson text_or_null(const std::string& text) {
  return text.empty() ? OrderedJson() : OrderedJson(text);
}
// Fit to show. Null, or no such key, is empty.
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
  if (found == names.end()) throw Mistake("'" + one_line(name, 40) + "' is unknown to this ulpfuzz");
  return static_cast<Enum>(found - names.begin());
}

inline DType dtype_in(const std::string& name) {
  if (const std::optional<DType> dtype = dtype_named(name)) return *dtype;
  throw Mistake("'" + one_line(name, 40) + "' is no dtype");
}
OrderedJson dtypes_json(const std::set<DType>& dtypes);
std::set<DType> dtypes_in(const OrderedJson& names);

OrderedJson change_json(const Change& change);
Change change_in(const OrderedJson& json);

}  // namespace ulpfuzz
