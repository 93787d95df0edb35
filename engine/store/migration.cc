#include "engine/store/migration.h"

#include <boost/algorithm/string/classification.hpp>
#include <boost/algorithm/string/split.hpp>
#include "engine/results/outcome.h"
#include "engine/store/finding_json.h"
#include "engine/store/json_fields.h"
#include "engine/store/results_json.h"
#include "oracles/relaxations.h"

namespace ulpfuzz {
namespace {

// The first release named a relaxation by its reason. Any reason that no row has is that of an accepted
// formula.
std::string relaxation_with(const std::string& reason) {
  const auto rows = all_relaxations();
  const auto row = std::ranges::find(rows, reason, &Relaxation::reason);
  return row == rows.end() ? std::string(kAcceptedFormula) + "-1" : std::string(row->id);
}

// Reads a key that the first release joined with bars, such as "sum|reference|value|reverse x|0|strided".
void read_cause(const std::string& key, Signature& signature) {
  std::vector<std::string> parts;
  boost::split(parts, key, boost::is_any_of("|"));
  if (parts.size() < 3) return;
  if (std::ranges::count(kOracleNames, parts[1]) == 0) {
    signature = {{.op = signature.op, .is_suspect = true, .relaxation = relaxation_with(parts[1])}};
    return signature.derivatives.resize(parts[2] == "derivative" ? 1 : 0);
  }
  signature.oracle = named_in<OracleName>(kOracleNames, parts[1]);
  signature.symptom = named_in<Symptom>(kSymptomNames, parts[2]);
  signature.is_suspect = parts.back() == "suspect";
  const std::optional<Trigger> trigger = std::exchange(signature.trigger, {});
  for (const std::string& part :
       std::span(parts).first(parts.size() - (signature.is_suspect ? 1 : 0)).subspan(3)) {
    if (part == "0" || part == "1" || part == "2") {
      signature.trigger = trigger;
      return;
    }
    if (part == "history") {
      signature.needs_history = true;
    } else if (part == "large" || part.starts_with("near miss ")) {
      signature.variation = part;
    } else if (part.starts_with("reverse ") || part.starts_with("forward ")) {
      signature.derivatives.push_back(
          {part[0] == 'r' ? Derivative::Mode::kReverse : Derivative::Mode::kForward,
           part.substr(part.find(' ') + 1)});
    } else if (part != signature.relation) {
      // A crash or an exception has its ending after the ops of its chain.
      if (!signature.ending.empty()) signature.followers.push_back(signature.ending);
      const bool has_ending = signature.symptom == Symptom::kKilled || signature.symptom == Symptom::kRaises;
      (has_ending ? signature.ending : signature.followers.emplace_back()) = part;
    }
  }
}

// The first release had a finding's signature only as a key, and none for a finding that no search made.
Signature signature_of_old(const OrderedJson& json) {
  const DType dtype = dtype_in(json.at("dtype"));
  Signature signature{{.op = text_at(json, "op"),
                       .oracle = named_in<OracleName>(kOracleNames, json.at("oracle")),
                       .symptom = named_in<Symptom>(kSymptomNames, json.at("symptom")),
                       .is_suspect = json.at("rank") == "suspect",
                       .relation = text_at(json, "relation")},
                      trigger_with(texts_at<std::set<std::string>>(json, "conditions"))};
  read_cause(text_at(json, "cause"), signature);
  if (signature.trigger && signature.symptom != Symptom::kRaises)
    signature.kernel_class = format_of(dtype).kernel_class;
  const OrderedJson& element = json.at("element");
  const auto tells = [&](const char* key, DType held_in) {
    return is_distinctive({std::strtold(text_at(element, key).c_str(), nullptr)}, held_in);
  };
  if (signature.symptom == Symptom::kAssert ||
      (signature.symptom == Symptom::kDType && !signature.derivatives.empty())) {
    signature.fingerprint = text_at(json, "behaviour");
  } else if (!element.is_null() && (tells("observed", dtype_in(element.at("dtype"))) ||
                                    (tells("expected", DType::kFloat64) && !is_narrow(dtype)))) {
    signature.fingerprint = text_at(element, "observed") + " for " + text_at(element, "expected");
  }
  return signature;
}

void upgrade_finding(OrderedJson& finding) {
  if (finding.contains("signature")) return;
  // The first release did not measure errors by dtype, or state facts about the arguments.
  for (const char* key : {"errors", "arguments"}) finding.emplace(key, OrderedJson::array());
  // Its summary is the behaviour and then the trigger.
  const std::string summary = text_at(finding, "summary");
  const std::string trigger = Finding{.trigger = texts_at(finding, "trigger")}.summary();
  if (!summary.ends_with(trigger)) finding["trigger"] = OrderedJson::array();
  finding["behaviour"] =
      summary.substr(0, summary.size() - (summary.ends_with(trigger) ? trigger.size() : 0));
  for (const std::string& each : texts_at(finding, "trigger")) {
    if (each.starts_with("and with up to ") || each.starts_with("and it passed before, "))
      finding["obstacle"] = each;
  }
  finding["signature"] = signature_json(signature_of_old(finding));
}

// The first release stored no gaps. Those of the run as a whole follow from its counts.
void derive_gaps(OrderedJson& report) {
  report["unjudged"] = OrderedJson::array();
  Results results = results_in(report);
  if (results.was_interrupted || (results.totals.valid == 0 && results.totals.calls > 0))
    add_run_gaps(results, false);
  if (report.contains("script"))
    results.add_gap(
        {kWholeScript, "the release that wrote this report did not count all that a script computed"});
  report["unjudged"] = results.unjudged;
}

}  // namespace

void upgrade_report(OrderedJson& report) {
  for (OrderedJson& finding : report.at("findings")) upgrade_finding(finding);
  if (!report.contains("unjudged")) derive_gaps(report);
}

void read_upgraded(const Database& database, Table table, const std::function<void(const Row&)>& take) {
  database.read(table, [&](const Row& row) {
    // In the place of the results, format 1 held a whole report.json with no findings.
    if (table == Table::kCampaign && row.key == "report") {
      OrderedJson report = parse_json(row.json, kMostResultValues);
      upgrade_report(report);
      return take({"results", json_text(report)});
    }
    if (table != Table::kFindings) return take(row);
    OrderedJson finding = parse_json(row.json);
    upgrade_finding(finding);
    take({row.key, json_text(finding)});
  });
}

}  // namespace ulpfuzz
