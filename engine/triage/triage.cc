#include "engine/triage/triage.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "engine/search/result_features.h"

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

bool share_kernels(const std::set<DType>& a, const std::set<DType>& b) {
  const auto alike = [](DType x, DType y) { return dtype_class(x) == dtype_class(y); };
  return std::find_first_of(a.begin(), a.end(), b.begin(), b.end(), alike) != a.end();
}

// A finding that holds only the APIs and dtypes of a failure, before and after shrinking.
Finding seen_with(const Failure& original, const Failure& shrunk) {
  Finding seen;
  seen.apis = {original.trial.binding().api, shrunk.trial.binding().api};
  seen.dtypes = {original.trial.drawn.dtype(), shrunk.trial.drawn.dtype()};
  return seen;
}

}  // namespace

bool Triage::is_worth_it(const Trial& trial, const Verdict& verdict, TargetSet failing, bool is_last) {
  const std::string symptom = fmt::format("{}|{}", symptom_key(trial, verdict), failing);
  const std::lock_guard lock(mutex_);
  if (verdict.fit != Fit::kFail) return !is_last && suspect_credit_ >= 0 && sightings_[symptom]++ == 0;
  // Each attempt on one of these costs a worker, and they are the least urgent, so one look must do.
  if (trial.call.is_speculative) return sightings_[symptom]++ == 0;
  const std::string with_dtype = fmt::format("{}|{}", symptom, dtype_class(trial.drawn.dtype()));
  const bool is_new = sightings_[with_dtype]++ == 0;
  if (!is_new && (is_last || credit_[&trial.op()] < 0)) return false;
  // A known cause may hide another, so the same circumstances are looked at again, ever more rarely.
  const auto seen = static_cast<std::uint64_t>(++sightings_[with_dtype + circumstances(trial, verdict)]);
  return std::has_single_bit(seen) && std::countr_zero(seen) % 3 == 0;
}

void Triage::consider(const Trial& trial, const Exam& exam, Examiner& examiner, bool is_last) {
  {
    // Going over old ground gets a quarter of what an op's search costs, and suspects a tenth of it all.
    const std::lock_guard lock(mutex_);
    credit_[&trial.op()] += exam.cost / 4;
    suspect_credit_ += exam.cost / 10;
    chain_credit_ += exam.cost / 4;
  }
  const bool fails = exam.fails();
  for (std::size_t target = 0; target < exam.judgements.size(); ++target) {
    for (const Verdict& verdict : exam.judgements[target].verdicts) {
      const TargetSet failing = failing_targets(exam, verdict);
      // Beside a failure, a suspect element is most likely the rim of the same fault.
      if (static_cast<std::size_t>(std::countr_zero(failing)) != target ||
          (fails && verdict.fit != Fit::kFail))
        continue;
      if (verdict.fit != Fit::kFail && exam.cost > kCostliestSuspect && !examiner.compiles()) continue;
      if (!trial.drawn.followers.empty()) return consider_chain({trial, exam, verdict}, examiner, is_last);
      if (is_worth_it(trial, verdict, failing, is_last)) investigate({trial, exam, verdict}, examiner);
    }
  }
}

void Triage::consider_chain(const Failure& chain, Examiner& examiner, bool is_last) {
  {
    // A suspect chain has a suspect step, and that has cases of its own.
    const std::lock_guard lock(mutex_);
    if (is_last || chain.verdict.fit != Fit::kFail || chain_credit_ < 0) return;
    // A compiled chain comes back with each round of its graph.
    if (examiner.compiles() && sightings_["chain|" + symptom_key(chain.trial, {})]++ > 0) return;
  }
  Investigation investigation(examiner, generator_, {});
  const Failure shortest = investigation.shorten(chain).value_or(chain);
  {
    const std::lock_guard lock(mutex_);
    chain_credit_ -= investigation.cost();
  }
  if (is_worth_it(shortest.trial, shortest.verdict, shortest.failing(), false))
    investigate(shortest, examiner);
}

void Triage::insist(const Trial& trial, const Exam& exam, Examiner& examiner) {
  for (std::size_t target = 0; target < exam.judgements.size(); ++target) {
    for (const Verdict& verdict : exam.judgements[target].verdicts) {
      if (verdict.fit == Fit::kFail &&
          static_cast<std::size_t>(std::countr_zero(failing_targets(exam, verdict))) == target)
        investigate({trial, exam, verdict}, examiner);
    }
  }
}

