#include "engine/report/report_json.h"

#include "engine/report/check_text.h"
#include "engine/report/model_text.h"
#include "engine/store/finding_json.h"
#include "engine/store/formats.h"
#include "engine/store/results_json.h"
#include "engine/triage/duplicates.h"

namespace ulpfuzz {
namespace {

using Json = OrderedJson;

// Adds the fields of a finding that depend on the other targets or on the gate.
Json reported_json(const Finding& finding, const Results& results, const Gate& gate) {
  const VersionSpan span = version_span(finding, results.targets);
  const auto version_of = [](const TargetInfo* target) {
    return target == nullptr ? Json() : Json(target->version);
  };
  Json json = finding_json(finding);
  json.update(
      {{"fails_run", fails_run(finding, results, gate.failing)},
       {"first_bad", version_of(span.first_bad)},
       {"last_good", version_of(span.last_good)},
       {"first_fixed", version_of(span.first_fixed)},
       {"change",
        results.differences
            ? Json(kStandingNames[static_cast<std::size_t>(finding.standing(results.targets.front().name))])
            : Json()}});
  return json;
}

Json figures_json(const ElementFigures& element) {
  return {{"index", element.index},
          {"observed", element.observed},
          {"expected", element.expected},
          {"error", finite_or_null(element.error)},
          {"bound", finite_or_null(element.bound)},
          {"ulps", finite_or_null(element.ulps.value_or(kNan))},
          {"condition", finite_or_null(element.condition.value_or(kNan))}};
}

Json call_json(const CallVerdict& call) {
  return {{"target", text_or_null(call.target)},
          {"api", call.api},
          {"call", call.call},
          {"gradient_by", text_or_null(call.gradient_by)},
          {"sources", call.sources},
          {"module", call.module},
          {"count", call.count},
          {"verdict", call.verdict_name()},
          {"reason", call.reason},
          {"judged", call.is_judged},
          {"sampled", call.is_sampled},
          {"element", call.element ? figures_json(*call.element) : Json()},
          {"finding", text_or_null(call.finding)}};
}

Json script_json(const ScriptResults& script) {
  Json json = {{"calls", Json::array()}, {"passed_over", Json::array()}, {"notes", script.notes}};
  for (const CallVerdict& each : script.calls) json["calls"].push_back(call_json(each));
  for (const PassedOver& each : script.passed_over)
    json["passed_over"].push_back(
        {{"api", each.api}, {"reason", "it has " + each.reason}, {"count", each.count}});
  return json;
}

Json kernel_json(const Results& results, const KernelResults& kernel, const Gate& gate) {
  constexpr std::array<std::string_view, 3> kMethods = {"description", "traced", "float64"};
  Json rows = Json::array();
  for (const DTypeRow& row : rows_by_dtype(results, gate)) {
    rows.push_back(
        {{"dtype", row.dtype}, {"target", results.targets[row.target].name}, {"result", row.result}});
    add_cell(rows.back(), row.cell);
  }
  return {{"kernel", kernel.kernel},
          {"reference", kernel.reference},
          {"method", kMethods[static_cast<std::size_t>(kernel.method)]},
          {"steps", kernel.steps},
          {"obstacle", text_or_null(kernel.obstacle)},
          {"notes", kernel.notes},
          {"dtypes", rows}};
}

Json model_search_json(const ModelSearchResults& model) {
  Json mutants = Json::array();
  for (const GradedMutant& each : model.mutants)
    mutants.push_back({{"module", each.module}, {"change", each.change}, {"killed", each.is_killed}});
  return {{"name", model.name},
          {"inputs", model.inputs},
          {"feedback", model.feedback},
          {"gradients_of", model.gradients_of},
          {"neurons", model.neurons},
          {"covered_neurons", model.covered_neurons},
          {"boundaries", model.boundaries},
          {"comparisons", model.comparisons},
          {"compared_mutants", model.compared_mutants},
          {"worst_ratio", finite_or_null(model.worst_ratio)},
          {"mutants", mutants},
          {"inert_mutants", model.inert_mutants},
          {"notes", model.notes}};
}

Json findings_json(const Results& results, const Gate& gate) {
  Json rows = Json::array();
  const Duplicates repeats = duplicates_among(results.findings);
  for (const Finding* finding : by_urgency(results.findings)) {
    Json& row = rows.emplace_back(reported_json(*finding, results, gate));
    row["repeats"] = repeats.contains(finding) ? Json(repeats.at(finding)->id) : Json();
  }
  return rows;
}

double to_milliseconds(double seconds) { return std::round(seconds * 1000) / 1000; }

// The stored numbers have more digits than a reader can use.
void round_numbers(Json& stored) {
  stored["totals"]["seconds"] = to_milliseconds(stored["totals"]["seconds"]);
  for (Json& each : stored["coverage"]["timeline"]) each["seconds"] = to_milliseconds(each["seconds"]);
  for (Json& row : stored["matrix"]) {
    Json& ratio = row["worst_ratio"];
    if (ratio.is_number()) ratio = std::strtod(fmt::format("{:.3g}", ratio.get<double>()).c_str(), nullptr);
  }
}

// These lists can have tens of thousands of rows, so each row gets one line.
std::string list_text(std::string_view key, const Json& rows) {
  std::vector<std::string> lines;
  for (const Json& row : rows) lines.push_back("\n    " + json_text(row));
  return fmt::format(",\n  \"{}\": [{}{}]", key, fmt::join(lines, ","), lines.empty() ? "" : "\n  ");
}

}  // namespace

std::string verdict_json(const CallVerdict& call) { return json_text(call_json(call), 2) + '\n'; }

std::string report_json(const Results& results, const Gate& gate) {
  Json stored = results_json(results);
  round_numbers(stored);
  std::string lists = list_text("findings", findings_json(results, gate));
  for (const char* key : {"apis", "never_valid", "matrix"}) {
    lists += list_text(key, stored[key]);
    stored.erase(key);
  }
  Json json = {{"format", kReportFormat}, {"outcome", name_of(outcome_of(results, gate))}};
  json.update(stored);
  json.update({{"found_at", Json::object()}, {"known_unseen", Json::array()}});
  for (std::size_t i = 0; i < results.unjudged.size(); ++i)
    json["unjudged"][i]["allowed"] = gate.allows(results.unjudged[i]);
  for (const Finding& finding : results.findings) {
    if (finding.found_at) json["found_at"][finding.id] = to_milliseconds(*finding.found_at);
  }
  for (const auto& [entry, calls] : results.unseen)
    json["known_unseen"].push_back(
        {{"entry", entry.where.text()}, {"op", entry.op}, {"reason", entry.reason}, {"calls", calls}});
  if (results.script) json["script"] = script_json(*results.script);
  if (results.script && results.script->explanation)
    json["explain"] = explanation_json(*results.script->explanation);
  if (results.script && results.script->runs) json["script"]["runs"] = runs_json(*results.script->runs);
  if (results.kernel) json["check"] = kernel_json(results, *results.kernel, gate);
  if (results.model) json["model"] = model_search_json(*results.model);
  const std::string head = json_text(json, 2);
  return head.substr(0, head.rfind('\n')) + lists + "\n}\n";
}

}  // namespace ulpfuzz
