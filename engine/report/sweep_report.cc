#include "engine/report/sweep_report.h"

#include <fmt/format.h>

#include <cmath>

#include "core/program/text.h"
#include "engine/report/terminal.h"
#include "engine/store/json_fields.h"

namespace ulpfuzz {
namespace {

using Json = OrderedJson;

constexpr std::size_t kMostListed = 12;

DType result_dtype(const Subject& subject) { return subject.model().formula.outputs.front().dtype; }

std::string expected_text(const Subject& subject, const Judged& judged) {
  const bool is_complex = kind_of(result_dtype(subject)) == Kind::kComplex;
  return number_text(judged.expected, is_complex ? DType::kComplex128 : DType::kFloat64);
}

std::string judged_text(const Subject& subject, const Judged& judged) {
  std::vector<std::string> arguments;
  for (std::size_t i = 0; i < subject.arity(); ++i)
    arguments.push_back(fmt::format("{} = {}", subject.model().drawn.inputs[i].name,
                                    number_text(judged.point[i], subject.dtype())));
  return fmt::format("{}{} gives {} for {}",
                     std::isinf(judged.ulps) ? "" : fmt::format("{:.4g} ULP: ", judged.ulps),
                     fmt::join(arguments, ", "), number_text(judged.observed, result_dtype(subject)),
                     expected_text(subject, judged));
}

std::string end_text(const Subject& subject, double end) {
  return number_text({end}, real_dtype(subject.dtype()));
}

std::string ranges_text(const Subject& subject, const std::vector<ErrorRange>& ranges,
                        std::string_view heading) {
  if (ranges.empty()) return "";
  const std::vector<std::string> axes = axis_names(subject);
  std::vector<std::vector<std::string>> rows;
  for (std::size_t i = 0; i < std::min(ranges.size(), kMostListed); ++i) {
    std::vector<std::string>& row = rows.emplace_back(1, "");
    for (std::size_t axis = 0; axis < axes.size(); ++axis) {
      row.push_back(fmt::format("{} in [{}, {}]", axes[axis], end_text(subject, ranges[i].low[axis]),
                                end_text(subject, ranges[i].high[axis])));
    }
    row.push_back("at worst " + judged_text(subject, ranges[i].worst));
  }
  return fmt::format("{}:\n{}{}", heading, table_text(rows),
                     ranges.size() > kMostListed
                         ? fmt::format("  and {} more, in sweep.json\n", ranges.size() - kMostListed)
                         : "");
}

std::string bin_name(int bin) {
  if (bin == screen::kBins - 1) return "wrong class";
  if (bin == screen::kBins - 2) return "more";
  return bin == 0 ? "<= 0.5" : "<= " + count_text(std::int64_t{1} << (bin - 1));
}

std::string histogram_text(const Histogram& histogram) {
  std::vector<std::vector<std::string>> rows = {{"", "ULP", "INPUTS", "(the bar is their logarithm)"}};
  for (int bin = 0; bin < screen::kBins; ++bin) {
    if (histogram[bin] == 0) continue;
    const auto length = static_cast<std::size_t>(1 + std::log2(histogram[bin]));
    rows.push_back(
        {"", bin_name(bin), fmt::format("{:>13}", count_text(histogram[bin])), std::string(length, '#')});
  }
  return table_text(rows);
}

Json judged_json(const Subject& subject, const Judged& judged) {
  Json inputs = Json::array();
  for (std::size_t i = 0; i < subject.arity(); ++i)
    inputs.push_back(number_text(judged.point[i], subject.dtype()));
  return {{"inputs", inputs},
          {"observed", number_text(judged.observed, result_dtype(subject))},
          {"expected", expected_text(subject, judged)},
          {"ulps", finite_or_null(judged.ulps)}};
}

Json ranges_json(const Subject& subject, const std::vector<ErrorRange>& ranges) {
  const std::vector<std::string> axes = axis_names(subject);
  Json rows = Json::array();
  for (const ErrorRange& range : ranges) {
    Json box = Json::object();
    for (std::size_t axis = 0; axis < axes.size(); ++axis)
      box[axes[axis]] =
          Json::array({end_text(subject, range.low[axis]), end_text(subject, range.high[axis])});
    rows.push_back({{"range", box}, {"worst", judged_json(subject, range.worst)}});
  }
  return rows;
}

}  // namespace

std::vector<std::string> axis_names(const Subject& subject) {
  const std::vector<Input>& inputs = subject.model().drawn.inputs;
  const std::string part = kind_of(subject.dtype()) == Kind::kComplex ? ".real" : "";
  if (subject.has_one_axis()) return {inputs[0].name};
  return {inputs[0].name + part, inputs.size() == 2 ? inputs[1].name + part : inputs[0].name + ".imag"};
}

std::string sweep_text(const Subject& subject, const SweepResult& result) {
  const Program& program = subject.model().program;
  std::string text =
      fmt::format("{} in {} on {}\n{} {} {} in {:.1f} s.\n", step_text(program, program.steps.front(), ""),
                  name_of(subject.dtype()), target_text(result.target),
                  result.was_interrupted ? "Interrupted after" : "Tried", count_text(result.inputs),
                  result.method == SweepResult::Method::kSampled ? "samples" : "inputs", result.seconds);
  for (const std::string& note : result.notes) text += fmt::format("Note: {}.\n", note);
  if (result.worst) text += fmt::format("The worst error is {}.\n", judged_text(subject, *result.worst));
  const std::vector<ErrorRange> failing = result.map.ranges(Outcome::kFail);
  return text + histogram_text(result.histogram) +
         (failing.empty() ? "No input fails.\n" : ranges_text(subject, failing, "Inputs fail in")) +
         ranges_text(subject, result.map.ranges(Outcome::kSuspect), "Inputs are suspect in");
}

std::string sweep_json(const Subject& subject, const std::vector<SweepResult>& results) {
  Json json = {{"format", 1},
               {"api", subject.model().binding().api},
               {"dtype", name_of(subject.dtype())},
               {"targets", Json::array()}};
  for (const SweepResult& result : results) {
    Json histogram = Json::array();
    for (int bin = 0; bin < screen::kBins; ++bin)
      histogram.push_back({{"ulps", bin_name(bin)}, {"inputs", result.histogram[bin]}});
    json["targets"].push_back({{"name", result.target.name},
                               {"method", kMethodNames[static_cast<std::size_t>(result.method)]},
                               {"inputs", result.inputs},
                               {"seconds", result.seconds},
                               {"interrupted", result.was_interrupted},
                               {"notes", result.notes},
                               {"worst", result.worst ? judged_json(subject, *result.worst) : Json()},
                               {"histogram", histogram},
                               {"failing", ranges_json(subject, result.map.ranges(Outcome::kFail))},
                               {"suspect", ranges_json(subject, result.map.ranges(Outcome::kSuspect))},
                               {"plot", fmt::format("sweep-{}.svg", json["targets"].size() + 1)}});
  }
  return json_text(json, 2) + '\n';
}

}  // namespace ulpfuzz
