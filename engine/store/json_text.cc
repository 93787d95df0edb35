#include "engine/store/json_text.h"

#include "engine/spec/value.h"

namespace ulpfuzz {

OrderedJson parse_json(std::string_view text) {
  constexpr int kDeepestJson = 32;
  int depth = 0;
  bool is_in_string = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char letter = text[i];
    if (letter == '\\') ++i;
    if (letter == '"') is_in_string = !is_in_string;
    if (is_in_string) continue;
    if (letter == ']' || letter == '}') --depth;
    if ((letter == '[' || letter == '{') && ++depth > kDeepestJson) throw Mistake("it nests too deeply");
  }
  return OrderedJson::parse(text);
}

std::string json_text(const OrderedJson& json, int indent) {
  return json.dump(indent, ' ', false, OrderedJson::error_handler_t::replace);
}

}  // namespace ulpfuzz
