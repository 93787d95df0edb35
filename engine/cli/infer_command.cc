#include <fmt/format.h>

#include "core/base/error.h"
#include "core/base/file.h"
#include "engine/cli/api_selection.h"
#include "engine/cli/commands.h"
#include "engine/learn/learner.h"

namespace ulpfuzz {
namespace {

const Flag kInferredApi("api", "API", kPositional, as_text, "A dotted name");

struct InferOptions {
  OptionReader read;
  std::string api = read(kInferredApi);
  std::vector<TargetSpec> targets = read(kTargetFlag);
  LibraryOptions library{.modules = read(kImportFlag),
                         .timeout_seconds = read(kTimeoutFlag, kDefaultTimeout)};
};

int run_infer(Invocation& invocation) {
  const InferOptions options{invocation.reader()};
  const std::string& api = options.api;
  const Library library =
      load_library(options.targets, library_of_apis({api}), options.library, invocation.host);
  const TargetPool pool = start_targets(library, invocation.host);
  const ApiSelection apis{library, {api}};
  const std::vector<Surveyed> surveyed = apis.survey(pool);
  const auto found = std::ranges::find(surveyed, api, &Surveyed::api);
  if (found == surveyed.end()) apis.refuse_glob(api, surveyed);

  const ScratchFolder scratch;
  // Block coverage says which forms of call are worth keeping.
  const std::unique_ptr<WorkerTarget> target =
      pool.make_target(pool.newest_target(), {{Signal::kBlocks}, 0, scratch.path()});
  Prober prober(*target, library.dialect());
  const Inference inference = learn_api(*found, prober);
  if (inference.descriptions.empty())
    throw EnvironmentError(fmt::format("no call of {} was accepted: it {}; describe it by hand",
                                       one_line(api), inference.refusal));
  fmt::print("# {}, as {} experiments on {} {} show it. They started from its {}.\n", api, prober.experiments,
             target->info().library, target->info().version, found->source());
  fmt::print(
      "# Give the output a formula, as in 'out y = FORMULA', and its values are judged strictly.\n\n{}",
      fmt::join(inference.descriptions, "\n"));
  return kExitClean;
}

}  // namespace

Subcommand describe_infer_command() {
  return subcommand<InferOptions>(
      "describe infer", run_infer, "Learn an API's arguments by experiment, and print them as a description",
      "describe infer needs an API; name one, as in 'describe infer torch.special.zeta'");
}

}  // namespace ulpfuzz
