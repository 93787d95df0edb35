#include "engine/replay/kernel_probes.h"

#include <fmt/format.h>

#include "core/base/interrupt.h"
#include "core/base/time_limit.h"
#include "core/program/text.h"
#include "engine/results/merge.h"
#include "engine/trace/as_made.h"
#include "engine/trace/large_cases.h"
#include "engine/trace/likeness.h"
#include "engine/triage/failure.h"
#include "oracles/nearness.h"

namespace ulpfuzz {
namespace {

// This many draws are enough to meet each of three dtypes, even if the kernel refuses most calls.
constexpr int kProbeDraws = 40;
constexpr std::size_t kFewestProbedElements = 4;

// Returns a negative constant that the formula compares an integer with, such as a loss's label to ignore.
std::optional<Extended> marker_in(const Graph& graph) {
  for (int i = 0; i < graph.size(); ++i) {
    const Node& node = graph[{i}];
    for (std::size_t k = 0; node.primitive == Primitive::kEqual && k < 2; ++k) {
      const Node& constant = graph[node.operands[k]];
      if (constant.primitive == Primitive::kConstant && constant.constant < 0 &&
          graph[node.operands[1 - k]].kind == Kind::kInteger)
        return constant.constant;
    }
  }
  return std::nullopt;
}

bool has_returned(const Observation& observation) { return std::holds_alternative<Returned>(observation); }

Policy with_samples(Policy policy) {
  policy.samples = true;
  return policy;
}

class KernelProber {
 public:
  KernelProber(const Harness& harness, const KernelProbes& probes)
      : probes_(probes),
        generator_(harness.generator),
        executor_(harness.pool.make_executor(with_samples(harness.policy))) {
    generator_.preconditions.size_caps.clear();
  }

  Results run() {
    const TimeLimit limit(probes_.seconds.value_or(std::numeric_limits<double>::infinity()));
    try {
      probe_each_dtype();
    } catch (const OutOfTime&) {
      results_.add_gap(
          {kWholeRun, "the time ended while the kernel's first calls were being made; give more --time"});
    }
    add_triaged(results_, triage_);
    return std::move(results_);
  }

 private:
  void probe_each_dtype() {
    std::map<DType, TestCase> tests;
    double slowest = 0;
    Random random(0);
    // Where the fixed sizes are large, even drawing a case is costly.
    const int draws = generator_.preconditions.grain > kLargestUnrepeated ? kProbeDraws / 5 : kProbeDraws;
    for (int draw = 0; draw < draws && !has_lost_worker_; ++draw) {
      std::optional<TestCase> test = of_new_dtype(tests, draw, random);
      if (!test) continue;
      const double before = seconds_spent();
      probe_large_sizes(*test, tests.empty());
      slowest = std::max(slowest, seconds_spent() - before);
      if (!probes_.has_trials) probe_writes(*test);
      probe_marker(*test);
      tests.emplace(test->drawn.dtype(), std::move(*test));
    }
    for (const auto& [dtype, test] : tests) {
      if (has_time_for_real_sizes(slowest)) probe_real_sizes(test);
    }
  }

  // The check's first large call is made however late it is, since nothing tells more.
  void probe_large_sizes(const TestCase& small, bool is_first) {
    const LargeCases large = large_cases(generator_, small, kLargeExtent);
    for (const TestCase& each : large.tests) {
      if (std::exchange(is_first, false) || !is_late()) {
        probe_large(each);
      } else {
        add_late_gap();
      }
    }
    // A size that stays small because of the user's own limit is not a gap.
    for (const std::string& size :
         !probes_.wants_every_size_large ? std::vector<std::string>{} : large.left_small)
      results_.add_gap(
          {"large sizes", fmt::format("no case has room for {} past {}; narrow the other sizes with --size",
                                      size, kLargeExtent)});
  }

  void add_late_gap() {
    results_.add_gap({"large sizes", "the kernel is too slow to try them within --time"});
  }

  // The real sizes may take half of the time. A count of calls must decide a check, so it gets none.
  [[nodiscard]] bool has_time_for_real_sizes(double seconds_of_large) const {
    constexpr double kSlowdown = 32;
    return probes_.seconds && triage_.findings().empty() &&
           seconds_spent() + kSlowdown * seconds_of_large < *probes_.seconds / 2;
  }

  // The kernel has already run on large sizes, so one that it refuses here is no gap.
  void probe_real_sizes(const TestCase& small) {
    const LargeCases real = large_cases(generator_, small, kRealExtent);
    if (!real.tests.empty()) triage_if_wrong(real.tests.front(), evaluate_large(real.tests.front()));
  }

