#include <fmt/format.h>

#include <chrono>
#include <fstream>
#include <nlohmann/json.hpp>

#include "core/base/error.h"
#include "core/base/interrupt.h"
#include "engine/cli/reporter.h"
#include "engine/cli/search_plan.h"
#include "engine/learn/admission.h"
#include "engine/replay/saved_cases.h"
#include "engine/report/output_folder.h"
#include "engine/report/terminal.h"
#include "engine/store/case_files.h"
#include "engine/store/saved_case.h"
#include "engine/triage/sanitizer.h"

namespace ulpfuzz {
namespace {

namespace fs = std::filesystem;

const Flag kReplayed("what", "DIR|FINDING", kPositional, as_text,
                     "A campaign's folder, one finding's file, or a corpus.jsonl");
const Flag kSanitizeFlag("sanitize", "", kCommandLine, parse_switch,
                         "Also run each under compute-sanitizer on the CUDA targets");

struct ReplayOptions {
  OptionReader read;
  // This may also be a finding's id.
  std::string what = read(kReplayed);
  std::vector<TargetSpec> targets = read(kTargetFlag);
  std::vector<OracleName> oracles = read(kOracleFlag);
  OutputOptions output{read};
  LibraryOptions library{read};
  bool sanitizes = read(kSanitizeFlag);
};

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

std::vector<std::string> row_for(const std::string& id, const Evaluation& evaluation,
                                 const std::vector<Finding>& findings) {
  std::vector<std::string> row = {id};
  for (std::size_t i = 0; i < evaluation.judgements.size(); ++i)
    row.push_back(outcome_word(evaluation.observations[i], evaluation.judgements[i]));
  std::string& wrong = row.emplace_back(findings.empty() ? "-" : "");
  for (const Finding& each : findings)
    wrong += fmt::format("{}{}: {}", wrong.empty() ? "" : "; ", name_of(each.rank), each.behaviour);
  return row;
}

// Returns whether the sanitizer saw errors.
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
std::vector<Unjudged> keep_cases_of(const Dialect& dialect, std::vector<fs::path>& files) {
  std::set<std::string> others;
  std::vector<Unjudged> gaps;
  std::erase_if(files, [&](const fs::path& file) {
    const std::string api = first_api_in(file);
    const std::string own = library_of_apis({api});
    // Several runtimes have the same APIs.
    if (own.empty() || api.starts_with(dialect.api_prefix)) return false;
    others.insert(own);
    gaps.push_back({own, "its cases need targets of their own library"});
    return true;
  });
  if (files.empty() && !others.empty())
    throw UserError(
        fmt::format("the cases are of {}; give targets of their library", fmt::join(others, " and ")));
  return gaps;
}

void admit_cases(const std::vector<fs::path>& files, const Catalog& catalog, const TargetPool& pool) {
  Admission admission(catalog, pool.servers(), data_folder() / "worker");
  for (const fs::path& file : files) admission.require(load_case(file, catalog), file);
}

int replay_corpus_file(const ReplayOptions& options, const Host& host) {
  if (options.sanitizes)
    throw UserError("--sanitize takes findings, and no corpus; name a campaign's folder");
  const CorpusFile corpus(options.what);
  OutputFolder folder(options.output.folder, options.output.gate);
  const Library library =
      load_library(options.targets, library_of_apis({corpus.first_api()}), options.library, host);
  const Reporter reporter(options.output, host, options.library.descriptions);
  const Generator generator = campaign_generator({library}, {.oracles = options.oracles}, kLongestChain);
  const TargetPool pool = start_targets(library, host, needs_warm_up(generator));
  const auto start = std::chrono::steady_clock::now();
  Results report = replay_corpus({pool, generator, library_policy(options.oracles)}, corpus,
                                 wants_values(options.oracles));
  report.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  report.was_interrupted = interrupted();
  reporter.finish_for_apis(report, options.oracles, {});
  if (options.output.folder) {
    folder.create();
    folder.write(report);
  }
  fmt::print("{}", closing_text(report, options.output.folder ? folder.path().string() : ""));
  return reporter.conclude(report);
}

int run_replay(Invocation& invocation) {
  const ReplayOptions options{invocation.reader()};
  const Host& host = invocation.host;
  if (trimmed_lower(options.what).ends_with(".jsonl")) return replay_corpus_file(options, host);
  std::vector<fs::path> files = case_files(options.what);
  if (!files.empty() && is_of_check(files.front()))
    throw UserError("these cases are of a kernel; repeat its 'ulpfuzz check' with --replay and this folder");
  const std::string of_cases = files.empty() ? "" : library_of_apis({first_api_in(files.front())});
  OutputFolder folder(options.output.folder, options.output.gate);
  const Library library = load_library(options.targets, of_cases, options.library, host);
  const Reporter reporter(options.output, host, options.library.descriptions);
  const Catalog& catalog = *library.catalog;
  const std::vector<Unjudged> of_others = keep_cases_of(catalog.dialect(), files);
  std::vector<fs::path> undescribed;
  for (const fs::path& file : files) {
    const TestCase test = load_case(file, catalog);
    if (test.learned || !test.history.empty()) undescribed.push_back(file);
  }
  const TargetPool pool = start_targets(library, host);
  admit_cases(undescribed, catalog, pool);
  if (options.sanitizes && std::ranges::none_of(pool.targets(), &TargetInfo::is_cuda))
    throw UserError("--sanitize checks GPU kernels; give a cuda target");
  const std::string sanitizer = options.sanitizes ? find_sanitizer() : "";
  if (options.output.folder) folder.create();

  const auto start = std::chrono::steady_clock::now();
  const Generator generator{catalog};
  FindingReplay replay({pool, generator, library_policy(options.oracles)}, wants_values(options.oracles));
  std::vector<std::vector<std::string>> rows = {{"ID"}};
  for (std::size_t i = 0; i < pool.servers().size(); ++i) rows.front().push_back(fmt::format("#{}", i + 1));
  rows.front().emplace_back("WHAT IS WRONG");
  for (auto file = files.begin(); file != files.end() && !interrupted(); ++file) {
    const auto [evaluation, findings] = replay.replay(case_id(*file), load_case(*file, catalog));
    rows.push_back(row_for(case_id(*file), evaluation, findings));
  }
  Results report = replay.results();
  for (const Unjudged& gap : of_others) report.add_gap(gap);
  report.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  report.was_interrupted = interrupted();
  reporter.mark_known(report);
  // Each case has its own gaps, and an invalid call passes with no value judged.
  if (report.was_interrupted || files.empty()) add_run_gaps(report, false);
  if (options.output.folder) folder.write(report);

  fmt::print("{}\n", files.empty() ? "The campaign has no findings.\n" : table_text(rows));
  fmt::print("{}", versions_text(report) + known_text(report) + targets_text(report));
  if (options.sanitizes && print_sanitizer_reports(sanitizer, files, catalog, report.targets) &&
      options.output.gate.failing.contains(Rank::kWrong))
    return kExitFindings;
  return reporter.conclude(report);
}

}  // namespace

Subcommand replay_command() {
  return subcommand<ReplayOptions>("replay", run_replay,
                                   "Do these cases fail on these other targets? Since which version?",
                                   "replay needs a campaign's folder or a finding; name one");
}

}  // namespace ulpfuzz
