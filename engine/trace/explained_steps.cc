#include "engine/trace/explained_steps.h"

#include <fstream>

#include "core/base/error.h"
#include "engine/trace/bounded_json.h"

namespace ulpfuzz {
namespace {

ExplainedStep explained_step_in(const OrderedJson& json) {
  const auto text_at = [&](const char* key) { return one_line(json.at(key).get<std::string>()); };
  ExplainedStep step{.module = text_at("module"),
                     .source = text_at("source"),
                     .api = text_at("api"),
                     .is_backward = json.at("is_backward"),
                     .call = json.at("call"),
                     .name = text_at("name"),
                     .dtype = text_at("dtype"),
                     .inputs = json.at("inputs"),
                     .is_additive = json.at("is_additive"),
                     .is_auxiliary = json.at("is_auxiliary"),
                     .norm = json.at("norm"),
                     .wide_norm = json.at("wide_norm"),
                     .own = json.at("own"),
                     .inherited = json.at("inherited"),
                     .total = json.at("total"),
                     .fill = json.at("fill"),
                     .has_nan = json.value("has_nan", false),
                     .has_infinity = json.value("has_infinity", false),
                     .is_finite_when_wide = json.value("is_finite_when_wide", false),
                     .has_infinite_option = json.value("has_infinite_option", false)};
  for (const OrderedJson& each : json.value("described_inputs", OrderedJson::array())) {
    StepInput& input = step.described_inputs.emplace_back(StepInput{
        one_line(each.at("text").get<std::string>()), {}, each.at("has_nan"), each.at("has_infinity")});
    if (!each.at("step").is_null()) input.step = each["step"];
  }
  return step;
}

}  // namespace

std::vector<ExplainedStep> read_explained_steps(const std::filesystem::path& file) {
  std::vector<ExplainedStep> steps;
  std::ifstream lines(file);
  for (std::string line; std::getline(lines, line) && !lines.eof();) {
    const OrderedJson json = parse_json(line);
    if (json.contains("read")) {
      steps.at(json["read"]).is_read = true;
    } else {
      steps.push_back(explained_step_in(json));
    }
  }
  return steps;
}

}  // namespace ulpfuzz
