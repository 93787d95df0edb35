#include "engine/triage/triage.h"

#include "core/base/time_limit.h"
#include "engine/generate/plan.h"
#include "engine/triage/duplicates.h"
#include "engine/triage/error_curve.h"
#include "engine/triage/extent.h"
#include "engine/triage/input_words.h"
#include "engine/triage/known.h"
#include "engine/triage/make_finding.h"
#include "engine/triage/urgency.h"

namespace ulpfuzz {
namespace {

using Purpose = Throttle::Purpose;

// Confirming a case in multiprecision takes a hundred times what the search did.
constexpr Cost kCostliestSuspect = 30'000;

// Describes the shrunk failure, and adds the API and dtype of the original failure.
Finding describe_shrunk(const Failure& original, const Failure& shrunk, const Policy& policy) {
  Finding seen = describe_failure(shrunk, policy);
  seen.apis.insert(original.test.binding().api);
  seen.dtypes.insert(original.test.drawn.dtype());
  seen.has_settled_trigger = shrunk.is_minimal;
  return seen;
}

// A finding that stands for several given calls claims only what holds of all. A known-findings entry for one
// of the calls would otherwise hide the others.
void add_given(Finding& finding, const Finding& seen) {
  const bool has_passed =
      finding.conditions.contains(kPassedBefore) || seen.conditions.contains(kPassedBefore);
  std::erase_if(finding.conditions, [&](const std::string& each) { return !seen.conditions.contains(each); });
  std::erase_if(finding.arguments, [&](const std::string& each) { return !seen.arguments.contains(each); });
  if (has_passed) finding.conditions.insert(kPassedBefore);
  if (finding.rank != Rank::kSuspect) finding.rank = std::min(finding.rank, seen.rank);
  finding.apis.insert(seen.apis.begin(), seen.apis.end());
  finding.sources.insert(seen.sources.begin(), seen.sources.end());
  widen(finding, seen);
}

// A worker that dies beside a wider twin may have died in the twin. Returns the failure of the plain call in
// a wider dtype, if that ends in the same way.
std::optional<Failure> as_plain_wider_call(const Failure& failure, const Generator& generator,
                                           Investigation& investigation) {
  const Case& drawn = failure.test.drawn;
  if (drawn.twin.relation != Relation::kWider || !failure.evaluation.ended_worker()) return std::nullopt;
  Choices choices = drawn.choices;
  choices.values.erase(kRelationChoice);
  for (const DType wider : {DType::kFloat32, DType::kFloat64, DType::kComplex64, DType::kComplex128}) {
    if (kind_of(wider) != kind_of(drawn.dtype()) || size_of(wider) <= size_of(drawn.dtype())) continue;
    for (const Choices& way : retyped(choices, wider)) {
      const std::optional<TestCase> test = replay_case(generator, failure.test.binding(), way);
      if (!test || test->drawn.dtype() != wider || test->drawn.twin.relation == Relation::kWider) continue;
      if (std::optional<Failure> plain = investigation.failure_like(failure, *test)) return plain;
      break;
    }
  }
  return std::nullopt;
}

std::vector<TargetInfo> targets_of(const Policy& policy) {
  std::vector<TargetInfo> targets;
  targets.reserve(policy.targets.size());
  for (const TargetInfo* each : policy.targets) targets.push_back(*each);
  return targets;
}

}  // namespace

std::vector<Finding> Triage::consider(const TestCase& test, const Evaluation& evaluation, Executor& executor,
                                      bool is_last, const Past& past) {
  const Policy& policy = executor.policy();
  throttle_.earn(test.op(), evaluation.cost);
  if (policy.is_asked_about) {
    const std::lock_guard lock(mutex_);
    relaxed_errors_.count(test, evaluation, policy.targets);
  }
  std::vector<Finding> made;
  const auto announce = [&](const Id& id) {
    const std::lock_guard lock(mutex_);
    if (!id || !announced_.insert(*id).second) return;
    const Finding& finding = *std::ranges::find(findings_, *id, &Finding::id);
    if (finding.rank != Rank::kSuspect) made.push_back(finding);
  };
  const bool is_chain = !test.drawn.followers.empty();
  // If the case also fails, a suspect element is most likely a milder sign of the same bug.
  const bool takes_suspects =
      !evaluation.fails() && evaluation.cost <= kCostliestSuspect + executor.compilation().per_batch_member;
  for (std::size_t target = 0; target < evaluation.judgements.size(); ++target) {
    for (const Verdict& verdict : evaluation.judgements[target].verdicts) {
      const bool is_first_target =
          static_cast<std::size_t>(std::countr_zero(failing_targets(evaluation, verdict))) == target;
      if (!is_first_target || (verdict.outcome != Outcome::kFail && !takes_suspects)) continue;
      // The other failures of the batch must be noted too, so running out of time ends only this one.
      try {
        if (is_chain) {
          announce(consider_chain({test, evaluation, verdict}, executor, is_last));
          return made;
        }
        if (throttle_.admits(test, evaluation, verdict, policy, is_last) ||
            is_first_beside_narrowing(test, verdict, policy.targets[target]->profile))
          announce(triage({test, evaluation, verdict}, executor, past));
      } catch (const OutOfTime&) {
        leave_unsettled({test, evaluation, verdict}, policy,
                        "a call failed, and the time ended before that was confirmed; give more --time");
      }
    }
  }
  return made;
}

bool Triage::is_first_beside_narrowing(const TestCase& test, const Verdict& verdict, const Profile& profile) {
  if (verdict.outcome != Outcome::kFail || (!profile.inference_precision && !profile.narrows_integers))
    return false;
  const auto is_narrowing_of_op = [&](const Finding& each) {
    return each.signature.op == test.op().name && each.signature.fingerprint.starts_with(kNarrowedTo);
  };
  const std::lock_guard lock(mutex_);
  return std::ranges::any_of(findings_, is_narrowing_of_op) && !is_narrowed(test, verdict, profile) &&
         seen_beside_narrowing_.insert(key_of(manifestation_of(test, verdict))).second;
}

Triage::Id Triage::consider_chain(const Failure& chain, Executor& executor, bool is_last) {
  const auto is_found = [&](const Binding* step) {
    const std::lock_guard lock(mutex_);
    return std::ranges::any_of(findings_, [&](const Finding& each) {
      return each.rank != Rank::kSuspect && each.signature.op == step->op->name;
    });
  };
  // A suspect chain has a suspect step, and that step has cases of its own.
  if (chain.verdict.outcome != Outcome::kFail || !throttle_.can_afford(Purpose::kChains) ||
      (is_last && std::ranges::any_of(chain.test.bindings, is_found)))
    return std::nullopt;
  Investigation investigation(executor, generator_, {});
  // A compiled chain is run again in every round of its graph, so only its first failure is shortened.
  if (investigation.is_costly() && !throttle_.is_new_chain(chain.test)) return std::nullopt;
  const Failure shortest = investigation.shorten(chain).value_or(chain);
  throttle_.charge(Purpose::kChains, investigation.cost());
  if (throttle_.admits(shortest.test, shortest.evaluation, shortest.verdict, executor.policy(), false))
    return triage(shortest, executor);
  return std::nullopt;
}

Triage::Id Triage::triage(const Failure& failure, Executor& executor, const Past& past) {
  const Policy& policy = executor.policy();
  std::vector<const Binding*> of_op;
  std::ranges::copy_if(bindings_, std::back_inserter(of_op),
                       [&](const Binding* each) { return each->op == &failure.test.op(); });
  Investigation investigation(executor, generator_, std::move(of_op));
  throttle_.open(failure, policy);
  Id id = shrink_and_record(failure, investigation, executor, past);
  throttle_.close(failure, policy, investigation.cost());
  const std::optional<Failure>& lead = investigation.lead();
  if (lead && throttle_.admits(lead->test, lead->evaluation, lead->verdict, policy, true))
    triage(*lead, executor);
  return id;
}

Triage::Id Triage::shrink_and_record(const Failure& failure, Investigation& investigation, Executor& executor,
                                     const Past& past) {
  const Policy& policy = executor.policy();
  // Shrinking comes first because it is cheaper than a fresh process, and most failures end as duplicates.
  const Failure shrunk = investigation.shrink(failure);
  // The derivative of a wrong result is wrong too. The original case is checked as well, since shrinking may
  // have moved to another bug's values.
  if (const std::optional<Failure> plain = investigation.without_derivatives(shrunk);
      plain && investigation.without_derivatives(failure))
    return triage(*plain, executor);
  if (const std::optional<Failure> wider = as_plain_wider_call(shrunk, generator_, investigation))
    return triage(*wider, executor);
  // On simpler values, fewer steps may do.
  if (!shrunk.test.drawn.followers.empty() && !investigation.is_costly()) {
    if (const std::optional<Failure> shorter = investigation.shorten(shrunk))
      return triage(*shorter, executor);
  }
  if (Id joined = join(describe_shrunk(failure, shrunk, policy), false)) return joined;
  const std::optional<Failure> confirmed = confirm(failure, shrunk, investigation, past);
  if (!confirmed) {
    note_unconfirmed(failure, investigation, policy);
    return std::nullopt;
  }
  Finding finding = describe_shrunk(failure, *confirmed, policy);
  if (Id joined = join(finding, false)) return joined;
  finding.id = id_of(finding.signature);
  finding.saved = std::make_shared<const TestCase>(confirmed->test);
  complete(finding, *confirmed, executor);
  if (finding.rank != Rank::kSuspect && finding.symptom != Symptom::kHang &&
      confirmed->test.history.empty() && !is_short_of_time()) {
    try {
      investigation.generalise(*confirmed, finding);
      if (finding.rank <= Rank::kWrong) finding.trace.blocks = investigation.blocks_of(*confirmed);
      if (!investigation.is_costly()) finding.curve = error_curve(*confirmed, generator_, executor);
    } catch (const OutOfTime&) {
      finding.trigger.emplace_back("and perhaps more widely, which there was no time to try");
    }
  }
  // Another job may have found the same cause meanwhile.
  return join(finding, true);
}

Triage::Id Triage::triage(const Failure& failure, Executor& executor, const AsGiven& given) {
  const Policy& policy = executor.policy();
  const auto describe = [&](const Failure& seen) {
    Finding described = describe_failure(seen, policy);
    if (!given.lookalikes.empty() && described.rank != Rank::kSuspect)
      described.signature = shrunk_signature(seen, described, given.lookalikes, executor);
    // A script stands for its calls where their values are the user's secret.
    if (!given.script.empty()) {
      for (const std::string& words : input_value_words(seen.test.drawn))
        std::erase(described.trigger, words);
    }
    described.has_settled_trigger = given.has_settled_trigger;
    if (!given.api.empty()) described.apis.insert(given.api);
    described.sources.insert(given.sources.begin(), given.sources.end());
    return described;
  };
  Finding finding = describe(failure);
  std::unique_lock lock(mutex_);
  Finding* earlier = given.saved_as.empty() ? earlier_like(finding) : nullptr;
  for (auto [each, end] = by_saved_id_.equal_range(given.saved_as); each != end; ++each) {
    Finding& named = findings_[each->second];
    if (named.symptom == finding.symptom && named.targets == finding.targets) earlier = &named;
  }
  if (earlier != nullptr) {
    add_given(*earlier, finding);
    rank_regression(*earlier, targets_of(policy));
    return earlier->id;
  }
  lock.unlock();
  Investigation investigation(executor, generator_, {});
  const std::optional<Failure> confirmed = given.needs_confirming ? investigation.confirm(failure) : failure;
  if (!confirmed) {
    note_unconfirmed(failure, investigation, policy);
    return std::nullopt;
  }
  if (given.needs_confirming) finding = describe(*confirmed);
  finding.id = given.saved_as.empty() ? id_of(finding.signature) : given.saved_as;
  complete(finding, *confirmed, executor, given.script);
  if (!given.script.empty() && given.api.empty()) finding.apis.clear();
  if (given.case_to_save && finding.rank != Rank::kSuspect) finding.saved = given.case_to_save();
  if (failure.test.origin != Origin::kRecorded)
    finding.saved = std::make_shared<const TestCase>(failure.test);
  lock.lock();
  if (!given.saved_as.empty()) by_saved_id_.emplace(given.saved_as, findings_.size());
  return findings_.emplace_back(std::move(finding)).id;
}

Signature Triage::shrunk_signature(const Failure& failure, const Finding& described,
                                   const std::vector<TestCase>& lookalikes, Executor& executor) {
  const auto [known, is_new] =
      shrunk_signatures_.try_emplace({id_of(described.signature), described.targets}, described.signature);
  if (!is_new) return known->second;
  // The user has asked about one function, so the shrinker may call only its other variants, such as its
  // method.
  std::vector<const Binding*> variants;
  for (const Binding& each : generator_.catalog.bindings()) {
    if (each.rule == failure.test.binding().rule) variants.push_back(&each);
  }
  Investigation investigation(executor, generator_, std::move(variants));
  std::optional<Failure> alike;
  for (auto each = lookalikes.begin(); each != lookalikes.end() && !alike; ++each)
    alike = investigation.failure_like(failure, *each);
  if (!alike) return known->second;
  if (std::optional<Failure> plain = investigation.without_derivatives(*alike)) alike = std::move(plain);
  const Failure smallest = investigation.shrink(*alike);
  return known->second = signature_of(smallest.test, smallest.verdict, smallest.profile(executor.policy()));
}

std::optional<Failure> Triage::confirm(const Failure& failure, const Failure& shrunk,
                                       Investigation& investigation, const Past& past) {
  for (const Failure* each : {&shrunk, &failure}) {
    if (std::optional<Failure> confirmed = investigation.confirm(*each)) return confirmed;
    if (std::optional<Failure> confirmed = investigation.confirm_on_second_call(*each)) return confirmed;
  }
  if (!past || failure.verdict.symptom != Symptom::kKilled || !throttle_.can_afford(Purpose::kHistories))
    return std::nullopt;
  const Cost before = investigation.cost();
  std::optional<Failure> confirmed = investigation.confirm_after(failure, past());
  throttle_.charge(Purpose::kHistories, investigation.cost() - before);
  return confirmed;
}

void Triage::note_unconfirmed(const Failure& failure, Investigation& investigation, const Policy& policy) {
  // A library's worker may crash from what earlier calls left behind, and from the probe.
  if ((policy.is_asked_about || failure.verdict.oracle == OracleName::kReference) &&
      investigation.stands(failure))
    leave_unsettled(failure, policy, "a call failed, but not again in a fresh process");
  const std::lock_guard lock(mutex_);
  unconfirmed_ += failure.verdict.outcome == Outcome::kFail ? 1 : 0;
}

void Triage::complete(Finding& finding, const Failure& failure, Executor& executor,
                      const std::string& script) {
  const Policy& policy = executor.policy();
  {
    const std::lock_guard lock(ids_->mutex);
    finding.id = claim_id(finding.id, ids_->taken);
  }
  if (clock_) finding.found_at = clock_();
  finding.facts = facts_of(failure.test, failure.verdict);
  finding.reproducer = script;
  if (!script.empty()) return;
  std::string obstacle;
  // Where the user asks about this very call, its failure counts whatever the reproducer does.
  if (!add_reproducer(finding, failure, executor, generator_.dialect()) && !policy.is_asked_about)
    obstacle = "a call failed twice, but its reproducer did not";
  // Drawn arguments of an unknown function may be invalid, or have many right answers, as a factorisation's
  // signs do. Among thousands of such functions, some always differ.
  if (!has_chosen_apis_ && finding.symptom == Symptom::kDisagrees && !failure.test.has_known_form())
    obstacle = "the sides differ grossly on a drawn call, and no formula says which is right";
  if (obstacle.empty()) return rank_regression(finding, targets_of(policy));
  finding.rank = Rank::kSuspect;
  leave_unsettled(failure, policy, obstacle);
}

Finding* Triage::earlier_like(const Finding& seen) {
  // A suspect is listed once, whichever targets show it.
  const auto like = std::ranges::find_if(findings_, [&](const Finding& each) {
    return (each.targets == seen.targets || seen.signature.is_suspect) && same_cause(each, seen);
  });
  return like == findings_.end() ? nullptr : &*like;
}

Triage::Id Triage::join(const Finding& seen, bool keeps) {
  const std::lock_guard lock(mutex_);
  Finding* earlier = earlier_like(seen);
  if (earlier == nullptr) return keeps ? Id(findings_.emplace_back(seen).id) : std::nullopt;
  if (earlier->targets == seen.targets && earlier->oracle == seen.oracle) {
    earlier->apis.insert(seen.apis.begin(), seen.apis.end());
    earlier->dtypes.insert(seen.dtypes.begin(), seen.dtypes.end());
  }
  return earlier->id;
}

void Triage::leave_unsettled(const Failure& failure, const Policy& policy, std::string reason) {
  Finding finding = describe_failure(failure, policy);
  rank_regression(finding, targets_of(policy));
  const bool is_new = !policy.has_sides() || failure.failing() == TargetSet{2};
  if (finding.rank > (policy.is_asked_about ? Rank::kEdge : Rank::kWrong) || !is_new) return;
  // No finding is listed, so only the gap can say where to look.
  if (policy.targets.size() > 1 && !policy.has_sides() && std::has_single_bit(failure.failing()))
    reason += ", on " + policy.targets[std::countr_zero(failure.failing())]->name;
  const std::lock_guard lock(mutex_);
  unsettled_.emplace(failure.test.binding().api, std::move(reason));
}

void Triage::add(Finding finding) {
  if (clock_) finding.found_at = clock_();
  const std::scoped_lock lock(mutex_, ids_->mutex);
  finding.id = claim_id(finding.id, ids_->taken);
  findings_.push_back(std::move(finding));
}

std::vector<Finding> Triage::findings() const {
  const std::lock_guard lock(mutex_);
  std::vector<Finding> findings = findings_;
  for (Finding& finding : findings) throttle_.add_errors(finding);
  return findings;
}

std::int64_t Triage::unconfirmed() const {
  const std::lock_guard lock(mutex_);
  return unconfirmed_;
}

Triage::Unsettled Triage::unsettled() const {
  const std::lock_guard lock(mutex_);
  Unsettled all = relaxed_errors_.too_many();
  all.insert(unsettled_.begin(), unsettled_.end());
  return all;
}

void Triage::recall(Memory memory, std::vector<Finding> findings) {
  throttle_.recall(std::move(memory));
  adopt(std::move(findings));
}

void Triage::adopt(std::vector<Finding> findings) {
  const std::scoped_lock lock(mutex_, ids_->mutex);
  for (Finding& each : findings) {
    announced_.insert(each.id);
    ids_->taken.insert(findings_.emplace_back(std::move(each)).id);
  }
}

}  // namespace ulpfuzz
