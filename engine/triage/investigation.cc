#include "engine/triage/investigation.h"

#include <algorithm>
#include <bit>

#include "core/base/interrupt.h"
#include "engine/generate/plan.h"
#include "engine/triage/explain.h"
#include "engine/triage/shorten_chain.h"
#include "engine/triage/shrink_history.h"
#include "engine/triage/signature.h"
#include "engine/triage/size_conditions.h"

namespace ulpfuzz {
namespace {

// The budget is about three seconds, or sixty crashes on a CPU. A suspect, a misuse, or a bug that both sides
// of a comparison share gets a tenth of it.
constexpr Cost kShrinkBudget = 3'000'000;
constexpr Cost kMostCompiles = 4;
// However costly a new worker is, shrinking a crash may start this many workers.
constexpr Cost kFewestStarts = 20;
// However costly one try is, the budget allows this many tries.
constexpr Cost kFewestTries = 3;
// This is ten times the usual time for a unit of cost, so that a busy host does not change what a seed finds.
constexpr std::chrono::microseconds kMostTimePerCost{10};
// Shrinking would otherwise slide to the edge of the failing range, where the error is barely past the bound.
constexpr Extended kConvincingRatio = 64;
// An error that grows by less than this factor may have grown by the luck of one rounding.
constexpr Extended kLeastGrowth = 1.5;

// On more elements, a user's kernel that does not return may only be slow.
constexpr std::int64_t kLongestHung = 4096;

// Limits the work for each size at which a kernel's bug is tried. Attention's work grows as a size's square.
constexpr Extended kMostWorkOfProbe = 1 << 19;

constexpr int kInterleavedCalls = 6;
// With this many draws, a bug that one draw in 85 shows is seen nineteen times in twenty.
constexpr int kSiblingDraws = 256;

// The shrinker's last round lowers each choice once, and few ops have more choices than this.
constexpr std::size_t kMostNeighbours = 24;
// A call that reaches more blocks than this beyond its neighbours has run other machinery, such as that of a
// second derivative, and its fault is lost among them.
constexpr std::size_t kMostTellingBlocks = 512;

struct BudgetSpent {};

// Returns the verdict like `wanted`, if every target of the failure has one and no target that passed does.
const Verdict* same_failure(const Failure& failure, const Evaluation& evaluation, const Verdict& wanted) {
  const TargetSet failing = failing_targets(evaluation, wanted);
  const TargetSet before = failure.failing();
  if ((failing & before) != before || (failing & passing_targets(failure.evaluation, failure.verdict)) != 0)
    return nullptr;
  const Verdict* verdict = evaluation.judgements[mildest_target(evaluation, wanted)].like(wanted);
  return verdict->relaxation_id() == wanted.relaxation_id() ? verdict : nullptr;
}

// Looks for the same bug under a plainer symptom: a wrong number once the inputs are finite, an unwritten
// output once its dtype is wide enough to tell, or a stray read once out= is gone.
const Verdict* plainer_failure(const Failure& failure, const TestCase& test, const Evaluation& evaluation,
                               bool has_become_finite) {
  const auto with_symptom = [&](Symptom symptom) {
    return same_failure(failure, evaluation, {Outcome::kFail, failure.verdict.oracle, symptom});
  };
  if (failure.verdict.symptom == Symptom::kUnwritten) {
    const Verdict* wrong = with_symptom(Symptom::kValue);
    return wrong != nullptr && returns_filler(test, *wrong) ? wrong : nullptr;
  }
  if (failure.verdict.outcome != Outcome::kFail || !is_wrong_element(failure.verdict.symptom)) return nullptr;
  if (size_of(observed_dtype(failure.test, failure.verdict)) == 1) return with_symptom(Symptom::kUnwritten);
  return has_become_finite ? with_symptom(Symptom::kValue) : nullptr;
}

// A true result of zero may be one that underflowed even in the reference.
bool is_more_extreme(Extremities next, Extremities now, bool result_is_zero) {
  if (result_is_zero && next.result == Extremity::kExtreme) return next.inputs > now.inputs;
  return next.most() > now.most();
}

// Returns the failure as another evaluation of its test case shows it, or nothing if it did not repeat.
std::optional<Failure> repeated(const Failure& failure, Evaluation evaluation) {
  if (failing_targets(evaluation, failure.verdict) == 0) return std::nullopt;
  Verdict verdict = *evaluation.judgements[mildest_target(evaluation, failure.verdict)].like(failure.verdict);
  return Failure{failure.test, std::move(evaluation), std::move(verdict), failure.is_minimal,
                 failure.fewest_elements};
}

}  // namespace

bool is_narrowed(const TestCase& test, const Verdict& verdict, const Profile& profile) {
  return (profile.inference_precision || profile.narrows_integers) &&
         signature_of(test, verdict, profile).fingerprint.starts_with(kNarrowedTo);
}

Evaluation Investigation::execute(const TestCase& test) {
  if (interrupted()) throw Interrupted{};
  Evaluation evaluation = executor_.execute_one(test);
  cost_ += evaluation.cost;
  if (!lead_ && has_sides_ && evaluation.fails()) {
    std::optional<Failure> failure = worst_failure(test, evaluation);
    const TargetSet passing = passing_targets(evaluation, failure->verdict);
    if (passing != 0 && passing != passing_) lead_ = std::move(failure);
  }
  return evaluation;
}

void Investigation::note_neighbour(const Failure& failure, const TestCase& test,
                                   const Evaluation& evaluation) {
  const std::size_t target = std::countr_zero(failure.failing());
  // Other values alone, such as zeros, may run the faulty code and come out right.
  const bool has_other_form = &test.binding() != &failure.test.binding() ||
                              test.drawn.choices.values != failure.test.drawn.choices.values;
  if (!has_other_form || !std::holds_alternative<Returned>(evaluation.observations[target]) ||
      !evaluation.judgements[target].verdicts.empty() || test.drawn.tiling ||
      test.drawn.elements() > kLongPeriod)
    return;
  if (neighbours_.size() == kMostNeighbours) neighbours_.pop_front();
  neighbours_.push_back(test.program);
}

std::vector<std::uint64_t> Investigation::blocks_of(const Failure& failure) {
  // A compiled kernel has no blocks in the library's files.
  if (neighbours_.empty() || !compilation_.is_free() || failure.test.drawn.tiling || is_short_of_time())
    return {};
  std::vector<const Program*> passing;
  for (const Program& each : neighbours_) passing.push_back(&each);
  std::vector<std::uint64_t> blocks =
      executor_.target(std::countr_zero(failure.failing())).blocks_beyond(passing, failure.test.program);
  if (blocks.size() > kMostTellingBlocks) blocks.clear();
  return blocks;
}

Shrinker Investigation::shrinker_of(Failure& best, const Extended& least_ratio, Cost limit) {
  const auto still_fails = [this, &best, &least_ratio, limit](const TestCase& test) -> std::optional<Index> {
    // Edits of values need no compiling, so they may go a little past the budget.
    const Cost for_values =
        compilation_.is_batched() ? 2 * compilation_.per_batch_member : compilation_.per_program;
    if (cost_ > limit + for_values || is_overdue()) throw BudgetSpent{};
    if (cost_ > limit && executor_.would_compile(test)) return std::nullopt;
    const Profile& profile = best.profile(executor_.policy());
    const Extremities now = extremities_of(best.test, best.verdict, profile);
    Evaluation evaluation = execute(test);
    note_neighbour(best, test, evaluation);
    const Verdict* verdict = same_failure(best, evaluation, best.verdict);
    if (verdict == nullptr) {
      const bool has_become_finite = now.inputs == Extremity::kNotFinite &&
                                     extremities_of(test, best.verdict, profile).inputs < now.inputs;
      verdict = plainer_failure(best, test, evaluation, has_become_finite);
    }
    if (verdict == nullptr) return std::nullopt;
    // A regression must not turn into a call that the old side cannot run.
    if (has_sides_ && passing_targets(evaluation, *verdict) != passing_targets(best.evaluation, best.verdict))
      return std::nullopt;
    const Extremities next = extremities_of(test, *verdict, profile);
    best.fewest_elements = std::min(best.fewest_elements, test.drawn.elements());
    if (verdict->ratio() < least_ratio || is_more_extreme(next, now, magnitude(best.verdict.expected) == 0))
      return std::nullopt;
    // An op's own bug must not turn into the narrowing that every op shows.
    if (is_narrowed(test, *verdict, profile) && !is_narrowed(best.test, best.verdict, profile))
      return std::nullopt;
    best.verdict = *verdict;
    best.test = test;
    best.evaluation = std::move(evaluation);
    return is_about_element(best.verdict.symptom) ? best.verdict.index : Index{};
  };
  return {generator_, best.test, best.verdict.index, still_fails};
}

Cost Investigation::budget(const Failure& failure) const {
  if (compilation_.is_batched()) return kMostCompiles * compilation_.per_batch_member;
  return std::max(kShrinkBudget,
                  failure.evaluation.ended_worker() ? kFewestStarts * executor_.start_cost() : 0);
}

void Investigation::set_deadline(const Failure& failure) {
  // A target that compiles gets no deadline, since compilers differ too much in speed and get few tries.
  if (!compilation_.is_free()) return;
  deadline_ = std::chrono::steady_clock::now() +
              kMostTimePerCost * std::max(kShrinkBudget, kFewestTries * failure.evaluation.cost);
}

std::optional<Failure> Investigation::shorten(const Failure& chain) {
  auto shorter = shorten_chain(chain.test, generator_, [&](const TestCase& test) { return execute(test); });
  if (!shorter) return std::nullopt;
  for (const Judgement& judgement : shorter->second.judgements) {
    const auto verdict = std::ranges::find(judgement.verdicts, Outcome::kFail, &Verdict::outcome);
    if (verdict != judgement.verdicts.end()) return Failure{shorter->first, shorter->second, *verdict};
  }
  return std::nullopt;
}

std::optional<Failure> Investigation::without_derivatives(const Failure& failure) {
  if (failure.test.drawn.derivatives.empty() || failure.verdict.outcome != Outcome::kFail)
    return std::nullopt;
  Choices choices = failure.test.drawn.choices;
  choices.values.erase(kOrderChoice);
  choices.values.erase(kRelationChoice);
  const std::optional<TestCase> test = replay_case(generator_, failure.test.binding(), choices);
  std::optional<Failure> plain = test ? worst_failure(*test, execute(*test)) : std::nullopt;
  const bool is_alike = plain && plain->verdict.outcome == Outcome::kFail &&
                        plain->failing() == failure.failing() &&
                        plain->evaluation.ended_worker() == failure.evaluation.ended_worker();
  return is_alike ? plain : std::nullopt;
}

std::optional<Failure> Investigation::failure_like(const Failure& failure, const TestCase& other) {
  Evaluation evaluation = execute(other);
  const Verdict* verdict = same_failure(failure, evaluation, failure.verdict);
  return verdict == nullptr ? std::nullopt : std::optional(Failure{other, evaluation, *verdict});
}

// Large inputs are made to repeat whatever is left of the budget, or the finding's files would be as large.
Failure Investigation::shrink(const Failure& start) {
  Failure best = shrink_within_budget(start);
  for (const std::int64_t period : {kShortPeriod, kLongPeriod}) {
    const std::optional<TestCase> test =
        best.test.drawn.elements() > kLongPeriod / 16 && !best.test.variation && best.test.history.empty()
            ? with_period(generator_, best.test, period)
            : std::nullopt;
    if (std::optional<Failure> shorter = test ? failure_like(best, *test) : std::nullopt) {
      shorter->is_minimal = best.is_minimal;
      shorter->fewest_elements = best.fewest_elements;
      return std::move(*shorter);
    }
  }
  return best;
}

Failure Investigation::shrink_within_budget(const Failure& start) {
  const bool is_suspect = start.verdict.outcome != Outcome::kFail;
  const ShortTimeout timeout(executor_, start.verdict.symptom == Symptom::kHang);
  passing_ = passing_targets(start.evaluation, start.verdict);
  const bool is_shared = has_sides_ && passing_ == 0;
  const Cost limit =
      cost_ + std::max(budget(start) / (is_suspect || is_shared || start.test.may_be_invalid() ? 10 : 1),
                       kFewestTries * start.evaluation.cost);
  set_deadline(start);
  // Earlier calls may have damaged the search's worker, so a second run checks which targets fail.
  const std::optional<Failure> again =
      start.verdict.oracle == OracleName::kCrash ? start : repeated(start, execute(start.test));
  if (!again) return start;
  Failure best = *again;
  Extended least_ratio = std::min(best.verdict.ratio() / 2, kConvincingRatio);
  try {
    shrinker_of(best, least_ratio, limit).run(bindings_);
    best.is_minimal = cost_ <= limit || compilation_.is_free();
    const Extended shrunk_ratio = best.verdict.ratio();
    for (bool grew = !is_suspect; grew && best.verdict.ratio() < kConvincingRatio;) {
      least_ratio = kLeastGrowth * best.verdict.ratio();
      Shrinker amplifier = shrinker_of(best, least_ratio, limit);
      grew = amplify(amplifier);
    }
    if (best.verdict.ratio() == shrunk_ratio) return best;
    least_ratio = std::min(best.verdict.ratio() / kLeastGrowth, kConvincingRatio);
    shrinker_of(best, least_ratio, limit).run(bindings_);
  } catch (const BudgetSpent&) {
    return best;
  }
  return best;
}

std::optional<Failure> Investigation::confirm(const Failure& failure) {
  Evaluation evaluation = executor_.confirm(failure.test);
  cost_ += evaluation.cost;
  std::optional<Failure> confirmed = repeated(failure, std::move(evaluation));
  if (confirmed && is_refuted(*confirmed)) {
    was_refuted_ = true;
    return std::nullopt;
  }
  if (!confirmed || !has_sides_ || passing_targets(confirmed->evaluation, confirmed->verdict) == 0)
    return confirmed;
  return is_one_sided_again(*confirmed) ? confirmed : std::nullopt;
}

bool Investigation::stands(const Failure& failure) {
  return !was_refuted_ &&
         repeated(failure, judge(failure.test, failure.evaluation.observations, executor_.policy(),
                                 Precision::kMultiprecision)) &&
         !is_refuted(failure);
}

bool Investigation::is_refuted(const Failure& failure) {
  if (!executor_.policy().has_hidden_steps) return false;
  if (failure.verdict.symptom == Symptom::kHang) return failure.test.drawn.elements() > kLongestHung;
  if (preconditions_.reference == nullptr) return false;
  const std::optional<TestCase> test =
      prepare(failure.test.drawn, *preconditions_.reference, generator_.catalog);
  if (!test) return false;
  const Evaluation evaluation = execute(*test);
  const std::size_t target = std::countr_zero(failure.failing());
  return !std::holds_alternative<Returned>(evaluation.observations[target]) ||
         evaluation.judgements[target].like(failure.verdict) != nullptr;
}

std::optional<Failure> Investigation::confirm_on_second_call(const Failure& failure) {
  if (std::ranges::count(preconditions_.relations, Relation::kAfter) == 0) return std::nullopt;
  Choices choices = failure.test.drawn.choices;
  choices.values[kRelationChoice] = {static_cast<std::int64_t>(Relation::kAfter), {}, Choice::Role::kPlan};
  const std::optional<TestCase> test = replay_case(generator_, failure.test.binding(), choices);
  if (!test) return std::nullopt;
  const Evaluation evaluation = executor_.confirm(*test);
  cost_ += evaluation.cost;
  std::optional<Failure> found = evaluation.fails() ? worst_failure(*test, evaluation) : std::nullopt;
  const bool is_by_history =
      found && found->verdict.oracle == OracleName::kMetamorphic && !is_refuted(*found);
  return is_by_history ? found : std::nullopt;
}

std::optional<Failure> Investigation::confirm_after(const Failure& failure, History recent) {
  set_deadline(failure);
  const auto crashes = [&](const TestCase& test) {
    return !is_overdue() && failing_targets(execute(test), failure.verdict) != 0;
  };
  std::optional<TestCase> test = shrink_history(failure.test, std::move(recent), generator_, crashes);
  return test ? confirm({std::move(*test), failure.evaluation, failure.verdict}) : std::nullopt;
}

bool Investigation::is_one_sided_again(const Failure& failure) {
  // A library that returns uninitialised memory is right or wrong depending on its earlier calls. So the call
  // is repeated several times, each after another call that leaves its own result in freed memory.
  Random random(0);
  std::vector<TestCase> others;
  for (int i = 0; i < kInterleavedCalls && !failure.evaluation.ended_worker() && !compilation_.is_batched();
       ++i) {
    Choices choices = failure.test.drawn.choices;
    for (const Input& input : failure.test.drawn.inputs) choices.data.erase(input.name);
    if (std::optional<TestCase> other = replay_case(generator_, failure.test.binding(), choices, &random))
      others.push_back(std::move(*other));
  }
  return std::ranges::all_of(others, [&](const TestCase& other) {
    const Evaluation evaluation = std::move(executor_.execute({&other, &failure.test}).back());
    cost_ += 2 * evaluation.cost;
    return failing_targets(evaluation, failure.verdict) == failure.failing() &&
           passing_targets(evaluation, failure.verdict) != 0;
  });
}

void Investigation::generalise(const Failure& failure, Finding& finding) {
  const auto fails_too = [&](const Binding& binding, const Choices& choices, DType dtype) {
    const std::optional<TestCase> test = replay_case(generator_, binding, choices);
    return test && test->drawn.dtype() == dtype && !is_overdue() &&
           same_failure(failure, execute(*test), failure.verdict) != nullptr;
  };
  // Every other binding or dtype would need a compilation of its own.
  if (compilation_.is_batched()) return;
  set_deadline(failure);
  const Choices& choices = failure.test.drawn.choices;
  for (const Binding* binding : bindings_) {
    if (!finding.apis.contains(binding->api) && fails_too(*binding, choices, failure.test.drawn.dtype()))
      finding.apis.insert(binding->api);
  }
  if (failure.test.may_be_invalid()) return;
  for (const DType dtype : all_dtypes()) {
    for (const Choices& way : retyped(choices, dtype)) {
      if (!finding.dtypes.contains(dtype) && fails_too(failure.test.binding(), way, dtype))
        finding.dtypes.insert(dtype);
    }
  }
  seek_in_other_half(failure, finding);
  if (!executor_.policy().has_hidden_steps) return;
  const auto fails_with = [&](const Choices& edited) -> std::optional<bool> {
    const std::optional<TestCase> test = replay_case(generator_, failure.test.binding(), edited);
    if (!test || is_short_of_time() ||
        test->formula.graph.work_for(test->formula.outputs.front().reference, kWorkOfTiledTerm) >
            kMostWorkOfProbe)
      return std::nullopt;
    const Evaluation evaluation = execute(*test);
    // A bug may fade into the bound as a size grows, which says nothing of its cause.
    return evaluation.fails() || !worst_failure(*test, evaluation) ? std::optional(evaluation.fails())
                                                                   : std::nullopt;
  };
  // Sizes are not tried if each try would need compiling, be large, or cost a worker.
  const Case& drawn = failure.test.drawn;
  if (compilation_.per_program > 0 || failure.test.variation || failure.evaluation.ended_worker() ||
      drawn.twin.relation == Relation::kAfter)
    return;
  for (std::string& words : size_conditions(choices, fails_with)) finding.trigger.push_back(std::move(words));
}

// The half types share a kernel but round at different places, so values that show a bug in one seldom show
// it in the other. A user who is deciding on an upgrade needs to know about both, so this searches the other.
void Investigation::seek_in_other_half(const Failure& failure, Finding& finding) {
  const DType own = failure.test.drawn.dtype();
  const DType sibling = own == DType::kFloat16 ? DType::kBFloat16 : DType::kFloat16;
  if (!has_sides_ || finding.passing.empty() ||
      format_of(own).kernel_class != format_of(sibling).kernel_class || finding.dtypes.contains(sibling) ||
      failure.test.drawn.elements() > kLongestShort)
    return;
  const Profile& profile = failure.profile(executor_.policy());
  const Extremity most = extremities_of(failure.test, failure.verdict, profile).most();
  Random random(0);
  for (int draw = 0; draw < kSiblingDraws && !is_short_of_time(); ++draw) {
    const std::optional<TestCase> test = replay_case(
        generator_, failure.test.binding(), retyped_nearby(failure.test.drawn.choices, sibling, random));
    if (!test || test->drawn.dtype() != sibling) continue;
    const Evaluation evaluation = execute(*test);
    const Verdict* verdict = same_failure(failure, evaluation, failure.verdict);
    if (verdict == nullptr || verdict->outcome != Outcome::kFail ||
        extremities_of(*test, *verdict, profile).most() > most)
      continue;
    finding.dtypes.insert(sibling);
    return;
  }
}

}  // namespace ulpfuzz
