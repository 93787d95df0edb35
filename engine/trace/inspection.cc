#include "engine/trace/inspection.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "core/base/error.h"
#include "core/base/file.h"
#include "core/program/text.h"
#include "engine/trace/script.h"

namespace ulpfuzz {
namespace {

nlohmann::json passed_json(const KernelArgument& argument, const ArgumentList& list, const Sizes& sizes) {
  if (argument.is_tensor) {
    const auto own = std::ranges::find(list.arguments, argument.name, &KernelArgument::name);
    return {{"tensor", std::count_if(list.arguments.begin(), own, std::mem_fn(&KernelArgument::is_tensor))}};
  }
  return constant_json(argument, sizes);
}

nlohmann::json probe_json(const Probe& probe, const ArgumentList& list,
                          const std::vector<KernelArgument>& passed) {
  nlohmann::json json = {{"tensors", nlohmann::json::array()}, {"arguments", nlohmann::json::array()}};
  for (const KernelArgument& each : list.arguments) {
    if (!each.is_tensor) continue;
    json["tensors"].push_back({{"dtype", name_of(each.dtype.value_or(probe.dtype))},
                               {"shape", shape_at(each, probe.sizes)},
                               {"is_index", each.bound.has_value()}});
  }
  for (const KernelArgument& each : passed)
    json["arguments"].push_back(nlohmann::json::array({each.keyword, passed_json(each, list, probe.sizes)}));
  return json;
}

std::string dumped(const nlohmann::json& json) {
  return json.dump(-1, ' ', true, nlohmann::json::error_handler_t::replace);
}

}  // namespace

nlohmann::json constant_json(const KernelArgument& argument, const Sizes& sizes) {
  if (argument.count)
    return argument.is_listed ? nlohmann::json::array({argument.count->at(sizes)})
                              : nlohmann::json(argument.count->at(sizes));
  const Value& value = argument.literal;
  if (value.is<bool>()) return value.as<bool>();
  if (value.is<std::int64_t>()) return value.integer();
  if (value.is<double>()) return value.as<double>();
  return value.is_none() ? nlohmann::json() : nlohmann::json(value.as<std::string>());
}

std::string tracer_setup(const TargetInfo& target, const Catalog& catalog) {
  return dumped(recorder_setup(target, catalog, {}));
}

Recording Inspector::ask(const std::string& api, const std::string& question) {
  const ScratchFolder scratch;
  write_text(scratch.path() / "setup.json", tracer_setup(target_.info(), catalog_));
  write_text(scratch.path() / "question.json", question);
  const Observation run =
      target_.run_script(fmt::format("import runpy\nrunpy.run_path({})['load']('inspection').answer({})\n",
                                     ulpfuzz::quoted((worker_folder_ / "isolated.py").string()),
                                     ulpfuzz::quoted(scratch.path().string())),
                         0);
  if (const auto* raised = std::get_if<Raised>(&run); raised != nullptr && raised->type == "LookupError")
    throw UserError(one_line(raised->message.substr(raised->message.find(' ') + 1), 400));
  if (!std::holds_alternative<Returned>(run))
    throw EnvironmentError(fmt::format("cannot inspect {}: it {}", api, ending_text(run)));
  return read_recording(scratch.path() / "answer.jsonl");
}

RecordedApi Inspector::signatures_of(const std::string& api) {
  return ask(api, dumped({{"api", api}})).apis.at(api);
}

Recording Inspector::trace(const std::string& api, const ArgumentList& list,
                           const std::vector<KernelArgument>& passed, const std::vector<Probe>& probes) {
  nlohmann::json question = {{"api", api}, {"probes", nlohmann::json::array()}};
  for (const Probe& probe : probes) question["probes"].push_back(probe_json(probe, list, passed));
  return ask(api, dumped(question));
}

}  // namespace ulpfuzz
