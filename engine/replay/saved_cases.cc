#include "engine/replay/saved_cases.h"

#include <fmt/format.h>
#include <deque>
#include "core/base/file.h"
#include "core/base/interrupt.h"
#include "core/program/text.h"
#include "engine/learn/admission.h"
#include "engine/replay/lookalikes.h"
#include "engine/results/merge.h"
#include "engine/store/finding_case.h"

namespace ulpfuzz {
namespace {

// A corpus lives in git, so its lines are kept short.
constexpr std::size_t kLongestCorpusLine = 20'000;
// This many cases share one round trip to a worker.
constexpr std::size_t kCorpusBatch = 48;

// Adds a gap, under `name`, for each target that neither passed nor failed the saved case.
void add_replay_gaps(Results& results, const std::string& name, const TestCase& test,
                     const Evaluation& evaluation, bool wants_values) {
  // A call that may be invalid passes by being refused.
  if (test.may_be_invalid()) return;
  for (std::size_t i = 0; i < evaluation.judgements.size(); ++i) {
    const Judgement& judgement = evaluation.judgements[i];
    if (judgement.fails()) continue;
    const std::string where = results.targets.size() > 1 ? fmt::format("on target #{} ", i + 1) : "";
    if (!std::holds_alternative<Returned>(evaluation.observations[i])) {
      results.add_gap({name, fmt::format("{}it {}", where, ending_text(evaluation.observations[i]))});
    } else if (wants_values && judgement.elements > 0 && judgement.decided == 0) {
      results.add_gap({name, where + "no element could be decided"});
    }
  }
}

// Earlier calls may have damaged the batch's worker, so a new failure counts only if fresh processes repeat
// it.
void triage_corpus_case(const CorpusCase& saved, const Evaluation& evaluation, const Generator& generator,
                        Executor& executor, Triage& triage, Results& results) {
  AsGiven given{.needs_confirming = true, .saved_as = saved.finding};
  if (saved.finding.empty()) given.lookalikes = lookalikes_of(saved.test, generator);
  const auto becomes_finding = [&](const Failure& each) {
    return triage.triage(each, executor, given).has_value();
  };
  if (std::ranges::all_of(failures_in(saved.test, evaluation), becomes_finding)) return;
  // A fresh process may fail in another way.
  const Evaluation again = executor.confirm(saved.test);
  given.needs_confirming = false;
  if (!again.fails())
    return results.add_gap({saved.test.op().name, "it failed, but not again in a fresh process"});
  std::ranges::for_each(failures_in(saved.test, again), becomes_finding);
}

}  // namespace

void save_corpus(const Harness& harness, const std::vector<TestCase>& kept,
                 const std::vector<Finding>& findings, const std::filesystem::path& file) {
  const std::unique_ptr<Executor> executor = harness.make_executor();
  std::set<std::string> lines;
  for (std::size_t start = 0; start < kept.size() && !interrupted(); start += kCorpusBatch) {
    std::vector<const TestCase*> batch;
    for (const TestCase& each : std::span(kept).subspan(start, std::min(kCorpusBatch, kept.size() - start))) {
      if (each.has_known_form()) batch.push_back(&each);
    }
    const std::vector<Evaluation> evaluations = executor->execute(batch);
    for (std::size_t i = 0; i < batch.size(); ++i) {
      if (!std::ranges::all_of(evaluations[i].judgements, [](const Judgement& each) {
            return each.is_judged() && each.verdicts.empty();
          }))
        continue;
      if (std::string line = corpus_line({*batch[i]}); line.size() <= kLongestCorpusLine)
        lines.insert(std::move(line));
    }
  }
  if (interrupted()) throw Interrupted{};
  for (const Finding& finding : findings) {
    const std::shared_ptr<const TestCase> saved = case_of(finding, harness.generator.catalog);
    if (finding.rank != Rank::kSuspect && saved) lines.insert(corpus_line({*saved, finding.id}));
  }
  write_text(file, corpus_header(harness.pool.targets()) + fmt::format("{}", fmt::join(lines, "")));
  fmt::print("The corpus, of {} cases, is {}.\n", lines.size(), file.string());
}

Results replay_corpus(const Harness& harness, const CorpusFile& corpus, bool wants_values) {
  const Catalog& catalog = harness.generator.catalog;
  const std::unique_ptr<Executor> executor = harness.make_executor();
  const std::unique_ptr<Executor> confirming = harness.make_executor();
  Admission admission(catalog, harness.pool.servers(), data_folder() / "worker");
  Triage triage(harness.generator);
  Results results{0, harness.pool.targets()};
  for (std::size_t start = 0; start < corpus.size() && !interrupted(); start += kCorpusBatch) {
    std::deque<CorpusCase> cases;
    std::vector<const TestCase*> batch;
    for (std::size_t i = start; i < std::min(start + kCorpusBatch, corpus.size()); ++i) {
      CorpusCase& saved = cases.emplace_back(corpus.at(i, catalog));
      if (saved.finding.empty()) saved.test.passed_on = corpus.devices();
      admission.require(saved.test, corpus.place_of(i));
      batch.push_back(&saved.test);
    }
    const std::vector<Evaluation> evaluations = executor->execute(batch);
    for (std::size_t i = 0; i < cases.size(); ++i) {
      const auto& [test, finding] = cases[i];
      results.count(test, evaluations[i], false);
      add_replay_gaps(results, finding.empty() ? test.op().name : finding, test, evaluations[i],
                      wants_values);
      if (evaluations[i].fails())
        triage_corpus_case(cases[i], evaluations[i], harness.generator, *confirming, triage, results);
    }
  }
  add_triaged(results, triage);
  return results;
}

std::pair<Evaluation, std::vector<Finding>> FindingReplay::replay(const std::string& id,
                                                                  const TestCase& test) {
  Evaluation evaluation = executor_->confirm(test);
  results_.count(test, evaluation, false);
  add_replay_gaps(results_, id, test, evaluation, wants_values_);
  // A kernel's failure is confirmed beside a control run of its reference, as in its search.
  const AsGiven given{.needs_confirming = executor_->policy().has_hidden_steps, .saved_as = id};
  std::set<Triage::Id> ids;
  for (const Failure& failure : failures_in(test, evaluation))
    ids.insert(triage_.triage(failure, *executor_, given));
  std::vector<Finding> findings = triage_.findings();
  std::erase_if(findings, [&](const Finding& each) { return !ids.contains(each.id); });
  return {std::move(evaluation), std::move(findings)};
}

Results FindingReplay::results() const {
  Results results = results_;
  add_triaged(results, triage_);
  return results;
}

}  // namespace ulpfuzz
