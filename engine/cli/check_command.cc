#include <fmt/format.h>

#include <list>

#include "core/base/error.h"
#include "core/base/file.h"
#include "engine/cli/kernel_options.h"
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
constexpr int kMostRounds = 4;
constexpr std::uintmax_t kMostSourceBytes = std::uintmax_t{1} << 30U;

const Flag kCheckedKernel("kernel", "FILE.py:FUNC", kPositional, as_text,
                          "Your function or layer, in a file or in an installed package");
const Flag kLikeFlag("like", "API", kFixed, as_text,
                     "Hold the kernel to this described API, such as torch.softmax");
const Flag kRefFlag("ref", "FILE.py:FUNC", kFixed, as_text,
                    "Hold the kernel to this function or layer of plain PyTorch or JAX. With no --args, its "
                    "file has get_inputs()");
const Flag kArgsFlag("args", "SPEC", kFixed, as_text,
                     "The kernel's arguments, as in 'x: float16[B,N], w: float16[N], eps=1e-5'");
const Flag kContiguousFlag("contiguous", "", kFixed, parse_switch,
                           "The kernel takes only contiguous tensors");
const Flag kReplayFlag("replay", "DIR", kFixed, as_texts,
                       "First try the cases that an earlier check saved there");

struct CheckOptions {
  OptionReader read;
  std::string kernel = read(kCheckedKernel);
  std::string like = read(kLikeFlag);
  std::string reference = read(kRefFlag);
  std::string arguments = read(kArgsFlag);
  KernelOptions own{read};
  bool is_contiguous = read(kContiguousFlag);
  std::vector<std::string> saved = read(kReplayFlag);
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
    throw UserError("check holds a kernel to one thing; give --like API, or --ref FILE.py:FUNC");
  if (options.arguments.empty() && !options.like.empty() &&
      !(options.own.sizes.empty() && options.own.constant.empty()))
    throw UserError(fmt::format("{} needs --args, as in --args 'x: float32[B,N], w: float32[N]'",
                                options.own.sizes.empty() ? "--no-grad" : "--size"));
  KernelRequest request{.kernel = parse_callable(options.kernel),
                        .like = options.like,
                        .ranges = options.own.ranges,
                        .written = options.own.written,
                        .is_contiguous = options.is_contiguous,
                        .has_gradients = options.own.has_gradients};
  // A count of calls must decide the whole campaign, so it rules out timing the kernel.
  request.caps_slow_sizes = !options.search.calls;
  if (!options.reference.empty()) request.reference = parse_callable(options.reference);
  if (!options.arguments.empty())
    request.arguments = parse_argument_list(options.arguments, options.own.sizes);
  if (request.arguments && request.reference && request.reference->module == request.kernel.module &&
      request.reference->folder != request.kernel.folder)
    throw UserError(fmt::format("Python would take both files for the module {}; rename one",
                                one_line(request.kernel.module)));
  return request;
}

SearchOptions search_for_kernel(const CheckOptions& options) {
  SearchOptions search = options.search;
  if (!search.seconds && !search.calls) search.seconds = kCheckSeconds;
  if (search.dtypes.empty() && options.arguments.empty() && !options.like.empty())
    search.dtypes = {DType::kFloat32, DType::kFloat16, DType::kBFloat16};
  return search;
}

// Returns the library of --like or of the reference's file, or else the most preferred one that can be
// traced.
std::string library_of_kernel(const CheckOptions& options) {
  std::string library = library_of_apis({options.like});
  const std::filesystem::path file = options.reference.substr(0, options.reference.find(':'));
  if (std::error_code missing; std::filesystem::is_regular_file(file, missing)) {
    const std::string imported = library_of_script(read_text(file, kMostSourceBytes));
    if (trials::runs_trials(imported)) library = imported;
  }
  const auto traced = std::ranges::find_if(all_dialects(), has_tracer);
  return library.empty() && traced != all_dialects().end() ? traced->library : library;
}

trials::Subject subject_of(const KernelRequest& request, const CheckOptions& options, const Catalog& catalog,
                           const TargetPool& pool) {
  const std::size_t dot = request.like.find('.');
  const std::string root = request.like.substr(0, dot);
  trials::Subject subject = trial_subject(
      request.kernel, request.reference.value_or(Callable{"", root, root, request.like.substr(dot + 1)}),
      options.own, options.search.dtypes, request.arguments);
  subject.is_contiguous = request.is_contiguous;
  if (!request.arguments) return subject;
  PassedArguments passed = passed_arguments(request, catalog, *pool.make_target(0, {}));
  subject.passed_to_kernel = std::move(passed.kernel);
  subject.passed_to_reference = std::move(passed.reference);
  return subject;
}

