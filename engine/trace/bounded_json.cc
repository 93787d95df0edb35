#include "engine/trace/bounded_json.h"

#include "core/spec/value.h"

namespace ulpfuzz {

OrderedJson parse_json(std::string_view text, std::size_t most_values) {
  constexpr std::size_t kDeepestJson = 32;
  // An ordered object takes quadratic time to fill.
  constexpr std::size_t kMostOrderedKeys = 256;
  // The number of keys in each list or object that is still open.
  std::vector<std::size_t> keys;
  std::size_t values = 0;
  bool is_in_string = false;
  bool keeps_order = true;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char letter = text[i];
    if (letter == '\\') ++i;
    if (letter == '"') is_in_string = !is_in_string;
    if (is_in_string) continue;
    if ((letter == ']' || letter == '}') && !keys.empty()) keys.pop_back();
    if (letter == '[' || letter == '{') keys.push_back(0);
    if (keys.size() > kDeepestJson) throw SpecError("it nests too deeply");
    if (letter == ':' && !keys.empty() && ++keys.back() > kMostOrderedKeys) keeps_order = false;
    if ((letter == ',' || letter == '[' || letter == '{') && ++values > most_values)
      throw SpecError("it is past the limit of " + std::to_string(most_values) + " values");
  }
  return keeps_order ? OrderedJson::parse(text) : OrderedJson(nlohmann::json::parse(text));
}

}  // namespace ulpfuzz
