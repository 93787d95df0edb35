#include "engine/results/results.h"

#include <algorithm>
#include <numeric>

#include "core/program/text.h"

namespace ulpfuzz {

Cell& Cell::operator+=(const Cell& other) {
  for (const auto count : {&Cell::calls, &Cell::valid, &Cell::judged, &Cell::failed})
    this->*count += other.*count;
  worst_ratio = std::max(worst_ratio, other.worst_ratio);
  if (refusal.empty()) refusal = other.refusal;
  return *this;
}

void Results::count(const TestCase& test, const Evaluation& evaluation, bool is_repeat) {
  ApiTally& api = apis[test.binding().api];
  // The share that is undecided speaks of an API's formulas, and its learned forms have none.
  const bool is_apart =
      is_repeat || (api.has_reference && test.op().is_opaque() && test.origin == Origin::kDrawn);
  totals.count(evaluation, is_apart);
  api.tally.count(evaluation, is_apart);
  if (evaluation.plan == Plan::kNearMiss) return;
  if (api.tally.valid == 0) api.refusal = ending_text(evaluation.observations.front());
  api.has_reference = api.has_reference || test.op().has_reference();
  std::vector<Cell>& row = cells[{test.op().name, test.drawn.dtype()}];
  row.resize(evaluation.observations.size());
  for (std::size_t i = 0; i < row.size(); ++i) {
    ++row[i].calls;
    row[i].valid += std::holds_alternative<Returned>(evaluation.observations[i]) ? 1 : 0;
    row[i].judged += evaluation.judgements[i].is_judged() ? 1 : 0;
    row[i].failed += evaluation.judgements[i].fails() ? 1 : 0;
    if (!evaluation.judgements[i].fails())
      row[i].worst_ratio = std::max(row[i].worst_ratio, evaluation.judgements[i].worst_ratio);
    if (row[i].refusal.empty() && row[i].valid < row[i].calls)
      row[i].refusal = ending_text(evaluation.observations[i]);
  }
}

void Results::count_compiled(const std::string& api, const CompiledVerdict& verdict, std::size_t target) {
  const bool has_returned = verdict.symptom != Symptom::kRaises && verdict.site.empty();
  const Tally tally{.calls = 1,
                    .valid = has_returned ? 1 : 0,
                    .judged = has_returned && verdict.is_decided() ? 1 : 0,
                    .undecided = has_returned && !verdict.is_decided() ? 1 : 0};
  totals += tally;
  apis[api].tally += tally;
  apis[api].source = "programs";
  std::vector<Cell>& row = cells[{"compiled", DType::kFloat32}];
  row.resize(targets.size());
  row[target] += {1, tally.valid, tally.judged, verdict.fails() ? 1 : 0};
}

Cell Results::total_on(std::size_t target) const {
  Cell all;
  for (const auto& [key, row] : cells) all += row[target];
  return all;
}

void Results::add_gap(Unjudged gap) {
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

void Results::add_counts(const Results& other, std::size_t first_target) {
  std::vector<std::size_t> places(targets.size() - first_target);
  std::iota(places.begin(), places.end(), first_target);
  add_counts(other, places);
}

void Results::add_counts(const Results& other, const std::vector<std::size_t>& places) {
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

void Results::apply_known(const std::vector<KnownEntry>& entries) {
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
  // One bug may have an entry for each dtype, while a corpus holds its case in only one.
  const auto bug_of = [](const KnownEntry& entry) {
    return std::tuple(entry.op, entry.kind, entry.when, entry.reason);
  };
  std::set<decltype(bug_of({}))> seen;
  for (Finding& finding : findings) {
    unmark_known(finding);
    mark_known(finding, index, targets);
    for (const KnownEntry* entry : index.about(finding.signature.op)) {
      const auto fails_as_stated = [&](const TargetInfo& target) {
        const auto is_meant = [&](DType dtype) { return entry->is_about(finding, dtype, target); };
        return std::ranges::count(finding.failing, target.name) > 0 &&
               std::ranges::any_of(finding.dtypes, is_meant);
      };
      if (std::ranges::any_of(targets, fails_as_stated)) seen.insert(bug_of(*entry));
    }
  }
  unseen.clear();
  for (const auto& [entry, count] : calls) {
    if (count > 0 && !seen.contains(bug_of(*entry))) unseen.push_back({*entry, count});
  }
}

bool fails_run(const Finding& finding, const Results& results, const std::set<Rank>& failing) {
  return failing.contains(finding.rank) && !finding.known &&
         (!results.differences || finding.standing(results.targets.front().name) == Standing::kRegression);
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
