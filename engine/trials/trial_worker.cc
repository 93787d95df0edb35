#include "engine/trials/trial_worker.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "backends/comparison_json.h"
#include "core/base/error.h"
#include "core/program/text.h"
#include "engine/trace/inspection.h"
#include "engine/triage/emitter.h"
#include "engine/trials/trial_inputs.h"

namespace ulpfuzz::trials {
namespace {

using Plan = nlohmann::ordered_json;

// backends/worker/trials.py sets the worker's mark to this while the kernel runs.
constexpr std::int64_t kInKernel = 1;
constexpr std::size_t kLongestMessage = 300;

Plan side_of(const Callable& callable, const std::vector<KernelArgument>& passed, const Sizes& sizes) {
  Plan side = {{"folder", callable.folder},
               {"module", callable.module},
               {"function", callable.function},
               {"passed", Plan::array()}};
  for (const KernelArgument& each : passed) {
    const Plan value = each.is_tensor ? Plan{{"tensor", each.name}} : Plan(constant_json(each, sizes));
    side["passed"].push_back(Plan::array({each.keyword, value}));
  }
  return side;
}

std::string message_at(const nlohmann::json& json, const char* key) {
  return one_line(json.at(key).get<std::string>(), kLongestMessage);
}

std::vector<std::string> places_in(const nlohmann::json& list) {
  std::vector<std::string> places;
  for (const nlohmann::json& each : list) places.push_back(each.get<std::string>());
  return places;
}

}  // namespace

struct TrialWorker::Reply {
  // The answer is null unless the worker returned one.
  nlohmann::json answer;
  Observation observation;
  bool is_in_kernel = false;

