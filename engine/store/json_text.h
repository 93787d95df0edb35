// Writes JSON as text.
#pragma once

#include "engine/trace/bounded_json.h"

namespace ulpfuzz {

// Replaces bytes that are not UTF-8. Without an indent, the text is one line.
inline std::string json_text(const OrderedJson& json, int indent = -1) {
  return json.dump(indent, ' ', false, OrderedJson::error_handler_t::replace);
}

}  // namespace ulpfuzz
