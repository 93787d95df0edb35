#include "engine/app/job.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "engine/call/time_limit.h"
#include "engine/generate/tiling.h"

namespace ulpfuzz {
namespace {

// A draw mostly misses for an op that has no axis to repeat, or too little memory.
constexpr int kLargeTries = 50;

// The calls that the worker lived through join its recent ones.
void retire(Job::Batch batch, const std::vector<Exam>& exams, Recent& recent) {
  for (std::size_t i = 0; i < batch.size(); ++i) {
    if (exams[i].ended_worker()) continue;
    if (batch[i].form != nullptr) {
      recent.add(batch[i].form, batch[i].trial.drawn.tensors());
    } else {
      recent.add(std::move(batch[i].trial));
    }
  }
}

}  // namespace

Job::Job(Campaign& campaign, int ordinal, std::uint64_t seed, Cost form_cost)
    : campaign_(campaign),
      workbench_(campaign.workbench_),
      examiner_(workbench_.make_examiner({campaign.counts_.coverage.measured, ordinal})),
      triage_examiner_(workbench_.make_examiner({{}, ordinal})),
      // In a graph, a mutant would need all of it compiled again.
      scheduler_(workbench_.generator(), campaign.bindings_, seed,
                 examiner_->builds_graphs() ? nullptr : &campaign.guide_),
      explorer_(workbench_, campaign.bindings_, campaign.curriculum_, campaign.guide_,
                {campaign.counts_.coverage.measured, ordinal}, seed + 2, services()),
      makes_large_(ordinal == 0 && workbench_.large_memory() > 0),
      large_random_(~seed) {
  if (examiner_->builds_graphs()) {
    rounds_.emplace(scheduler_, workbench_.generator(), seed + 1);
  } else {
    // A refill saves time, not calls, and a new case is the better use of a call.
    const Guide* guide = std::isfinite(campaign.seconds_) ? &campaign.guide_ : nullptr;
    refills_.emplace(scheduler_, workbench_.generator(), guide, form_cost, seed + 1);
  }
  next_ = draw_batch();
}

bool Job::step(const std::function<void(const Batch&)>& share) {
  Batch batch = std::exchange(next_, {});
  if (batch.empty()) return false;
  // A round is charged as its graph is drawn.
  const std::vector<Exam> exams = run_batch(batch, rounds_ ? nullptr : &scheduler_, *examiner_,
                                            *triage_examiner_, [&] { next_ = draw_batch(); });
  for (std::size_t i = 0; i < batch.size(); ++i) {
    if (rounds_ && exams[i].ended_worker()) rounds_->abandon();
    if (refills_) refills_->settle(batch[i], exams[i]);
  }
  explorer_.keep_pace(exams);
  if (makes_large_) keep_large_pace(exams);
  share(batch);
  retire(std::move(batch), exams, examiner_->recent());
  return true;
}

void Job::follow(const Batch& batch) {
  Batch own;
  for (const Scheduler::Ticket& ticket : batch) {
    // One form keeps to one API, which is then compiled once.
    Random random(hash_of_form(ticket.trial.call));
    if (std::optional<Trial> trial = in_other_library(workbench_.generator(), ticket.trial, random))
      own.push_back({std::move(*trial), 0, {.length = ticket.origin.length}, ticket.is_repeat});
  }
  own = within_limit(std::move(own));
  if (!own.empty()) run_and_retire(std::move(own), nullptr, *examiner_, *triage_examiner_);
}

Job::Batch Job::draw_batch() {
  return within_limit(rounds_ ? rounds_->next() : refills_->next(kBatchTrials));
}

Job::Batch Job::next_batch(Scheduler& scheduler) {
  Batch batch;
  for (Cost cost = 0; batch.size() < kBatchTrials && cost < kBatchCost && campaign_.trials_left_ > 0;) {
    std::optional<Scheduler::Ticket> ticket = scheduler.next();
    if (!ticket || campaign_.trials_left_-- <= 0) break;
    cost += least_cost(ticket->trial);
    batch.push_back(std::move(*ticket));
  }
  return batch;
}

Job::Batch Job::within_limit(Batch batch) {
  const std::int64_t left = campaign_.trials_left_.fetch_sub(std::ssize(batch));
  batch.resize(std::clamp<std::int64_t>(left, 0, std::ssize(batch)));
  return batch;
}

std::vector<Exam> Job::run_batch(const Batch& batch, Scheduler* scheduler, Examiner& examiner,
                                 Examiner& triage_examiner, const std::function<void()>& meanwhile) {
  std::vector<const Trial*> trials;
  trials.reserve(batch.size());
  for (const Scheduler::Ticket& ticket : batch) trials.push_back(&ticket.trial);
  std::vector<Exam> exams;
  try {
    exams = examiner.examine(trials, Depth::kWide, meanwhile);
  } catch (const OutOfTime&) {
    // A compiler is slow with no fault, and so is a call that is invalid on purpose.
    const bool compiles = examiner.builds_graphs() || examiner.form_cost() > 0;
    if (&examiner == examiner_.get() && (!compiles || workbench_.generator().promise.is_kernels()))
      campaign_.note_unfinished_call();
    throw;
  }
  for (std::size_t i = 0; i < batch.size(); ++i) {
    if (scheduler != nullptr) scheduler->settle(batch[i], exams[i]);
    campaign_.count(batch[i], exams[i]);
  }
  for (std::size_t i = 0; i < batch.size(); ++i) {
    const auto past = [&] {
      Recent recent = examiner.recent();
      retire({batch.begin(), batch.begin() + static_cast<std::ptrdiff_t>(i)}, exams, recent);
      return recent.history();
    };
    campaign_.triage_.consider(batch[i].trial, exams[i], triage_examiner, campaign_.is_out_of_time(), past);
    if (examiner.compares() && !batch[i].is_repeat && !is_short_of_time())
      campaign_.changes_.consider(batch[i].trial, exams[i], triage_examiner);
  }
  return exams;
}

std::vector<Exam> Job::run_and_retire(Batch batch, Scheduler* scheduler, Examiner& examiner,
                                      Examiner& triage_examiner) {
  std::vector<Exam> exams = run_batch(batch, scheduler, examiner, triage_examiner);
  retire(std::move(batch), exams, examiner.recent());
  return exams;
}

Explorer::Services Job::services() {
  return {[this](Scheduler& scheduler, Examiner& examiner, Examiner& triage_examiner) {
            return run_and_retire(next_batch(scheduler), &scheduler, examiner, triage_examiner);
          },
          std::bind_front(&Campaign::note_lesson, &campaign_),
          [this] { return campaign_.is_out_of_time() || campaign_.trials_left_ <= 0; }};
}

void Job::keep_large_pace(const std::vector<Exam>& exams) {
  for (std::size_t tier = 0; tier < large_credit_.size(); ++tier) {
    for (const Exam& exam : exams) large_credit_[tier] += exam.cost / 2;
    while (large_credit_[tier] > 0 && !campaign_.is_out_of_time())
      large_credit_[tier] -= try_large(tier == 1);
  }
}

Cost Job::try_large(bool is_huge) {
  const std::vector<const Binding*>& bindings = campaign_.bindings_;
  for (int i = 0; i < kLargeTries; ++i) {
    const Binding& binding = *bindings[large_random_.next() % bindings.size()];
    std::optional<Trial> trial = draw_large_trial(workbench_.generator(), binding, is_huge, large_random_);
    if (!trial || campaign_.trials_left_-- <= 0) continue;
    const Scheduler::Ticket ticket{std::move(*trial)};
    const Exam exam = examiner_->examine_one(ticket.trial);
    campaign_.count(ticket, exam);
    campaign_.triage_.consider(ticket.trial, exam, *triage_examiner_, campaign_.is_out_of_time(), {});
    return exam.cost;
  }
  return kBatchCost;
}

}  // namespace ulpfuzz
