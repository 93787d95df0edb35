#include "engine/store/json_text.h"

namespace ulpfuzz {

std::string json_text(const OrderedJson& json, int indent) {
  return json.dump(indent, ' ', false, OrderedJson::error_handler_t::replace);
}

}  // namespace ulpfuzz
