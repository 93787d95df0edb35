#include "engine/run/executor.h"

#include <algorithm>
#include <deque>

#include "core/program/text.h"

namespace ulpfuzz {
namespace {

// These costs were measured with PyTorch on a CPU.
constexpr Cost kCallCost = 50;
constexpr Cost kRunCost = 60;
constexpr Cost kHangCost = 5'000'000;
constexpr std::int64_t kBytesPerCost = 200;
constexpr std::int64_t kMadeBytesPerCost = 1000;
constexpr std::int64_t kStepsPerCost = 8;
constexpr std::int64_t kMostCompilesOfProgram = 4;
// A worker keeps the code of every program that it compiles, at up to a megabyte and a dozen mappings each.
constexpr std::size_t kMostCompiledPrograms = 400;

// The cost of a new worker and its cold first call. On a CPU that is a fork. The figure for a device is an
// estimate, of a context and the start of the vendor's libraries.
Cost start_cost_of(const TargetInfo& target) { return target.is_on_cpu() ? 50'000 : 500'000; }

Cost cost_of(const Observation& observation, const TargetInfo& target, bool is_short) {
  if (std::holds_alternative<TimedOut>(observation)) return is_short ? kHangCost / 8 : kHangCost;
  if (has_ended_worker(observation)) return start_cost_of(target);
  const auto* refused = std::get_if<Unsupported>(&observation);
  Cost cost = refused != nullptr && refused->message == kOutOfTime ? kHangCost / 5 : 0;
  if (const auto* returned = std::get_if<Returned>(&observation)) {
    for (const Tensor& output : returned->outputs)
      cost += is_uniform(output) ? output.count() / kBytesPerCost : output.count() / kStepsPerCost;
  }
  return cost;
}

// Computes the reference while the targets run. It skips large outputs, since a whole batch is held at once.
void compute_ahead(ReferenceValues& reference, const TestCase& test, const Profile& profile) {
  constexpr std::int64_t kLargestAhead = 4096;
  for (const Output& output : test.formula.outputs) {
    const std::int64_t count = element_count(output.shape);
    if (count > 0 && count <= kLargestAhead && test.drawn.elements() <= kLargestAhead &&
        !reference.is_screened(output.reference))
      reference.of(output.reference, profile);
  }
}

std::vector<const Program*> programs_of(const std::vector<const TestCase*>& tests) {
  std::vector<const Program*> programs;
  programs.reserve(tests.size());
  for (const TestCase* test : tests) programs.push_back(&test->program);
  return programs;
}

std::size_t batch_compile_key(const std::vector<const Program*>& programs) {
  std::size_t hash = 0;
  for (const Program* program : programs) hash = hash * 31 + compile_key(*program);
  return hash;
}

void set_twins_apart(Observation& observation, const Program& program) {
  auto* returned = std::get_if<Returned>(&observation);
  if (returned == nullptr || std::ssize(returned->outputs) <= program.twin_count) return;
  const auto first = returned->outputs.end() - program.twin_count;
  returned->twins.assign(std::make_move_iterator(first), std::make_move_iterator(returned->outputs.end()));
  returned->outputs.erase(first, returned->outputs.end());
}

}  // namespace

Cost least_cost(const TestCase& test) {
  Cost cost = kCallCost + (test.is_resampled ? 0 : kDrawCost) + (test.program.runs - 1) * kRunCost +
              test.formula.graph.size() + test.program.made_bytes / kMadeBytesPerCost;
  for (const Operand& operand : test.program.operands)
    cost += std::ssize(operand.tensor->bytes) / kBytesPerCost;
  return cost;
}

Cost cost_to_compile(const Program& program, const Compilation& compilation) {
  if (compilation.is_batched()) return compilation.per_batch_member;
  // A derivative or a twin has several functions to compile.
  return compilation.per_program *
         std::min(std::max<std::int64_t>(program.runs, std::ssize(program.steps)), kMostCompilesOfProgram);
}

Executor::Executor(std::vector<std::unique_ptr<Target>> targets, Policy policy)
    : targets_(std::move(targets)), policy_(std::move(policy)) {
  policy_.targets.clear();
  for (const auto& target : targets_) {
    policy_.targets.push_back(&target->info());
    compilation_.include(target->info().setup.compilation);
    start_cost_ = std::max(start_cost_, start_cost_of(target->info()));
  }
}

void Executor::charge(const TestCase& test, const ReferenceValues& reference, Evaluation& evaluation) const {
  evaluation.cost = least_cost(test) + reference.work() / kStepsPerCost;
  for (std::size_t i = 0; i < targets_.size(); ++i)
    evaluation.cost += cost_of(evaluation.observations[i], *infos()[i], has_short_timeout_);
}

bool Executor::would_compile(const TestCase& test) const {
  return !compilation_.is_free() && !compiled_.contains(compile_key(test.program));
}

void Executor::refresh() {
  for (const auto& target : targets_) target->refresh();
  if (compilation_.per_program > 0) compiled_.clear();
}

void Executor::use_short_timeout(bool is_short) {
  for (const auto& target : targets_) target->use_short_timeout(is_short);
  has_short_timeout_ = is_short;
}

void Executor::charge_compiles(const std::vector<const Program*>& programs,
                               std::vector<Evaluation>& evaluations) {
  if (compilation_.is_batched() && compiled_.insert(batch_compile_key(programs)).second) {
    for (Evaluation& evaluation : evaluations) evaluation.cost += compilation_.per_batch_member;
  }
  if (compilation_.is_batched() || compilation_.per_program == 0) return;
  for (std::size_t i = 0; i < programs.size(); ++i) {
    evaluations[i].was_compiled = compiled_.insert(compile_key(*programs[i])).second;
    if (evaluations[i].was_compiled) evaluations[i].cost += cost_to_compile(*programs[i], compilation_);
  }
  if (compiled_.size() > kMostCompiledPrograms) refresh();
}

std::vector<Evaluation> Executor::execute(const std::vector<const TestCase*>& tests, Precision precision) {
  const auto is_alone = [](const TestCase* test) { return test->history.empty(); };
  if (std::ranges::all_of(tests, is_alone)) return execute_batch(tests, precision);
  std::vector<Evaluation> evaluations;
  evaluations.reserve(tests.size());
  for (const TestCase* test : tests) {
    evaluations.push_back(is_alone(test) ? std::move(execute_batch({test}, precision).front())
                                         : execute_after_history(*test));
  }
  return evaluations;
}

Evaluation Executor::execute_after_history(const TestCase& test) {
  std::vector<const Program*> programs;
  Cost cost = start_cost_;
  for (const auto& each : test.history) {
    programs.push_back(&each->program);
    cost += least_cost(*each);
  }
  programs.push_back(&test.program);
  refresh();
  std::vector<Observation> observations;
  for (const auto& target : targets_) {
    target->submit(programs);
    std::vector<Run> runs = target->collect();
    const auto last = std::find_if(runs.begin(), runs.end() - 1, [](const Run& each) {
      return std::holds_alternative<Crashed>(each.observation);
    });
    observations.push_back(std::move(last->observation));
  }
  refresh();
  for (Observation& observation : observations) set_twins_apart(observation, test.program);
  ReferenceValues reference(test, Precision::kExtended);
  Evaluation evaluation = judge(test, std::move(observations), policy_, reference);
  charge(test, reference, evaluation);
  evaluation.cost += cost;
  return evaluation;
}

void Executor::submit(const std::vector<const TestCase*>& tests) {
  for (const auto& target : targets_) target->submit(programs_of(tests));
}

std::vector<Evaluation> Executor::collect(const std::vector<const TestCase*>& tests) {
  std::vector<Evaluation> evaluations(tests.size());
  for (const auto& target : targets_) {
    auto evaluation = evaluations.begin();
    for (Run& run : target->collect()) {
      evaluation->observations.push_back(std::move(run.observation));
      evaluation->features.insert(evaluation->features.end(), run.features.begin(), run.features.end());
      evaluation->comparisons.insert(evaluation->comparisons.end(), run.comparisons.begin(),
                                     run.comparisons.end());
      if (minds_clock_ && run.features.empty()) evaluation->cost += run.microseconds;
      ++evaluation;
    }
  }
  return evaluations;
}

void Executor::evaluate_one(const TestCase& test, ReferenceValues& reference, Evaluation& evaluation) const {
  Features features = std::move(evaluation.features);
  std::vector<Compared> comparisons = std::move(evaluation.comparisons);
  const Cost by_clock = evaluation.cost;
  for (Observation& observation : evaluation.observations) set_twins_apart(observation, test.program);
  evaluation = judge(test, std::move(evaluation.observations), policy_, reference);
  evaluation.features = std::move(features);
  evaluation.comparisons = std::move(comparisons);
  charge(test, reference, evaluation);
  evaluation.cost = std::max(evaluation.cost, by_clock);
}

void Executor::evaluate(const std::vector<const TestCase*>& tests, std::vector<Evaluation>& evaluations) {
  for (std::size_t i = 0; i < tests.size(); ++i) {
    ReferenceValues reference(*tests[i], Precision::kExtended, policy_.samples);
    evaluate_one(*tests[i], reference, evaluations[i]);
  }
  charge_compiles(programs_of(tests), evaluations);
}

std::vector<Evaluation> Executor::execute_batch(const std::vector<const TestCase*>& tests,
                                                Precision precision) {
  submit(tests);
  std::deque<ReferenceValues> references;
  for (const TestCase* test : tests) {
    ReferenceValues& reference = references.emplace_back(*test, precision, policy_.samples);
    if (policy_.uses(OracleName::kReference) && !targets_.empty() && test->drawn.plan() != Plan::kNearMiss)
      compute_ahead(reference, *test, infos().front()->profile);
  }
  std::vector<Evaluation> evaluations = collect(tests);
  for (std::size_t i = 0; i < tests.size(); ++i, references.pop_front())
    evaluate_one(*tests[i], references.front(), evaluations[i]);
  charge_compiles(programs_of(tests), evaluations);
  return evaluations;
}

Evaluation Executor::confirm(const TestCase& test) {
  refresh();
  Evaluation evaluation = std::move(execute({&test}, Precision::kMultiprecision).front());
  evaluation.cost += start_cost_;
  return evaluation;
}

}  // namespace ulpfuzz
