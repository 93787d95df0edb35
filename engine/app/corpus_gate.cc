#include "engine/app/corpus_gate.h"

#include <fmt/format.h>

#include "engine/call/file.h"
#include "engine/call/interrupt.h"
#include "engine/call/text.h"
#include "engine/learn/admission.h"
#include "engine/report/terminal.h"
#include "engine/search/scheduler.h"
#include "engine/store/finding_case.h"
#include "engine/triage/extent.h"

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

// Whether the finding stands for this failure too. An entry for it would otherwise hide a different one.
bool stands_for(const Finding& finding, const Failure& failure, const Examiner& examiner) {
  for (std::size_t i = 0; i < examiner.infos().size(); ++i) {
    if (((failure.failing() >> i) & 1U) != 0 &&
        std::ranges::count(finding.failing, examiner.infos()[i]->name) == 0)
      return false;
  }
  return finding.verdict.symptom == failure.verdict.symptom;
}

// Once for each cause, as a campaign would name it.
void add_findings(const CorpusCase& saved, const Exam& first, const CorpusFile& corpus, Examiner& examiner,
                  const Dialect& dialect, Report& report) {
  const auto id_of = [&](const Failure& failure) {
    const Profile& profile = examiner.infos()[std::countr_zero(failure.failing())]->profile;
    return saved.finding.empty() ? finding_id(failure.trial, failure.verdict,
                                              cause_key(failure.trial, failure.verdict, profile) + "|corpus")
                                 : saved.finding;
  };
  const auto joins_earlier = [&](const Failure& failure) {
    const std::string id = id_of(failure);
    const auto earlier = std::ranges::find_if(report.findings, [&](const Finding& each) {
      return (each.id == id || each.id.starts_with(id + '-')) && stands_for(each, failure, examiner);
    });
    if (earlier == report.findings.end()) return false;
    note_error(*earlier, failure.trial.drawn.dtype(),
               error_size(failure.trial, failure.exam, failure.verdict));
    earlier->apis.insert(failure.trial.binding().api);
    earlier->dtypes.insert(failure.trial.drawn.dtype());
    return true;
  };
  if (std::ranges::all_of(failures_in(saved.trial, first), joins_earlier)) return;
  Exam exam = examiner.confirm(saved.trial);
  if (saved.finding.empty()) blame_refusals(exam, corpus, examiner);
  if (!exam.fails()) {
    ++report.unconfirmed;
    return report.add_gap({saved.trial.op().name, "it failed, but not again in a fresh process"});
  }
  for (const Failure& failure : failures_in(saved.trial, exam)) {
    if (joins_earlier(failure)) continue;
    Finding& finding = report.findings.emplace_back(
        make_finding(unused_id(id_of(failure), report), failure, examiner, dialect));
    if (!saved.finding.empty()) continue;
    finding.conditions.insert(kPassedBefore);
    if (finding.rank == Rank::kWrong || finding.rank == Rank::kEdge) finding.rank = Rank::kRegression;
  }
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

std::vector<Failure> failures_in(const Trial& trial, const Exam& exam) {
  std::vector<Failure> failures;
  Exam rest = exam;
  for (std::optional<Failure> worst = worst_failure(trial, rest);
       worst && (failures.empty() || worst->verdict.fit == Fit::kFail); worst = worst_failure(trial, rest)) {
    failures.push_back({trial, exam, worst->verdict});
    for (Judgement& judgement : rest.judgements) {
      if (judgement.like(worst->verdict) != nullptr) judgement.verdicts.clear();
    }
  }
  return failures;
}

std::string unused_id(const std::string& id, const Report& report) {
  std::string unused = id;
  for (int twin = 2; std::ranges::count(report.findings, unused, &Finding::id) > 0; ++twin)
    unused = fmt::format("{}-{}", id, twin);
  return unused;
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
      if (exams[i].fails()) add_findings(cases[i], exams[i], corpus, *confirming, catalog.dialect(), report);
    }
  }
  return report;
}

}  // namespace ulpfuzz