  Observation observe(const Program& program, std::size_t target = 0) {
    executor_->target(target).submit({&program});
    return std::move(executor_->target(target).collect().front().observation);
  }

  // Returns a small case that has ordinary values, that the kernel accepts, and whose dtype is not in
  // `tests`.
  std::optional<TestCase> of_new_dtype(const std::map<DType, TestCase>& tests, int draw, Random& random) {
    const Binding& binding = *generator_.bindings[draw % generator_.bindings.size()];
    std::optional<TestCase> test = draw_case(generator_, binding, Length::kShort, random);
    if (!test || tests.contains(test->drawn.dtype())) return std::nullopt;
    if (draw > 0 && is_late()) {
      add_late_gap();
      return std::nullopt;
    }
    test = with_varied_values(generator_, test->binding(), test->drawn.choices);
    const auto has_elements = [](const Input& each) { return each.tensor->count() > 0; };
    if (!test || !std::ranges::all_of(test->drawn.inputs, has_elements) ||
        (static_cast<std::size_t>(test->drawn.elements()) < kFewestProbedElements && 2 * draw <= kProbeDraws))
      return std::nullopt;
    const Observation observation = observe(test->program);
    // The search reports crashes and hangs, and each of them costs a worker or the whole timeout.
    has_lost_worker_ = has_ended_worker(observation);
    return has_returned(observation) ? test : std::nullopt;
  }

  [[nodiscard]] std::optional<TestCase> without_twin(const TestCase& test, const Binding& binding) const {
    Case plain = test.drawn;
    plain.twin = {};
    return prepare(plain, formula_of(plain, generator_.dialect()), binding, generator_.catalog);
  }

  // Returns the case as a call of the user's reference, or of the API that the kernel is compared with.
  [[nodiscard]] std::optional<TestCase> of_reference(const TestCase& test) const {
    const Binding* own = generator_.preconditions.reference;
    for (const Binding* each :
         own != nullptr ? std::vector{own} : plain_bindings(probes_.like, generator_.catalog)) {
      if (each->op != &test.op()) continue;
      if (auto made = without_twin(test, *each)) return made;
    }
    return std::nullopt;
  }

  // `left_in` returns the index of the result that a call leaves in an operand, or one of these two values.
  static constexpr int kUnchanged = -1;
  static constexpr int kOther = -2;
  int left_in(Program program, int operand) {
    program.results.push_back(operand);
    const Observation observation = observe(program);
    const auto* returned = std::get_if<Returned>(&observation);
    if (returned == nullptr || returned->outputs.empty() ||
        returned->outputs.back() == *program.operands[operand].tensor)
      return kUnchanged;
    const auto same = std::ranges::find(returned->outputs, returned->outputs.back());
    return same + 1 == returned->outputs.end() ? kOther : static_cast<int>(same - returned->outputs.begin());
  }

  // A write by the reference is judged only if it is a result that the kernel leaves in the same argument.
  void probe_writes(const TestCase& test) {
    const std::optional<TestCase> reference = of_reference(test);
    const std::optional<TestCase> kernel = without_twin(test, test.binding());
    for (int i = 0; reference && kernel && i < std::ssize(test.drawn.inputs); ++i) {
      const int wanted = left_in(reference->program, i);
      if (wanted == kUnchanged || (wanted != kOther && left_in(kernel->program, i) == wanted)) continue;
      results_.add_gap(
          {test.drawn.inputs[i].name,
           wanted == kOther
               ? "the reference writes to this argument, which is judged only if both functions return it"
               : "the reference leaves a result in this argument, and the kernel does not"});
    }
  }

  // The user has promised that the marker is never a label, so mishandling it is a gap and not a finding.
  void probe_marker(const TestCase& test) {
    const std::optional<Extended> marker =
        test.op().is_partial ? marker_in(test.formula.graph) : std::nullopt;
    for (std::size_t i = 0; marker && i < test.drawn.inputs.size(); ++i) {
      std::vector<SharedTensor> tensors = test.drawn.tensors();
      if (kind_of(tensors[i]->dtype) != Kind::kInteger || *marker < format_of(tensors[i]->dtype).lowest)
        continue;
      Tensor marked = *tensors[i];
      marked.set(0, {*marker});
      tensors[i] = std::make_shared<const Tensor>(std::move(marked));
      const TestCase changed = with_inputs(test, tensors);
      const std::optional<TestCase> reference = of_reference(changed);
      if (!reference || !std::holds_alternative<Returned>(observe(reference->program))) continue;
      const Evaluation evaluation = executor_->execute_one(changed);
      if (!evaluation.fails() && std::holds_alternative<Returned>(evaluation.observations.front()) &&
          !evaluation.judgements.front().is_inconclusive)
        continue;
      results_.add_gap(
          {test.drawn.inputs[i].name, fmt::format("the reference treats the value {0} apart and the kernel "
                                                  "does not; to judge that, add 'or {0}' to it in --args",
                                                  static_cast<double>(*marker))});
    }
  }

