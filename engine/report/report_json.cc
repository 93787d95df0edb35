#include "engine/report/report_json.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "engine/call/text.h"
#include "engine/report/check_text.h"
#include "engine/triage/explain.h"

namespace ulpfuzz {
namespace {

using Json = nlohmann::ordered_json;

std::string dumped(const Json& json) {
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

Json finite_or_null(Wide value) {
  return std::isfinite(static_cast<double>(value)) ? Json(static_cast<double>(value)) : Json();
}

// Values are text, since JSON has no NaN, infinity or complex number.
Json element_json(const Trial& trial, const Verdict& verdict) {
  if (!is_about_element(verdict.symptom)) return nullptr;
  return {{"index", verdict.index},
          {"dtype", name_of(observed_dtype(trial, verdict))},
          {"observed", number_text(verdict.observed, observed_dtype(trial, verdict))},
          {"expected", number_text(verdict.expected, expected_dtype(trial, verdict))},
          {"error", finite_or_null(verdict.error)},
          {"bound", finite_or_null(verdict.allowed.hard)},
          {"ulps", finite_or_null(error_in_ulps(trial, verdict).value_or(kNan))}};
}

Json dtypes_json(const std::set<DType>& dtypes) {
  Json names = Json::array();
  for (const DType dtype : dtypes) names.push_back(name_of(dtype));
  return names;
}

Json text_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json finding_json(const Finding& finding, const Report& report) {
  const VersionSpan span = version_span(finding, report.targets);
  const auto version_of = [](const TargetInfo* target) {
    return target == nullptr ? Json() : Json(target->version);
  };
  const auto failing = std::ranges::find_first_of(report.targets, finding.failing, {}, &TargetInfo::name);
  return {
      {"id", finding.id},
      {"op", finding.trial->op().name},
      {"apis", finding.apis},
      {"dtypes", dtypes_json(finding.dtypes)},
      {"oracle", name_of(finding.verdict.oracle)},
      {"symptom", name_of(finding.verdict.symptom)},
      {"relation",
       finding.verdict.is_of_twins ? Json(kind_of(finding.trial->drawn.twin.relation).name) : Json()},
      {"rank", name_of(finding.rank)},
      {"summary", finding.summary()},
      {"trigger", finding.trigger},
      {"call", call_text(finding.trial->call, failing == report.targets.end() ? "" : failing->dtype_prefix)},
      {"element", element_json(*finding.trial, finding.verdict)},
      {"failing", finding.failing},
      {"passing", finding.passing},
      {"arithmetic", finding.arithmetic},
      {"kernels", finding.kernels},
      {"reproducer", "findings/" + finding.id + ".py"},
      {"case", finding.saved ? Json("findings/" + finding.id + ".json") : Json()},
      {"conditions", finding.conditions},
      {"worst_ulps", finite_or_null(finding.worst_ulps)},
      {"known", finding.known ? Json(*finding.known) : Json()},
      {"sources", finding.sources},
      {"first_bad", version_of(span.first_bad)},
      {"last_good", version_of(span.last_good)},
      {"first_fixed", version_of(span.first_fixed)},
      {"change",
       report.differences
           ? Json(kStandingNames[static_cast<std::size_t>(finding.standing(report.targets.front().name))])
           : Json()}};
}

Json contrasts_json(const ContrastCounts& counts) {
  Json json = Json::object();
  for (std::size_t i = 0; i < counts.size(); ++i) json[std::string(kContrastNames[i])] = counts[i];
  return json;
}

Json differences_json(const Differences& differences) {
  Json changes = Json::array();
  for (const Change& each : differences.changes) {
    changes.push_back({{"kind", kChangeNames[static_cast<std::size_t>(each.kind)]},
                       {"op", each.op},
                       {"apis", each.apis},
                       {"dtypes", dtypes_json(each.dtypes)},
                       {"what", each.what},
                       {"call", each.call},
                       {"cases", each.cases},
                       {"sources", each.sources}});
  }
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

Json kernel_json(const Report& report, const KernelReport& kernel) {
  constexpr std::array<std::string_view, 3> kMethods = {"description", "traced", "float64"};
  Json rows = Json::array();
  for (const DTypeRow& row : rows_by_dtype(report)) {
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

void add_tally(Json& json, const Tally& tally) {
  json.update({{"calls", tally.calls},
               {"near_misses", tally.near_misses},
               {"valid", tally.valid},
               {"judged", tally.judged},
               {"undecided", tally.undecided},
               {"derivatives", tally.by_plan[static_cast<std::size_t>(Plan::kDerivative)]},
               {"relations", tally.by_plan[static_cast<std::size_t>(Plan::kRelation)]},
               {"chains", tally.by_plan[static_cast<std::size_t>(Plan::kChain)]},
               {"skipped", tally.skipped},
               {"large", tally.large},
               {"most_elements", tally.most_elements},
               {"blocks", tally.blocks}});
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

}  // namespace

std::string verdict_json(const CallVerdict& call) { return dumped(call_json(call)); }

std::string report_json(const Report& report) {
  Json json = {
      {"format", kReportFormat},
      {"seed", report.seed},
      {"interrupted", report.was_interrupted},
      {"large_memory", report.large_memory},
      {"targets", Json::array()},
      {"totals", {{"seconds", to_milliseconds(report.seconds)}, {"unconfirmed", report.unconfirmed}}},
      {"coverage", coverage_json(report.coverage)},
      {"apis", Json::array()},
      {"never_valid", Json::array()},
      {"findings", Json::array()}};
  for (const TargetInfo& target : report.targets) {
    json["targets"].push_back({{"name", target.name},
                               {"library", target.library},
                               {"version", target.version},
                               {"device", target.device},
                               {"modes", target.modes},
                               {"hardware", target.hardware},
                               {"devices", target.device_count},
                               {"arithmetic", target.arithmetic},
                               {"python", target.python}});
  }
  add_tally(json["totals"], report.totals);
  for (const auto& [api, counts] : report.apis) {
    json["apis"].push_back({{"api", api},
                            {"reference", counts.has_reference},
                            {"source", counts.source},
                            {"experiments", counts.experiments}});
    if (counts.tally.valid == 0) json["never_valid"].push_back({{"api", api}, {"reason", counts.refusal}});
    add_tally(json["apis"].back(), counts.tally);
  }
  for (const Finding* finding : by_urgency(report.findings))
    json["findings"].push_back(finding_json(*finding, report));
  json["known_unseen"] = Json::array();
  for (const auto& [entry, calls] : report.unseen)
    json["known_unseen"].push_back(
        {{"entry", entry.where.text()}, {"op", entry.op}, {"reason", entry.reason}, {"calls", calls}});
  if (report.differences) json["diff"] = differences_json(*report.differences);
  if (report.script) json["script"] = script_json(*report.script);
  if (report.kernel) json["check"] = kernel_json(report, *report.kernel);
  return dumped(json);
}

}  // namespace ulpfuzz
