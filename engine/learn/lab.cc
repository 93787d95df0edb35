#include "engine/learn/lab.h"

#include "engine/call/error.h"
#include "engine/call/interrupt.h"
#include "engine/call/text.h"

namespace ulpfuzz {
namespace {

// An API that checks nothing would otherwise cost a new worker for most experiments.
constexpr std::int64_t kMostDeaths = 6;

}  // namespace

Outcome Lab::run(const Call& call) {
  if (interrupted()) throw Interrupted{};
  if (deaths >= kMostDeaths) return {{}, "ended its worker again and again"};
  ++experiments;
  target_.submit({&call});
  Run run = std::move(target_.collect().front());
  features.insert(features.end(), run.features.begin(), run.features.end());
  Outcome outcome{{}, ending_text(run.observation), run.features.size()};
  const auto* refused = std::get_if<Unsupported>(&run.observation);
  if (std::holds_alternative<Crashed>(run.observation) ||
      (refused != nullptr && refused->message == kOutOfTime))
    ++deaths;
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
