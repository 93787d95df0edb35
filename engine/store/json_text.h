// JSON to and from text, for files that may be damaged and words that may be no UTF-8.
#pragma once

#include <nlohmann/json.hpp>
#include <string_view>

namespace ulpfuzz {

using OrderedJson = nlohmann::ordered_json;

// Throws Mistake past 32 levels of nesting, and else what the JSON library throws.
OrderedJson parse_json(std::string_view text);

// On one line, unless it has an indent.
std::string json_text(const OrderedJson& json, int indent = -1);

}  // namespace ulpfuzz
