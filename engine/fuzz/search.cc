#include "engine/fuzz/search.h"

#include "engine/store/finding_case.h"

namespace ulpfuzz {
namespace {

CampaignPlan within_shard(CampaignPlan plan) {
  const Shard shard = plan.shard.value_or(Shard{});
  const Slicer slicer(plan.bindings);
  std::erase_if(plan.bindings, [&](const Binding* each) { return !slicer.has_op(shard, each->op->name); });
  std::erase_if(plan.surveyed, [&](const Surveyed& each) { return !Slicer::has_api(shard, each.api); });
  return plan;
}

Results empty_results(const CampaignPlan& plan, const std::vector<TargetInfo>& targets) {
  Results results{plan.seed, targets};
  results.large_memory = plan.large_memory;
  results.coverage = {plan.steering, plan.measured};
  if (plan.shard) results.shards = {plan.shard->text()};
  for (const Binding* binding : plan.bindings) {
    results.apis[binding->api].has_reference |= binding->op->has_reference();
    results.apis[binding->api].ops.insert(binding->op->name);
  }
  for (const Surveyed& each : plan.surveyed) {
    if (!results.apis.contains(each.api)) results.apis[each.api].source = each.source();
  }
  return results;
}

}  // namespace

Search::Search(const Harness& library, const CampaignPlan& whole_plan)
    : harness(library),
      plan(within_shard(whole_plan)),
      targets(harness.pool.targets()),
      cases_left(std::max<std::int64_t>(plan.calls.value_or(INT64_MAX) / std::ssize(targets), 1)),
      feedback(plan.steering, plan.measured, plan.calls && plan.jobs == 1),
      follow_up(harness.generator, plan, feedback,
                std::ranges::any_of(
                    targets, [](const TargetInfo& each) { return !each.setup.compilation.is_free(); })),
      triage(harness.generator, whole_plan.bindings),
      learning_queue(plan.surveyed, harness.generator.catalog, plan.seed),
      counters(empty_results(plan, targets)) {
  triage.set_has_chosen_apis(plan.has_chosen_apis);
  if (targets.front().is_side()) changes.emplace();
}

void Search::recall(LibraryState earlier, const std::vector<Finding>& findings) {
  learning_queue.recall(earlier.inferences);
  std::vector<const Binding*> bindings = learning_queue.learned_since(0);
  bindings.insert(bindings.end(), plan.bindings.begin(), plan.bindings.end());
  feedback.recall(earlier.search, bindings);
  if (changes) changes->recall(earlier.changes);
  std::vector<Finding> own;
  std::ranges::copy_if(findings, std::back_inserter(own), [&](const Finding& each) {
    return std::ranges::count(targets, each.failing.front(), &TargetInfo::name) > 0;
  });
  for (const Finding& each : own) {
    programs.recall(each);
    if (each.rank <= Rank::kWrong) follow_up.take_finding(each, case_of(each, harness.generator.catalog));
  }
  triage.recall(std::move(earlier.triage), std::move(own));
}

LibraryState Search::state() const {
  return {feedback.memory(), learning_queue.inferences(), triage.memory(),
          changes ? changes->memory() : ChangeLog::Memory{}};
}

Results Search::results(double seconds) const {
  Results results = counters.results();
  results.seconds = seconds;
  std::vector<Milestone>& timeline = results.coverage.timeline;
  if (timeline.empty() || timeline.back().calls < results.totals.calls)
    timeline.push_back({seconds, results.totals.calls, results.totals.blocks});
  results.coverage.summary = feedback.summary();
  results.coverage.notes = harness.pool.probe_notes();
  results.was_interrupted = interrupted();
  results.unconfirmed = triage.unconfirmed();
  results.findings = triage.findings();
  for (const auto& [api, reason] : triage.unsettled()) results.add_gap({api, reason});
  if (changes) results.differences = {changes->contrasts(), {}, changes->changes()};
  return results;
}

}  // namespace ulpfuzz
