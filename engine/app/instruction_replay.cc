#include "engine/app/instruction_replay.h"

#include <fmt/format.h>

#include <fstream>

#include "engine/call/error.h"
#include "engine/call/interrupt.h"
#include "engine/call/symbol.h"
#include "engine/call/text.h"

namespace ulpfuzz {

std::string replay_for_instructions(const Workbench& workbench, std::size_t target,
                                    std::span<const Trial> trials, const std::filesystem::path& folder) {
  const std::unique_ptr<WorkerTarget> worker = workbench.make_target(target, {{Signal::kInstructions}});
  for (const Trial& trial : trials) {
    if (interrupted()) throw Unable("the replay was interrupted");
    worker->submit({&trial.call});
    const Observation ending = worker->collect().front().observation;
    // The counts are read once, at the end, so they went with the worker.
    if (std::holds_alternative<Crashed>(ending) || std::holds_alternative<TimedOut>(ending))
      throw Unable(fmt::format("a call of {} {}", trial.binding().api, ending_text(ending)));
  }
  const std::filesystem::path raw = std::filesystem::absolute(folder / "instructions.raw");
  worker->write_out(Signal::kInstructions, raw);
  std::ifstream lines(raw);
  std::filesystem::remove(raw);
  std::string rows;
  std::int64_t ran = 0;
  std::int64_t reported = 0;
  for (std::string kernel; lines >> ran >> reported >> std::ws && std::getline(lines, kernel);)
    rows += fmt::format("{}\t{}\t{}\t{}\n", one_line(worker->info().name), ran, reported, demangled(kernel));
  if (rows.empty()) throw Unable("CUPTI counted nothing");
  return rows;
}

}  // namespace ulpfuzz
