// Makes findings without a target, for the tests of their order and grouping. Each function that takes one
// finding returns it with one thing changed.
#pragma once

#include "engine/triage/duplicates.h"
#include "engine/triage/finding.h"

namespace ulpfuzz {

// Returns a gross error of a plain float32 call on moderate values.
inline Finding wrong_in(const std::string& op, const std::string& api, const std::string& observed = "1.0") {
  return {.id = op + "-" + observed,
          .rank = Rank::kWrong,
          .signature = {{op}, Trigger{}, "float32"},
          .apis = {api},
          .dtypes = {DType::kFloat32},
          .failing = {"a"},
          .element = ElementFigures{.observed = observed, .expected = "2.0", .error = 1, .ulps = 4e6}};
}

inline Finding with_operators(const std::string& op, std::vector<std::string> operators) {
  Finding finding = wrong_in(op, "lib." + op);
  finding.trace.operators = std::move(operators);
  return finding;
}

inline bool are_one_cause(const Finding& a, const Finding& b) { return duplicates_among({a, b}).size() == 1; }

inline Finding ranked(Finding finding, Rank rank) {
  finding.rank = rank;
  return finding;
}

inline Finding showing(Finding finding, Symptom symptom) {
  finding.symptom = finding.signature.symptom = symptom;
  if (!is_about_element(symptom)) finding.element.reset();
  return finding;
}

inline Finding killed_by(Finding finding, const std::string& signal) {
  finding.oracle = finding.signature.oracle = OracleName::kCrash;
  finding.signature.ending = signal;
  return ranked(showing(std::move(finding), Symptom::kKilled), Rank::kCrash);
}

inline Finding losing_digits(Finding finding) {
  finding.element = {.observed = "2.0001", .expected = "2.0", .error = 1e-4, .ulps = 420};
  return finding;
}

inline Finding reading_filler(Finding finding) {
  finding.facts.returns_filler = true;
  return finding;
}

inline Finding on_large_values(Finding finding) {
  finding.facts.has_moderate_values = false;
  return finding;
}

inline Finding derived(Finding finding) {
  finding.signature.derivatives.emplace_back();
  return finding;
}

inline Finding needing(Finding finding, const std::set<std::string>& conditions) {
  finding.conditions = conditions;
  finding.signature.trigger = trigger_with(conditions);
  return finding;
}

inline Finding strided(Finding finding) { return needing(std::move(finding), {"strided"}); }

inline Finding only_in(Finding finding, DType dtype) {
  finding.dtype = dtype;
  finding.dtypes = {dtype};
  if (finding.element) finding.element->dtype = dtype;
  finding.signature.kernel_class = format_of(dtype).kernel_class;
  return finding;
}

}  // namespace ulpfuzz
