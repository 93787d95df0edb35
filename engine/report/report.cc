#include "engine/report/report.h"

#include <algorithm>
#include <numeric>

#include "engine/call/text.h"

namespace ulpfuzz {

Cell& Cell::operator+=(const Cell& other) {
  for (const auto count : {&Cell::calls, &Cell::valid, &Cell::judged, &Cell::failed})
    this->*count += other.*count;
  worst_ratio = std::max(worst_ratio, other.worst_ratio);
  if (refusal.empty()) refusal = other.refusal;
  return *this;
}

void Report::count(const Trial& trial, const Exam& exam, bool is_repeat) {
  ApiTally& api = apis[trial.binding().api];
  totals.count(exam, is_repeat);
  api.tally.count(exam, is_repeat);
  if (exam.plan == Plan::kNearMiss) return;
  if (api.tally.valid == 0) api.refusal = ending_text(exam.observations.front());
  api.has_reference = api.has_reference || trial.op().has_reference();
  std::vector<Cell>& row = cells[{trial.op().name, trial.drawn.dtype()}];
  row.resize(exam.observations.size());
  for (std::size_t i = 0; i < row.size(); ++i) {
    ++row[i].calls;
    row[i].valid += std::holds_alternative<Returned>(exam.observations[i]) ? 1 : 0;
    row[i].judged += exam.judgements[i].is_judged() ? 1 : 0;
    row[i].failed += exam.judgements[i].fails() ? 1 : 0;
    if (!exam.judgements[i].fails())
      row[i].worst_ratio = std::max(row[i].worst_ratio, exam.judgements[i].worst_ratio);
    if (row[i].refusal.empty() && row[i].valid < row[i].calls)
      row[i].refusal = ending_text(exam.observations[i]);
  }
}

void Report::add_gap(Unjudged gap) {
  const auto same = std::ranges::find_if(
      unjudged, [&](const Unjudged& each) { return each.what == gap.what && each.reason == gap.reason; });
  if (same == unjudged.end()) return unjudged.push_back(std::move(gap));
  same->count += gap.count;
}

ApiTally& ApiTally::operator+=(const ApiTally& other) {
  tally += other.tally;
  has_reference = has_reference || other.has_reference;
  experiments += other.experiments;
  if (refusal == kNotReached) refusal = other.refusal;
  ops.insert(other.ops.begin(), other.ops.end());
  return *this;
}

void Report::add_counts(const Report& other, std::size_t first_target) {
  std::vector<std::size_t> places(targets.size() - first_target);
  std::iota(places.begin(), places.end(), first_target);
  add_counts(other, places);
}

void Report::add_counts(const Report& other, const std::vector<std::size_t>& places) {
  totals += other.totals;
  for (const Unjudged& gap : other.unjudged) add_gap(gap);
  for (const auto& [api, counts] : other.apis) {
    const auto [own, is_new] = apis.try_emplace(api, counts);
    if (!is_new) own->second += counts;
  }
  for (const auto& [key, row] : other.cells) {
    std::vector<Cell>& own = cells[key];
    own.resize(targets.size());
    for (std::size_t i = 0; i < row.size(); ++i) own[places[i]] += row[i];
  }
  for (auto& [key, row] : cells) row.resize(targets.size());
}

void Report::apply_known(const std::vector<KnownEntry>& entries) {
  known = entries;
  const KnownIndex index(entries);
  std::map<const KnownEntry*, std::int64_t> calls;
  for (const auto& [key, row] : cells) {
    for (const KnownEntry* entry : index.about(key.first)) {
      for (std::size_t i = 0; i < targets.size(); ++i)
        calls[entry] +=
            entry->is_about(key.first, key.second) && entry->is_about(targets[i]) ? row[i].valid : 0;
    }
  }
  // One fault may have an entry for each dtype, while a corpus holds its case in only one.
  const auto fault_of = [](const KnownEntry& entry) {
    return std::tuple(entry.op, entry.kind, entry.when, entry.reason);
  };
  std::set<decltype(fault_of({}))> seen;
  for (Finding& finding : findings) {
    unmark_known(finding);
    mark_known(finding, index, targets);
    for (const KnownEntry* entry : index.about(finding.op)) {
      const auto fails_in_its_way = [&](const TargetInfo& target) {
        const auto is_meant = [&](DType dtype) { return entry->is_about(finding, dtype, target); };
        return std::ranges::count(finding.failing, target.name) > 0 &&
               std::ranges::any_of(finding.dtypes, is_meant);
      };
      if (std::ranges::any_of(targets, fails_in_its_way)) seen.insert(fault_of(*entry));
    }
  }
  unseen.clear();
  for (const auto& [entry, count] : calls) {
    if (count > 0 && !seen.contains(fault_of(*entry))) unseen.push_back({*entry, count});
  }
}

std::vector<const Finding*> by_urgency(const std::vector<Finding>& findings) {
  std::vector<const Finding*> sorted;
  sorted.reserve(findings.size());
  for (const Finding& finding : findings) sorted.push_back(&finding);
  std::sort(sorted.begin(), sorted.end(), [](const Finding* a, const Finding* b) {
    return std::tie(a->rank, a->id) < std::tie(b->rank, b->id);
  });
  return sorted;
}

bool fails_run(const Finding& finding, const Report& report, const std::set<Rank>& failing) {
  return failing.contains(finding.rank) && !finding.known &&
         (!report.differences || finding.standing(report.targets.front().name) == Standing::kRegression);
}

VersionSpan version_span(const Finding& finding, const std::vector<TargetInfo>& targets) {
  const auto is_in = [](const std::vector<std::string>& names, const TargetInfo& target) {
    return std::ranges::count(names, target.name) > 0;
  };
  VersionSpan span;
  for (const TargetInfo& each : targets) {
    if (is_in(finding.failing, each) && (span.first_bad == nullptr || is_older(each, *span.first_bad)))
      span.first_bad = &each;
  }
  for (const TargetInfo& each : targets) {
    if (span.first_bad == nullptr || !is_in(finding.passing, each)) continue;
    if (is_older(each, *span.first_bad) && (span.last_good == nullptr || is_older(*span.last_good, each)))
      span.last_good = &each;
    const auto is_later_and_bad = [&](const TargetInfo& other) {
      return is_older(each, other) && is_in(finding.failing, other);
    };
    if (is_older(*span.first_bad, each) && std::ranges::none_of(targets, is_later_and_bad) &&
        (span.first_fixed == nullptr || is_older(each, *span.first_fixed)))
      span.first_fixed = &each;
  }
  return span;
}

}  // namespace ulpfuzz
