#include <fmt/format.h>
#include <xxhash.h>

#include <atomic>
#include <future>
#include <mutex>
#include <nlohmann/json.hpp>

#include "core/base/error.h"
#include "core/base/file.h"
#include "core/base/interrupt.h"
#include "engine/cli/kernel_options.h"
#include "engine/cli/libraries.h"
#include "engine/cli/reporter.h"
#include "engine/report/terminal.h"
#include "engine/store/grade_file.h"
#include "engine/trials/answers.h"

namespace ulpfuzz {
namespace {

constexpr std::string_view kGradesName = "grades.jsonl";

const Flag kAnswersFlag("answers", "ANSWERS", kPositional, as_text,
                        "A folder of Python files that each define ModelNew");
const Flag kProblemsFlag("problems", "PROBLEMS", kPositional, as_text,
                         "A folder of problems, or one problem. Each defines Model and get_inputs");
const Flag kAnswerTimeFlag("time", "TIME", kChangeable, parse_seconds,
                           "The most that one answer's trials may take (default: 60s)");
const Flag kGradeSeedFlag("seed", "N", kFixed, parse_seed, "Decides the inputs (default: 1)");
const Flag kGradeJobsFlag("jobs", "N", kChangeable, parse_count<kMostJobs>,
                          "Answers to grade side by side (default: one for each core, as memory allows)");
const Flag kGradeResumeFlag("resume", "", kOneRun, parse_switch,
                            "Keep the grades in --out, but for answers or options that have changed");

struct GradeOptions {
  OptionReader read;
  std::string answers = read(kAnswersFlag);
  std::string problems = read(kProblemsFlag);
  KernelOptions own{read};
  std::vector<TargetSpec> targets = read(kTargetFlag);
  std::vector<DType> dtypes = read(kDTypeFlag);
  std::optional<std::int64_t> max_elements = read.find(kMaxElementsFlag);
  double seconds = read(kAnswerTimeFlag, kTrialSeconds);
  std::uint64_t seed = read(kGradeSeedFlag, 1);
  std::optional<std::int64_t> jobs = read.find(kGradeJobsFlag);
  bool resumes = read(kGradeResumeFlag);
  std::optional<std::filesystem::path> folder = read.find(kOutFlag);
  Gate gate{read(kFailOnFlag, OutputOptions::default_ranks({Rank::kEdge})), read(kAllowUnjudgedFlag)};
  LibraryOptions library{read};
};

// The options that decide a grade, and the targets' versions.
std::string grading_terms(Settings settings, const std::vector<TargetInfo>& targets) {
  for (const char* name : {"answers", "problems", "jobs", "resume", "out"}) settings.erase(name);
  std::string text = nlohmann::json(settings).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  for (const TargetInfo& each : targets) text += each.version + each.device;
  return text;
}

std::string digest_of(const trials::Answer& answer, const std::string& terms) {
  std::ostringstream all(terms, std::ios::ate);
  for (const std::filesystem::path& each : {answer.file, answer.problem}) {
    all << '\0' << std::ifstream(each, std::ios::binary).rdbuf();
    all.clear();
  }
  return fmt::format("{:016x}", XXH3_64bits(all.view().data(), all.view().size()));
}

// A trial loads a file by its path, so its name need not be one that Python can import.
Callable defined_in(const std::filesystem::path& file, std::string function) {
  const std::filesystem::path whole = std::filesystem::absolute(file).lexically_normal();
  require_utf8(whole, "the path");
  return {whole.parent_path(), whole.stem(), whole.stem(), std::move(function)};
}

class Grader {
 public:
  Grader(const GradeOptions& options, const TargetPool& pool, const Dialect& dialect,
         std::filesystem::path folder)
      : options_(options), pool_(pool), dialect_(dialect), folder_(std::move(folder)) {}

  // Whatever goes wrong with one answer is its grade.
  [[nodiscard]] Grade grade(const trials::Answer& answer, int job) const {
    const auto began = std::chrono::steady_clock::now();
    Grade grade{answer.name, answer.problem.string()};
    const std::filesystem::path report =
        std::filesystem::path("answers") / std::filesystem::path(answer.name).replace_extension();
    std::error_code missing;
    for (const char* name : {"findings", "report.json", "report.html"})
      std::filesystem::remove_all(folder_ / report / name, missing);
    try {
      if (answer.problem.empty())
        throw UserError("no one problem has its name, its folder's name or its number");
      Results results = results_for(answer, job);
      grade.seconds = results.seconds =
          std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count();
      sum_up(results, grade);
      if (grade.outcome == RunOutcome::kPass) return grade;
      OutputFolder files(folder_ / report, options_.gate, OutputFolder::Use::kAgain);
      std::filesystem::create_directories(folder_ / report / "findings");
      files.write(results);
      grade.report = report.string();
    } catch (const std::runtime_error& error) {
      grade.summary = grade.summary.empty() ? one_line(error.what(), 400) : grade.summary;
    }
    return grade;
  }

 private:
  [[nodiscard]] Results results_for(const trials::Answer& answer, int job) const {
    const trials::Subject subject =
        trial_subject(defined_in(answer.file, "ModelNew"), defined_in(answer.problem, "Model"), options_.own,
                      options_.dtypes);
    trials::TrialResults tried{{.seed = options_.seed, .targets = pool_.targets()}};
    const std::int64_t limit =
        trial_limit(options_.max_elements.has_value(), options_.max_elements.value_or(0));
    for (std::size_t i = 0; i < tried.results.targets.size(); ++i)
      trials::TrialRun(subject, {pool_, i, job}, limit)
          .run(dialect_, {.gradients = subject.has_gradients}, {options_.seed, options_.seconds}, tried);
    Results results = tried.results;
    results.kernel = {subject.kernel.api(), subject.reference.api(), KernelResults::Method::kFloat64, {}, "",
                      tried.notes};
    add_kernel_gaps(results, {.gate = options_.gate, .has_gradients = subject.has_gradients});
    add_run_gaps(results, true);
    add_stopped_gap(results, tried, options_.gate);
    return results;
  }

