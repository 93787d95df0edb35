#include <fmt/format.h>

#include <bit>
#include <chrono>
#include <fstream>
#include <nlohmann/json.hpp>

#include "engine/app/commands.h"
#include "engine/app/conclusion.h"
#include "engine/app/corpus_gate.h"
#include "engine/app/libraries.h"
#include "engine/app/sanitizer.h"
#include "engine/app/workbench.h"
#include "engine/call/error.h"
#include "engine/call/interrupt.h"
#include "engine/call/text.h"
#include "engine/learn/admission.h"
#include "engine/report/output_folder.h"
#include "engine/report/terminal.h"
#include "engine/store/case_files.h"
#include "engine/store/saved_case.h"
#include "engine/triage/investigation.h"

namespace ulpfuzz {
namespace {

namespace fs = std::filesystem;

bool is_of_check(const fs::path& case_file) {
  const fs::path report = fs::absolute(case_file).parent_path().parent_path() / "report.json";
  std::error_code missing;
  if (!is_regular_file(report, missing)) return false;
  bool has_key = false;
  // Nothing is kept, so a report of any size takes no memory.
  const auto look = [&](int depth, nlohmann::json::parse_event_t event, const nlohmann::json& parsed) {
    has_key = has_key || (depth == 1 && event == nlohmann::json::parse_event_t::key && parsed == "check");
    return depth == 0;
  };
  return !nlohmann::json::parse(std::ifstream(report), look, false).is_discarded() && has_key;
}

std::string outcome_word(const Observation& observation, const Judgement& judgement) {
  if (judgement.fails()) return "FAILS";
  if (!judgement.verdicts.empty()) return "suspect";
  if (std::holds_alternative<Unsupported>(observation)) return "unsupported";
  if (!std::holds_alternative<Returned>(observation)) return "raises";
  return judgement.decided > 0 || judgement.elements == 0 ? "passes" : "undecided";
}

// Returns whether it saw errors.
bool print_sanitizer_reports(const std::string& sanitizer, const std::vector<fs::path>& files,
                             const Catalog& catalog, const std::vector<TargetInfo>& targets) {
  bool has_errors = false;
  for (const fs::path& file : files) {
    for (std::size_t i = 0; i < targets.size(); ++i) {
      if (!targets[i].is_cuda()) continue;
      const SanitizerReport seen =
          sanitize(sanitizer, load_case(file, catalog), targets[i], catalog.dialect());
      fmt::print("{} on #{}: compute-sanitizer saw {}\n{}", one_line(file.stem().string()), i + 1,
                 seen.has_errors ? "errors" : "no error", seen.text);
      has_errors = has_errors || seen.has_errors;
    }
  }
  return has_errors;
}

// A campaign over several libraries has findings of each. Returns the gaps that the others leave. Throws
// UserError where no case is left.
std::vector<Unjudged> keep_cases_of(const std::string& library, std::vector<fs::path>& files) {
  std::set<std::string> others;
  std::vector<Unjudged> gaps;
  std::erase_if(files, [&](const fs::path& file) {
    const std::string own = library_of_api(first_api_in(file));
    if (own.empty() || own == library) return false;
    others.insert(own);
    gaps.push_back({own, "its cases need targets of their own library"});
    return true;
  });
  if (files.empty() && !others.empty())
    throw UserError(
        fmt::format("the cases are of {}; give targets of their library", fmt::join(others, " and ")));
  return gaps;
}

void admit_cases(const std::vector<fs::path>& files, Workbench& workbench) {
  Admission admission(workbench.catalog(), workbench.servers(), data_folder() / "worker");
  for (const fs::path& file : files) admission.require(load_case(file, workbench.catalog()), file);
}

int replay_corpus_file(Options options, const fs::path& file) {
  const CorpusFile corpus(file);
  options.library = library_of_api(corpus.first_api());
  OutputFolder folder(options.out, options.gate);
  Workbench workbench(options);
  workbench.plan_campaign();
  workbench.start_targets();
  const auto start = std::chrono::steady_clock::now();
  Report report = replay_corpus(workbench, corpus, options.wants_values());
  report.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  report.was_interrupted = interrupted();
  finish_report(report, workbench.known(), options);
  if (options.out) {
    folder.create();
    folder.write(report);
  }
  fmt::print("{}", closing_text(report, options.out ? folder.path().string() : ""));
  return conclude(report, options);
}

}  // namespace

int replay_command(Options options, const std::string& what, bool sanitizes) {
  if (trimmed_lower(what).ends_with(".jsonl")) {
    if (sanitizes) throw UserError("--sanitize takes findings, and no corpus; name a campaign's folder");
    return replay_corpus_file(options, what);
  }
  std::vector<fs::path> files = case_files(what);
  if (!files.empty() && is_of_check(files.front()))
    throw UserError("these cases are of a kernel; repeat its 'ulpfuzz check' with --replay and this folder");
  if (!files.empty()) options.library = library_of_api(first_api_in(files.front()));
  OutputFolder folder(options.out, options.gate);
  Workbench workbench(options);
  const Catalog& catalog = workbench.catalog();
  const std::vector<Unjudged> of_others = keep_cases_of(catalog.dialect().library, files);
  std::vector<fs::path> undescribed;
  for (const fs::path& file : files) {
    const Trial trial = load_case(file, catalog);
    if (trial.learned || !trial.history.empty()) undescribed.push_back(file);
  }
  workbench.start_targets();
  admit_cases(undescribed, workbench);
  if (sanitizes && std::ranges::none_of(workbench.targets(), &TargetInfo::is_cuda))
    throw UserError("--sanitize checks GPU kernels; give a cuda target");
  const std::string sanitizer = sanitizes ? find_sanitizer() : "";
  if (options.out) folder.create();

  const auto start = std::chrono::steady_clock::now();
  const std::unique_ptr<Examiner> examiner = workbench.make_examiner();
  Report report{0, workbench.targets()};
  for (const Unjudged& gap : of_others) report.add_gap(gap);
  std::vector<std::vector<std::string>> rows = {{"ID"}};
  for (std::size_t i = 0; i < report.targets.size(); ++i) rows.front().push_back(fmt::format("#{}", i + 1));
  rows.front().emplace_back("WHAT IS WRONG");
  for (auto file = files.begin(); file != files.end() && !interrupted(); ++file) {
    const Trial trial = load_case(*file, catalog);
    const Exam exam = examiner->confirm(trial);
    report.count(trial, exam, false);
    add_replay_gaps(report, case_id(*file), trial, exam, options.wants_values());
    std::vector<std::string>& row = rows.emplace_back(1, case_id(*file));
    for (std::size_t i = 0; i < report.targets.size(); ++i)
      row.push_back(outcome_word(exam.observations[i], exam.judgements[i]));
    std::vector<std::string> faults;
    for (const Failure& failure : failures_in(trial, exam)) {
      const Finding& finding = report.findings.emplace_back(
          make_finding(unused_id(row.front(), report), failure, *examiner, catalog.dialect()));
      faults.push_back(fmt::format("{}: {}", name_of(finding.rank), finding.fault));
    }
    row.push_back(faults.empty() ? "-" : fmt::format("{}", fmt::join(faults, "; ")));
  }
  report.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  report.was_interrupted = interrupted();
  report.apply_known(workbench.known());
  // Each case has its own gaps, and an invalid call passes with no value judged.
  if (report.was_interrupted || files.empty()) add_run_gaps(report, false);
  if (options.out) folder.write(report);

  fmt::print("{}\n", files.empty() ? "The campaign has no findings.\n" : table_text(rows));
  fmt::print("{}", versions_text(report) + known_text(report) + targets_text(report));
  if (sanitizes && print_sanitizer_reports(sanitizer, files, catalog, report.targets) &&
      options.gate.failing.contains(Rank::kWrong))
    return kExitFindings;
  return conclude(report, options);
}

}  // namespace ulpfuzz
