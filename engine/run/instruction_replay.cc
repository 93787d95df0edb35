#include "engine/run/instruction_replay.h"

#include <fmt/format.h>

#include <fstream>

#include "core/base/error.h"
#include "core/base/interrupt.h"
#include "core/base/symbol.h"
#include "core/program/text.h"

namespace ulpfuzz {

std::string replay_for_instructions(const TargetPool& pool, std::size_t target,
                                    std::span<const TestCase> tests, const std::filesystem::path& folder) {
  const std::unique_ptr<WorkerTarget> worker = pool.make_target(target, {{Signal::kInstructions}});
  for (const TestCase& test : tests) {
    if (interrupted()) throw EnvironmentError("the replay was interrupted");
    worker->submit({&test.program});
    const Observation ending = worker->collect().front().observation;
    // The counts are read once, at the end, so they went with the worker.
    if (std::holds_alternative<Crashed>(ending) || std::holds_alternative<TimedOut>(ending))
      throw EnvironmentError(fmt::format("a call of {} {}", test.binding().api, ending_text(ending)));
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
  if (rows.empty()) throw EnvironmentError("CUPTI counted nothing");
  return rows;
}

}  // namespace ulpfuzz
