#include "engine/report/report_json.h"

#include <fmt/format.h>

#include "engine/call/text.h"
#include "engine/report/check_text.h"
#include "engine/report/finding_json.h"
#include "engine/report/json_fields.h"
#include "engine/report/kinship.h"

namespace ulpfuzz {
namespace {

using Json = OrderedJson;

// With what only the whole report can say of it.
Json reported_json(const Finding& finding, const Report& report, const Gate& gate) {
  const VersionSpan span = version_span(finding, report.targets);
  const auto version_of = [](const TargetInfo* target) {
    return target == nullptr ? Json() : Json(target->version);
  };
  Json json = finding_json(finding);
  json.update(
      {{"fails_run", fails_run(finding, report, gate.failing)},
       {"first_bad", version_of(span.first_bad)},
       {"last_good", version_of(span.last_good)},
       {"first_fixed", version_of(span.first_fixed)},
       {"change",
        report.differences
            ? Json(kStandingNames[static_cast<std::size_t>(finding.standing(report.targets.front().name))])
            : Json()}});
  return json;
}

Json contrasts_json(const ContrastCounts& counts) {
  Json json = Json::object();
  for (std::size_t i = 0; i < counts.size(); ++i) json[std::string(kContrastNames[i])] = counts[i];
  return json;
}

Json differences_json(const Differences& differences) {
  Json changes = Json::array();
  for (const Change& each : differences.changes) changes.push_back(change_json(each));
  return {{"cases", contrasts_json(differences.of_campaign)},
          {"script_calls", contrasts_json(differences.of_script)},
          {"changes", changes},
          {"apis_come", differences.come},
          {"apis_gone", differences.gone}};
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
          {"count", call.count},
          {"verdict", call.verdict},
          {"reason", call.reason},
          {"judged", call.is_judged},
          {"sampled", call.is_sampled},
          {"element", call.element ? figures_json(*call.element) : Json()},
          {"finding", text_or_null(call.finding)}};
}

Json script_json(const ScriptReport& script) {
  Json json = {{"calls", Json::array()}, {"passed_over", Json::array()}, {"notes", script.notes}};
  for (const CallVerdict& each : script.calls) json["calls"].push_back(call_json(each));
  for (const PassedOver& each : script.passed_over)
    json["passed_over"].push_back(
        {{"api", each.api}, {"reason", "it has " + each.reason}, {"count", each.count}});
  return json;
}

Json kernel_json(const Report& report, const KernelReport& kernel, const Gate& gate) {
  constexpr std::array<std::string_view, 3> kMethods = {"description", "traced", "float64"};
  Json rows = Json::array();
  for (const DTypeRow& row : rows_by_dtype(report, gate)) {
    rows.push_back({{"dtype", name_of(row.dtype)},
                    {"target", report.targets[row.target].name},
                    {"result", row.result},
                    {"calls", row.cell.calls},
                    {"valid", row.cell.valid},
                    {"judged", row.cell.judged},
                    {"failed", row.cell.failed},
                    {"worst_ratio", finite_or_null(row.cell.worst_ratio)},
                    {"refusal", text_or_null(row.cell.refusal)}});
  }
  return {{"kernel", kernel.kernel},
          {"reference", kernel.reference},
          {"method", kMethods[static_cast<std::size_t>(kernel.method)]},
          {"steps", kernel.steps},
          {"obstacle", text_or_null(kernel.obstacle)},
          {"notes", kernel.notes},
          {"dtypes", rows}};
}

std::string tally_fields(const Tally& tally) {
  const auto& [plain, derivatives, relations, chains] = tally.by_plan;
  return fmt::format(
      R"("calls": {}, "near_misses": {}, "valid": {}, "judged": {}, "undecided": {}, "derivatives": {}, )"
      R"("relations": {}, "chains": {}, "skipped": {}, "large": {}, "most_elements": {}, "blocks": {}, )"
      R"("elements": {})",
      tally.calls, tally.near_misses, tally.valid, tally.judged, tally.undecided, derivatives, relations,
      chains, tally.skipped, tally.large, tally.most_elements, tally.blocks, tally.elements);
}

// These lists have tens of thousands of rows, and are written again with each finding. So they get a line
// each, and no tree of JSON values.
std::string list_text(const std::vector<std::string>& rows) {
  return rows.empty() ? "[]" : fmt::format("[\n    {}\n  ]", fmt::join(rows, ",\n    "));
}

std::string apis_text(const Report& report) {
  std::vector<std::string> rows;
  for (const auto& [api, counts] : report.apis) {
    rows.push_back(
        fmt::format(R"({{"api": {}, "reference": {}, "source": {}, "ops": {}, "experiments": {}, {}}})",
                    json_text(api), counts.has_reference, json_text(counts.source), json_text(counts.ops),
                    counts.experiments, tally_fields(counts.tally)));
  }
  return list_text(rows);
}

std::string never_valid_text(const Report& report) {
  std::vector<std::string> rows;
  for (const auto& [api, counts] : report.apis) {
    if (counts.tally.valid == 0)
      rows.push_back(
          fmt::format(R"({{"api": {}, "reason": {}}})", json_text(api), json_text(counts.refusal)));
  }
  return list_text(rows);
}

std::string matrix_text(const Report& report) {
  std::vector<std::string> rows;
  for (const auto& [key, cells] : report.cells) {
    for (std::size_t i = 0; i < cells.size(); ++i) {
      const Cell& cell = cells[i];
      if (cell.calls == 0) continue;
      const auto ratio = static_cast<double>(cell.worst_ratio);
      rows.push_back(fmt::format(
          R"({{"op": {}, "dtype": "{}", "target": {}, "calls": {}, "valid": {}, "judged": {}, "failed": {}, )"
          R"("worst_ratio": {}, "refusal": {}}})",
          ulpfuzz::quoted(key.first), name_of(key.second), i, cell.calls, cell.valid, cell.judged,
          cell.failed, std::isfinite(ratio) ? fmt::format("{:.3g}", ratio) : "null",
          cell.refusal.empty() ? "null" : json_text(cell.refusal)));
    }
  }
  return list_text(rows);
}

std::string findings_list(const Report& report, const Gate& gate) {
  std::vector<std::string> rows;
  const Repeats repeats = repeats_among(report.findings);
  for (const Finding* finding : by_urgency(report.findings)) {
    Json json = reported_json(*finding, report, gate);
    json["repeats"] = repeats.contains(finding) ? Json(repeats.at(finding)->id) : Json();
    rows.push_back(json_text(json));
  }
  return list_text(rows);
}

double to_milliseconds(double seconds) { return std::round(seconds * 1000) / 1000; }

Json names_json(const Signals& signals) {
  Json names = Json::array();
  for (const Signal signal : signals) names.push_back(name_of(signal));
  return names;
}

Json coverage_json(const CoverageReport& coverage) {
  Json json = {{"feedback", names_json(coverage.feedback)},
               {"measured", names_json(coverage.measured)},
               {"notes", coverage.notes},
               {"corpus", coverage.summary.corpus},
               {"features", Json::object()},
               {"timeline", Json::array()}};
  for (std::size_t i = 0; i < kDomainNames.size(); ++i)
    json["features"][std::string(kDomainNames[i])] = coverage.summary.features[i];
  for (const Milestone& each : coverage.timeline) {
    json["timeline"].push_back(
        {{"seconds", to_milliseconds(each.seconds)}, {"calls", each.calls}, {"blocks", each.blocks}});
  }
  return json;
}

Json target_json(const TargetInfo& target) {
  return {{"name", target.name},
          {"library", target.library},
          {"version", target.version},
          {"device", target.device},
          {"modes", target.modes},
          {"hardware", target.hardware},
          {"devices", target.device_count},
          {"arithmetic", target.arithmetic},
          {"python", target.python}};
}

}  // namespace

