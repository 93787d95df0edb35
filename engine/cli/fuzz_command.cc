#include <deque>

#include "core/base/error.h"
#include "engine/cli/cluster_campaign.h"
#include "engine/cli/model_command.h"
#include "engine/cli/search_plan.h"
#include "engine/replay/saved_cases.h"
#include "engine/report/coverage_files.h"
#include "engine/report/terminal.h"

namespace ulpfuzz {
namespace {

std::string parse_address(const std::string& text) {
  if (text.empty()) throw UserError("the address is empty; give one, as in tcp://scheduler:8786");
  return text;
}

const Flag kSassFlag("sass", "", kChangeable, parse_switch,
                     "Afterwards, replay the corpus on each GPU target and count the instructions that run");
const Flag kSaveCorpusFlag("save-corpus", "", kChangeable, parse_switch,
                           "Write corpus.jsonl, which 'replay' takes as a merge gate");
const Flag kClusterFlag("cluster", "ADDRESS", kOneRun, parse_address,
                        "Run on the workers of this Dask scheduler, or of this scheduler file");

struct FuzzOptions {
  OptionReader read;
  std::vector<TargetSpec> targets = read(kTargetFlag);
  SelectionOptions selection{read};
  SearchOptions search{read};
  Signals coverage = read(kCoverageFlag);
  LargeTierOptions large{read};
  bool counts_instructions = read(kSassFlag);
  OutputOptions output{read};
  bool saves_corpus = read(kSaveCorpusFlag);
  ResumeOptions resume{read};
  std::string cluster = read(kClusterFlag);
  LibraryOptions library{read};
};

void refuse_conflicts(const FuzzOptions& options, const std::vector<Library>& libraries) {
  const bool keeps_cases = options.saves_corpus || options.counts_instructions;
  if (libraries.size() > 1 && keeps_cases)
    throw UserError("--save-corpus and --sass keep the cases of one library; give targets of one");
  for (const Library& library : libraries) {
    large_memory_for(library, options.large);
    if (libraries.size() > 1 && execution_of(library) == Execution::kCompiledInBatches)
      throw UserError(
          "a target that compiles whole graphs cannot take another library's cases; run it apart");
  }
  if (options.cluster.empty()) return;
  if (options.targets.empty())
    throw UserError("--cluster needs --target, since its nodes may not have what this host has; name one");
  if (options.selection.shard) throw UserError("--cluster shares out the APIs itself; leave --shard out");
  if (keeps_cases)
    throw UserError(
        "--save-corpus and --sass run on one host; leave them out, and give them to a later --resume");
}

int fuzz_on_this_host(const FuzzOptions& options, const std::vector<ApiSelection>& selections,
                      CampaignFolder& folder, const Reporter& reporter) {
  std::deque<LibrarySearch> searches;
  std::optional<Campaign> started;
  for (const ApiSelection& apis : selections) {
    LibrarySearch& search = searches.emplace_back(start_search(
        apis, options.selection, options.search, reporter.host(), options.large, options.coverage));
    if (search.plan.calls && selections.size() > 1)
      search.plan.calls =
          *search.plan.calls * std::ssize(apis.library.request.specs) / std::ssize(options.targets);
    if (started) started->add_library(search.harness(), search.plan);
    if (!started) started.emplace(search.harness(), search.plan);
  }
  const LibrarySearch& search = searches.front();
  Campaign& campaign = *started;
  if (options.counts_instructions &&
      (options.search.feedback.empty() || std::ranges::none_of(search.pool.targets(), &TargetInfo::is_cuda)))
    throw UserError("--sass replays the corpus on a GPU; give a cuda target, and leave some --feedback on");

  Results results = run_watched(campaign, folder, reporter.host(), [&](Results& each) {
    reporter.finish_for_apis(each, options.search.oracles, options.selection.apis);
  });
  write_functions(campaign.code(), folder.path());
  write_coverage_files(search.pool,
                       options.counts_instructions ? std::optional(campaign.corpus()) : std::nullopt,
                       folder.path());
  if (const auto notes = campaign.report().coverage.notes;
      std::exchange(results.coverage.notes, notes) != notes)
    folder.write(results);
  reporter.host().print(closing_text(results, folder.path().string()));
  if (options.saves_corpus)
    save_corpus(search.harness(), campaign.corpus(), results.findings, folder.path() / "corpus.jsonl");
  return reporter.conclude(results);
}

int run_fuzz(Invocation& invocation) {
  if (is_about_model(invocation)) return run_model_search(invocation);
  CampaignStart start = prepare_campaign("fuzz", invocation);
  const FuzzOptions options{invocation.reader()};
  CampaignFolder folder(std::move(start), options.output);
  if (options.saves_corpus && options.search.feedback.empty())
    throw UserError("--save-corpus keeps what feedback found; leave some --feedback on");
  const std::vector<std::string>& globs = options.selection.apis;
  std::vector<Library> libraries;
  for (const std::vector<TargetSpec>& targets : targets_by_library(options.targets))
    libraries.push_back(
        load_library(targets, library_of_apis(globs), options.library, invocation.host, folder.pythons()));
  const Discovery discovery = options.selection.described_only ? Discovery::kNone : folder.discovery();
  const std::vector<ApiSelection> selections =
      libraries.size() > 1 ? share_out_apis(globs, libraries)
                           : std::vector{ApiSelection{libraries.front(), globs, discovery}};
  const Reporter reporter(options.output, invocation.host, options.library.descriptions);
  refuse_conflicts(options, libraries);
  if (options.cluster.empty()) return fuzz_on_this_host(options, selections, folder, reporter);
  const Results results =
      run_on_cluster(options.cluster, selections, globs, options.search, folder, reporter);
  invocation.host.print(closing_text(results, folder.path().string()));
  return reporter.conclude(results);
}

}  // namespace

Subcommand fuzz_command() {
  return with_model_search(subcommand<FuzzOptions>("fuzz", run_fuzz,
                                                   "What is wrong in this library, on these devices and "
                                                   "versions? With --model, which inputs break my model?"));
}

}  // namespace ulpfuzz
