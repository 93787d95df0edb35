// JSON as text, with words that may be no UTF-8.
#pragma once

#include "engine/record/bounded_json.h"

namespace ulpfuzz {

// On one line, unless it has an indent.
std::string json_text(const OrderedJson& json, int indent = -1);

}  // namespace ulpfuzz
