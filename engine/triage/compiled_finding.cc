#include "engine/triage/compiled_finding.h"

#include <fmt/format.h>
#include <xxhash.h>

#include "core/program/text.h"

namespace ulpfuzz {
namespace {

// Ids hash a signature's variation, so this text never changes.
constexpr std::string_view kCompiledVariation = "compiled ";
constexpr std::size_t kMostNamedSteps = 3;

Symptom class_of(Symptom symptom) { return is_wrong_element(symptom) ? Symptom::kValue : symptom; }

// The name becomes part of a file's name.
std::string op_for(const CompiledVerdict& verdict, const std::vector<std::string>& steps) {
  if (!verdict.site.empty())
    return fmt::format("compiler_{:04x}", XXH3_64bits(verdict.site.data(), verdict.site.size()) & 0xffffU);
  std::string op =
      fmt::format("{}", fmt::join(std::span(steps).last(std::min(steps.size(), kMostNamedSteps)), "."));
  std::erase_if(
      op, [](unsigned char letter) { return std::isalnum(letter) == 0 && letter != '_' && letter != '.'; });
  return op.empty() ? "identity" : op.substr(0, 60);
}

Rank rank_for(const CompiledVerdict& verdict) {
  if (!verdict.fails()) return Rank::kSuspect;
  if (!verdict.site.empty()) return Rank::kCrash;
  if (!verdict.element) return Rank::kWrong;
  const CompiledElement& element = *verdict.element;
  const bool is_usual =
      !is_inexact(element.dtype) || is_ordinary(format_of(element.dtype), magnitude(element.eager));
  return is_usual ? Rank::kWrong : Rank::kEdge;
}

}  // namespace

bool is_like(const CompiledVerdict& a, const CompiledVerdict& b) {
  return a.agreement == b.agreement && class_of(a.symptom) == class_of(b.symptom) && a.site == b.site;
}

ElementFigures figures_of(const CompiledElement& element, Rung rung) {
  const bool is_real = is_inexact(element.dtype);
  const DType wide = kind_of(element.dtype) == Kind::kComplex ? DType::kComplex128 : DType::kFloat64;
  ElementFigures figures{
      .index = element.index,
      .observed = number_text(element.observed, element.dtype),
      .expected = number_text(element.expected, is_real && rung == Rung::kShadow ? wide : element.dtype),
      .error = element.error,
      .bound = element.allowed,
      .dtype = element.dtype};
  if (is_real && std::isfinite(element.error))
    figures.ulps = element.error / ulp(format_of(element.dtype), magnitude(element.expected));
  return figures;
}

Finding compiled_finding(const CompiledVerdict& verdict, const std::vector<std::string>& steps,
                         const std::string& stage) {
  const bool has_ended = !verdict.site.empty();
  const OracleName if_returned = verdict.is_of_gradient ? OracleName::kGradient : OracleName::kDifferential;
  Finding finding{.rank = rank_for(verdict),
                  .oracle = has_ended ? OracleName::kCrash : if_returned,
                  .symptom = verdict.symptom,
                  .behaviour = verdict.text};
  finding.signature = {{.op = op_for(verdict, steps),
                        .oracle = finding.oracle,
                        .symptom = class_of(verdict.symptom),
                        .is_suspect = !verdict.fails(),
                        .variation = std::string(kCompiledVariation) + (has_ended ? "" : stage),
                        .followers = has_ended ? std::vector<std::string>{} : steps,
                        .ending = verdict.site}};
  // A compiler that removes a step which changes nothing returns its operand, whichever step that was.
  if (verdict.symptom == Symptom::kAliasing)
    finding.signature.fingerprint =
        fmt::format("{} {} {}", stage, verdict.text.substr(0, verdict.text.find(' ')),
                    verdict.other_place.substr(0, verdict.other_place.find('[')));
  finding.id = id_of(finding.signature);
  if (verdict.element) {
    finding.element = figures_of(*verdict.element, verdict.rung);
    finding.dtype = verdict.element->dtype;
    finding.worst_ulps = finding.element->ulps.value_or(kInfinity);
  }
  finding.dtypes = {finding.dtype};
  return finding;
}

std::optional<std::string> stage_of(const Signature& signature) {
  if (!signature.variation.starts_with(kCompiledVariation)) return std::nullopt;
  return signature.variation.substr(kCompiledVariation.size());
}

}  // namespace ulpfuzz
