#include "engine/app/kernel_probes.h"

#include <fmt/format.h>

#include "engine/call/interrupt.h"
#include "engine/call/text.h"
#include "engine/call/time_limit.h"
#include "engine/check/large_cases.h"
#include "engine/check/likeness.h"
#include "engine/record/as_made.h"
#include "engine/triage/cause.h"
#include "engine/triage/investigation.h"
#include "oracles/nearness.h"

namespace ulpfuzz {
namespace {

// Enough to meet each of three dtypes, and a call that a choosy kernel takes.
constexpr int kProbeDraws = 40;
constexpr std::size_t kFewestProbedElements = 4;

// A negative constant that the formula compares an integer with, as a loss does with the label to ignore.
std::optional<Wide> marker_in(const Graph& graph) {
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

class KernelProber {
 public:
  KernelProber(const Workbench& workbench, const Options& options)
      : options_(options),
        generator_(workbench.generator()),
        examiner_(workbench.make_examiner()),
        bindings_(workbench.selected()) {
    generator_.promise.size_caps.clear();
  }

  Report run() {
    const TimeLimit limit(options_.seconds.value_or(std::numeric_limits<double>::infinity()));
    try {
      probe_each_dtype();
    } catch (const OutOfTime&) {
      found_.add_gap(
          {kWholeRun, "the time ended while the kernel's first calls were being made; give more --time"});
    }
    return std::move(found_);
  }

 private:
  void probe_each_dtype() {
    for (const Trial& trial : one_of_each_dtype()) {
      probe_writes(trial);
      probe_marker(trial);
      const LargeCases large = large_cases(generator_, trial);
      for (const Trial& each : large.trials) probe_large(each);
      // A limit that the user has set is part of the question.
      for (const std::string& size :
           options_.given.contains("max-elements") || options_.kernel.arguments.empty()
               ? std::vector<std::string>{}
               : large.left_small)
        found_.add_gap(
            {"large sizes", fmt::format("no case has room for {} past {}; narrow the other sizes with --size",
                                        size, kLargeExtent)});
    }
  }

  Observation observe(const Call& call, std::size_t target = 0) {
    examiner_->target(target).submit({&call});
    return std::move(examiner_->target(target).collect().front().observation);
  }

  // Small cases with ordinary values, that the kernel takes.
  std::vector<Trial> one_of_each_dtype() {
    std::map<DType, Trial> trials;
    Random random(0);
    for (int draw = 0; draw < kProbeDraws && !is_late(); ++draw) {
      std::optional<Trial> trial =
          draw_trial(generator_, *bindings_[draw % bindings_.size()], Length::kShort, random);
      if (trial && !trials.contains(trial->drawn.dtype()))
        trial = with_varied_values(generator_, trial->binding(), trial->drawn.choices);
      if (!trial || trials.contains(trial->drawn.dtype())) continue;
      const bool is_roomy = std::ranges::all_of(trial->drawn.inputs,
                                                [](const Input& each) { return each.tensor->count() > 0; }) &&
                            (static_cast<std::size_t>(trial->drawn.elements()) >= kFewestProbedElements ||
                             2 * draw > kProbeDraws);
      if (!is_roomy) continue;
      const Observation ending = observe(trial->call);
      // The search reports these, and each costs a worker or the whole patience.
      if (std::holds_alternative<TimedOut>(ending) || std::holds_alternative<Crashed>(ending)) break;
      if (std::holds_alternative<Returned>(ending)) trials.emplace(trial->drawn.dtype(), std::move(*trial));
    }
    std::vector<Trial> list;
    for (auto& [dtype, trial] : trials) list.push_back(std::move(trial));
    return list;
  }

  // The same case as a call of the user's reference, or of the API that the kernel is like.
  [[nodiscard]] std::optional<Trial> of_reference(const Trial& trial) const {
    const Binding* own = generator_.promise.reference;
    for (const Binding* each :
         own != nullptr ? std::vector{own} : plain_bindings(options_.kernel.like, generator_.catalog)) {
      if (each->op != &trial.op()) continue;
      Case plain = trial.drawn;
      plain.twin = {};
      if (auto made = prepare(plain, formula_of(plain, generator_.dialect()), *each, generator_.catalog))
        return made;
    }
    return std::nullopt;
  }

  // What a call leaves in one argument: nothing new, one of its results, or something else.
  static constexpr int kUnchanged = -1;
  static constexpr int kOther = -2;
  int left_in(Call call, int buffer) {
    call.results.push_back(buffer);
    const Observation ending = observe(call);
    const auto* returned = std::get_if<Returned>(&ending);
    if (returned == nullptr || returned->outputs.empty() ||
        returned->outputs.back() == *call.buffers[buffer].tensor)
      return kUnchanged;
    const auto same = std::ranges::find(returned->outputs, returned->outputs.back());
    return same + 1 == returned->outputs.end() ? kOther : static_cast<int>(same - returned->outputs.begin());
  }

  // What the reference writes is judged only as a result that the kernel leaves in the same place.
  void probe_writes(const Trial& trial) {
    const std::optional<Trial> reference = of_reference(trial);
    Case plain = trial.drawn;
    plain.twin = {};
    const std::optional<Trial> kernel =
        prepare(plain, formula_of(plain, generator_.dialect()), trial.binding(), generator_.catalog);
    for (int i = 0; reference && kernel && i < std::ssize(trial.drawn.inputs); ++i) {
      const int wanted = left_in(reference->call, i);
      if (wanted == kUnchanged || (wanted != kOther && left_in(kernel->call, i) == wanted)) continue;
      found_.add_gap(
          {trial.drawn.inputs[i].name,
           wanted == kOther
               ? "the reference writes to this argument, which is judged only if both functions return it"
               : "the reference leaves a result in this argument, and the kernel does not"});
    }
  }

  // The user has promised other labels, so a miss is no finding.
  void probe_marker(const Trial& trial) {
    const std::optional<Wide> marker = trial.op().is_partial ? marker_in(trial.formula.graph) : std::nullopt;
    for (std::size_t i = 0; marker && i < trial.drawn.inputs.size(); ++i) {
      std::vector<SharedTensor> tensors = trial.drawn.tensors();
      if (kind_of(tensors[i]->dtype) != Kind::kInteger || *marker < range_of(tensors[i]->dtype).low) continue;
      Tensor marked = *tensors[i];
      marked.set(0, {*marker});
      tensors[i] = std::make_shared<const Tensor>(std::move(marked));
      const Trial changed = with_inputs(trial, tensors);
      const std::optional<Trial> reference = of_reference(changed);
      if (!reference || !std::holds_alternative<Returned>(observe(reference->call))) continue;
      const Exam exam = examiner_->examine_one(changed);
      if (!exam.fails() && std::holds_alternative<Returned>(exam.observations.front()) &&
          !exam.judgements.front().has_doubt)
        continue;
      found_.add_gap(
          {trial.drawn.inputs[i].name, fmt::format("the reference treats the value {} apart and the kernel "
                                                   "does not, but --args leaves that value out",
                                                   static_cast<double>(*marker))});
    }
  }

  // All of the result is held to the reference's own, and the formula decides where those differ most.
  void judge_large(const Trial& trial, std::size_t target, Exam& exam) {
    const auto* returned = std::get_if<Returned>(&exam.observations[target]);
    const std::optional<Trial> reference = returned == nullptr ? std::nullopt : of_reference(trial);
    if (!reference) return;
    const std::vector<Observation> both = {*returned, observe(reference->call, target)};
    const Profile& profile = examiner_->infos()[target]->profile;
    Truth truth(trial, Depth::kWide);
    truth.aim_samples(both);
    Judgement& judgement = exam.judgements[target];
    judge_by_formula(trial, std::get<Returned>(both.front()), profile, truth, judgement);
    const auto* own = std::get_if<Returned>(&both.back());
    if (own == nullptr || !judgement.fails()) return;
    Judgement of_own;
    judge_by_formula(trial, *own, profile, truth, of_own);
    if (of_own.fails() && are_near(returned->outputs, own->outputs)) judgement = {{}, 1, 1};
  }

  void probe_large(const Trial& trial) {
    if (is_late()) return found_.add_gap({"large sizes", "the kernel is too slow to try them within --time"});
    const std::size_t targets = examiner_->infos().size();
    Exam exam{{}, std::vector<Judgement>(targets)};
    for (std::size_t i = 0; i < targets && !trial.drawn.twin; ++i) {
      exam.observations.push_back(observe(trial.call, i));
      judge_large(trial, i, exam);
    }
    if (trial.drawn.twin) exam = examiner_->examine_one(trial);
    // A crash or a hang at such a size may only be the kernel's limit, which the search would have to
    // confirm.
    const bool has_returned = std::ranges::all_of(
        exam.observations, [](const Observation& each) { return std::holds_alternative<Returned>(each); });
    if (has_returned && exam.fails()) return add_finding(*worst_failure(trial, exam));
    for (std::size_t i = 0; i < targets; ++i) {
      if (exam.judgements[i].is_judged()) continue;
      const bool is_returned = std::holds_alternative<Returned>(exam.observations[i]);
      found_.add_gap({"large sizes", fmt::format("with an input of shape {}, {}",
                                                 tuple_text(trial.drawn.inputs.front().tensor->shape),
                                                 is_returned ? "the result could not be decided"
                                                             : "it " + ending_text(exam.observations[i]))});
    }
  }

  void add_finding(const Failure& failure) {
    const std::string id =
        finding_id(failure.trial, failure.verdict, symptom_key(failure.trial, failure.verdict) + "|probe");
    const auto same = std::ranges::find(found_.findings, id, &Finding::id);
    if (same == found_.findings.end())
      return found_.findings.push_back(make_finding(id, failure, *examiner_, generator_.dialect()));
    same->dtypes.insert(failure.trial.drawn.dtype());
  }

  // The probes share the time of the search. A count of calls must decide a check, so it has no such limit.
  [[nodiscard]] bool is_late() const {
    if (interrupted()) throw Interrupted{};
    return options_.seconds &&
           std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count() >
               *options_.seconds;
  }

  const Options& options_;
  Generator generator_;
  std::unique_ptr<Examiner> examiner_;
  std::vector<const Binding*> bindings_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  Report found_;
};

}  // namespace

Report probe_kernel(const Workbench& workbench, const Options& options) {
  return KernelProber(workbench, options).run();
}

}  // namespace ulpfuzz
