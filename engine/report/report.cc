#include "engine/report/report.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "engine/call/text.h"
#include "engine/triage/explain.h"

namespace ulpfuzz {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kFormat = 1;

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
          {"observed", number_text(verdict.observed, observed_dtype(trial, verdict))},
          {"expected", number_text(verdict.expected, expected_dtype(trial, verdict))},
          {"error", finite_or_null(verdict.error)},
          {"bound", finite_or_null(verdict.allowed.hard)},
          {"ulps", finite_or_null(error_in_ulps(trial, verdict).value_or(kNan))}};
}

Json finding_json(const Finding& finding, const Dialect& dialect) {
  Json dtypes = Json::array();
  for (const DType dtype : finding.dtypes) dtypes.push_back(name_of(dtype));
  return {{"id", finding.id},
          {"op", finding.trial->op().name},
          {"apis", finding.apis},
          {"dtypes", dtypes},
          {"oracle", name_of(finding.verdict.oracle)},
          {"symptom", name_of(finding.verdict.symptom)},
          {"relation",
           finding.verdict.is_of_twins ? Json(kind_of(finding.trial->drawn.twin.relation).name) : Json()},
          {"rank", name_of(finding.rank)},
          {"summary", finding.summary()},
          {"trigger", finding.trigger},
          {"call", call_text(finding.trial->call, dialect.dtype_prefix)},
          {"element", element_json(*finding.trial, finding.verdict)},
          {"failing", finding.failing},
          {"passing", finding.passing},
          {"arithmetic", finding.arithmetic},
          {"kernels", finding.kernels},
          {"reproducer", "findings/" + finding.id + ".py"},
          {"case", "findings/" + finding.id + ".json"}};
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

std::vector<const Finding*> by_urgency(const std::vector<Finding>& findings) {
  std::vector<const Finding*> sorted;
  sorted.reserve(findings.size());
  for (const Finding& finding : findings) sorted.push_back(&finding);
  std::sort(sorted.begin(), sorted.end(), [](const Finding* a, const Finding* b) {
    return std::tie(a->rank, a->id) < std::tie(b->rank, b->id);
  });
  return sorted;
}

std::string report_json(const Report& report, const Dialect& dialect) {
  Json json = {
      {"format", kFormat},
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
    json["findings"].push_back(finding_json(*finding, dialect));
  return dumped(json);
}

}  // namespace ulpfuzz
