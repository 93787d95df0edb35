#include "engine/triage/investigation.h"

#include <algorithm>
#include <bit>

#include "engine/call/interrupt.h"
#include "engine/generate/plan.h"
#include "engine/triage/explain.h"
#include "engine/triage/shorten_chain.h"
#include "engine/triage/shrink_history.h"
#include "engine/triage/size_conditions.h"

namespace ulpfuzz {
namespace {

// About three seconds, or sixty crashes on a CPU. A suspect, a misuse, or a fault that both sides of a
// comparison share gets a tenth.
constexpr Cost kShrinkBudget = 3'000'000;
constexpr Cost kMostCompiles = 4;
// Where a new worker is dear, a crash may still be shrunk through this many.
constexpr Cost kFewestStarts = 20;
// However dear one try is, the budget allows this many.
constexpr Cost kFewestTries = 3;
// Ten times what a unit of cost stands for, so that a busy host does not change what a seed finds.
constexpr std::chrono::microseconds kMostTimePerCost{10};
// Shrinking would otherwise slide to the edge of the failing range, where the error is barely past the bound.
constexpr Wide kConvincingRatio = 64;
// Less than this is the luck of one rounding.
constexpr Wide kLeastGrowth = 1.5;

// On more elements, a user's kernel that does not return may only be slow.
constexpr std::int64_t kLongestHung = 4096;

// For one of the sizes at which a kernel's fault is tried. The work of attention grows as a size's square.
constexpr Wide kMostWorkOfProbe = 1 << 19;

constexpr int kStirringCalls = 6;
// Enough to see, nineteen times in twenty, a fault that one draw in 85 shows.
constexpr int kSiblingDraws = 256;

struct BudgetSpent {};

// The verdict like `wanted`, if the failure's targets have it and none that passed has it too.
const Verdict* same_failure(const Failure& failure, const Exam& exam, const Verdict& wanted) {
  const TargetSet failing = failing_targets(exam, wanted);
  const TargetSet before = failure.failing();
  if ((failing & before) != before || (failing & passing_targets(failure.exam, failure.verdict)) != 0)
    return nullptr;
  const Verdict* verdict = exam.judgements[mildest_target(exam, wanted)].like(wanted);
  const bool same_excuse =
      verdict->fit == Fit::kFail || verdict->symptom > Symptom::kCheck || verdict->detail == wanted.detail;
  return same_excuse ? verdict : nullptr;
}

// The same fault under a plainer symptom: a wrong number once NaN and infinity are gone from the inputs,
// an unwritten output once its dtype is wide enough to tell, or a stray read once out= is gone.
const Verdict* plainer_failure(const Failure& failure, const Trial& trial, const Exam& exam,
                               bool has_become_finite) {
  const auto with_symptom = [&](Symptom symptom) {
    return same_failure(failure, exam, {Fit::kFail, failure.verdict.oracle, symptom});
  };
  if (failure.verdict.symptom == Symptom::kUnwritten) {
    const Verdict* wrong = with_symptom(Symptom::kValue);
    return wrong != nullptr && returns_filler(trial, *wrong) ? wrong : nullptr;
  }
  if (failure.verdict.fit != Fit::kFail || failure.verdict.symptom > Symptom::kFinite) return nullptr;
  if (size_of(observed_dtype(failure.trial, failure.verdict)) == 1) return with_symptom(Symptom::kUnwritten);
  return has_become_finite ? with_symptom(Symptom::kValue) : nullptr;
}

// A true result of zero may be one that underflowed even in the reference.
bool is_more_extreme(Extremities next, Extremities now, bool result_is_zero) {
  if (result_is_zero && next.result == Extremity::kExtreme) return next.inputs > now.inputs;
  return next.most() > now.most();
}

// The failure as another exam of its trial shows it.
std::optional<Failure> repeated(const Failure& failure, Exam exam) {
  if (failing_targets(exam, failure.verdict) == 0) return std::nullopt;
  Verdict verdict = *exam.judgements[mildest_target(exam, failure.verdict)].like(failure.verdict);
  return Failure{failure.trial, std::move(exam), std::move(verdict), failure.is_minimal,
                 failure.fewest_elements};
}

}  // namespace

std::optional<Failure> worst_failure(const Trial& trial, const Exam& exam) {
  const Verdict* worst = nullptr;
  for (const Judgement& judgement : exam.judgements) {
    for (const Verdict& verdict : judgement.verdicts) {
      if (worst == nullptr || verdict.fit > worst->fit ||
          (verdict.fit == worst->fit && verdict.oracle < worst->oracle))
        worst = &verdict;
    }
  }
  return worst == nullptr ? std::nullopt : std::optional(Failure{trial, exam, *worst});
}

Exam Investigation::examine(const Trial& trial) {
  if (interrupted()) throw Interrupted{};
  Exam exam = examiner_.examine_one(trial);
  cost_ += exam.cost;
  if (!lead_ && examiner_.compares() && exam.fails()) {
    std::optional<Failure> failure = worst_failure(trial, exam);
    const TargetSet passing = passing_targets(exam, failure->verdict);
    if (passing != 0 && passing != passing_) lead_ = std::move(failure);
  }
  return exam;
}

Shrinker Investigation::shrinker_of(Failure& best, const Wide& least_ratio, Cost limit) {
  const auto still_fails = [this, &best, &least_ratio, limit](const Trial& trial) -> std::optional<Index> {
    // New values need no compiling, so they go on a little longer.
    const Cost for_values = examiner_.builds_graphs() ? 2 * kCompileCost : examiner_.form_cost();
    if (cost_ > limit + for_values || is_overdue()) throw BudgetSpent{};
    if (cost_ > limit && examiner_.would_compile(trial)) return std::nullopt;
    const Profile& profile = examiner_.infos()[std::countr_zero(best.failing())]->profile;
    const Extremities now = extremities_of(best.trial, best.verdict, profile);
    Exam exam = examine(trial);
    const Verdict* verdict = same_failure(best, exam, best.verdict);
    if (verdict == nullptr) {
      const bool has_become_finite = now.inputs == Extremity::kNotFinite &&
                                     extremities_of(trial, best.verdict, profile).inputs < now.inputs;
      verdict = plainer_failure(best, trial, exam, has_become_finite);
    }
    if (verdict == nullptr) return std::nullopt;
    // A regression must not turn into a call that the old side cannot run.
    if (examiner_.compares() && passing_targets(exam, *verdict) != passing_targets(best.exam, best.verdict))
      return std::nullopt;
    const Extremities next = extremities_of(trial, *verdict, profile);
    best.fewest_elements = std::min(best.fewest_elements, trial.drawn.elements());
    if (verdict->ratio() < least_ratio || is_more_extreme(next, now, magnitude(best.verdict.expected) == 0))
      return std::nullopt;
    best.verdict = *verdict;
    best.trial = trial;
    best.exam = std::move(exam);
    return is_about_element(best.verdict.symptom) ? best.verdict.index : Index{};
  };
  return {generator_, best.trial, best.verdict.index, still_fails};
}

Cost Investigation::budget(const Failure& failure) const {
  if (examiner_.builds_graphs()) return kMostCompiles * kCompileCost;
  return std::max(kShrinkBudget, failure.exam.ended_worker() ? kFewestStarts * examiner_.start_cost() : 0);
}

void Investigation::set_deadline(const Failure& failure) {
  // Compilers differ too much in pace, and their tries are few.
  if (examiner_.builds_graphs() || examiner_.form_cost() > 0) return;
  deadline_ = std::chrono::steady_clock::now() +
              kMostTimePerCost * std::max(kShrinkBudget, kFewestTries * failure.exam.cost);
}

std::optional<Failure> Investigation::shorten(const Failure& chain) {
  auto shorter = shorten_chain(chain.trial, generator_, [&](const Trial& trial) { return examine(trial); });
  if (!shorter) return std::nullopt;
  for (const Judgement& judgement : shorter->second.judgements) {
    const auto verdict = std::ranges::find(judgement.verdicts, Fit::kFail, &Verdict::fit);
    if (verdict != judgement.verdicts.end()) return Failure{shorter->first, shorter->second, *verdict};
  }
  return std::nullopt;
}

std::optional<Failure> Investigation::without_derivatives(const Failure& failure) {
  if (failure.trial.drawn.derivatives.empty() || failure.verdict.fit != Fit::kFail) return std::nullopt;
  Choices choices = failure.trial.drawn.choices;
  choices.values.erase(kOrderChoice);
  choices.values.erase(kRelationChoice);
  const std::optional<Trial> trial = replay_trial(generator_, failure.trial.binding(), choices);
  std::optional<Failure> plain = trial ? worst_failure(*trial, examine(*trial)) : std::nullopt;
  const bool is_alike = plain && plain->verdict.fit == Fit::kFail && plain->failing() == failure.failing() &&
                        plain->exam.ended_worker() == failure.exam.ended_worker();
  return is_alike ? plain : std::nullopt;
}

Failure Investigation::shrink(const Failure& start) {
  const bool is_suspect = start.verdict.fit != Fit::kFail;
  const Hurry hurry(examiner_, start.verdict.symptom == Symptom::kHang);
  passing_ = passing_targets(start.exam, start.verdict);
  const bool is_shared = examiner_.compares() && passing_ == 0;
  const Cost limit =
      cost_ + std::max(budget(start) / (is_suspect || is_shared || start.trial.call.is_speculative ? 10 : 1),
                       kFewestTries * start.exam.cost);
  set_deadline(start);
  // The search's worker has a history, and may have been wrong about which targets fail.
  const std::optional<Failure> again =
      start.verdict.oracle == OracleName::kCrash ? start : repeated(start, examine(start.trial));
  if (!again) return start;
  Failure best = *again;
  Wide least_ratio = std::min(best.verdict.ratio() / 2, kConvincingRatio);
  try {
    shrinker_of(best, least_ratio, limit).run(spellings_);
    best.is_minimal = cost_ <= limit || (!examiner_.builds_graphs() && examiner_.form_cost() == 0);
    const Wide shrunk_ratio = best.verdict.ratio();
    for (bool grew = !is_suspect; grew && best.verdict.ratio() < kConvincingRatio;) {
      least_ratio = kLeastGrowth * best.verdict.ratio();
      Shrinker amplifier = shrinker_of(best, least_ratio, limit);
      grew = amplify(amplifier);
    }
    if (best.verdict.ratio() == shrunk_ratio) return best;
    least_ratio = std::min(best.verdict.ratio() / kLeastGrowth, kConvincingRatio);
    shrinker_of(best, least_ratio, limit).run(spellings_);
  } catch (const BudgetSpent&) {
    return best;
  }
  return best;
}

std::optional<Failure> Investigation::confirm(const Failure& failure) {
  Exam exam = examiner_.confirm(failure.trial);
  cost_ += exam.cost;
  std::optional<Failure> confirmed = repeated(failure, std::move(exam));
  if (confirmed && is_excused(*confirmed)) {
    was_excused_ = true;
    return std::nullopt;
  }
  if (!confirmed || !examiner_.compares() || passing_targets(confirmed->exam, confirmed->verdict) == 0)
    return confirmed;
  return is_one_sided_again(*confirmed) ? confirmed : std::nullopt;
}

bool Investigation::stands(const Failure& failure) {
  return !was_excused_ &&
         repeated(failure, examiner_.assess(failure.trial, failure.exam.observations, Depth::kPrecise)) &&
         !is_excused(failure);
}

bool Investigation::is_excused(const Failure& failure) {
  const Promise& promise = generator_.promise;
  if (!promise.is_kernels()) return false;
  if (failure.verdict.symptom == Symptom::kHang) return failure.trial.drawn.elements() > kLongestHung;
  if (promise.reference == nullptr) return false;
  const std::optional<Trial> trial = prepare(failure.trial.drawn, *promise.reference, generator_.catalog);
  if (!trial) return false;
  const Exam exam = examine(*trial);
  const std::size_t target = std::countr_zero(failure.failing());
  return !std::holds_alternative<Returned>(exam.observations[target]) ||
         exam.judgements[target].like(failure.verdict) != nullptr;
}

std::optional<Failure> Investigation::confirm_on_second_call(const Failure& failure) {
  if (std::ranges::count(generator_.promise.relations, Relation::kAfter) == 0) return std::nullopt;
  Choices choices = failure.trial.drawn.choices;
  choices.values[kRelationChoice] = {static_cast<std::int64_t>(Relation::kAfter), {}, Choice::Role::kPlan};
  const std::optional<Trial> trial = replay_trial(generator_, failure.trial.binding(), choices);
  if (!trial) return std::nullopt;
  const Exam exam = examiner_.confirm(*trial);
  cost_ += exam.cost;
  std::optional<Failure> found = exam.fails() ? worst_failure(*trial, exam) : std::nullopt;
  const bool is_by_history =
      found && found->verdict.oracle == OracleName::kMetamorphic && !is_excused(*found);
  return is_by_history ? found : std::nullopt;
}

std::optional<Failure> Investigation::confirm_after(const Failure& failure, History recent) {
  set_deadline(failure);
  const auto dies = [&](const Trial& trial) {
    return !is_overdue() && failing_targets(examine(trial), failure.verdict) != 0;
  };
  std::optional<Trial> trial = shrink_history(failure.trial, std::move(recent), generator_, dies);
  return trial ? confirm({std::move(*trial), failure.exam, failure.verdict}) : std::nullopt;
}

bool Investigation::is_one_sided_again(const Failure& failure) {
  // A library that returns uninitialised memory is right or wrong by what its process did before. So the call
  // is repeated, and each time after others that leave their own results in freed memory.
  Random random(0);
  std::vector<Trial> others;
  for (int i = 0; i < kStirringCalls && !failure.trial.is_recorded && !failure.exam.ended_worker() &&
                  !examiner_.builds_graphs();
       ++i) {
    Choices choices = failure.trial.drawn.choices;
    for (const Input& input : failure.trial.drawn.inputs) choices.data.erase(input.name);
    if (std::optional<Trial> other = replay_trial(generator_, failure.trial.binding(), choices, &random))
      others.push_back(std::move(*other));
  }
  return std::ranges::all_of(others, [&](const Trial& other) {
    const Exam exam = std::move(examiner_.examine({&other, &failure.trial}).back());
    cost_ += 2 * exam.cost;
    return failing_targets(exam, failure.verdict) == failure.failing() &&
           passing_targets(exam, failure.verdict) != 0;
  });
}

void Investigation::generalise(const Failure& failure, Finding& finding) {
  const auto fails_too = [&](const Binding& binding, const Choices& choices, DType dtype) {
    const std::optional<Trial> trial = replay_trial(generator_, binding, choices);
    return trial && trial->drawn.dtype() == dtype && !is_overdue() &&
           same_failure(failure, examine(*trial), failure.verdict) != nullptr;
  };
  // Each would be compiled.
  if (examiner_.builds_graphs()) return;
  set_deadline(failure);
  const Choices& choices = failure.trial.drawn.choices;
  for (const Binding* binding : spellings_) {
    if (!finding.apis.contains(binding->api) && fails_too(*binding, choices, failure.trial.drawn.dtype()))
      finding.apis.insert(binding->api);
  }
  if (failure.trial.call.is_speculative) return;
  for (const DType dtype : kAllDTypes) {
    for (const Choices& way : retyped(choices, dtype)) {
      if (!finding.dtypes.contains(dtype) && fails_too(failure.trial.binding(), way, dtype))
        finding.dtypes.insert(dtype);
    }
  }
  seek_in_other_half(failure, finding);
  if (!generator_.promise.is_kernels()) return;
  const auto fails_with = [&](const Choices& edited) -> std::optional<bool> {
    const std::optional<Trial> trial = replay_trial(generator_, failure.trial.binding(), edited);
    if (!trial || is_short_of_time() ||
        trial->formula.graph.work_for(trial->formula.outputs.front().truth) > kMostWorkOfProbe)
      return std::nullopt;
    const Exam exam = examine(*trial);
    // A fault may fade into the bound as a size grows, which says nothing of its cause.
    return exam.fails() || !worst_failure(*trial, exam) ? std::optional(exam.fails()) : std::nullopt;
  };
  // Each size would be compiled, or be large, or cost a worker.
  const Case& drawn = failure.trial.drawn;
  if (examiner_.form_cost() > 0 || drawn.tiling || failure.exam.ended_worker() ||
      drawn.twin.relation == Relation::kAfter)
    return;
  for (std::string& words : size_conditions(choices, fails_with)) finding.trigger.push_back(std::move(words));
}

// The half types share a kernel but round at other places, so the values that show a fault in one seldom
// show it in the other. Whether a change touches the other too decides an upgrade, and is worth a search.
void Investigation::seek_in_other_half(const Failure& failure, Finding& finding) {
  const DType own = failure.trial.drawn.dtype();
  const DType sibling = own == DType::kFloat16 ? DType::kBFloat16 : DType::kFloat16;
  if (!examiner_.compares() || finding.passing.empty() || !is_half(own) || finding.dtypes.contains(sibling) ||
      failure.trial.drawn.elements() > kLongestShort)
    return;
  const Profile& profile = examiner_.infos()[std::countr_zero(failure.failing())]->profile;
  const Extremity most = extremities_of(failure.trial, failure.verdict, profile).most();
  Random random(0);
  for (int draw = 0; draw < kSiblingDraws && !is_short_of_time(); ++draw) {
    const std::optional<Trial> trial = replay_trial(
        generator_, failure.trial.binding(), retyped_nearby(failure.trial.drawn.choices, sibling, random));
    if (!trial || trial->drawn.dtype() != sibling) continue;
    const Exam exam = examine(*trial);
    const Verdict* verdict = same_failure(failure, exam, failure.verdict);
    if (verdict == nullptr || verdict->fit != Fit::kFail ||
        extremities_of(*trial, *verdict, profile).most() > most)
      continue;
    finding.dtypes.insert(sibling);
    return;
  }
}

}  // namespace ulpfuzz