// A search differentiates by all the floats at once, and needs them in one dtype.
bool can_search_gradients(const KernelRequest& request, const CheckOptions& options) {
  std::set<std::optional<DType>> floats;
  for (const KernelArgument& each :
       request.arguments ? request.arguments->arguments : std::vector<KernelArgument>{}) {
    if (each.is_tensor && (!each.dtype || is_inexact(*each.dtype))) floats.insert(each.dtype);
  }
  return options.own.constant.empty() && floats.size() <= 1;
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

// Holds what the parts of one check share.
class Check {
 public:
  Check(Invocation& invocation, CampaignStart start)
      : options_{invocation.reader()},
        host_(invocation.host),
        folder_(std::move(start), options_.output),
        request_(kernel_request(options_)),
        search_(search_for_kernel(options_)) {}

  int run() {
    std::vector<std::filesystem::path> saved;
    for (const std::string& each : options_.saved)
      std::ranges::copy(case_files(each), std::back_inserter(saved));
    Library library = load_library(options_.targets, library_of_kernel(options_), options_.library, host_,
                                   folder_.pythons());
    const std::int64_t large_memory = large_memory_for(library, options_.large);
    const Reporter reporter(options_.output, host_, options_.library.descriptions);
    const bool has_trials = request_.reference || request_.arguments;
    if (has_trials && !trials::runs_trials(library.dialect().library))
      throw UserError(fmt::format("--ref and --args cannot trace {}; for its kernels, give --like alone",
                                  library.dialect().library));
    add_folders(options_.own, library.request);
    const bool is_problem = request_.reference && !request_.arguments;
    if (!is_problem) request_ = import_kernel(request_, *library.catalog, library.request);
    library.request.watches_library = false;
    const TargetPool pool = start_targets(library, host_);
    began_ = std::chrono::steady_clock::now();
    tried_.results = {.seed = search_.seed, .targets = pool.targets()};
    if (has_trials) subject_ = subject_of(request_, options_, *library.catalog, pool);
    for (std::size_t i = 0; subject_ && i < tried_.results.targets.size(); ++i)
      runs_.emplace_back(*subject_, trials::Seat{pool, i},
                         trial_limit(options_.limits_elements, search_.max_elements));

    const Policy policy = kernel_policy(search_.oracles);
    request_.has_gradients = request_.has_gradients && can_search_gradients(request_, options_);
    std::optional<BoundKernel> bound;
    if (is_drawable(library.dialect())) {
      const auto before = std::chrono::steady_clock::now();
      bound.emplace(bind_kernel(request_, *library.catalog,
                                {pool, plain_generator(library, search_, large_memory), policy}));
      began_ += std::chrono::steady_clock::now() - before;
    }
    kernel_ = bound ? bound->results
                    : KernelResults{request_.kernel.api(), subject_->reference.api(),
                                    KernelResults::Method::kFloat64};
    const bool is_searched = bound && bound->can_be_searched && (has_formula() || !quantizes());
    run_trials(library.dialect(), is_searched);
    std::vector<Finding> replayed;
    if (bound && bound->can_be_searched)
      replayed = replay_saved(saved, {pool, bound->generator, policy}, kernel_);
    const Results report =
        is_searched ? search({pool, bound->generator, policy}, library, large_memory, replayed, reporter)
                    : without_search(std::move(replayed), reporter);
    const std::string tests = pytest_file(report);
    const std::string& function = request_.kernel.function;
    const std::filesystem::path test_file =
        folder_.path() / fmt::format("test_{}_findings.py", function.substr(function.rfind('.') + 1));
    if (!tests.empty()) write_text(test_file, tests);
    host_.print(check_text(report, options_.output.gate, folder_.path().string(),
                           tests.empty() ? "" : test_file.string()));
    runs_.clear();
    return reporter.conclude(report);
  }

 private:
  // A search draws plain tensors for a function. It makes no weights, no structures and no problem's inputs.
  [[nodiscard]] bool is_drawable(const Dialect& dialect) const {
    return !subject_ ||
           (subject_->arguments && has_tracer(dialect) && !runs_.front().facts().makes_weights &&
            std::ranges::none_of(subject_->arguments->arguments, &KernelArgument::is_structured));
  }
  [[nodiscard]] bool has_formula() const { return kernel_.method != KernelResults::Method::kFloat64; }
  [[nodiscard]] bool quantizes() const {
    return subject_ && runs_.front().least() != nullptr && runs_.front().least()->quantizes;
  }

  // A formula's bound leaves much of a quantizer undecided, and its gradients need results of one dtype.
  void run_trials(const Dialect& dialect, bool is_searched) {
    const trials::Scale* least = subject_ ? runs_.front().least() : nullptr;
    const bool is_bounded = is_searched && has_formula() && !quantizes();
    const bool has_one_dtype = least != nullptr && request_.has_gradients && least->has_one_dtype;
    const trials::Duties duties{.results = !is_bounded && wants_values(search_.oracles),
                                .gradients = options_.own.has_gradients && !(is_bounded && has_one_dtype),
                                .are_alone = !is_searched};
    has_trials_ = least != nullptr && (least->cost <= trials::kUsualCost || !is_bounded || duties.gradients ||
                                       !request_.written.empty());
    if (!has_trials_ && is_bounded) return;
    // Trials end by themselves, so they need no short limit.
    std::optional<double> seconds = is_searched || options_.search.calls
                                        ? search_.seconds
                                        : options_.search.seconds.value_or(kTrialSeconds);
    if (seconds) *seconds /= static_cast<double>(std::max<std::size_t>(runs_.size(), 1));
    const bool is_long = !is_searched && (request_.arguments || options_.search.seconds);
    for (trials::TrialRun& each : runs_)
      each.run(dialect, duties, {search_.seed, seconds, is_long ? kMostRounds : 1}, tried_);
    std::ranges::copy(tried_.notes, std::back_inserter(kernel_.notes));
  }

  void complete(Results& results, const Reporter& reporter) const {
    results.kernel = kernel_;
    const bool may_lack_dtype =
        options_.search.dtypes.empty() && options_.arguments.empty() && !options_.like.empty();
    add_kernel_gaps(results, {options_.output.gate, wants_values(search_.oracles), may_lack_dtype,
                              options_.own.has_gradients, tried_.decided});
    reporter.finish(results, search_.oracles);
    add_stopped_gap(results, tried_, options_.output.gate);
  }

  Results without_search(std::vector<Finding> replayed, const Reporter& reporter) {
    Results report = tried_.results;
    if (options_.large.is_on)
      report.add_gap({"large sizes", "--large needs a search, and this kernel has only trials"});
    report.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - began_).count();
    add_findings(report.findings, std::move(replayed));
    complete(report, reporter);
    folder_.keep();
    folder_.write(report);
    return report;
  }

  Results search(const Harness& harness, const Library& library, std::int64_t large_memory,
                 const std::vector<Finding>& replayed, const Reporter& reporter) {
    runs_.clear();
    // With no formula, the trials have been the large calls.
    const Results probed =
        !has_formula()
            ? Results{}
            : probe_kernel(harness, {options_.like, search_.seconds,
                                     !options_.limits_elements && !options_.arguments.empty(), has_trials_});
    CampaignPlan plan =
        campaign_plan({library, {request_.kernel.api()}}, harness.pool, search_, options_.coverage);
    plan.large_memory = large_memory;
    Campaign campaign(harness, plan);
    if (search_.seconds) {
      const std::chrono::duration<double> spare(std::max(0.0, *search_.seconds - kLeastSearchSeconds));
      campaign.spend(std::min(std::chrono::steady_clock::now() - began_,
                              std::chrono::floor<std::chrono::nanoseconds>(spare)));
    }
    Results report = run_watched(campaign, folder_, host_, [&](Results& each) {
      // A saved case keeps its finding. A probe's large call joins the search's finding, which says more.
      std::vector<Finding> searched = std::exchange(each.findings, replayed);
      add_findings(each.findings, std::move(searched));
      add_findings(each.findings, probed.findings);
      for (const Finding& finding : tried_.results.findings) {
        const auto says_as_much = [&](const Finding& other) { return other.rank <= finding.rank; };
        if (std::ranges::none_of(each.findings, says_as_much)) each.findings.push_back(finding);
      }
      each.add_counts(tried_.results);
      for (const Unjudged& gap : probed.unjudged) {
        if (gap.what != "large sizes" || tried_.decided.empty()) each.add_gap(gap);
      }
      complete(each, reporter);
    });
    write_functions(campaign.code(), folder_.path());
    write_coverage_files(harness.pool, std::nullopt, folder_.path());
    return report;
  }

  const CheckOptions options_;
  const Host& host_;
  CampaignFolder folder_;
  KernelRequest request_;
  const SearchOptions search_;
  std::chrono::steady_clock::time_point began_;
  KernelResults kernel_;
  std::optional<trials::Subject> subject_;
  // Each target has one.
  std::list<trials::TrialRun> runs_;
  trials::TrialResults tried_;
  bool has_trials_ = false;
};

int run_check(Invocation& invocation) {
  return Check(invocation, prepare_campaign("check", invocation)).run();
}

}  // namespace

Subcommand check_command() {
  return subcommand<CheckOptions>(
      "check", run_check, "Is my own kernel right?",
      "check needs a kernel; name one, as in 'check kernels.py:softmax --like torch.softmax'");
}

}  // namespace ulpfuzz