std::string verdict_json(const CallVerdict& call) { return json_text(call_json(call), 2) + '\n'; }

std::string report_json(const Report& report, const Gate& gate) {
  Json json = {
      {"format", kReportFormat},
      {"outcome", name_of(outcome_of(report, gate))},
      {"unjudged", Json::array()},
      {"seed", report.seed},
      {"interrupted", report.was_interrupted},
      {"large_memory", report.large_memory},
      {"shards", report.shards},
      {"targets", Json::array()},
      {"totals", {{"seconds", to_milliseconds(report.seconds)}, {"unconfirmed", report.unconfirmed}}},
      {"coverage", coverage_json(report.coverage)},
      {"found_at", Json::object()},
      {"known_unseen", Json::array()}};
  for (const Unjudged& gap : report.unjudged)
    json["unjudged"].push_back(
        {{"what", gap.what}, {"reason", gap.reason}, {"count", gap.count}, {"allowed", gate.allows(gap)}});
  for (const TargetInfo& target : report.targets) json["targets"].push_back(target_json(target));
  json["totals"].update(parse_json('{' + tally_fields(report.totals) + '}'));
  for (const Finding& finding : report.findings) {
    if (finding.found_at) json["found_at"][finding.id] = to_milliseconds(*finding.found_at);
  }
  for (const auto& [entry, calls] : report.unseen)
    json["known_unseen"].push_back(
        {{"entry", entry.where.text()}, {"op", entry.op}, {"reason", entry.reason}, {"calls", calls}});
  if (report.differences) json["diff"] = differences_json(*report.differences);
  if (report.script) json["script"] = script_json(*report.script);
  if (report.kernel) json["check"] = kernel_json(report, *report.kernel, gate);
  const std::string head = json_text(json, 2);
  return fmt::format(
      "{},\n  \"findings\": {},\n  \"apis\": {},\n  \"never_valid\": {},\n  \"matrix\": {}\n}}\n",
      head.substr(0, head.rfind('\n')), findings_list(report, gate), apis_text(report),
      never_valid_text(report), matrix_text(report));
}

}  // namespace ulpfuzz
