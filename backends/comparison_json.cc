#include "backends/comparison_json.h"

#include <nlohmann/json.hpp>

#include "core/base/error.h"

namespace ulpfuzz {
namespace {

using TensorSource = std::function<Tensor(std::size_t)>;

Leaf leaf_in(const nlohmann::json& json, const TensorSource& tensor_at) {
  Leaf leaf{json.at("place"), json.value("text", ""), one_line(json.value("kind", "")),
            json.value("shares", ""), json.value("needs_gradient", false)};
  leaf.doubt = one_line(json.value("doubt", ""));
  if (json.contains("number")) leaf.value = std::strtod(json["number"].get<std::string>().c_str(), nullptr);
  if (!json.contains("tensor")) return leaf;
  const Shape shape = leaf.value.emplace<Tensor>(tensor_at(json["tensor"])).shape;
  if (!json.contains("shadow")) return leaf;
  Shadow shadow{tensor_at(json["shadow"].at(0)), tensor_at(json["shadow"].at(1))};
  if (shadow.values.shape == shape && shadow.spread.shape == shape) leaf.shadow = std::move(shadow);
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
