// Parses JSON from files that may be damaged, in bounded time and memory.
#pragma once

#include <nlohmann/json.hpp>
#include <string_view>

namespace ulpfuzz {

using OrderedJson = nlohmann::ordered_json;

// Throws SpecError past 32 levels of nesting or about `most_values` values, and the JSON library's exception
// for bad syntax. Keys keep their order, unless an object has more than 256.
OrderedJson parse_json(std::string_view text, std::size_t most_values = 1'000'000);

}  // namespace ulpfuzz
