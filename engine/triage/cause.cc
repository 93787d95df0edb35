#include "engine/triage/cause.h"

#include <fmt/format.h>
#include <xxhash.h>

#include <algorithm>
#include <bit>
#include <cctype>

namespace ulpfuzz {
namespace {

// Past every vector width and unrolling, so a fault that needs this many elements is about length itself.
constexpr std::int64_t kLongTensor = 200;
// Two implementations of one algorithm round differently, and can err this many times apart.
constexpr Wide kNearly = 4;

Extremity extremity_of(Number value, DType dtype, const Profile& profile) {
  if (!is_finite(value)) return Extremity::kNotFinite;
  if (!is_inexact(dtype)) return Extremity::kOrdinary;
  const Format& format = format_of(profile.accumulator_of(dtype));
  return is_ordinary(format, value.re) && is_ordinary(format, value.im) ? Extremity::kOrdinary
                                                                        : Extremity::kExtreme;
}

bool is_strided(const Buffer& buffer) { return buffer.layout != contiguous_layout(buffer.tensor->shape); }

bool is_misplaced_write(const Trial& trial, const Verdict& verdict) {
  return verdict.fit == Fit::kFail && may_be_misplaced_write(verdict.symptom) &&
         trial.drawn.plan() == Plan::kPlain &&
         std::ranges::any_of(trial.call.buffers,
                             [](const Buffer& each) { return each.is_written && is_strided(each); });
}

bool is_speculative(const Trial& trial) {
  return trial.call.is_speculative ||
         std::ranges::any_of(trial.history, [](const auto& each) { return each->call.is_speculative; });
}

}  // namespace

TargetSet failing_targets(const Exam& exam, const Verdict& verdict) {
  TargetSet set = 0;
  for (std::size_t i = 0; i < exam.judgements.size(); ++i)
    set |= exam.judgements[i].like(verdict) != nullptr ? TargetSet{1} << i : 0;
  return set;
}

TargetSet passing_targets(const Exam& exam, const Verdict& verdict) {
  TargetSet set = 0;
  for (std::size_t i = 0; i < exam.judgements.size(); ++i) {
    const Judgement& judgement = exam.judgements[i];
    const auto is_nearly_as_bad = [&](const Verdict& other) {
      return other.is_like(verdict) || other.fit == Fit::kFail ||
             (other.symptom == verdict.symptom && kNearly * other.error >= verdict.error);
    };
    const bool passes = std::holds_alternative<Returned>(exam.observations[i]) &&
                        std::none_of(judgement.verdicts.begin(), judgement.verdicts.end(), is_nearly_as_bad);
    set |= passes ? TargetSet{1} << i : 0;
  }
  return set;
}

std::size_t mildest_target(const Exam& exam, const Verdict& wanted) {
  const auto severity = [&](const Judgement& judgement) {
    const Verdict* verdict = judgement.like(wanted);
    return std::pair(verdict == nullptr, verdict == nullptr ? 0 : verdict->ratio());
  };
  return std::min_element(exam.judgements.begin(), exam.judgements.end(),
                          [&](const Judgement& a, const Judgement& b) { return severity(a) < severity(b); }) -
         exam.judgements.begin();
}

Extremities extremities_of(const Trial& trial, const Verdict& verdict, const Profile& profile) {
  const bool has_output = is_about_element(verdict.symptom) && verdict.symptom != Symptom::kCheck;
  const DType dtype = has_output ? trial.formula.outputs[verdict.subject].dtype : trial.drawn.dtype();
  Extremity most = Extremity::kOrdinary;
  for (const Input& input : trial.drawn.inputs) {
    const Tensor& tensor = *input.tensor;
    const std::int64_t count =
        is_uniform(tensor) ? std::min<std::int64_t>(tensor.count(), 1) : tensor.count();
    // A narrow input is held to the range of what it is computed in, and so is a wide one.
    const DType judged_as = is_inexact(tensor.dtype) && is_inexact(dtype) ? dtype : tensor.dtype;
    for (std::int64_t i = 0; i < count; ++i)
      most = std::max(most, extremity_of(tensor.at(i), judged_as, profile));
  }
  for (const Application& step : trial.drawn.steps) {
    for (const Value& argument : step.arguments) {
      if (argument.is<double>())
        most = std::max(most, extremity_of({argument.number()},
                                           is_inexact(dtype) ? dtype : trial.drawn.dtype(), profile));
    }
  }
  // Far inside its bound, a true value is a zero and the rounding of the reference.
  const bool has_size = has_output && !(magnitude(verdict.expected) < 0x1p-40L * verdict.allowed.hard);
  return {most,
          has_size ? extremity_of({magnitude(verdict.expected)}, dtype, profile) : Extremity::kOrdinary};
}

Rank rank_of(const Trial& trial, const Exam& exam, const Verdict& verdict,
             const std::vector<const TargetInfo*>& targets) {
  // Targets that return different results have both taken the call for valid.
  if (is_speculative(trial) && verdict.fit == Fit::kFail && verdict.symptom != Symptom::kDisagrees)
    return Rank::kMisuse;
  if (verdict.oracle == OracleName::kCrash) return Rank::kCrash;
  if (verdict.fit != Fit::kFail) return Rank::kSuspect;
  const TargetSet failing = failing_targets(exam, verdict);
  const TargetSet passing = passing_targets(exam, verdict);
  for (std::size_t older = 0; older < targets.size(); ++older) {
    for (std::size_t newer = 0; newer < targets.size(); ++newer) {
      if (((passing >> older) & (failing >> newer) & 1U) != 0 && is_older(*targets[older], *targets[newer]))
        return Rank::kRegression;
    }
  }
  const Profile& profile = targets[std::countr_zero(failing)]->profile;
  return extremities_of(trial, verdict, profile).most() == Extremity::kOrdinary ? Rank::kWrong : Rank::kEdge;
}

std::string_view dtype_class(DType dtype) {
  if (is_half(dtype)) return "half";
  return is_inexact(dtype) ? name_of(dtype) : "integer";
}

bool depends_on_dtype(const Trial& trial, const Verdict& verdict) {
  return !trial.call.is_speculative && trial.history.empty() && verdict.fit == Fit::kFail &&
         verdict.symptom != Symptom::kRaises;
}

bool share_kernels(const std::set<DType>& a, const std::set<DType>& b) {
  const auto alike = [](DType x, DType y) { return dtype_class(x) == dtype_class(y); };
  return std::find_first_of(a.begin(), a.end(), b.begin(), b.end(), alike) != a.end();
}

std::string symptom_key(const Trial& trial, const Verdict& verdict) {
  if (!trial.history.empty()) return trial.blamed_op().name + "|crash|killed|history";
  // One overflow gives infinity or NaN, by what it meets next.
  const bool overflows = verdict.symptom == Symptom::kNan && is_finite(verdict.expected);
  std::string key = fmt::format("{}|{}|{}", trial.op().name, name_of(verdict.oracle),
                                name_of(overflows ? Symptom::kInfinity : verdict.symptom));
  if (trial.drawn.tiling) key += "|large";
  if (trial.drawn.near_miss) key += "|near miss " + trial.spoiled_kind;
  for (const Binding* follower : trial.drawn.followers) key += "|" + follower->op->name;
  for (const Derivative& derivative : trial.drawn.derivatives)
    key += fmt::format("|{} {}", derivative.mode == Derivative::Mode::kReverse ? "reverse" : "forward",
                       trial.drawn.derivatives.size() > 1 || verdict.symptom == Symptom::kRaises ||
                               verdict.symptom == Symptom::kDType
                           ? ""
                           : trial.drawn.inputs[derivative.input].name);
  if (verdict.is_of_twins) key += fmt::format("|{}", kind_of(trial.drawn.twin.relation).name);
  if (verdict.symptom == Symptom::kRaises) {
    // Numbers in a message are the call's sizes and values.
    std::copy_if(verdict.detail.begin(), verdict.detail.end(), std::back_inserter(key += '|'),
                 [](unsigned char letter) { return std::isalpha(letter) != 0; });
  }
  // The first word is the signal's name.
  if (verdict.symptom == Symptom::kKilled) key += "|" + verdict.detail.substr(0, verdict.detail.find(' '));
  if (verdict.fit == Fit::kFail) return key;
  // An excuse names the cause, whatever the symptom.
  const std::string_view of_derivative = trial.drawn.derivatives.empty() ? "" : "|derivative";
  return (verdict.has_excuse() ? fmt::format("{}|{}{}", trial.op().name, verdict.detail, of_derivative)
                               : key) +
         "|suspect";
}

std::string cause_key(const Trial& trial, const Verdict& verdict, const Profile& profile) {
  std::string key = symptom_key(trial, is_misplaced_write(trial, verdict) ? Verdict{} : verdict);
  // What a spoiled or unknown call does depends little on its ordinary values.
  if (verdict.fit != Fit::kFail || trial.call.is_speculative || !trial.history.empty()) return key;
  key += fmt::format("|{}", static_cast<int>(extremities_of(trial, verdict, profile).most()));
  if (trial.drawn.elements() >= kLongTensor) key += "|long";
  if (trial.binding().form == CallForm::kInplace) key += "|inplace";
  if (trial.binding().form == CallForm::kOut) key += "|out";
  if (std::any_of(trial.call.buffers.begin(), trial.call.buffers.end(), is_strided)) key += "|strided";
  return key;
}

int derivatives_in(const Cause& cause) {
  int count = 0;
  for (const std::string_view mode : {"|reverse ", "|forward "}) {
    for (std::size_t at = 0; (at = cause.key.find(mode, at)) != std::string::npos; ++at) ++count;
  }
  return count;
}

bool builds_on_other_calls(const Cause& cause) {
  return cause.key.find("|near miss") != std::string::npos || cause.key.find("|history") != std::string::npos;
}

std::set<std::string> conditions_of(const Trial& trial, const Verdict& verdict, const Profile& profile) {
  const Extremity most = extremities_of(trial, verdict, profile).most();
  const std::array holds = {most >= Extremity::kExtreme,
                            most == Extremity::kNotFinite,
                            trial.drawn.elements() >= kLongTensor,
                            trial.binding().form == CallForm::kInplace,
                            trial.binding().form == CallForm::kOut,
                            std::ranges::any_of(trial.call.buffers, is_strided)};
  std::set<std::string> conditions;
  for (std::size_t i = 0; i < holds.size(); ++i) {
    if (holds[i]) conditions.emplace(kConditionNames[i]);
  }
  return conditions;
}

Wide capped_ulps(const Trial& trial, const Verdict& verdict) {
  if (!is_about_element(verdict.symptom) || !std::isfinite(verdict.error)) return kInfinity;
  const DType dtype =
      verdict.symptom == Symptom::kCheck ? trial.drawn.dtype() : trial.formula.outputs[verdict.subject].dtype;
  if (!is_inexact(dtype)) return verdict.error;
  const Wide size =
      std::max({magnitude(verdict.observed), magnitude(verdict.expected), verdict.allowed.hard});
  return std::isfinite(size) ? verdict.error / ulp(format_of(dtype), size) : kInfinity;
}

std::string finding_id(const Trial& trial, const Verdict& verdict, std::string key) {
  if (depends_on_dtype(trial, verdict)) key += fmt::format("|{}", dtype_class(trial.drawn.dtype()));
  return fmt::format("{}-{:06x}", trial.blamed_op().name, XXH3_64bits(key.data(), key.size()) & 0xffffffU);
}

}  // namespace ulpfuzz
