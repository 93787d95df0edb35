#include "engine/search/refills.h"

#include <algorithm>

namespace ulpfuzz {
namespace {

// Of what a form cost to compile. For a short elementwise call that is some hundreds of sets of values.
constexpr double kRefillShare = 0.8;
// Some fresh forms of a saturated op get one full row, by odds that grow with the square of the saturation.
// At most that takes about half of its time. With a row for every form, faults that only feedback reaches
// took three to eight times as long to find.
constexpr Cost kRowCredit = 40 * kDrawCost;
constexpr double kRowOdds = 0.04;
// A derivative or twin is traced in Python at every call, for about this share of a form's cost.
constexpr double kTracingShare = 0.04;
// Keeps a batch under a second.
constexpr std::size_t kMostCompiledForms = 4;
// In a row, they find the form's code and the library's plan for it in the caches.
constexpr Cost kMostInARow = 24;
// Fewer elements have too few sets of values to tell apart, and reach no vector code.
constexpr std::int64_t kFewestRefilled = 16;

}  // namespace

Cost Refills::credit_for(const Scheduler::Ticket& ticket) {
  const Case& drawn = ticket.trial.drawn;
  // A climb towards a larger error is about its own values.
  if (ticket.origin.source == Origin::Source::kPeak || drawn.elements() == 0) return 0;
  if (form_cost_ > 0)
    return static_cast<Cost>(kRefillShare * static_cast<double>(cost_of_form(ticket.trial.call, form_cost_)));
  if (guide_ == nullptr || drawn.twin || drawn.elements() < kFewestRefilled ||
      ticket.origin.length == Length::kLong || ticket.origin.source != Origin::Source::kFresh)
    return 0;
  const double saturation = guide_->saturation(ticket.trial.op());
  return random_.chance(saturation * saturation * kRowOdds) ? kRowCredit : 0;
}

void Refills::add_refills(const Due& due, std::vector<Scheduler::Ticket>& batch) {
  const Cost count = std::min(due.credit / due.cost, kMostInARow);
  for (Cost i = 1; i <= count; ++i) {
    std::optional<Trial> trial = with_new_values(generator_, *due.form, random_);
    if (!trial) return;
    Scheduler::Ticket ticket{std::move(*trial), due.arm, {.length = due.length}};
    ticket.is_repeat = scheduler_.is_repeat(ticket.trial);
    if (ticket.trial.is_refill) ticket.form = due.form;
    // The last of a row says whether the form goes on.
    if (i == count && form_cost_ > 0) ticket.refill_credit = due.credit - count * due.cost;
    if (form_cost_ == 0) scheduler_.charge(ticket, least_cost(ticket.trial));
    batch.push_back(std::move(ticket));
  }
}

std::vector<Scheduler::Ticket> Refills::next(std::size_t most) {
  std::vector<Scheduler::Ticket> batch;
  batch.reserve(most + kMostInARow);
  // Batches of only refills and of only new forms would each keep one of engine and worker waiting.
  const std::size_t room = form_cost_ > 0 ? most : most - most / kMostInARow;
  for (; !due_.empty() && batch.size() < room; due_.pop_front()) add_refills(due_.front(), batch);
  Cost cost = 0;
  const std::size_t forms = std::max(most - std::min(most, batch.size()), most - room);
  for (std::size_t i = 0; i < forms && (form_cost_ > 0 ? i < kMostCompiledForms : cost < kBatchCost); ++i) {
    std::optional<Scheduler::Ticket> ticket = scheduler_.next();
    if (!ticket) break;
    cost += least_cost(ticket->trial);
    scheduler_.charge(*ticket, cost_of_form(ticket->trial.call, form_cost_));
    ticket->refill_credit = credit_for(*ticket);
    batch.push_back(std::move(*ticket));
  }
  return batch;
}

void Refills::settle(const Scheduler::Ticket& ticket, const Exam& exam) {
  if (ticket.refill_credit == 0) return;
  const auto has_returned = [](const Observation& each) { return std::holds_alternative<Returned>(each); };
  if (exam.ended_worker() || std::ranges::none_of(exam.observations, has_returned)) return;
  if (form_cost_ == 0 && (exam.fails() || exam.is_undecided())) return;
  const bool is_traced = exam.plan == Plan::kDerivative || exam.plan == Plan::kRelation;
  Cost cost = exam.was_compiled ? least_cost(ticket.trial) : exam.cost;
  // A library that compiles takes as long to dispatch a call as the engine does to draw one.
  cost += (form_cost_ > 0 ? kDrawCost : 0) - (ticket.trial.is_refill ? 0 : kDrawCost);
  if (is_traced) cost += static_cast<Cost>(kTracingShare * static_cast<double>(form_cost_));
  if (ticket.refill_credit >= cost)
    due_.push_back({std::make_shared<const Trial>(ticket.trial), ticket.arm, ticket.origin.length,
                    ticket.refill_credit, cost});
}

}  // namespace ulpfuzz
