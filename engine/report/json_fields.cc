#include "engine/report/json_fields.h"

namespace ulpfuzz {

OrderedJson dtypes_json(const std::set<DType>& dtypes) {
  OrderedJson names = OrderedJson::array();
  for (const DType dtype : dtypes) names.push_back(name_of(dtype));
  return names;
}

std::set<DType> dtypes_in(const OrderedJson& names) {
  std::set<DType> dtypes;
  for (const OrderedJson& name : names) dtypes.insert(dtype_in(name));
  return dtypes;
}

OrderedJson change_json(const Change& change) {
  return {{"kind", kChangeNames[static_cast<std::size_t>(change.kind)]},
          {"op", change.op},
          {"apis", change.apis},
          {"dtypes", dtypes_json(change.dtypes)},
          {"what", change.what},
          {"call", change.call},
          {"cases", change.cases},
          {"sources", change.sources}};
}

Change change_in(const OrderedJson& json) {
  return {named_in<Change::Kind>(kChangeNames, json.at("kind")),
          text_at(json, "op"),
          text_at(json, "what"),
          text_at(json, "call"),
          texts_at<std::set<std::string>>(json, "apis"),
          dtypes_in(json.at("dtypes")),
          texts_at<std::set<std::string>>(json, "sources"),
          json.at("cases")};
}

}  // namespace ulpfuzz
