#include "engine/search/examiner.h"

#include <algorithm>
#include <deque>

#include "engine/call/text.h"

namespace ulpfuzz {
namespace {

// Measured with PyTorch on a CPU.
constexpr Cost kCallCost = 50;
constexpr Cost kRunCost = 60;
constexpr Cost kHangCost = 5'000'000;
constexpr std::int64_t kBytesPerCost = 200;
constexpr std::int64_t kMadeBytesPerCost = 1000;
constexpr std::int64_t kStepsPerCost = 8;
constexpr std::int64_t kMostFormsInCall = 4;
// A worker keeps the code of every form, at up to a megabyte and a dozen mappings each.
constexpr std::size_t kMostKeptForms = 400;

Cost cost_of(const Observation& observation, const TargetInfo& target, bool is_hurried) {
  if (std::holds_alternative<TimedOut>(observation)) return is_hurried ? kHangCost / 8 : kHangCost;
  if (has_ended_worker(observation)) return start_cost_of(target);
  const auto* refused = std::get_if<Unsupported>(&observation);
  Cost cost = refused != nullptr && refused->message == kOutOfTime ? kHangCost / 5 : 0;
  if (const auto* returned = std::get_if<Returned>(&observation)) {
    for (const Tensor& output : returned->outputs)
      cost += is_uniform(output) ? output.count() / kBytesPerCost : output.count() / kStepsPerCost;
  }
  return cost;
}

// Only small outputs, since a whole batch of them is held at once.
void compute_ahead(Truth& truth, const Trial& trial, const Profile& profile) {
  constexpr std::int64_t kLargestAhead = 4096;
  for (const Output& output : trial.formula.outputs) {
    const std::int64_t count = element_count(output.shape);
    if (count > 0 && count <= kLargestAhead && trial.drawn.elements() <= kLargestAhead)
      truth.of(output.truth, profile);
  }
}

std::size_t hash_of_forms(const std::vector<const Call*>& calls) {
  std::size_t hash = 0;
  for (const Call* call : calls) hash = hash * 31 + hash_of_form(*call);
  return hash;
}

void set_twins_apart(Observation& observation, const Call& call) {
  auto* returned = std::get_if<Returned>(&observation);
  if (returned == nullptr || std::ssize(returned->outputs) <= call.twin_count) return;
  const auto first = returned->outputs.end() - call.twin_count;
  returned->twins.assign(std::make_move_iterator(first), std::make_move_iterator(returned->outputs.end()));
  returned->outputs.erase(first, returned->outputs.end());
}

}  // namespace

bool Exam::ended_worker() const { return std::ranges::any_of(observations, has_ended_worker); }

bool Exam::is_unanimous() const {
  const auto* first = std::get_if<Returned>(&observations.front());
  return first != nullptr &&
         std::all_of(observations.begin() + 1, observations.end(), [&](const Observation& each) {
           const auto* returned = std::get_if<Returned>(&each);
           return returned != nullptr && returned->outputs == first->outputs;
         });
}

bool Exam::is_undecided() const {
  return std::ranges::all_of(judgements,
                             [](const Judgement& each) { return each.elements > 0 && !each.is_judged(); });
}

bool Exam::fails() const {
  return std::any_of(judgements.begin(), judgements.end(),
                     [](const Judgement& each) { return each.fails(); });
}

Cost least_cost(const Trial& trial) {
  Cost cost = kCallCost + (trial.is_refill ? 0 : kDrawCost) + (trial.call.runs - 1) * kRunCost +
              trial.formula.graph.size() + trial.call.made_bytes / kMadeBytesPerCost;
  for (const Buffer& buffer : trial.call.buffers) cost += std::ssize(buffer.tensor->bytes) / kBytesPerCost;
  return cost;
}

std::size_t hash_of_form(const Call& call) {
  std::string form = call.definitions;
  for (const Step& step : call.steps) form += step_text(call, step, "");
  for (const Buffer& buffer : call.buffers) {
    form += tuple_text(buffer.tensor->shape) + tuple_text(buffer.layout.strides) +
            std::string(name_of(buffer.tensor->dtype));
  }
  return std::hash<std::string>{}(form);
}

Cost cost_of_form(const Call& call, Cost form_cost) {
  return form_cost * std::min(std::max<std::int64_t>(call.runs, std::ssize(call.steps)), kMostFormsInCall);
}

Examiner::Examiner(std::vector<std::unique_ptr<Target>> targets, const std::vector<OracleName>& oracles)
    : targets_(std::move(targets)),
      oracles_(make_oracles(oracles)),
      uses_reference_(is_chosen(OracleName::kReference, oracles)) {
  for (const auto& target : targets_) {
    infos_.push_back(&target->info());
    form_cost_ = std::max(form_cost_, target->info().setup.form_cost);
    start_cost_ = std::max(start_cost_, start_cost_of(target->info()));
  }
}

bool Examiner::builds_graphs() const {
  return std::ranges::any_of(infos_, [](const TargetInfo* each) { return each->setup.builds_graphs; });
}

bool Examiner::would_compile(const Trial& trial) const {
  return (builds_graphs() || form_cost_ > 0) && !compiled_.contains(hash_of_form(trial.call));
}

void Examiner::refresh() {
  for (const auto& target : targets_) target->refresh();
  if (form_cost_ > 0) compiled_.clear();
}

void Examiner::hurry(bool is_hurried) {
  for (const auto& target : targets_) target->hurry(is_hurried);
  is_hurried_ = is_hurried;
}

void Examiner::charge_forms(const std::vector<const Call*>& calls, std::vector<Exam>& exams) {
  if (builds_graphs() && compiled_.insert(hash_of_forms(calls)).second) {
    for (Exam& exam : exams) exam.cost += kCompileCost;
  }
  if (builds_graphs() || form_cost_ == 0) return;
  for (std::size_t i = 0; i < calls.size(); ++i) {
    exams[i].was_compiled = compiled_.insert(hash_of_form(*calls[i])).second;
    if (exams[i].was_compiled) exams[i].cost += cost_of_form(*calls[i], form_cost_);
  }
  if (compiled_.size() > kMostKeptForms) refresh();
}

std::vector<Exam> Examiner::examine(const std::vector<const Trial*>& trials, Depth depth,
                                    const std::function<void()>& meanwhile) {
  const auto is_alone = [](const Trial* trial) { return trial->history.empty(); };
  if (std::ranges::all_of(trials, is_alone)) return examine_batch(trials, depth, meanwhile);
  if (meanwhile) meanwhile();
  std::vector<Exam> exams;
  exams.reserve(trials.size());
  for (const Trial* trial : trials) {
    exams.push_back(is_alone(trial) ? std::move(examine_batch({trial}, depth, {}).front())
                                    : examine_after_history(*trial));
  }
  return exams;
}

Exam Examiner::examine_after_history(const Trial& trial) {
  std::vector<const Call*> calls;
  Cost cost = start_cost_;
  for (const auto& each : trial.history) {
    calls.push_back(&each->call);
    cost += least_cost(*each);
  }
  calls.push_back(&trial.call);
  refresh();
  std::vector<Observation> observations;
  for (const auto& target : targets_) {
    target->submit(calls);
    std::vector<Run> runs = target->collect();
    const auto last = std::find_if(runs.begin(), runs.end() - 1, [](const Run& each) {
      return std::holds_alternative<Crashed>(each.observation);
    });
    observations.push_back(std::move(last->observation));
  }
  refresh();
  Exam exam = assess(trial, std::move(observations), Depth::kWide);
  exam.cost += cost;
  return exam;
}

std::vector<Exam> Examiner::examine_batch(const std::vector<const Trial*>& trials, Depth depth,
                                          const std::function<void()>& meanwhile) {
  std::vector<const Call*> calls;
  calls.reserve(trials.size());
  for (const Trial* trial : trials) calls.push_back(&trial->call);
  for (const auto& target : targets_) target->submit(calls);
  if (meanwhile) meanwhile();
  std::deque<Truth> truths;
  for (const Trial* trial : trials) {
    Truth& truth = truths.emplace_back(*trial, depth);
    if (uses_reference_ && !infos_.empty() && !trial->drawn.near_miss)
      compute_ahead(truth, *trial, infos_.front()->profile);
  }
  std::vector<Exam> exams(trials.size());
  for (const auto& target : targets_) {
    auto exam = exams.begin();
    for (Run& run : target->collect()) {
      exam->observations.push_back(std::move(run.observation));
      exam->features.insert(exam->features.end(), run.features.begin(), run.features.end());
      ++exam;
    }
  }
  for (std::size_t i = 0; i < trials.size(); ++i, truths.pop_front())
    ask_oracles(*trials[i], truths.front(), exams[i]);
  charge_forms(calls, exams);
  return exams;
}

void Examiner::ask_oracles(const Trial& trial, Truth& truth, Exam& exam) const {
  for (Observation& observation : exam.observations) set_twins_apart(observation, trial.call);
  truth.aim_samples(exam.observations);
  exam.judgements.resize(targets_.size());
  for (const auto& oracle : oracles_) {
    if (!trial.drawn.near_miss || !oracle->needs_valid_call())
      oracle->judge({trial, infos_, exam.observations, truth}, exam.judgements);
  }
  exam.plan = trial.drawn.plan();
  if (exam.plan != Plan::kNearMiss && (trial.is_recorded || (compares() && !exam.is_unanimous()))) {
    for (std::size_t i = 0; i < infos_.size(); ++i)
      exam.accuracies.push_back(accuracy_of(trial, exam.observations[i], infos_[i]->profile, truth));
  }
  exam.elements = trial.drawn.elements();
  exam.large_elements = trial.drawn.tiling ? trial.drawn.tiling->most_elements : 0;
  exam.cost = least_cost(trial) + truth.work() / kStepsPerCost;
  for (std::size_t i = 0; i < infos_.size(); ++i)
    exam.cost += cost_of(exam.observations[i], *infos_[i], is_hurried_);
}

Exam Examiner::assess(const Trial& trial, std::vector<Observation> observations, Depth depth) const {
  Exam exam{std::move(observations)};
  Truth truth(trial, depth);
  ask_oracles(trial, truth, exam);
  return exam;
}

Exam Examiner::confirm(const Trial& trial) {
  refresh();
  Exam exam = std::move(examine({&trial}, Depth::kPrecise).front());
  exam.cost += start_cost_;
  return exam;
}

}  // namespace ulpfuzz
