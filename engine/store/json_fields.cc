#include "engine/store/json_fields.h"

namespace ulpfuzz {

const OrderedJson& sanitised(OrderedJson& json, std::string_view key) {
  // No campaign counts this far, and sums of such counts do not overflow.
  constexpr double kLargestCount = 0x1p50;
  if (json.is_structured()) {
    for (auto each = json.begin(); each != json.end(); ++each)
      sanitised(*each, json.is_object() ? each.key() : key);
  }
  // A resumed campaign runs the target's Python, so that path must stay exact.
  if (auto* text = json.get_ptr<std::string*>(); text != nullptr && key != "python")
    *text = one_line(*text, text->size());
  const bool is_count = json.is_number() && key != "seconds" && key != "worst_ratio";
  if (is_count && (json.get<double>() < 0 || json.get<double>() > kLargestCount))
    throw SpecError("its '" + one_line(key, 40) + "' is no count");
  return json;
}

}  // namespace ulpfuzz
