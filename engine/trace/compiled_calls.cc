#include "engine/trace/compiled_calls.h"

#include <fmt/format.h>

#include <fstream>
#include <nlohmann/json.hpp>

#include "backends/comparison_json.h"
#include "core/base/error.h"
#include "engine/trace/tensor_values.h"

namespace ulpfuzz {
namespace {

CompiledCall judged_line(const nlohmann::json& line, const Recording& holder) {
  const auto tensor_at = [&](std::size_t number) {
    const nlohmann::json& entry = line.at("tensors").at(number);
    return values_of({.dtype = dtype_named(entry.at(0).get<std::string>()).value(),
                      .shape = entry.at(1),
                      .at = entry.at(2).get<std::int64_t>()},
                     holder, 0);
  };
  const auto text_at = [&](const char* key) { return one_line(line.at(key).get<std::string>()); };
  Comparison comparison = comparison_in(line.at("comparison"), tensor_at);
  comparison.reference = text_at("reference");
  CompiledCall call{.api = text_at("api"),
                    .function = text_at("function"),
                    .source = text_at("source"),
                    .module = text_at("module"),
                    .is_backward = line.value("is_backward", false),
                    .is_aside = line.value("is_aside", false),
                    .reference = comparison.reference,
                    .narrowing = one_line(line.value("narrowing", "")),
                    .verdict = judge(comparison)};
  if (line.contains("stands_for")) call.stands_for = line["stands_for"];
  return call;
}

}  // namespace

std::vector<CompiledCall> judge_compiled_calls(const std::filesystem::path& lines,
                                               const std::filesystem::path& values) {
  const Recording holder{.values = values};
  std::vector<CompiledCall> calls;
  std::ifstream file(lines);
  try {
    for (std::string line; std::getline(file, line) && !file.eof();) {
      CompiledCall call = judged_line(nlohmann::json::parse(line), holder);
      if (!call.is_aside || call.verdict.fails()) calls.push_back(std::move(call));
    }
  } catch (const std::exception& error) {
    throw EnvironmentError(fmt::format(
        "the script's compiled calls cannot be read back ({}); make room among the temporary files",
        reason_of(error)));
  }
  return calls;
}

}  // namespace ulpfuzz
