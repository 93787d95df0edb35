#include "engine/search/rounds.h"

namespace ulpfuzz {
namespace {

// Past this, a graph's time to compile grows as fast as its cases.
constexpr std::size_t kCasesInGraph = 12;
constexpr int kMostDraws = 200;
// Together they take about a tenth of the time that compiling did.
constexpr int kRoundsOfGraph = 100;

}  // namespace

std::vector<Scheduler::Ticket> Rounds::next() {
  if (rounds_left_-- == 0) {
    rounds_left_ = kRoundsOfGraph - 1;
    batch_.clear();
    for (int i = 0; i < kMostDraws && batch_.size() < kCasesInGraph; ++i) {
      std::optional<Scheduler::Ticket> ticket = scheduler_.next();
      if (!ticket) break;
      scheduler_.charge(*ticket, kCompileCost);
      // A compiler leaves a call with out= to the eager kernel, and a random one to a generator of its own.
      if (ticket->trial.binding().form != CallForm::kOut && !ticket->trial.op().is_random())
        batch_.push_back(std::move(*ticket));
    }
    return batch_;
  }
  for (Scheduler::Ticket& ticket : batch_) {
    std::optional<Trial> refilled = with_new_values(generator_, ticket.trial, random_);
    ticket.is_repeat = !refilled;
    if (refilled) ticket.trial = std::move(*refilled);
  }
  return batch_;
}

}  // namespace ulpfuzz
