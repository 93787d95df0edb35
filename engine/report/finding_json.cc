#include "engine/report/finding_json.h"

#include "engine/report/json_fields.h"
#include "engine/store/finding_case.h"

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

ElementFigures element_in(const OrderedJson& json, DType otherwise) {
  const double ulps = real_at(json, "ulps");
  return {json.value("index", Index{}),
          text_at(json, "observed"),
          text_at(json, "expected"),
          real_at(json, "error"),
          real_at(json, "bound"),
          std::isfinite(ulps) ? std::optional<Wide>(ulps) : std::nullopt,
          std::nullopt,
          json.contains("dtype") ? dtype_in(json["dtype"]) : otherwise};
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

OrderedJson errors_json(const Finding& finding) {
  OrderedJson json = OrderedJson::array();
  for (const auto& [dtype, size] : finding.errors)
    json.push_back({{"dtype", name_of(dtype)},
                    {"ulps", finite_or_null(size.ulps)},
                    {"absolute", finite_or_null(size.absolute)}});
  return json;
}

}  // namespace

OrderedJson finding_json(const Finding& finding) {
  using Json = OrderedJson;
  return {{"id", finding.id},
          {"op", finding.op},
          {"apis", finding.apis},
          {"dtype", name_of(finding.dtype)},
          {"dtypes", dtypes_json(finding.dtypes)},
          {"oracle", name_of(finding.verdict.oracle)},
          {"symptom", name_of(finding.verdict.symptom)},
          {"relation", text_or_null(finding.relation)},
          {"rank", name_of(finding.rank)},
          {"summary", finding.summary()},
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
          {"reproducer", "findings/" + finding.id + ".py"},
          {"case", has_case(finding) ? Json("findings/" + finding.id + ".json") : Json()},
          {"cause", text_or_null(finding.cause.key)},
          {"conditions", finding.conditions},
          {"worst_ulps", finite_or_null(finding.worst_ulps)},
          {"errors", errors_json(finding)},
          {"arguments", finding.arguments},
          {"known", finding.known ? Json(*finding.known) : Json()},
          {"sources", finding.sources}};
}

Finding finding_in(const OrderedJson& json) {
  using Names = std::set<std::string>;
  Finding finding{text_at(json, "id"), named_in<Rank>(kRankNames, json.at("rank"))};
  finding.verdict = {finding.rank == Rank::kSuspect ? Fit::kSuspect : Fit::kFail,
                     named_in<OracleName>(kOracleNames, json.at("oracle")),
                     named_in<Symptom>(kSymptomNames, json.at("symptom"))};
  finding.op = text_at(json, "op");
  finding.apis = texts_at<Names>(json, "apis");
  finding.dtypes = dtypes_in(json.at("dtypes"));
  finding.failing = texts_at(json, "failing");
  finding.passing = texts_at(json, "passing");
  // The id becomes the name of a file.
  if (finding.failing.empty() || finding.dtypes.empty() || finding.id.empty() ||
      finding.id.find('/') != std::string::npos)
    throw Mistake("a finding is incomplete");
  finding.dtype = json.contains("dtype") ? dtype_in(json["dtype"]) : *finding.dtypes.begin();
  finding.trigger = texts_at(json, "trigger");
  const std::string summary = text_at(json, "summary");
  const std::string conditions = finding.summary();
  if (!summary.ends_with(conditions)) finding.trigger.clear();
  finding.fault = summary.substr(0, summary.size() - finding.summary().size());
  finding.relation = text_at(json, "relation");
  finding.call = text_at(json, "call");
  if (!json.at("element").is_null()) finding.element = element_in(json["element"], finding.dtype);
  if (!json.contains("dtype") && finding.element && finding.dtypes.contains(finding.element->dtype))
    finding.dtype = finding.element->dtype;
  if (!json.value("curve", OrderedJson()).is_null()) finding.curve = curve_in(json["curve"]);
  finding.arithmetic = texts_at(json, "arithmetic");
  finding.trace = {texts_at(json, "kernels"), texts_at(json, "operators"), texts_at(json, "stack"),
                   text_at(json, "site")};
  finding.cause.key = text_at(json, "cause");
  finding.conditions = texts_at<Names>(json, "conditions");
  finding.worst_ulps = json.contains("worst_ulps") || !finding.element
                           ? real_at(json, "worst_ulps")
                           : finding.element->ulps.value_or(kInfinity);
  for (const OrderedJson& each : json.value("errors", OrderedJson::array()))
    finding.errors[dtype_in(each.at("dtype"))] = {real_at(each, "ulps"), real_at(each, "absolute")};
  finding.arguments = texts_at<Names>(json, "arguments");
  if (!json.value("known", OrderedJson()).is_null()) finding.known = text_at(json, "known");
  finding.sources = texts_at<Names>(json, "sources");
  return finding;
}

}  // namespace ulpfuzz
