#include "backends/comparison_json.h"

#include <nlohmann/json.hpp>

#include "core/base/error.h"

namespace ulpfuzz {
namespace {

using TensorSource = std::function<Tensor(std::size_t)>;

double hexadecimal_in(const nlohmann::json& text) {
  return std::strtod(text.get<std::string>().c_str(), nullptr);
}

ErrorNorms errors_in(const nlohmann::json& json) {
  const auto norms_at = [&](const char* key) {
    return Norms{hexadecimal_in(json.at(key).at(0)), hexadecimal_in(json.at(key).at(1))};
  };
  return {norms_at("compiled"),
          norms_at("eager"),
          norms_at("spread"),
          norms_at("value"),
          hexadecimal_in(json.at("size_ratio")),
          hexadecimal_in(json.at("steady_ratio"))};
}

Leaf leaf_in(const nlohmann::json& json, const TensorSource& tensor_at) {
  Leaf leaf{json.at("place"), json.value("text", ""), one_line(json.value("kind", "")),
            json.value("shares", ""), json.value("needs_gradient", false)};
  leaf.doubt = one_line(json.value("doubt", ""));
  if (json.contains("number")) leaf.value = hexadecimal_in(json["number"]);
  if (!json.contains("tensor")) return leaf;
  const Shape shape = leaf.value.emplace<Tensor>(tensor_at(json["tensor"])).shape;
  if (!json.contains("shadow")) return leaf;
  Shadow shadow{tensor_at(json["shadow"].at(0)), tensor_at(json["shadow"].at(1))};
  if (shadow.values.shape != shape || shadow.spread.shape != shape) return leaf;
  leaf.shadow = std::move(shadow);
  if (json.contains("errors")) leaf.errors = errors_in(json["errors"]);
  if (json.contains("sample")) leaf.sample = unflatten(json["sample"].at("at"), json["sample"].at("shape"));
  return leaf;
}

CallEnding ending_in(const nlohmann::json& json, const TensorSource& tensor_at) {
  if (json.contains("error"))
    return CallError{one_line(json["error"].get<std::string>(), 300),
                     one_line(json.at("site").get<std::string>()), json.at("kind") == "refused"};
  std::vector<Leaf> leaves;
  for (const nlohmann::json& each : json.at("leaves")) leaves.push_back(leaf_in(each, tensor_at));
  return leaves;
}

}  // namespace

Comparison comparison_in(const nlohmann::json& json, const TensorSource& tensor_at) {
  return {ending_in(json.at("eager"), tensor_at), ending_in(json.at("compiled"), tensor_at),
          one_line(json.at("doubt").get<std::string>()), json.at("reads_values")};
}

}  // namespace ulpfuzz
