#include "engine/learn/prober.h"

#include "core/base/interrupt.h"
#include "core/base/time_limit.h"
#include "core/program/text.h"

namespace ulpfuzz {
namespace {

// Without this limit, an API that validates nothing would cost a new worker for most experiments.
constexpr std::int64_t kMostCrashes = 6;
// A short call takes a thousandth of kQuickCall. Constructing a whole Transformer takes ten times kQuickCall,
// so learning it would take a minute without kMostOvertime.
constexpr std::chrono::milliseconds kQuickCall{50};
constexpr std::chrono::seconds kMostOvertime{3};
// A call that compiles counts as slow past this multiple of the usual compile time.
constexpr std::int64_t kSlowFormFactor = 10;

}  // namespace

ProbeResult Prober::run(const Program& program) {
  if (interrupted()) throw Interrupted{};
  if (is_short_of_time()) throw OutOfTime{};
  if (crashes >= kMostCrashes) return {{}, "ended its worker again and again"};
  if (minds_clock_ && overtime_ > kMostOvertime) return {{}, "is too slow to learn among so many"};
  ++experiments;
  const auto start = std::chrono::steady_clock::now();
  target_.submit({&program});
  Run run = std::move(target_.collect().front());
  const auto taken = std::chrono::floor<std::chrono::microseconds>(std::chrono::steady_clock::now() - start);
  const auto usual =
      kQuickCall + std::chrono::microseconds(kSlowFormFactor * target_.info().setup.compilation.per_program);
  // The first experiment is not timed, since it may start a worker or load code lazily. On a GPU, neither is
  // the first in each dtype and layout, since it may compile a kernel.
  const bool is_first = !target_.info().is_on_cpu() && built_.insert(hash_of_kernels(program)).second;
  if (experiments > 1 && !is_first && taken > usual) overtime_ += taken - usual;
  features.insert(features.end(), run.features.begin(), run.features.end());
  ProbeResult outcome{{}, ending_text(run.observation), run.features.size()};
  const auto* refused = std::get_if<Unsupported>(&run.observation);
  if (has_ended_worker(run.observation) || (refused != nullptr && refused->message == kOutOfTime)) ++crashes;
  if (auto* returned = std::get_if<Returned>(&run.observation)) {
    if (std::ranges::all_of(returned->damage, &Damage::is_inside_tensor))
      outcome.returned = std::move(*returned);
    if (!outcome) outcome.message = "wrote outside a tensor";
  }
  return outcome;
}

ProbeResult Prober::run(const Candidate& candidate, const Setting& setting) {
  const std::optional<Program> program = call_of(candidate, setting, dialect_);
  return program ? run(*program) : ProbeResult{{}, "takes arguments that cannot be drawn"};
}

}  // namespace ulpfuzz