  void sum_up(const Results& results, Grade& grade) const {
    grade.outcome = outcome_of(results, options_.gate);
    grade.notes = results.kernel.value().notes;
    grade.judged = results.totals.judged;
    const std::vector<const Finding*> findings = by_urgency(results.findings);
    if (!findings.empty()) grade.rank = name_of(findings.front()->rank);
    if (grade.outcome == RunOutcome::kFail) grade.summary = findings.front()->summary();
    if (grade.outcome != RunOutcome::kIncomplete) return;
    const Unjudged& gap = *open_gaps(results, options_.gate).front();
    grade.summary = fmt::format("{}: {}", gap.what, gap.reason);
  }

  const GradeOptions& options_;
  const TargetPool& pool_;
  const Dialect& dialect_;
  std::filesystem::path folder_;
};

int conclude_grades(const GradeFile& grades, std::size_t answers, const std::filesystem::path& folder,
                    const Host& host) {
  std::array<std::size_t, kOutcomeNames.size()> counts{};
  for (const auto& [name, outcome] : grades.outcomes()) ++counts[static_cast<std::size_t>(outcome)];
  const auto [passed, failed, incomplete] = counts;
  const std::size_t left = answers - grades.outcomes().size();
  const nlohmann::ordered_json summary = {{"answers", answers},
                                          {"pass", passed},
                                          {"fail", failed},
                                          {"incomplete", incomplete},
                                          {"not_graded", left}};
  write_text(folder / "summary.json", summary.dump(2) + '\n');
  host.print(fmt::format(
      "\nOf {} answers, {} pass, {} fail and {} are incomplete.{}\nThe grades are in {}.\n", answers, passed,
      failed, incomplete, left == 0 ? "" : fmt::format(" {} are not graded; go on with --resume.", left),
      one_line((folder / kGradesName).string())));
  if (failed > 0) return kExitFindings;
  return passed == answers ? kExitClean : kExitIncomplete;
}

int run_grade(Invocation& invocation) {
  const GradeOptions options{invocation.reader()};
  const Host& host = invocation.host;
  const std::vector<trials::Answer> answers =
      trials::answers_in(expand_home(options.answers), expand_home(options.problems));
  if (answers.empty()) throw UserError("the folder has no answer beside the problem; name one that has");
  // A bad option is refused once, and not for each answer.
  trial_subject({}, {}, options.own, options.dtypes);
  if (options.resumes && !options.folder)
    throw UserError("--resume needs the folder of the grades; name it with --out");
  std::error_code missing;
  const bool goes_on = options.resumes && std::filesystem::exists(*options.folder / kGradesName, missing);
  OutputFolder folder(options.folder, options.gate,
                      goes_on ? OutputFolder::Use::kAgain : OutputFolder::Use::kNew);
  const auto traced = std::ranges::find_if(all_dialects(), has_tracer);
  Library library = load_library(options.targets, traced->library, options.library, host);
  if (!has_tracer(library.dialect()))
    throw UserError(
        fmt::format("problems are written in {}; give a target of that library", traced->library));
  add_folders(options.own, library.request);
  library.request.watches_library = false;
  const TargetPool pool = start_targets(library, host);
  if (!goes_on) folder.create();
  std::filesystem::remove(folder.path() / "findings", missing);

  const std::string terms = grading_terms(invocation.settings, pool.targets());
  std::map<std::string, std::string> digests;
  for (const trials::Answer& each : answers) digests[each.name] = digest_of(each, terms);
  std::filesystem::remove(folder.path() / "summary.json", missing);
  GradeFile grades(folder.path() / kGradesName, digests);
  const std::map<std::string, RunOutcome> done = grades.outcomes();
  const Grader grader(options, pool, library.dialect(), folder.path());
  std::atomic<std::size_t> next = 0;
  std::mutex mutex;
  const auto work = [&](int job) {
    for (std::size_t i = next++; i < answers.size() && !interrupted(); i = next++) {
      if (done.contains(answers[i].name)) continue;
      Grade grade = grader.grade(answers[i], job);
      grade.digest = digests.at(grade.answer);
      const std::lock_guard lock(mutex);
      if (interrupted()) return;
      grades.add(grade);
      host.print(fmt::format("{:<10}  {}{}{}\n", name_of(grade.outcome), one_line(grade.answer),
                             grade.summary.empty() ? "" : ": ", one_line(grade.summary, 300)));
    }
  };
  std::vector<std::future<void>> jobs;
  for (int job = 0; job < options.jobs.value_or(default_jobs(pool.targets())); ++job)
    jobs.push_back(std::async(std::launch::async, work, job));
  for (std::future<void>& each : jobs) {
    try {
      each.get();
    } catch (const Interrupted&) {
      continue;
    }
  }
  return conclude_grades(grades, answers.size(), folder.path(), host);
}

}  // namespace

Subcommand grade_command() {
  return subcommand<GradeOptions>(
      "grade", run_grade, "Which of these answers to KernelBench-style problems are right?",
      "grade needs a folder of answers and their problems, as in 'grade answers/ KernelBench/'");
}

}  // namespace ulpfuzz
