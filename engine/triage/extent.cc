#include "engine/triage/extent.h"

#include <fmt/format.h>

#include <cmath>

#include "core/base/error.h"
#include "engine/triage/failure.h"

namespace ulpfuzz {
namespace {

bool holds_negative(const Tensor& tensor) {
  for (std::int64_t i = 0; i < tensor.count(); ++i) {
    if (tensor.at(i).re < 0) return true;
  }
  return false;
}

}  // namespace

ErrorSize error_size(const TestCase& test, const Evaluation& evaluation, const Verdict& verdict) {
  const auto size_of_one = [&](const Verdict& one) {
    const Extended ulps = capped_ulps(test, one);
    return ErrorSize{ulps, std::isfinite(ulps) ? one.error : kInfinity};
  };
  ErrorSize size = size_of_one(verdict);
  for (const Judgement& judgement : evaluation.judgements) {
    if (const Verdict* own = judgement.like(verdict)) size.include(size_of_one(*own));
  }
  return size;
}

void note_error(Finding& finding, DType dtype, const ErrorSize& size) {
  finding.errors[dtype].include(size);
  finding.worst_ulps = std::max(finding.worst_ulps, size.ulps);
}

void widen(Finding& finding, const Finding& other) {
  const Finding before{.worst_ulps = finding.worst_ulps, .errors = finding.errors};
  for (const DType dtype : finding.dtypes) note_error(finding, dtype, error_in(before, dtype));
  for (const DType dtype : other.dtypes) note_error(finding, dtype, error_in(other, dtype));
  finding.dtypes.insert(other.dtypes.begin(), other.dtypes.end());
}

ErrorSize error_in(const Finding& finding, DType dtype) {
  ErrorSize most;
  for (const auto& [measured, size] : finding.errors) most.include(size);
  // The worst error may have no dtype on record, as in a report that holds only that one figure.
  if (finding.errors.empty() || most.ulps < finding.worst_ulps || std::isinf(most.ulps))
    return {finding.worst_ulps, kInfinity};
  const auto own = finding.errors.find(dtype);
  return own == finding.errors.end() ? most : own->second;
}

bool is_total_loss(Extended ulps, DType dtype) {
  return std::isinf(ulps) || (is_inexact(dtype) && ulps * ulp(format_of(dtype), 1) >= 1);
}

std::set<std::string> argument_facts(const TestCase& test) {
  std::set<std::string> facts;
  const Application& step = test.drawn.steps.front();
  const std::vector<const Statement*> lines = step.op->arguments();
  for (std::size_t i = 0; i < std::min(lines.size(), step.arguments.size()); ++i) {
    const Value& value = step.arguments[i];
    const bool is_input = value.is<NodeId>() && value.as<NodeId>().index < std::ssize(test.drawn.inputs);
    if ((value.is<double>() && value.number() < 0) ||
        (is_input && holds_negative(*test.drawn.inputs[value.as<NodeId>().index].tensor)))
      facts.insert(lines[i]->name + " < 0");
    if (value.is<bool>()) facts.insert(fmt::format("{} = {}", lines[i]->name, value.as<bool>()));
    if (value.is<std::string>())
      facts.insert(fmt::format("{} = {}", lines[i]->name, one_line(value.as<std::string>(), 40)));
  }
  return facts;
}

}  // namespace ulpfuzz
