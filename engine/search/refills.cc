#include "engine/search/refills.h"

#include <algorithm>

namespace ulpfuzz {
namespace {

// Of what a form cost to compile. For a short elementwise call that is some hundreds of sets of values.
constexpr double kRefillShare = 0.8;
// A derivative or twin is traced in Python at every call, for about this share of a form's cost.
constexpr double kTracingShare = 0.04;
// Keeps a batch under a second.
constexpr int kMostNewForms = 4;

}  // namespace

std::vector<Scheduler::Ticket> Refills::next() {
  std::vector<Scheduler::Ticket> batch;
  for (; !due_.empty() && batch.size() < kBatchTrials; due_.pop_front()) {
    const Scheduler::Ticket& last = due_.front();
    if (std::optional<Trial> trial = with_new_values(generator_, last.trial, random_))
      batch.push_back(
          {std::move(*trial), last.arm, {.length = last.origin.length}, false, last.refill_credit});
  }
  for (int i = 0; i < kMostNewForms && batch.size() < kBatchTrials; ++i) {
    std::optional<Scheduler::Ticket> ticket = scheduler_.next();
    if (!ticket) break;
    const Cost cost = cost_of_form(ticket->trial.call, form_cost_);
    scheduler_.charge(*ticket, cost);
    // A climb towards a larger error is about its own values.
    if (ticket->origin.source != Origin::Source::kPeak && ticket->trial.drawn.elements() > 0)
      ticket->refill_credit = static_cast<Cost>(kRefillShare * static_cast<double>(cost));
    batch.push_back(std::move(*ticket));
  }
  return batch;
}

void Refills::settle(const Scheduler::Ticket& ticket, const Exam& exam) {
  const auto has_returned = [](const Observation& each) { return std::holds_alternative<Returned>(each); };
  const bool is_traced = exam.plan == Plan::kDerivative || exam.plan == Plan::kRelation;
  const Cost tracing = is_traced ? static_cast<Cost>(kTracingShare * static_cast<double>(form_cost_)) : 0;
  const Cost credit =
      ticket.refill_credit - tracing - (exam.was_compiled ? least_cost(ticket.trial) : exam.cost);
  if (credit <= 0 || exam.ended_worker() || std::ranges::none_of(exam.observations, has_returned)) return;
  due_.push_back(ticket);
  due_.back().refill_credit = credit;
}

}  // namespace ulpfuzz
