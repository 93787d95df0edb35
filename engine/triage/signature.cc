#include "engine/triage/signature.h"

#include <fmt/format.h>
#include <xxhash.h>
#include "core/program/text.h"
#include "engine/triage/explain.h"
#include "engine/triage/library_names.h"

namespace ulpfuzz {
namespace {

// This is past every vector width and unrolling, so a bug that needs so many elements is about length itself.
constexpr std::int64_t kLongTensor = 200;

bool has_strides(const Operand& operand) {
  return operand.layout != contiguous_layout(operand.tensor->shape);
}

bool is_misplaced_write(const TestCase& test, const Verdict& verdict) {
  return verdict.outcome == Outcome::kFail && may_be_misplaced_write(verdict.symptom) &&
         test.drawn.plan() == Plan::kPlain &&
         std::ranges::any_of(test.program.operands,
                             [](const Operand& each) { return each.is_written && has_strides(each); });
}

// Names the narrowing, if a failure has a value that the target's narrower format cannot hold.
std::string narrowing_behind(const TestCase& test, const Verdict& verdict, const Profile& profile) {
  if (!profile.inference_precision && !profile.narrows_integers) return "";
  const auto lost = [&](Number value, DType dtype) -> std::string {
    const bool is_cut = profile.narrows_integers && kind_of(dtype) == Kind::kInteger;
    const DType held = is_cut && format_of(dtype).max > INT32_MAX ? DType::kInt32 : profile.held_as(dtype);
    const Format& format = format_of(held);
    // bfloat16 has nearly the range of float32.
    const bool is_lost =
        format.max < format_of(dtype).max / 1.5L && (value.re > format.max || value.re < -format.max - 1);
    return is_lost ? fmt::format("{}{}", kNarrowedTo, name_of(held)) : "";
  };
  for (const Input& input : test.drawn.inputs) {
    for (std::int64_t i = 0; i < input.tensor->count(); ++i) {
      if (std::string name = lost(input.tensor->at(i), input.tensor->dtype); !name.empty()) return name;
    }
  }
  return is_about_element(verdict.symptom) ? lost(verdict.expected, expected_dtype(test, verdict)) : "";
}

std::string ending_of(const Verdict& verdict) {
  std::string ending;
  if (verdict.symptom == Symptom::kKilled) {
    const std::string& cause = std::get<Crashed>(verdict.evidence).cause;
    ending = cause.substr(0, cause.find(' '));
  } else if (verdict.symptom == Symptom::kRaises) {
    std::ranges::copy_if(std::get<Raised>(verdict.evidence).message, std::back_inserter(ending),
                         [](unsigned char letter) { return std::isalpha(letter) != 0; });
  }
  return ending;
}

std::string fingerprint_of(const TestCase& test, const Verdict& verdict) {
  // Stored findings have this spelling, with the whole message.
  if (verdict.symptom == Symptom::kAssert)
    return "trips an internal assert: " + std::get<Raised>(verdict.evidence).message;
  if (verdict.symptom == Symptom::kDType && !test.drawn.derivatives.empty())
    return symptom_text(test, verdict);
  if (!is_about_element(verdict.symptom)) return "";
  const DType observed = observed_dtype(test, verdict);
  const DType expected = expected_dtype(test, verdict);
  // Shrinking leads every overflow of a narrow dtype to the same few reference values.
  if (!is_distinctive(verdict.observed, observed) &&
      (!is_distinctive(verdict.expected, expected) || is_narrow(test.drawn.dtype())))
    return "";
  return number_text(verdict.observed, observed) + " for " + number_text(verdict.expected, expected);
}

}  // namespace

bool is_distinctive(Number value, DType dtype) {
  constexpr int kFewestDigits = 6;
  return std::ranges::any_of(std::array{value.re, value.im}, [&](Extended part) {
    if (part == 0 || !std::isfinite(part)) return false;
    const Extended scale = std::pow(10.0L, kFewestDigits - 2 - std::floor(std::log10(std::fabs(part))));
    return convert(dtype, {std::rint(part * scale) / scale}).re != convert(dtype, {part}).re;
  });
}

Trigger trigger_of(const TestCase& test, const Verdict& verdict, const Profile& profile) {
  return {extremities_of(test, verdict, profile).most(), test.drawn.elements() >= kLongTensor,
          test.binding().form == CallVariant::kInplace, test.binding().form == CallVariant::kOut,
          std::ranges::any_of(test.program.operands, has_strides)};
}

std::set<std::string> conditions_of(const Trigger& trigger) {
  const std::array holds = {trigger.extremity != Extremity::kOrdinary,
                            trigger.extremity == Extremity::kNotFinite,
                            trigger.is_long,
                            trigger.is_inplace,
                            trigger.has_out,
                            trigger.is_strided};
  std::set<std::string> conditions;
  for (std::size_t i = 0; i < holds.size(); ++i) {
    if (holds[i]) conditions.emplace(kConditionNames[i]);
  }
  return conditions;
}

Trigger trigger_with(const std::set<std::string>& conditions) {
  std::array<bool, kConditionNames.size()> holds{};
  std::ranges::transform(kConditionNames, holds.begin(),
                         [&](std::string_view name) { return conditions.contains(std::string(name)); });
  const auto [is_extreme, is_not_finite, is_long, is_inplace, has_out, is_strided] = holds;
  return {is_not_finite ? Extremity::kNotFinite : (is_extreme ? Extremity::kExtreme : Extremity::kOrdinary),
          is_long, is_inplace, has_out, is_strided};
}

Manifestation manifestation_of(const TestCase& test, const Verdict& verdict) {
  const Case& drawn = test.drawn;
  if (!test.history.empty())
    return {.op = test.blamed_op().name,
            .oracle = OracleName::kCrash,
            .symptom = Symptom::kKilled,
            .needs_history = true};
  Manifestation made{.op = test.op().name, .is_suspect = verdict.outcome != Outcome::kFail};
  if (verdict.relaxation) {
    made.relaxation = verdict.relaxation->id;
    made.derivatives.resize(drawn.derivatives.empty() ? 0 : 1);
    return made;
  }
  made.oracle = verdict.oracle;
  // One overflow can give infinity or NaN, depending on the next operation.
  made.symptom =
      verdict.symptom == Symptom::kNan && is_finite(verdict.expected) ? Symptom::kInfinity : verdict.symptom;
  if (test.variation) made.variation = test.variation->key;
  for (const Binding* follower : drawn.followers) made.followers.push_back(follower->op->name);
  const bool names_input = drawn.derivatives.size() == 1 && verdict.symptom != Symptom::kRaises &&
                           verdict.symptom != Symptom::kDType;
  for (const Derivative& each : drawn.derivatives)
    made.derivatives.push_back({each.mode, names_input ? drawn.inputs[each.input].name : ""});
  if (verdict.is_of_twins) made.relation = kind_of(drawn.twin.relation).name;
  made.ending = ending_of(verdict);
  return made;
}

Signature signature_of(const TestCase& test, const Verdict& verdict, const Profile& profile) {
  Signature signature{manifestation_of(test, is_misplaced_write(test, verdict) ? Verdict{} : verdict),
                      {},
                      "",
                      fingerprint_of(test, verdict)};
  // Arguments are checked before a dtype picks the kernel, and an exception's message names its cause.
  if (!signature.is_suspect && !signature.needs_history && !test.may_be_invalid())
    signature.trigger = trigger_of(test, verdict, profile);
  signature.library_name = library_name_of(test, signature.trigger);
  if (!signature.trigger) return signature;
  // One narrowing fails in every op, and must not stand for an op's own bug with the same symptom.
  if (const std::string narrowing = narrowing_behind(test, verdict, profile);
      !narrowing.empty() && verdict.oracle == OracleName::kReference && signature.variation.empty())
    signature.variation = signature.fingerprint = narrowing;
  if (verdict.symptom != Symptom::kRaises)
    signature.kernel_class = format_of(test.drawn.dtype()).kernel_class;
  return signature;
}

// Users have stored ids that hash these keys, so the spelling of a failure's key never changes.
std::string key_of(const Manifestation& manifestation) {
  std::vector<std::string> parts = {manifestation.op};
  const auto add = [&](bool holds, std::string_view part) {
    if (holds) parts.emplace_back(part);
  };
  const bool is_relaxed = !manifestation.relaxation.empty();
  add(is_relaxed, manifestation.relaxation);
  add(!is_relaxed, name_of(manifestation.oracle));
  add(!is_relaxed, name_of(manifestation.symptom));
  add(manifestation.needs_history, "history");
  add(!manifestation.variation.empty(), manifestation.variation);
  for (const std::string& op : manifestation.followers) parts.push_back(op);
  for (const auto& [mode, input] : manifestation.derivatives)
    parts.push_back((mode == Derivative::Mode::kReverse ? "reverse " : "forward ") + input);
  add(!manifestation.relation.empty(), manifestation.relation);
  add(!manifestation.ending.empty(), manifestation.ending);
  add(manifestation.is_suspect, "suspect");
  return fmt::format("{}", fmt::join(parts, "|"));
}

std::string key_of(const Signature& signature) {
  std::string key = key_of(static_cast<const Manifestation&>(signature));
  if (const std::optional<Trigger>& trigger = signature.trigger) {
    key += fmt::format("|{}{}{}{}{}", static_cast<int>(trigger->extremity), trigger->is_long ? "|long" : "",
                       trigger->is_inplace ? "|inplace" : "", trigger->has_out ? "|out" : "",
                       trigger->is_strided ? "|strided" : "");
  }
  return key;
}

std::string id_of(const Signature& signature) {
  const std::string key =
      key_of(signature) + (signature.kernel_class.empty() ? "" : "|" + signature.kernel_class);
  return fmt::format("{}-{:06x}", signature.library_name.empty() ? signature.op : signature.library_name,
                     XXH3_64bits(key.data(), key.size()) & 0xffffffU);
}

}  // namespace ulpfuzz