  [[nodiscard]] Comparison comparison() const {
    return comparison_in(answer.at("comparison"), [&](std::size_t number) {
      return std::get<Returned>(observation).outputs.at(number);
    });
  }
};

bool runs_trials(const std::string& library) {
  std::error_code missing;
  return std::filesystem::exists(data_folder() / "worker" / (library + "_trials.py"), missing);
}

TrialWorker::TrialWorker(const Seat& seat, const Subject& subject)
    : seat_(seat), subject_(subject), worker_(seat.new_worker()) {
  const Reply reply =
      ask("facts", plan_of({{subject.arguments ? subject.arguments->least_sizes() : Sizes{}}}), {});
  const auto* raised = std::get_if<Raised>(&reply.observation);
  if (raised != nullptr && raised->type == "LookupError")
    throw UserError(one_line(raised->message.substr(raised->message.find(' ') + 1), 400));
  if (reply.answer.is_null())
    throw EnvironmentError(
        fmt::format("cannot load {}: it {}", subject.kernel.api(), ending_text(reply.observation)));
  facts_.has_layers = reply.answer.at("has_layers");
  facts_.makes_weights = reply.answer.at("makes_weights");
  if (subject.is_problem() && reply.answer.at("sizes").is_null())
    throw UserError(
        "--ref needs --args, as in --args 'x: float32[B,N], w: float32[N]', or for PyTorch a get_inputs() "
        "beside the reference");
  for (const nlohmann::json& each : reply.answer.at("sizes"))
    facts_.sizes.push_back({each.at(0), each.at(1)});
}

Plan TrialWorker::plan_of(const Trial& trial) const {
  const Sizes& sizes = trial.scale.sizes;
  Plan plan = {{"kernel", side_of(subject_.kernel, subject_.passed_to_kernel, sizes)},
               {"reference", side_of(subject_.reference, subject_.passed_to_reference, sizes)},
               {"names", Plan::array()},
               {"sizes", subject_.is_problem() ? Plan::array() : Plan()},
               {"dtype", trial.dtype && !is_quantized(*trial.dtype) && kind_of(*trial.dtype) == Kind::kReal
                             ? Plan(name_of(*trial.dtype))
                             : Plan()},
               {"seed", trial.seed},
               {"weights", std::array{"own", "copied", "varied"}[static_cast<std::size_t>(trial.weights)]},
               {"repeats", trial.repeats},
               {"skews", trial.values == Values::kAlike},
               {"evaluates", trial.evaluates},
               {"gradients", subject_.has_gradients && suits_gradients(trial.values) && !trial.repeats},
               {"constant", subject_.constant}};
  for (const OwnSize& each : facts_.sizes) {
    if (sizes.contains(each.name())) plan["sizes"].push_back({each.value, sizes.at(each.name())});
  }
  for (const KernelArgument& each :
       subject_.arguments ? subject_.arguments->arguments : std::vector<KernelArgument>{}) {
    if (each.is_tensor) plan["names"].push_back(each.name);
    if (each.is_tensor && each.is_structured()) plan["constant"].push_back(each.name);
  }
  return plan;
}

TrialWorker::Reply TrialWorker::ask(const char* question, const Plan& plan, const Program& tensors) {
  WorkerTarget::Answer answer =
      worker_->ask(question, plan.dump(-1, ' ', true, Plan::error_handler_t::replace), tensors);
  Reply reply{{}, std::move(answer.run.observation), answer.mark == kInKernel};
  const auto* returned = std::get_if<Returned>(&reply.observation);
  if (returned != nullptr && returned->unreadable.empty()) reply.answer = nlohmann::json::parse(answer.text);
  return reply;
}

Measurement TrialWorker::measure(const Sizes& sizes, std::optional<DType> dtype, std::int64_t limit) {
  if (subject_.arguments && subject_.arguments->most_elements(sizes) > limit) return {};
  const Trial trial{{sizes}, dtype};
  const std::optional<Program> tensors = inputs_of(subject_, trial);
  if (!tensors) return {.error = "has too few indices or elements for a structure in --args"};
  Plan plan = plan_of(trial);
  plan["limit"] = limit;
  const Reply reply = ask("measure", plan, *tensors);
  if (reply.answer.is_null()) return {.error = ending_text(reply.observation)};
  if (reply.answer.at("cost") > limit) return {};
  if (reply.answer.contains("error")) return {.error = "raises " + message_at(reply.answer, "error")};
  Scale scale{.sizes = sizes,
              .cost = reply.answer.at("cost"),
              .dtype = dtype_named(message_at(reply.answer, "dtype")).value_or(DType::kFloat32),
              .options = reply.answer.at("options"),
              .is_random = reply.answer.at("is_random"),
              .quantizes = reply.answer.at("quantizes"),
              .has_one_dtype = reply.answer.at("has_one_dtype")};
  for (const nlohmann::json& each : reply.answer.at("draws"))
    scale.draws.push_back({dtype_named(each.at(0).get<std::string>()).value_or(DType::kFloat32), each.at(1)});
  return {scale};
}

WeightFacts TrialWorker::weights(const Trial& trial) {
  const Reply reply = ask("weights", plan_of(trial), inputs_of(subject_, trial).value_or(Program{}));
  if (reply.answer.is_null()) return {};
  return {reply.answer.at("differ"), reply.answer.at("can_vary"), reply.answer.at("has_constants")};
}

Ending TrialWorker::run(const Trial& trial) {
  using enum Ending::How;
  const std::optional<Program> tensors = inputs_of(subject_, trial);
  if (!tensors) return {kInvalid};
  const Planted planted = planted_in(trial.values);
  Plan plan = plan_of(trial);
  // One pair of noisy replays passes most sound results, and more can only widen an allowance.
  plan["pairs"] = planted == Planted::kNothing ? 1 : 0;
  const Reply reply = ask("trial", plan, *tensors);
  if (reply.answer.is_null()) {
    const auto* crash = std::get_if<Crashed>(&reply.observation);
    if (reply.is_in_kernel && crash != nullptr) return {kKilled, crash->cause};
    const bool has_hung = reply.is_in_kernel && std::holds_alternative<TimedOut>(reply.observation);
    return {has_hung ? kHung : kLost, ending_text(reply.observation)};
  }
  if (reply.answer.contains("invalid")) return {kInvalid, "raises " + message_at(reply.answer, "invalid")};
  if (reply.answer.contains("refusal")) return {kRefused, "raises " + message_at(reply.answer, "refusal")};
  Ending ending{.verdicts = judge_kernel(reply.comparison(), planted),
                .missing = places_in(reply.answer.at("missing"))};
  for (const auto& [name, places] : reply.answer.at("faults").items())
    ending.faults[name] = places_in(places);
  reply.answer.at("forms").get_to(ending.forms);
  const auto is_open = [](const CompiledVerdict& each) {
    return each.agreement > Agreement::kWithinRounding;
  };
  if (planted != Planted::kNothing || std::ranges::none_of(ending.verdicts, is_open)) return ending;
  const Reply wider = ask("replay_more", plan, {});
  if (wider.answer.is_null()) return {kLost, ending_text(wider.observation)};
  ending.verdicts = judge_kernel(wider.comparison());
  return ending;
}

std::string TrialWorker::reproducer(const Trial& trial, const Dialect& dialect) {
  const Program tensors = inputs_of(subject_, trial).value();
  const Emitter emitter(dialect, info().device);
  Plan plan = plan_of(trial);
  plan["statements"] = plan["variables"] = Plan::array();
  for (int i = 0; i < std::ssize(tensors.operands); ++i) {
    for (const std::string& line : emitter.operand(tensors, i, 0)) plan["statements"].push_back(line);
    plan["variables"].push_back(tensors.operands[i].name);
  }
  const Reply reply = ask("reproducer", plan, {});
  if (reply.answer.is_null())
    throw EnvironmentError("cannot write a reproducer, since the worker " + ending_text(reply.observation));
  return reply.answer;
}

Observation TrialWorker::run_script(const std::string& source) {
  return seat_.new_worker()->run_script(source, 0);
}

}  // namespace ulpfuzz::trials