  // The user's reference runs only if the result does not pass alone. Returns nothing where the reference
  // errs in the same way, which is no evidence against the kernel.
  std::optional<Judgement> judge_large(const TestCase& test, const Observation& observation,
                                       std::size_t target) {
    const auto* returned = std::get_if<Returned>(&observation);
    const std::optional<TestCase> reference = returned == nullptr ? std::nullopt : of_reference(test);
    if (!reference) return Judgement{};
    Policy policy = executor_->policy();
    policy.oracles = {OracleName::kReference};
    policy.targets = {executor_->infos()[target]};
    Judgement alone = judge(test, {observation}, policy, Precision::kExtended).judgements.front();
    if (alone.is_judged() && !alone.fails()) return alone;
    policy.has_control = true;
    policy.targets.push_back(policy.targets.front());
    const Evaluation both =
        judge(test, {observation, observe(reference->program, target)}, policy, Precision::kExtended);
    const auto* own = std::get_if<Returned>(&both.observations.back());
    if (own != nullptr && both.judgements.back().fails() && are_near(returned->outputs, own->outputs))
      return std::nullopt;
    return both.judgements.front();
  }

  Evaluation evaluate_large(const TestCase& test) {
    Evaluation evaluation = test.drawn.twin ? executor_->execute_one(test) : Evaluation{};
    for (std::size_t i = evaluation.observations.size(); i < executor_->infos().size(); ++i) {
      const Observation& observation = evaluation.observations.emplace_back(observe(test.program, i));
      evaluation.judgements.push_back(judge_large(test, observation, i).value_or(Judgement{{}, 1, 1}));
    }
    return evaluation;
  }

  // A crash or a hang at such a size may only be the kernel's limit, which the search would have to confirm.
  static bool is_wrong(const Evaluation& evaluation) {
    return std::ranges::all_of(evaluation.observations, has_returned) && evaluation.fails();
  }

  // Reports the call on values with a short period if it is wrong there too, since its reproducer is shorter.
  bool triage_if_wrong(const TestCase& test, const Evaluation& evaluation) {
    if (!is_wrong(evaluation)) return false;
    Failure failure = worst_failure(test, evaluation).value();
    if (std::optional<TestCase> shorter =
            is_late() ? std::nullopt : with_period(generator_, test, kShortPeriod)) {
      shorter->origin = test.origin;
      const Evaluation again = evaluate_large(*shorter);
      if (is_wrong(again)) failure = worst_failure(*shorter, again).value();
    }
    triage_.triage(failure, *executor_, AsGiven{.has_settled_trigger = false});
    return true;
  }

  void probe_large(const TestCase& test) {
    const Evaluation evaluation = evaluate_large(test);
    if (triage_if_wrong(test, evaluation)) return;
    for (std::size_t i = 0; i < evaluation.judgements.size(); ++i) {
      if (evaluation.judgements[i].is_judged()) continue;
      const Observation& observation = evaluation.observations[i];
      results_.add_gap(
          {"large sizes",
           fmt::format("with an input of shape {}, {}", tuple_text(test.drawn.inputs.front().tensor->shape),
                       has_returned(observation) ? "the result could not be decided"
                                                 : "it " + ending_text(observation))});
    }
  }

  // The probes share the time of the search. A count of calls must decide a check, so it has no such limit.
  [[nodiscard]] bool is_late() const {
    if (interrupted()) throw Interrupted{};
    return probes_.seconds && seconds_spent() > *probes_.seconds;
  }

  [[nodiscard]] double seconds_spent() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  }

  const KernelProbes& probes_;
  Generator generator_;
  std::unique_ptr<Executor> executor_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  Triage triage_{generator_};
  Results results_;
  bool has_lost_worker_ = false;
};

}  // namespace

Results probe_kernel(const Harness& harness, const KernelProbes& probes) {
  return KernelProber(harness, probes).run();
}

}  // namespace ulpfuzz