bool Triage::join(const Failure& shrunk, const std::string& cause, const Finding& seen) {
  const std::string symptom = symptom_key(shrunk.trial, shrunk.verdict);
  const bool is_suspect = shrunk.verdict.fit != Fit::kFail;
  for (Group& group : groups_) {
    Finding& finding = group.finding;
    // A wrong twin is most likely the fault that the reference has already shown.
    if (has_plain_twin(shrunk) && finding.verdict.oracle == OracleName::kReference &&
        finding.rank != Rank::kSuspect && &finding.trial->op() == &shrunk.trial.op() &&
        group.failing == shrunk.failing() && share_kernels(finding.dtypes, seen.dtypes))
      return true;
    // A failure that could not be shrunk to its end has no trigger of its own to go by.
    if (group.cause != cause && (shrunk.is_minimal || group.symptom != symptom)) continue;
    if (group.failing != shrunk.failing()) {
      if (is_suspect) return true;
      continue;
    }
    if (depends_on_dtype(shrunk.trial, shrunk.verdict) && !share_kernels(finding.dtypes, seen.dtypes))
      continue;
    finding.apis.insert(seen.apis.begin(), seen.apis.end());
    finding.dtypes.insert(seen.dtypes.begin(), seen.dtypes.end());
    return true;
  }
  return false;
}

void Triage::investigate(const Failure& failure, Examiner& examiner) {
  const Op& op = failure.trial.op();
  std::vector<const Binding*> spellings;
  std::copy_if(bindings_.begin(), bindings_.end(), std::back_inserter(spellings),
               [&](const Binding* each) { return each->op == &op; });
  Investigation investigation(examiner, generator_, std::move(spellings));
  record(failure, investigation, examiner);
  const std::lock_guard lock(mutex_);
  (failure.verdict.fit == Fit::kFail ? credit_[&op] : suspect_credit_) -= investigation.cost();
}

void Triage::record(const Failure& failure, Investigation& investigation, Examiner& examiner) {
  const auto cause_of = [&](const Failure& each) {
    return cause_key(each.trial, each.verdict, examiner.infos()[std::countr_zero(each.failing())]->profile);
  };

  // Shrinking comes first because it is cheaper than a fresh process, and most failures end as repeats.
  const Failure shrunk = investigation.shrink(failure);
  // On simpler values, fewer steps may do.
  if (!shrunk.trial.drawn.followers.empty() && !examiner.compiles()) {
    if (const std::optional<Failure> shorter = investigation.shorten(shrunk))
      return investigate(*shorter, examiner);
  }
  {
    const std::lock_guard lock(mutex_);
    if (join(shrunk, cause_of(shrunk), seen_with(failure, shrunk))) return;
  }
  std::optional<Failure> confirmed = investigation.confirm(shrunk);
  if (!confirmed) confirmed = investigation.confirm(failure);
  if (!confirmed) {
    const std::lock_guard lock(mutex_);
    unconfirmed_ += failure.verdict.fit == Fit::kFail ? 1 : 0;
    return;
  }
  const std::string cause = cause_of(*confirmed);
  std::string id = finding_id(confirmed->trial, confirmed->verdict, cause);
  {
    const std::lock_guard lock(mutex_);
    if (join(*confirmed, cause, seen_with(failure, *confirmed))) return;
    // The same trigger on other targets is another finding, and needs another id.
    // Two jobs that race to one finding get the same id, and the slower joins the other.
    for (int twin = 1; taken_ids_.try_emplace(id, confirmed->failing()).first->second != confirmed->failing();
         ++twin)
      id = finding_id(confirmed->trial, confirmed->verdict, fmt::format("{}|{}", cause, twin));
  }
  Finding finding = make_finding(id, *confirmed, examiner, generator_.dialect());
  finding.apis.insert(failure.trial.binding().api);
  finding.dtypes.insert(failure.trial.drawn.dtype());
  if (finding.rank != Rank::kSuspect && finding.verdict.symptom != Symptom::kHang)
    investigation.generalise(*confirmed, finding);
  const std::lock_guard lock(mutex_);
  if (!join(*confirmed, cause, finding))
    groups_.push_back(
        {symptom_key(confirmed->trial, confirmed->verdict), cause, confirmed->failing(), std::move(finding)});
}

std::vector<Finding> Triage::findings() const {
  const std::lock_guard lock(mutex_);
  std::vector<Finding> findings;
  findings.reserve(groups_.size());
  for (const Group& group : groups_) findings.push_back(group.finding);
  return findings;
}

std::int64_t Triage::unconfirmed() const {
  const std::lock_guard lock(mutex_);
  return unconfirmed_;
}

}  // namespace ulpfuzz
