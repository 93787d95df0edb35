#include <fmt/format.h>

#include "engine/app/commands.h"
#include "engine/app/workbench.h"
#include "engine/call/error.h"
#include "engine/call/file.h"
#include "engine/learn/learner.h"

namespace ulpfuzz {

int describe_infer_command(Options options, const std::string& api) {
  options.apis = {api};
  Workbench workbench(options);
  workbench.start_targets();
  const std::vector<Surveyed> surveyed = workbench.survey();
  const auto found = std::ranges::find(surveyed, api, &Surveyed::api);
  if (found == surveyed.end()) workbench.refuse_glob(api, surveyed);

  const ScratchFolder scratch;
  // Blocks say which forms of call are worth keeping.
  const std::unique_ptr<WorkerTarget> target =
      workbench.make_target(workbench.newest_target(), {{Signal::kBlocks}, 0, scratch.path()});
  Lab lab(*target, workbench.catalog().dialect());
  const Lesson lesson = learn_api(*found, lab);
  if (lesson.descriptions.empty())
    throw Unable(
        fmt::format("no call of {} was accepted: it {}; describe it by hand", one_line(api), lesson.refusal));
  fmt::print("# {}, as {} experiments on {} {} show it. They started from its {}.\n", api, lab.experiments,
             target->info().library, target->info().version, found->source());
  fmt::print(
      "# Give the output a formula, as in 'out y = FORMULA', and its values are judged strictly.\n\n{}",
      fmt::join(lesson.descriptions, "\n"));
  return kExitClean;
}

}  // namespace ulpfuzz
