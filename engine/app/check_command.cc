#include <fmt/format.h>

#include "engine/app/bound_kernel.h"
#include "engine/app/commands.h"
#include "engine/app/conclusion.h"
#include "engine/app/coverage_files.h"
#include "engine/app/kernel_gaps.h"
#include "engine/app/kernel_probes.h"
#include "engine/app/libraries.h"
#include "engine/call/error.h"
#include "engine/call/file.h"
#include "engine/learn/admission.h"
#include "engine/report/check_text.h"
#include "engine/report/pytest_file.h"
#include "engine/store/case_files.h"
#include "engine/store/saved_case.h"
#include "engine/triage/extent.h"

namespace ulpfuzz {
namespace {

constexpr double kCheckSeconds = 20;
// However long the probes and the saved cases have taken.
constexpr double kLeastSearchSeconds = 4;

// A saved case need not keep to today's promises, so it is judged as it is and never shrunk.
std::vector<Finding> replay_saved(const std::vector<std::filesystem::path>& files, Workbench& workbench,
                                  KernelReport& kernel) {
  std::vector<Finding> findings;
  const std::unique_ptr<Examiner> examiner = workbench.make_examiner();
  Admission admission(workbench.catalog(), workbench.servers(), data_folder() / "worker");
  std::size_t replayed = 0;
  for (const std::filesystem::path& file : files) {
    Trial trial;
    try {
      trial = load_case(file, workbench.catalog());
    } catch (const UserError& error) {
      kernel.notes.push_back(fmt::format("a saved case does not fit this check: {}", error.what()));
      continue;
    }
    admission.require(trial, file);
    const Exam exam = examiner->confirm(trial);
    ++replayed;
    if (const std::optional<Failure> failure = exam.fails() ? worst_failure(trial, exam) : std::nullopt)
      findings.push_back(make_finding(case_id(file), *failure, *examiner, workbench.catalog().dialect()));
  }
  if (replayed > 0)
    kernel.notes.push_back(fmt::format("{} of {} saved cases still fail", findings.size(), replayed));
  return findings;
}

// A large call's failure is not shrunk and has no saved case, so the search's finding of that symptom says
// more.
bool is_shown_by(const Finding& found, const Finding& of_search) {
  return !found.saved && of_search.rank == found.rank && of_search.verdict.oracle == found.verdict.oracle &&
         of_search.verdict.symptom == found.verdict.symptom && of_search.failing == found.failing;
}

}  // namespace

int check_command(Options& options, const std::string& kernel) {
  options.given["subject"] = {kernel};
  options.fail_on_edges();
  CampaignFolder folder("check", options);
  KernelRequest request = kernel_request(kernel, options.kernel);
  for (const std::string& range : options.ranges) range_in(range.substr(range.find('=') + 1));
  std::vector<std::filesystem::path> saved;
  for (const std::string& each : options.kernel.saved)
    std::ranges::copy(case_files(each), std::back_inserter(saved));
  if (!options.seconds && !options.calls) options.seconds = kCheckSeconds;
  if (options.dtypes.empty() && !request.arguments)
    options.dtypes = {DType::kFloat32, DType::kFloat16, DType::kBFloat16};
  options.library = library_of_api(options.kernel.like);
  if (options.library.empty()) options.library = "torch";
  options.watches_library = false;
  Workbench workbench(options);
  add_modules(request, workbench.catalog(), options);
  workbench.start_targets();
  BoundKernel bound = bind_kernel(request, options, workbench);
  const auto start = std::chrono::steady_clock::now();
  Report earlier = probe_kernel(workbench, options);
  std::ranges::move(replay_saved(saved, workbench, bound.report), std::back_inserter(earlier.findings));

  Campaign campaign(workbench, workbench.selected(), {}, options);
  if (options.seconds) {
    const std::chrono::duration<double> spare(std::max(0.0, *options.seconds - kLeastSearchSeconds));
    campaign.spend(std::min(std::chrono::steady_clock::now() - start,
                            std::chrono::floor<std::chrono::nanoseconds>(spare)));
  }
  const Report report = run_watched(campaign, folder, options, [&](Report& each) {
    std::erase_if(each.findings, [&](const Finding& found) {
      const auto same = std::ranges::find(earlier.findings, found.id, &Finding::id);
      if (same != earlier.findings.end()) widen(*same, found);
      return same != earlier.findings.end();
    });
    std::vector<Finding> unmatched;
    for (const Finding& found : earlier.findings) {
      const auto smaller =
          std::ranges::find_if(each.findings, std::bind_front(is_shown_by, std::cref(found)));
      if (smaller == each.findings.end()) {
        unmatched.push_back(found);
      } else {
        widen(*smaller, found);
      }
    }
    each.findings.insert(each.findings.begin(), unmatched.begin(), unmatched.end());
    for (const Unjudged& gap : earlier.unjudged) each.add_gap(gap);
    each.kernel = bound.report;
    for (const Unjudged& gap : bound.gaps) each.add_gap(gap);
    add_kernel_gaps(each, options);
    finish_report(each, workbench.known(), options);
  });
  write_functions(campaign.code(), folder.path());
  write_coverage_files(workbench, std::nullopt, folder.path());
  const std::string tests = pytest_file(report);
  const std::string& function = request.kernel.function;
  const std::filesystem::path test_file =
      folder.path() / fmt::format("test_{}_findings.py", function.substr(function.rfind('.') + 1));
  if (!tests.empty()) write_text(test_file, tests);
  options.print(
      check_text(report, options.gate, folder.path().string(), tests.empty() ? "" : test_file.string()));
  return conclude(report, options);
}

}  // namespace ulpfuzz
