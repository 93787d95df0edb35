#include <fmt/format.h>

#include "core/base/error.h"
#include "core/base/file.h"
#include "engine/cli/reporter.h"
#include "engine/cli/search_plan.h"
#include "engine/learn/admission.h"
#include "engine/replay/bound_kernel.h"
#include "engine/replay/kernel_probes.h"
#include "engine/replay/saved_cases.h"
#include "engine/report/check_text.h"
#include "engine/report/coverage_files.h"
#include "engine/report/pytest_file.h"
#include "engine/report/terminal.h"
#include "engine/results/merge.h"
#include "engine/store/case_files.h"
#include "engine/store/saved_case.h"

namespace ulpfuzz {
namespace {

constexpr double kCheckSeconds = 20;
// The search gets this long, however long the probes and the saved cases have taken.
constexpr double kLeastSearchSeconds = 4;

const Flag kCheckedKernel("kernel", "FILE.py:FUNC", kPositional, as_text,
                          "Your function, in a file or in an installed package");
const Flag kLikeFlag("like", "API", kFixed, as_text,
                     "Hold the kernel to this described API, such as torch.softmax");
const Flag kRefFlag("ref", "FILE.py:FUNC", kFixed, as_text,
                    "Hold the kernel to this function of plain PyTorch");
const Flag kArgsFlag("args", "SPEC", kFixed, as_text,
                     "The kernel's arguments, as in 'x: float16[B,N], w: float16[N], eps=1e-5'");
const Flag kSizeFlag("size", "NAME=LOW:HIGH[:STEP]", kFixed, as_texts,
                     "The kernel takes only these values of a size in --args, as in N=1:4096 or N=8::8");
const Flag kContiguousFlag("contiguous", "", kFixed, parse_switch,
                           "The kernel takes only contiguous tensors");
const Flag kWritesFlag("writes", "NAME", kFixed, as_texts, "The kernel may overwrite this argument");
const Flag kGradFlag("grad", "", kFixed, parse_switch, "Judge the kernel's gradients too");
const Flag kReplayFlag("replay", "DIR", kFixed, as_texts,
                       "First try the cases that an earlier check saved there");
const Flag kPathFlag("path", "DIR", kFixed, as_texts, "A folder in which workers look for modules");

struct CheckOptions {
  OptionReader read;
  std::string kernel = read(kCheckedKernel);
  std::string like = read(kLikeFlag);
  std::string reference = read(kRefFlag);
  std::string arguments = read(kArgsFlag);
  std::vector<std::string> sizes = read(kSizeFlag);
  std::vector<NamedRange> ranges = read(kRangeFlag);
  bool is_contiguous = read(kContiguousFlag);
  std::vector<std::string> written = read(kWritesFlag);
  bool has_gradients = read(kGradFlag);
  std::vector<std::string> saved = read(kReplayFlag);
  std::vector<std::string> folders = read(kPathFlag);
  std::vector<TargetSpec> targets = read(kTargetFlag);
  SearchOptions search{read};
  bool limits_elements = read.has(kMaxElementsFlag);
  Signals coverage = read(kCoverageFlag);
  LargeTierOptions large{read};
  // The user chose the range of the values, and so cares about its extremes too.
  OutputOptions output{read, {Rank::kEdge}};
  ResumeOptions resume{read};
  LibraryOptions library{read};
};

KernelRequest kernel_request(const CheckOptions& options) {
  if (options.like.empty() == options.reference.empty())
    throw UserError("check holds a kernel to one thing; give --like API, or --ref FILE.py:FUNC with --args");
  if (options.arguments.empty() && (options.like.empty() || !options.sizes.empty()))
    throw UserError(fmt::format("{} needs --args, as in --args 'x: float32[B,N], w: float32[N]'",
                                options.like.empty() ? "--ref" : "--size"));
  KernelRequest request{.kernel = parse_callable(options.kernel),
                        .like = options.like,
                        .ranges = options.ranges,
                        .written = options.written,
                        .is_contiguous = options.is_contiguous,
                        .has_gradients = options.has_gradients};
  // A count of calls must decide the whole campaign, so it rules out timing the kernel.
  request.caps_slow_sizes = !options.search.calls;
  if (!options.reference.empty()) request.reference = parse_callable(options.reference);
  if (!options.arguments.empty()) request.arguments = parse_argument_list(options.arguments, options.sizes);
  if (request.reference && request.reference->module == request.kernel.module &&
      request.reference->folder != request.kernel.folder)
    throw UserError(fmt::format("Python would take both files for the module {}; rename one",
                                one_line(request.kernel.module)));
  return request;
}

SearchOptions search_for_kernel(const CheckOptions& options) {
  SearchOptions search = options.search;
  if (!search.seconds && !search.calls) search.seconds = kCheckSeconds;
  if (search.dtypes.empty() && options.arguments.empty())
    search.dtypes = {DType::kFloat32, DType::kFloat16, DType::kBFloat16};
  return search;
}

// Returns the library of --like, or else the most preferred one whose references can be traced.
std::string library_of_kernel(const CheckOptions& options) {
  const std::string library = library_of_apis({options.like});
  const auto traced = std::ranges::find_if(all_dialects(), has_tracer);
  return library.empty() && traced != all_dialects().end() ? traced->library : library;
}

// Adds what the check left open, though it found no bug there.
void add_kernel_gaps(Results& results, const CheckOptions& options) {
  const std::vector<DTypeRow> rows = rows_by_dtype(results, options.output.gate);
  Cell all;
  for (const DTypeRow& row : rows) all += row.cell;
  // A kernel need not take every dtype of the default choice, as long as it takes most.
  const auto lacking = std::ranges::count(rows, 0, [](const DTypeRow& row) { return row.cell.valid; });
  const bool may_lack_dtype =
      options.search.dtypes.empty() && options.arguments.empty() && 2 * lacking < std::ssize(rows);
  for (const DTypeRow& row : rows) {
    const Cell& cell = row.cell;
    const std::int64_t answered = wants_values(options.search.oracles) ? cell.judged : cell.valid;
    if (all.valid == 0 || 2 * answered >= cell.calls || (cell.valid == 0 && may_lack_dtype)) continue;
    const std::string where = results.targets.size() > 1 ? fmt::format(" on target #{}", row.target + 1) : "";
    results.add_gap({std::string(name_of(row.dtype)),
                     2 * cell.valid < cell.calls
                         ? fmt::format("the kernel refused {} of its calls{}; state its limits with --dtype, "
                                       "--size or --contiguous",
                                       share_text(cell.calls - cell.valid, cell.calls), where)
                         : fmt::format("only {} of its calls{} were judged; narrow the values with --range",
                                       share_text(answered, cell.calls), where),
                     cell.calls - answered});
  }
  if (options.has_gradients && results.totals.derivatives == 0)
    results.add_gap({"gradient",
                     "no gradient was judged; give the kernel a backward pass, as a torch.autograd.Function "
                     "does, and floats of one dtype, or leave --grad out"});
}

// A saved case need not meet today's preconditions, so it is judged as it is and never shrunk.
std::vector<Finding> replay_saved(const std::vector<std::filesystem::path>& files, const Harness& harness,
                                  KernelResults& kernel) {
  const Catalog& catalog = harness.generator.catalog;
  FindingReplay replay(harness, true);
  std::size_t failing = 0;
  Admission admission(catalog, harness.pool.servers(), data_folder() / "worker");
  std::size_t replayed = 0;
  for (const std::filesystem::path& file : files) {
    TestCase test;
    try {
      test = load_case(file, catalog);
    } catch (const UserError& error) {
      kernel.notes.push_back(fmt::format("a saved case does not fit this check: {}", error.what()));
      continue;
    }
    admission.require(test, file);
    ++replayed;
    const auto [evaluation, findings] = replay.replay(case_id(file), test);
    failing += evaluation.fails() && !findings.empty() ? 1 : 0;
  }
  if (replayed > 0) kernel.notes.push_back(fmt::format("{} of {} saved cases still fail", failing, replayed));
  std::vector<Finding> findings = replay.results().findings;
  std::erase_if(findings, [](const Finding& each) { return each.rank == Rank::kSuspect; });
  return findings;
}

int run_check(Invocation& invocation) {
  CampaignStart start = prepare_campaign("check", invocation);
  const CheckOptions options{invocation.reader()};
  const Host& host = invocation.host;
  CampaignFolder folder(std::move(start), options.output);
  KernelRequest request = kernel_request(options);
  std::vector<std::filesystem::path> saved;
  for (const std::string& each : options.saved)
    std::ranges::copy(case_files(each), std::back_inserter(saved));
  const SearchOptions search = search_for_kernel(options);
  Library library =
      load_library(options.targets, library_of_kernel(options), options.library, host, folder.pythons());
  const std::int64_t large_memory = large_memory_for(library, options.large);
  const Reporter reporter(options.output, host, options.library.descriptions);
  for (const std::string& each : options.folders)
    library.request.folders.push_back(std::filesystem::absolute(each.empty() ? "." : each));
  request = import_kernel(request, *library.catalog, library.request);
  const TargetPool pool = start_targets(library, host);
  const Policy policy = kernel_policy(search.oracles);
  BoundKernel bound =
      bind_kernel(request, *library.catalog, {pool, plain_generator(library, search, large_memory), policy});
  const Harness harness{pool, bound.generator, policy};
  const auto began = std::chrono::steady_clock::now();
  const Results probed = probe_kernel(
      harness, {options.like, search.seconds, !options.limits_elements && !options.arguments.empty()});
  const std::vector<Finding> replayed = replay_saved(saved, harness, bound.results);

  CampaignPlan plan = campaign_plan({library, {request.kernel.api()}}, pool, search, options.coverage);
  plan.large_memory = large_memory;
  Campaign campaign(harness, plan);
  if (search.seconds) {
    const std::chrono::duration<double> spare(std::max(0.0, *search.seconds - kLeastSearchSeconds));
    campaign.spend(std::min(std::chrono::steady_clock::now() - began,
                            std::chrono::floor<std::chrono::nanoseconds>(spare)));
  }
  const Results report = run_watched(campaign, folder, host, [&](Results& each) {
    // A saved case keeps its finding. A probe's large call joins the search's finding, which says more.
    std::vector<Finding> searched = std::exchange(each.findings, replayed);
    add_findings(each.findings, std::move(searched));
    add_findings(each.findings, probed.findings);
    for (const Unjudged& gap : probed.unjudged) each.add_gap(gap);
    each.kernel = bound.results;
    for (const Unjudged& gap : bound.gaps) each.add_gap(gap);
    add_kernel_gaps(each, options);
    reporter.finish(each, search.oracles);
  });
  write_functions(campaign.code(), folder.path());
  write_coverage_files(pool, std::nullopt, folder.path());
  const std::string tests = pytest_file(report);
  const std::string& function = request.kernel.function;
  const std::filesystem::path test_file =
      folder.path() / fmt::format("test_{}_findings.py", function.substr(function.rfind('.') + 1));
  if (!tests.empty()) write_text(test_file, tests);
  host.print(check_text(report, options.output.gate, folder.path().string(),
                        tests.empty() ? "" : test_file.string()));
  return reporter.conclude(report);
}

}  // namespace

Subcommand check_command() {
  return subcommand<CheckOptions>(
      "check", run_check, "Is my own kernel right?",
      "check needs a kernel; name one, as in 'check kernels.py:softmax --like torch.softmax'");
}

}  // namespace ulpfuzz
