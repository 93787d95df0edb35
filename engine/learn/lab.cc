#include "engine/learn/lab.h"

#include "engine/call/error.h"
#include "engine/call/interrupt.h"
#include "engine/call/text.h"
#include "engine/call/time_limit.h"

namespace ulpfuzz {
namespace {

// An API that checks nothing would otherwise cost a new worker for most experiments.
constexpr std::int64_t kMostDeaths = 6;
// A short call takes a thousandth of the first. Making a whole Transformer takes ten times it, and learning
// that would take a minute.
constexpr std::chrono::milliseconds kQuickCall{50};
constexpr std::chrono::seconds kMostOvertime{3};
// Of what compiling a form usually takes.
constexpr std::int64_t kSlowFormFactor = 10;

}  // namespace

Outcome Lab::run(const Call& call) {
  if (interrupted()) throw Interrupted{};
  if (is_short_of_time()) throw OutOfTime{};
  if (deaths >= kMostDeaths) return {{}, "ended its worker again and again"};
  if (minds_clock_ && overtime_ > kMostOvertime) return {{}, "is too slow to learn among so many"};
  ++experiments;
  const auto start = std::chrono::steady_clock::now();
  target_.submit({&call});
  Run run = std::move(target_.collect().front());
  const auto taken = std::chrono::floor<std::chrono::microseconds>(std::chrono::steady_clock::now() - start);
  const auto usual = kQuickCall + std::chrono::microseconds(kSlowFormFactor * target_.info().setup.form_cost);
  // The first may pay for a new worker, or for what the library loads late.
  // On a GPU, so may the first in each dtype and layout, for a kernel that is compiled as it runs.
  const bool is_first = !target_.info().is_on_cpu() && built_.insert(hash_of_kernels(call)).second;
  if (experiments > 1 && !is_first && taken > usual) overtime_ += taken - usual;
  features.insert(features.end(), run.features.begin(), run.features.end());
  Outcome outcome{{}, ending_text(run.observation), run.features.size()};
  const auto* refused = std::get_if<Unsupported>(&run.observation);
  if (has_ended_worker(run.observation) || (refused != nullptr && refused->message == kOutOfTime)) ++deaths;
  if (auto* returned = std::get_if<Returned>(&run.observation)) {
    if (std::ranges::all_of(returned->damage, &Damage::is_inside_tensor))
      outcome.returned = std::move(*returned);
    if (!outcome) outcome.message = "wrote outside a tensor";
  }
  return outcome;
}

Outcome Lab::run(const Sketch& sketch, const Setting& setting) {
  const std::optional<Call> call = call_of(sketch, setting, dialect_);
  return call ? run(*call) : Outcome{{}, "takes arguments that cannot be drawn"};
}

}  // namespace ulpfuzz
