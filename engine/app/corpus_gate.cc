#include "engine/app/corpus_gate.h"

#include <fmt/format.h>

#include "engine/call/file.h"
#include "engine/call/interrupt.h"
#include "engine/call/text.h"
#include "engine/learn/admission.h"
#include "engine/report/terminal.h"
#include "engine/search/scheduler.h"
#include "engine/store/finding_case.h"
#include "engine/triage/investigation.h"

namespace ulpfuzz {
namespace {

// A corpus lives in git.
constexpr std::size_t kLongestCorpusLine = 20'000;

// The library accepted the call when it was saved.
void blame_refusals(Exam& exam, const CorpusFile& corpus, const Examiner& examiner) {
  for (std::size_t i = 0; i < exam.observations.size(); ++i) {
    const auto* raised = std::get_if<Raised>(&exam.observations[i]);
    const auto* lacking = std::get_if<Unsupported>(&exam.observations[i]);
    const bool is_lost = lacking != nullptr && !lacking->is_skipped &&
                         std::ranges::count(corpus.devices(), examiner.infos()[i]->device) > 0;
    if (!exam.judgements[i].fails() && (raised != nullptr || is_lost))
      exam.judgements[i].add({Fit::kFail, OracleName::kDifferential, Symptom::kRaises,
                              is_lost ? lacking->message : raised->message});
  }
}

// Once for each cause, as a campaign would name it.
void add_finding(const CorpusCase& saved, const Failure& seen, const CorpusFile& corpus, Examiner& examiner,
                 const Dialect& dialect, Report& report) {
  const auto id_of = [&](const Failure& failure) {
    const Profile& profile = examiner.infos()[std::countr_zero(failure.failing())]->profile;
    return saved.finding.empty() ? finding_id(failure.trial, failure.verdict,
                                              cause_key(failure.trial, failure.verdict, profile) + "|corpus")
                                 : saved.finding;
  };
  const auto earlier = std::ranges::find(report.findings, id_of(seen), &Finding::id);
  if (earlier != report.findings.end()) {
    earlier->worst_ulps = std::max(earlier->worst_ulps, capped_ulps(seen.trial, seen.verdict));
    earlier->apis.insert(seen.trial.binding().api);
    earlier->dtypes.insert(seen.trial.drawn.dtype());
    return;
  }
  Exam exam = examiner.confirm(saved.trial);
  if (saved.finding.empty()) blame_refusals(exam, corpus, examiner);
  const std::optional<Failure> failure = worst_failure(saved.trial, exam);
  if (!failure || failure->verdict.fit != Fit::kFail) {
    ++report.unconfirmed;
    return report.add_gap({saved.trial.op().name, "it failed, but not again in a fresh process"});
  }
  Finding& finding = report.findings.emplace_back(make_finding(id_of(seen), *failure, examiner, dialect));
  if (saved.finding.empty() && (finding.rank == Rank::kWrong || finding.rank == Rank::kEdge))
    finding.rank = Rank::kRegression;
}

}  // namespace

void save_corpus(const Workbench& workbench, const std::vector<Trial>& kept,
                 const std::vector<Finding>& findings, const std::filesystem::path& file) {
  const std::unique_ptr<Examiner> examiner = workbench.make_examiner();
  std::set<std::string> lines;
  for (std::size_t start = 0; start < kept.size() && !interrupted(); start += kBatchTrials) {
    std::vector<const Trial*> batch;
    for (const Trial& each : std::span(kept).subspan(start, std::min(kBatchTrials, kept.size() - start))) {
      if (!each.op().is_opaque()) batch.push_back(&each);
    }
    const std::vector<Exam> exams = examiner->examine(batch);
    for (std::size_t i = 0; i < batch.size(); ++i) {
      if (!std::ranges::all_of(exams[i].judgements, [](const Judgement& each) {
            return each.is_judged() && each.verdicts.empty();
          }))
        continue;
      if (std::string line = corpus_line({*batch[i]}); line.size() <= kLongestCorpusLine)
        lines.insert(std::move(line));
    }
  }
  if (interrupted()) throw Interrupted{};
  for (const Finding& finding : findings) {
    const std::shared_ptr<const Trial> saved = case_of(finding, workbench.generator().catalog);
    if (finding.rank != Rank::kSuspect && saved) lines.insert(corpus_line({*saved, finding.id}));
  }
  write_text(file, corpus_header(workbench.targets()) + fmt::format("{}", fmt::join(lines, "")));
  fmt::print("The corpus, of {} cases, is {}.\n", count_text(std::ssize(lines)), file.string());
}

void add_replay_gaps(Report& report, const std::string& name, const Trial& trial, const Exam& exam,
                     bool wants_values) {
  // A call that may be invalid passes by being refused.
  if (trial.call.is_speculative) return;
  for (std::size_t i = 0; i < exam.judgements.size(); ++i) {
    const Judgement& judgement = exam.judgements[i];
    if (judgement.fails()) continue;
    const std::string where = report.targets.size() > 1 ? fmt::format("on target #{} ", i + 1) : "";
    if (!std::holds_alternative<Returned>(exam.observations[i])) {
      report.add_gap({name, fmt::format("{}it {}", where, ending_text(exam.observations[i]))});
    } else if (wants_values && judgement.elements > 0 && judgement.decided == 0) {
      report.add_gap({name, where + "no element could be decided"});
    }
  }
}

Report replay_corpus(const Workbench& workbench, const CorpusFile& corpus, bool wants_values) {
  const Catalog& catalog = workbench.generator().catalog;
  const std::unique_ptr<Examiner> examiner = workbench.make_examiner();
  const std::unique_ptr<Examiner> confirming = workbench.make_examiner();
  Admission admission(catalog, workbench.servers(), data_folder() / "worker");
  Report report{0, workbench.targets()};
  for (std::size_t start = 0; start < corpus.size() && !interrupted(); start += kBatchTrials) {
    std::deque<CorpusCase> cases;
    std::vector<const Trial*> batch;
    for (std::size_t i = start; i < std::min(start + kBatchTrials, corpus.size()); ++i) {
      batch.push_back(&cases.emplace_back(corpus.at(i, catalog)).trial);
      admission.require(*batch.back(), corpus.place_of(i));
    }
    std::vector<Exam> exams = examiner->examine(batch);
    for (std::size_t i = 0; i < cases.size(); ++i) {
      if (cases[i].finding.empty()) blame_refusals(exams[i], corpus, *examiner);
      report.count(cases[i].trial, exams[i], false);
      add_replay_gaps(report, cases[i].finding.empty() ? cases[i].trial.op().name : cases[i].finding,
                      cases[i].trial, exams[i], wants_values);
      if (exams[i].fails())
        add_finding(cases[i], *worst_failure(cases[i].trial, exams[i]), corpus, *confirming,
                    catalog.dialect(), report);
    }
  }
  return report;
}

}  // namespace ulpfuzz
