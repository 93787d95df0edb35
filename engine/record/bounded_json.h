// JSON from files that may be damaged, in time and memory that are bounded.
#pragma once

#include <nlohmann/json.hpp>
#include <string_view>

namespace ulpfuzz {

using OrderedJson = nlohmann::ordered_json;

// Throws Mistake past 32 levels of nesting or about `most_values` values, and else what the JSON library
// throws. Keys keep their order, unless an object has more than 256.
OrderedJson parse_json(std::string_view text, std::size_t most_values = 1'000'000);

}  // namespace ulpfuzz
