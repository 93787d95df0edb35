#include "engine/triage/triage.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "engine/search/result_features.h"
#include "engine/triage/error_curve.h"
#include "engine/triage/extent.h"

namespace ulpfuzz {
namespace {

// Confirming a case at 200 bits takes a hundred times what the search did.
constexpr Cost kCostliestSuspect = 30'000;

// Whether the twin is itself a plain call, which the search makes too.
bool has_plain_twin(const Failure& failure) {
  const Relation relation = failure.trial.drawn.twin.relation;
  return failure.verdict.oracle == OracleName::kMetamorphic &&
         failure.verdict.symptom == Symptom::kRelation && relation <= Relation::kScalar &&
         relation != Relation::kVmap;
}

// Cheap signs that two failures with one symptom may yet have different causes.
std::string circumstances(const Trial& trial, const Verdict& verdict) {
  std::string text = fmt::format("{}|{}|{}", static_cast<int>(trial.binding().form) / 2,
                                 trial.drawn.elements() > kLongestShort, verdict.ratio() > 16);
  for (const Buffer& buffer : trial.call.buffers) {
    const Tensor& tensor = *buffer.tensor;
    text += buffer.layout == contiguous_layout(tensor.shape) ? "|" : "|strided";
    if (tensor.count() > 0 && is_about_element(verdict.symptom))
      text += std::to_string(region_of(tensor.at(wrapped_position(verdict.index, tensor.shape))));
  }
  return text;
}

// Failures that differ in this are different findings. In a comparison, the side that passes counts too.
TargetSet targets_key(const Exam& exam, const Verdict& verdict, const Examiner& examiner) {
  return failing_targets(exam, verdict) | (examiner.compares() ? passing_targets(exam, verdict) << 2U : 0);
}

TargetSet targets_key(const Failure& failure, const Examiner& examiner) {
  return targets_key(failure.exam, failure.verdict, examiner);
}

// Ends the key under which the memory holds the largest absolute error.
constexpr const char* kAbsolute = "|absolute";

std::string sighting_key(const std::string& symptom, TargetSet targets, DType dtype) {
  return fmt::format("{}|{}|{}", symptom, targets, dtype_class(dtype));
}

// A finding that holds only the APIs and dtypes of a failure, before and after shrinking.
Finding seen_with(const Failure& original, const Failure& shrunk) {
  Finding seen;
  seen.apis = {original.trial.binding().api, shrunk.trial.binding().api};
  seen.dtypes = {original.trial.drawn.dtype(), shrunk.trial.drawn.dtype()};
  return seen;
}

}  // namespace

bool Triage::is_worth_it(const Trial& trial, const Exam& exam, const Verdict& verdict,
                         const Examiner& examiner, bool is_last) {
  const TargetSet targets = targets_key(exam, verdict, examiner);
  const std::string kind = symptom_key(trial, verdict);
  const std::string symptom = fmt::format("{}|{}", kind, targets);
  // A comparison is about what differs. The log of changes has what stays inside the hard bound.
  const bool is_shared = examiner.compares() && passing_targets(exam, verdict) == 0;
  if (examiner.compares() && verdict.fit != Fit::kFail && verdict.oracle != OracleName::kDifferential)
    return false;
  const std::lock_guard lock(mutex_);
  if (verdict.fit != Fit::kFail) return !is_last && suspect_credit_ >= 0 && seen_.sightings[symptom]++ == 0;
  // Each attempt on one of these costs a worker, and they are the least urgent, so one look must do.
  if (trial.call.is_speculative) return seen_.sightings[symptom]++ == 0;
  const std::string with_dtype = sighting_key(kind, targets, trial.drawn.dtype());
  if (const ErrorSize size = error_size(trial, exam, verdict); std::isfinite(size.ulps)) {
    for (const auto& [key, error] :
         {std::pair(with_dtype, size.ulps), {with_dtype + kAbsolute, size.absolute}})
      seen_.worst_ulps[key] = std::max(seen_.worst_ulps[key], error);
  }
  if (is_shared) return seen_.sightings[exam.is_unanimous() ? symptom : with_dtype]++ == 0 && !is_last;
  const bool is_new = seen_.sightings[with_dtype]++ == 0;
  if (!is_new && (is_last || credit_[&trial.op()] < 0)) return false;
  // A known cause may hide another, so the same circumstances are looked at again, ever more rarely.
  const auto seen = static_cast<std::uint64_t>(++seen_.sightings[with_dtype + circumstances(trial, verdict)]);
  return std::has_single_bit(seen) && std::countr_zero(seen) % 3 == 0;
}

void Triage::consider(const Trial& trial, const Exam& exam, Examiner& examiner, bool is_last,
                      const Past& past) {
  {
    // Going over old ground gets a quarter of what an op's search costs, and suspects a tenth of it all.
    const std::lock_guard lock(mutex_);
    credit_[&trial.op()] += exam.cost / 4;
    suspect_credit_ += exam.cost / 10;
    chain_credit_ += exam.cost / 4;
    history_credit_ += exam.cost / 20;
    if (generator_.promise.is_kernels()) excused_.count(trial, exam, examiner.infos());
  }
  const bool fails = exam.fails();
  for (std::size_t target = 0; target < exam.judgements.size(); ++target) {
    for (const Verdict& verdict : exam.judgements[target].verdicts) {
      const TargetSet failing = failing_targets(exam, verdict);
      // Beside a failure, a suspect element is most likely the rim of the same fault.
      if (static_cast<std::size_t>(std::countr_zero(failing)) != target ||
          (fails && verdict.fit != Fit::kFail))
        continue;
      if (verdict.fit != Fit::kFail && exam.cost > kCostliestSuspect && !examiner.builds_graphs()) continue;
      const bool is_chain = !trial.drawn.followers.empty();
      if (is_chain || is_worth_it(trial, exam, verdict, examiner, is_last))
        consider_failure({trial, exam, verdict}, examiner, is_last, past);
      if (is_chain) return;
    }
  }
}

// The other failures of its batch must be noted too, so running out of time ends only this one.
void Triage::consider_failure(const Failure& failure, Examiner& examiner, bool is_last, const Past& past) {
  try {
    if (failure.trial.drawn.followers.empty()) {
      investigate(failure, examiner, past);
    } else {
      consider_chain(failure, examiner, is_last);
    }
  } catch (const OutOfTime&) {
    leave_unsettled(failure, examiner,
                    "a call failed, and the time ended before that was confirmed; give more --time");
  }
}

void Triage::leave_unsettled(const Failure& failure, const Examiner& examiner, std::string reason) {
  const Rank rank = rank_of(failure.trial, failure.exam, failure.verdict, examiner.infos());
  const bool is_new_sides = !examiner.compares() || failure.failing() == TargetSet{2};
  if (rank > (generator_.promise.is_kernels() ? Rank::kEdge : Rank::kWrong) || !is_new_sides) return;
  const std::lock_guard lock(mutex_);
  unsettled_.emplace(failure.trial.binding().api, std::move(reason));
}

void Triage::consider_chain(const Failure& chain, Examiner& examiner, bool is_last) {
  {
    // A suspect chain has a suspect step, and that has cases of its own.
    const std::lock_guard lock(mutex_);
    const auto is_found = [&](const Binding* step) {
      return std::ranges::any_of(findings_, [&](const Finding& each) {
        return each.rank != Rank::kSuspect && each.op == step->op->name;
      });
    };
    if (chain.verdict.fit != Fit::kFail || chain_credit_ < 0 ||
        (is_last && std::ranges::any_of(chain.trial.bindings, is_found)))
      return;
    // A compiled chain comes back with each round of its graph.
    if (examiner.builds_graphs() && seen_.sightings["chain|" + symptom_key(chain.trial, {})]++ > 0) return;
  }
  Investigation investigation(examiner, generator_, {});
  const Failure shortest = investigation.shorten(chain).value_or(chain);
  {
    const std::lock_guard lock(mutex_);
    chain_credit_ -= investigation.cost();
  }
  if (is_worth_it(shortest.trial, shortest.exam, shortest.verdict, examiner, false))
    investigate(shortest, examiner);
}

Triage::Id Triage::insist(const Trial& trial, const Exam& exam, Examiner& examiner) {
  Id first;
  for (std::size_t target = 0; target < exam.judgements.size(); ++target) {
    for (const Verdict& verdict : exam.judgements[target].verdicts) {
      if (verdict.fit != Fit::kFail ||
          static_cast<std::size_t>(std::countr_zero(failing_targets(exam, verdict))) != target)
        continue;
      const Id id = investigate({trial, exam, verdict}, examiner);
      if (!first) first = id;
    }
  }
  return first;
}

Triage::Id Triage::join(const Failure& shrunk, TargetSet targets, const std::string& cause,
                        const Finding& seen) {
  const std::string symptom = symptom_key(shrunk.trial, shrunk.verdict);
  const bool is_suspect = shrunk.verdict.fit != Fit::kFail;
  for (Finding& finding : findings_) {
    const Cause& group = finding.cause;
    // A wrong twin is most likely the fault that the reference has already shown.
    if (has_plain_twin(shrunk) && finding.verdict.oracle == OracleName::kReference &&
        finding.rank != Rank::kSuspect && finding.op == shrunk.trial.op().name && group.targets == targets &&
        share_kernels(finding.dtypes, seen.dtypes))
      return finding.id;
    // What a call raises, its derivatives and twins raise too.
    if (shrunk.verdict.symptom == Symptom::kRaises && finding.verdict.symptom == Symptom::kRaises &&
        finding.op == shrunk.trial.op().name && group.targets == targets &&
        finding.verdict.detail == shrunk.verdict.detail && shrunk.trial.drawn.plan() != group.plan)
      return finding.id;
    // A failure that could not be shrunk to its end has no trigger of its own to go by.
    if (group.key != cause && (shrunk.is_minimal || group.symptom != symptom)) continue;
    if (group.targets != targets) {
      if (is_suspect) return finding.id;
      continue;
    }
    if (depends_on_dtype(shrunk.trial, shrunk.verdict) && !share_kernels(finding.dtypes, seen.dtypes))
      continue;
    finding.apis.insert(seen.apis.begin(), seen.apis.end());
    finding.dtypes.insert(seen.dtypes.begin(), seen.dtypes.end());
    return finding.id;
  }
  return std::nullopt;
}

Triage::Id Triage::investigate(const Failure& failure, Examiner& examiner, const Past& past) {
  const Op& op = failure.trial.op();
  std::vector<const Binding*> spellings;
  std::copy_if(bindings_.begin(), bindings_.end(), std::back_inserter(spellings),
               [&](const Binding* each) { return each->op == &op; });
  Investigation investigation(examiner, generator_, std::move(spellings));
  {
    const std::lock_guard lock(mutex_);
    open_.insert(op.name);
  }
  Id id = record(failure, investigation, examiner, past);
  {
    const std::lock_guard lock(mutex_);
    open_.erase(open_.find(op.name));
    (failure.verdict.fit == Fit::kFail ? credit_[&op] : suspect_credit_) -= investigation.cost();
  }
  const std::optional<Failure>& lead = investigation.lead();
  if (lead && is_worth_it(lead->trial, lead->exam, lead->verdict, examiner, true))
    investigate(*lead, examiner);
  return id;
}

std::optional<Failure> Triage::confirm(const Failure& failure, const Failure& shrunk,
                                       Investigation& investigation, const Past& past) {
  for (const Failure* each : {&shrunk, &failure}) {
    if (std::optional<Failure> confirmed = investigation.confirm(*each)) return confirmed;
    if (std::optional<Failure> confirmed = investigation.confirm_on_second_call(*each)) return confirmed;
  }
  std::unique_lock lock(mutex_);
  if (!past || failure.verdict.symptom != Symptom::kKilled || history_credit_ < 0) return std::nullopt;
  lock.unlock();
  const Cost before = investigation.cost();
  std::optional<Failure> confirmed = investigation.confirm_after(failure, past());
  lock.lock();
  history_credit_ -= investigation.cost() - before;
  return confirmed;
}

Triage::Id Triage::record(const Failure& failure, Investigation& investigation, Examiner& examiner,
                          const Past& past) {
  const auto cause_of = [&](const Failure& each) {
    return cause_key(each.trial, each.verdict, examiner.infos()[std::countr_zero(each.failing())]->profile);
  };

  // Shrinking comes first because it is cheaper than a fresh process, and most failures end as repeats.
  const Failure shrunk = investigation.shrink(failure);
  // The derivative of a wrong result is wrong too. Shrinking may have moved it to another fault's values.
  if (const std::optional<Failure> plain = investigation.without_derivatives(shrunk);
      plain && investigation.without_derivatives(failure))
    return investigate(*plain, examiner);
  // On simpler values, fewer steps may do.
  if (!shrunk.trial.drawn.followers.empty() && !examiner.builds_graphs()) {
    if (const std::optional<Failure> shorter = investigation.shorten(shrunk))
      return investigate(*shorter, examiner);
  }
  {
    const std::lock_guard lock(mutex_);
    if (Id joined = join(shrunk, targets_key(shrunk, examiner), cause_of(shrunk), seen_with(failure, shrunk)))
      return joined;
  }
  const std::optional<Failure> confirmed = confirm(failure, shrunk, investigation, past);
  if (!confirmed) {
    // A library's worker may die of what earlier calls left behind, and of the probe.
    if ((generator_.promise.is_kernels() || failure.verdict.oracle == OracleName::kReference) &&
        investigation.stands(failure))
      leave_unsettled(failure, examiner, "a call failed, but not again in a fresh process");
    const std::lock_guard lock(mutex_);
    unconfirmed_ += failure.verdict.fit == Fit::kFail ? 1 : 0;
    return std::nullopt;
  }
  const std::string cause = cause_of(*confirmed);
  const TargetSet targets = targets_key(*confirmed, examiner);
  std::string id = finding_id(confirmed->trial, confirmed->verdict, cause + id_salt_);
  {
    const std::lock_guard lock(mutex_);
    if (Id joined = join(*confirmed, targets, cause, seen_with(failure, *confirmed))) return joined;
    // The same trigger on other targets is another finding, and needs another id.
    // Two jobs that race to one finding get the same id, and the slower joins the other.
    for (int twin = 1; taken_ids_.try_emplace(id, targets).first->second != targets; ++twin)
      id = finding_id(confirmed->trial, confirmed->verdict, fmt::format("{}{}|{}", cause, id_salt_, twin));
  }
  Finding finding = make_finding(id, *confirmed, examiner, generator_.dialect());
  if (finding.rank == Rank::kSuspect)
    leave_unsettled(*confirmed, examiner, "a call failed twice, but its reproducer did not");
  // Drawn arguments of an unknown function may be invalid, or have many right answers, as a factorisation's
  // signs do. Among thousands of such functions, some always differ.
  if (!has_chosen_apis_ && finding.rank != Rank::kSuspect && finding.verdict.symptom == Symptom::kDisagrees &&
      confirmed->trial.op().is_opaque()) {
    finding.rank = Rank::kSuspect;
    leave_unsettled(*confirmed, examiner,
                    "the sides differ grossly on a drawn call, and no formula says which is right");
  }
  finding.apis.insert(failure.trial.binding().api);
  finding.dtypes.insert(failure.trial.drawn.dtype());
  if (finding.rank != Rank::kSuspect && finding.verdict.symptom != Symptom::kHang &&
      confirmed->trial.history.empty() && !is_short_of_time()) {
    try {
      investigation.generalise(*confirmed, finding);
      finding.curve = error_curve(*confirmed, generator_, examiner);
    } catch (const OutOfTime&) {
      finding.trigger.emplace_back("and perhaps more widely, which there was no time to try");
    }
  }
  finding.cause = {symptom_key(confirmed->trial, confirmed->verdict), cause, targets,
                   confirmed->trial.drawn.plan()};
  if (clock_) finding.found_at = clock_();
  const std::lock_guard lock(mutex_);
  if (Id joined = join(*confirmed, targets, cause, finding)) return joined;
  findings_.push_back(std::move(finding));
  return id;
}

std::vector<Finding> Triage::findings() const {
  const std::lock_guard lock(mutex_);
  std::vector<Finding> findings = findings_;
  for (Finding& finding : findings) {
    for (const DType dtype : finding.dtypes) {
      const std::string key = sighting_key(finding.cause.symptom, finding.cause.targets, dtype);
      const auto ulps = seen_.worst_ulps.find(key);
      const auto absolute = seen_.worst_ulps.find(key + kAbsolute);
      if (ulps != seen_.worst_ulps.end())
        note_error(finding, dtype,
                   {ulps->second, absolute == seen_.worst_ulps.end() ? kInfinity : absolute->second});
    }
  }
  return findings;
}

Triage::Memory Triage::memory() const {
  const std::lock_guard lock(mutex_);
  Memory memory = seen_;
  // A first sighting may be under investigation just now. If that is cut short, the next must count as new.
  for (auto& [key, count] : memory.sightings) {
    const auto is_its_op = [&key = key](const std::string& op) { return key.starts_with(op + '|'); };
    if (std::ranges::any_of(open_, is_its_op)) count = 0;
  }
  return memory;
}

void Triage::recall(Memory memory, std::vector<Finding> findings) {
  const std::lock_guard lock(mutex_);
  seen_ = std::move(memory);
  findings_ = std::move(findings);
  for (const Finding& each : findings_) taken_ids_[each.id] = each.cause.targets;
}

Triage::Unsettled Triage::unsettled() const {
  const std::lock_guard lock(mutex_);
  Unsettled all = excused_.too_many();
  all.insert(unsettled_.begin(), unsettled_.end());
  return all;
}

std::int64_t Triage::unconfirmed() const {
  const std::lock_guard lock(mutex_);
  return unconfirmed_;
}

}  // namespace ulpfuzz
