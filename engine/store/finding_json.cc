#include "engine/store/finding_json.h"

#include <fmt/format.h>

#include <sstream>

#include "engine/store/finding_case.h"
#include "engine/store/json_fields.h"

namespace ulpfuzz {
namespace {

// Values are text, since JSON has no NaN, infinity or complex number.
OrderedJson element_json(const ElementFigures& element) {
  return {{"index", element.index},
          {"dtype", name_of(element.dtype)},
          {"observed", element.observed},
          {"expected", element.expected},
          {"error", finite_or_null(element.error)},
          {"bound", finite_or_null(element.bound)},
          {"ulps", finite_or_null(element.ulps.value_or(kNan))}};
}

ElementFigures element_in(const OrderedJson& json) {
  const double ulps = real_at(json, "ulps");
  return {json.value("index", Index{}),
          text_at(json, "observed"),
          text_at(json, "expected"),
          real_at(json, "error"),
          real_at(json, "bound"),
          std::isfinite(ulps) ? std::optional<Extended>(ulps) : std::nullopt,
          std::nullopt,
          dtype_in(json.at("dtype"))};
}

OrderedJson curve_json(const ErrorCurve& curve) {
  OrderedJson json = {{"input", curve.input}, {"shown", curve.shown}, {"points", OrderedJson::array()}};
  for (const ErrorCurve::Point& each : curve.points)
    json["points"].push_back({each.at, finite_or_null(each.error), finite_or_null(each.bound)});
  return json;
}

ErrorCurve curve_in(const OrderedJson& json) {
  const auto real = [](const OrderedJson& each) { return each.is_null() ? HUGE_VAL : each.get<double>(); };
  ErrorCurve curve{text_at(json, "input"), json.at("shown")};
  for (const OrderedJson& each : json.at("points"))
    curve.points.push_back({each.at(0), real(each.at(1)), real(each.at(2))});
  return curve;
}

Signature signature_in(const OrderedJson& finding) {
  const OrderedJson& json = finding.at("signature");
  Signature signature{{text_at(finding, "op"),
                       named_in<OracleName>(kOracleNames, json.at("oracle")),
                       named_in<Symptom>(kSymptomNames, json.at("symptom")),
                       json.at("suspect"),
                       text_at(json, "relaxation"),
                       text_at(json, "variation"),
                       texts_at(json, "followers"),
                       {},
                       text_at(finding, "relation"),
                       text_at(json, "ending"),
                       json.at("history")},
                      {},
                      text_at(json, "kernel_class"),
                      text_at(json, "fingerprint")};
  for (const OrderedJson& each : json.at("derivatives"))
    signature.derivatives.push_back(
        {each.at("forward") ? Derivative::Mode::kForward : Derivative::Mode::kReverse,
         text_at(each, "input")});
  if (!json.at("trigger").is_null())
    signature.trigger = trigger_with(texts_at<std::set<std::string>>(json, "trigger"));
  return signature;
}

OrderedJson errors_json(const Finding& finding) {
  OrderedJson json = OrderedJson::array();
  for (const auto& [dtype, size] : finding.errors)
    json.push_back({{"dtype", name_of(dtype)},
                    {"ulps", finite_or_null(size.ulps)},
                    {"absolute", finite_or_null(size.absolute)}});
  return json;
}

OrderedJson facts_json(const CaseFacts& facts) {
  return {{"returns_filler", facts.returns_filler},
          {"moderate_values", facts.has_moderate_values},
          {"inputs", facts.has_inputs},
          {"empty_input", facts.has_empty_input},
          {"unheld_number", facts.has_unheld_number}};
}

CaseFacts facts_in(const OrderedJson& json) {
  return {json.at("returns_filler"), json.at("moderate_values"), json.at("inputs"), json.at("empty_input"),
          json.at("unheld_number")};
}

// The ids are one text of hexadecimal numbers, since many readers of JSON round an integer of 64 bits.
std::string blocks_text(const std::vector<std::uint64_t>& blocks) {
  return fmt::format("{:x}", fmt::join(blocks, " "));
}

std::vector<std::uint64_t> blocks_in(const std::string& text) {
  std::istringstream words(text);
  std::set<std::uint64_t> blocks;
  for (std::uint64_t block = 0; words >> std::hex >> block;) blocks.insert(block);
  if (!words.eof()) throw SpecError("a finding's blocks are no hexadecimal numbers");
  return {blocks.begin(), blocks.end()};
}

}  // namespace

OrderedJson signature_json(const Signature& signature) {
  OrderedJson derivatives = OrderedJson::array();
  for (const auto& [mode, input] : signature.derivatives)
    derivatives.push_back({{"forward", mode == Derivative::Mode::kForward}, {"input", input}});
  return {{"oracle", name_of(signature.oracle)},
          {"symptom", name_of(signature.symptom)},
          {"suspect", signature.is_suspect},
          {"relaxation", signature.relaxation},
          {"variation", signature.variation},
          {"followers", signature.followers},
          {"derivatives", derivatives},
          {"ending", signature.ending},
          {"history", signature.needs_history},
          {"trigger", signature.trigger ? OrderedJson(conditions_of(*signature.trigger)) : OrderedJson()},
          {"kernel_class", signature.kernel_class},
          {"fingerprint", signature.fingerprint}};
}

OrderedJson finding_json(const Finding& finding) {
  using Json = OrderedJson;
  return {{"id", finding.id},
          {"op", finding.signature.op},
          {"apis", finding.apis},
          {"dtype", name_of(finding.dtype)},
          {"dtypes", finding.dtypes},
          {"oracle", name_of(finding.oracle)},
          {"symptom", name_of(finding.symptom)},
          {"relation", text_or_null(finding.signature.relation)},
          {"rank", name_of(finding.rank)},
          {"summary", finding.summary()},
          {"behaviour", finding.behaviour},
          {"trigger", finding.trigger},
          {"call", finding.call},
          {"element", finding.element ? element_json(*finding.element) : Json()},
          {"curve", finding.curve ? curve_json(*finding.curve) : Json()},
          {"failing", finding.failing},
          {"passing", finding.passing},
          {"arithmetic", finding.arithmetic},
          {"kernels", finding.trace.kernels},
          {"operators", finding.trace.operators},
          {"stack", finding.trace.stack},
          {"site", text_or_null(finding.trace.site)},
          {"blocks", text_or_null(blocks_text(finding.trace.blocks))},
          {"facts", facts_json(finding.facts)},
          {"reproducer", "findings/" + finding.id + ".py"},
          {"case", has_case(finding) ? Json("findings/" + finding.id + ".json") : Json()},
          {"cause", key_of(finding.signature)},
          {"signature", signature_json(finding.signature)},
          {"conditions", finding.conditions},
          {"worst_ulps", finite_or_null(finding.worst_ulps)},
          {"errors", errors_json(finding)},
          {"arguments", finding.arguments},
          {"known", finding.known ? Json(*finding.known) : Json()},
          {"obstacle", text_or_null(finding.obstacle)},
          {"sources", finding.sources},
          {"modules", finding.modules}};
}

Finding finding_in(const OrderedJson& json) {
  using Names = std::set<std::string>;
  Finding finding{text_at(json, "id"), named_in<Rank>(kRankNames, json.at("rank")), signature_in(json),
                  named_in<OracleName>(kOracleNames, json.at("oracle")),
                  named_in<Symptom>(kSymptomNames, json.at("symptom"))};
  finding.apis = texts_at<Names>(json, "apis");
  json.at("dtypes").get_to(finding.dtypes);
  finding.failing = texts_at(json, "failing");
  finding.passing = texts_at(json, "passing");
  // The id becomes the name of a file.
  if (finding.failing.empty() || finding.dtypes.empty() || finding.id.empty() ||
      finding.id.find('/') != std::string::npos)
    throw SpecError("a finding is incomplete");
  finding.dtype = dtype_in(json.at("dtype"));
  finding.trigger = texts_at(json, "trigger");
  finding.behaviour = text_at(json, "behaviour");
  finding.call = text_at(json, "call");
  if (!json.at("element").is_null()) finding.element = element_in(json["element"]);
  if (!json.value("curve", OrderedJson()).is_null()) finding.curve = curve_in(json["curve"]);
  finding.arithmetic = texts_at(json, "arithmetic");
  finding.trace = {texts_at(json, "kernels"), texts_at(json, "operators"), texts_at(json, "stack"),
                   text_at(json, "site"), blocks_in(text_at(json, "blocks"))};
  if (json.contains("facts")) finding.facts = facts_in(json["facts"]);
  finding.conditions = texts_at<Names>(json, "conditions");
  finding.worst_ulps = real_at(json, "worst_ulps");
  for (const OrderedJson& each : json.value("errors", OrderedJson::array()))
    finding.errors[dtype_in(each.at("dtype"))] = {real_at(each, "ulps"), real_at(each, "absolute")};
  finding.arguments = texts_at<Names>(json, "arguments");
  if (!json.value("known", OrderedJson()).is_null()) finding.known = text_at(json, "known");
  finding.obstacle = text_at(json, "obstacle");
  finding.sources = texts_at<Names>(json, "sources");
  finding.modules = texts_at(json, "modules");
  return finding;
}

}  // namespace ulpfuzz
