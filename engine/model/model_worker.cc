#include "engine/model/model_worker.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "core/base/error.h"
#include "core/program/text.h"

namespace ulpfuzz::model {
namespace {

// The order of a reproducer's arguments must survive.
using Json = nlohmann::ordered_json;

Json faults_json(const std::vector<Fault>& faults) {
  Json list = Json::array();
  for (const Fault& each : faults)
    list.push_back(
        {{"module", each.module}, {"weight", each.weight}, {"kind", each.kind}, {"seed", each.seed}});
  return list;
}

Json constants_json(const ArgumentList& list, const Sizes& sizes) {
  Json constants = Json::object();
  for (const KernelArgument& each : list.arguments) {
    if (each.is_tensor) continue;
    Json& value = constants[each.name];
    if (each.count) value = each.count->at(sizes);
    if (each.literal.is<bool>()) value = each.literal.as<bool>();
    if (each.literal.is<std::int64_t>()) value = each.literal.integer();
    if (each.literal.is<double>()) value = each.literal.as<double>();
    if (each.literal.is<std::string>()) value = each.literal.as<std::string>();
  }
  return constants;
}

Json callable_json(const Callable& callable) {
  return {{"module", callable.module}, {"function", callable.function}};
}

std::string line_at(const Json& json, const char* key) { return one_line(json.value(key, ""), 400); }

std::vector<std::string> places_at(const Json& json, const char* key) {
  std::vector<std::string> places;
  for (const Json& each : json.at(key)) places.push_back(one_line(each.get<std::string>(), 400));
  return places;
}

}  // namespace

struct ModelWorker::Question {
  Json fields = Json::object();
  Program tensors;

  static Question about(const Subject& subject, const Trial& trial, const Json& more = Json::object()) {
    Question question{{{"constants", constants_json(subject.space.arguments(), trial.input.form->sizes)},
                       {"gradients_of", trial.infers ? std::vector<std::string>{} : subject.gradients_of},
                       {"mutations", faults_json(trial.faults)},
                       {"infers", trial.infers},
                       {"shows_layers", trial.shows_layers}},
                      operands_of(trial.input)};
    question.fields.update(more);
    return question;
  }
};

struct ModelWorker::Reply {
  // The answer is null unless the worker returned one.
  Json answer;
  Observation observation;

  [[nodiscard]] const Tensor& tensor(const Json& number) const {
    return std::get<Returned>(observation).outputs.at(number.get<std::size_t>());
  }

  [[nodiscard]] Ending ending() const {
    using enum Ending::How;
    if (std::holds_alternative<TimedOut>(observation)) return {kHung, ending_text(observation)};
    if (const auto* crash = std::get_if<Crashed>(&observation)) return {kKilled, crash->cause};
    if (answer.is_null())
      return {kRefused, "its results cannot be read, since the worker " + ending_text(observation)};
    return {answer.contains("error") ? (answer.at("refuses") ? kRefused : kRaised) : kReturned,
            line_at(answer, "error"),
            answer.value("backward", false),
            places_at(answer, "nan"),
            places_at(answer, "infinity"),
            answer.at("floats"),
            answer.at("gradients")};
  }
};

std::string Fault::text() const {
  return one_line(weight.empty() ? kind + " the layer" : fmt::format("{} its {}", kind, weight));
}

bool runs_models(const std::string& library) {
  std::error_code missing;
  return std::filesystem::exists(data_folder() / "worker" / (library + "_model_questions.py"), missing);
}

ModelWorker::ModelWorker(const TargetPool& pool, std::size_t target, const Subject& subject)
    : subject_(subject), worker_(pool.make_target(target, {.questions = Questions::kModel})) {}

ModelWorker::Reply ModelWorker::ask(const char* name, const Question& question) {
  // A new worker's first question may take long, and a run of the model must not get that allowance.
  if (!std::exchange(is_loaded_, true) && std::string_view(name) != "facts") facts();
  Json fields = question.fields;
  fields["weights"] = subject_.digest;
  fields["model"] = callable_json(subject_.callable);
  for (const Slot& slot : subject_.space.forms().front().slots)
    fields["model"]["tensors"].push_back(slot.name);
  WorkerTarget::Answer answer =
      worker_->ask(name, fields.dump(-1, ' ', true, Json::error_handler_t::replace), question.tensors);
  Reply reply{{}, std::move(answer.run.observation)};
  const auto* returned = std::get_if<Returned>(&reply.observation);
  if (returned != nullptr && returned->unreadable.empty()) reply.answer = Json::parse(answer.text);
  if (std::holds_alternative<Crashed>(reply.observation) ||
      std::holds_alternative<TimedOut>(reply.observation))
    is_loaded_ = false;
  if (!reply.answer.is_object() || !reply.answer.contains("lacks_weights")) return reply;
  Question adoption{.tensors = subject_.weights};
  adoption.fields["names"] = Json::array();
  for (const Operand& each : adoption.tensors.operands) adoption.fields["names"].push_back(each.name);
  demand("adopt", adoption);
  has_own_weights_ = false;
  return ask(name, question);
}

ModelWorker::Reply ModelWorker::demand(const char* name, const Question& question) {
  Reply reply = ask(name, question);
  if (!reply.answer.is_null()) return reply;
  const auto* raised = std::get_if<Raised>(&reply.observation);
  if (raised != nullptr && raised->type == "BadModelError")
    throw UserError(raised->message.substr(raised->type.size() + 2));
  throw EnvironmentError(fmt::format("target '{}': loading {} {}", one_line(info().name),
                                     one_line(subject_.callable.function), ending_text(reply.observation)));
}

Facts ModelWorker::facts() {
  const Json answer = demand("facts", {}).answer;
  Facts facts{answer.at("digest"), answer.at("outline").dump(), answer.at("is_module")};
  for (const Json& each : answer.at("outline")) facts.classes[each.at(0)] = each.at(1);
  for (const Json& each : answer.at("faults"))
    facts.faults.push_back({each.at("module"), each.at("weight"), each.at("kind")});
  return facts;
}

Program ModelWorker::weights() {
  const Reply reply = demand("weights", {});
  Program program;
  for (const Json& name : reply.answer) {
    const Tensor& tensor = reply.tensor(program.operands.size());
    program.operands.push_back(
        {name, std::make_shared<const Tensor>(tensor), contiguous_layout(tensor.shape)});
  }
  return program;
}

std::vector<Tensor> ModelWorker::examples(const Callable& source) {
  return std::get<Returned>(demand("examples", {{{"examples", callable_json(source)}}}).observation).outputs;
}

std::map<std::string, std::string> ModelWorker::planter() {
  return demand("planter", {}).answer.get<std::map<std::string, std::string>>();
}

std::string ModelWorker::reproducer(const Trial& trial, const std::vector<std::string>& statements,
                                    const Check& check) {
  Json more = {{"statements", statements},
               {"check",
                {{"is_backward", check.is_backward},
                 {"may_be_infinite", check.may_be_infinite},
                 {"place", check.place}}}};
  for (const Slot& slot : trial.input.form->slots) more["variables"][slot.name] = slot.variable;
  more["environment"] = info().setup.environment;
  if (check.shape) more["check"]["shape"] = std::vector(check.shape->begin(), check.shape->end());
  if (!check.expected.empty())
    more["check"].update({{"index", std::vector(check.index.begin(), check.index.end())},
                          {"expected", check.expected},
                          {"bound", check.bound}});
  return demand("reproducer", Question::about(subject_, trial, more)).answer;
}

Ending ModelWorker::run(const Trial& trial) { return ask("run", Question::about(subject_, trial)).ending(); }

Outputs ModelWorker::outputs(const Trial& trial) {
  const Reply reply = ask("run", Question::about(subject_, trial, {{"shows_values", true}}));
  Outputs outputs{reply.ending()};
  if (reply.answer.is_null()) return outputs;
  for (const Json& each : reply.answer.at("values"))
    outputs.tensors.emplace_back(each.at(0), reply.tensor(each.at(1)));
  return outputs;
}

Survey ModelWorker::survey(const Input& input, bool wants_margins) {
  const Reply reply = ask("watch", Question::about(subject_, {input}, {{"wants_margins", wants_margins}}));
  Survey survey{reply.ending()};
  if (reply.answer.is_null()) return survey;
  for (const Json& each : reply.answer.at("margins"))
    survey.margins.push_back({each.at(0), each.at(1), each.at(2), each.at(3)});
  for (const Json& each : reply.answer.at("layers"))
    survey.layers.push_back({each.at(0), each.at(1), each.at(2), each.at(3)});
  reply.answer.at("landmarks").get_to(survey.landmarks);
  return survey;
}

std::pair<Ending, Reading> ModelWorker::read(const Input& input, Aim& aim, bool wants_slopes) {
  Json more = {{"aim", {{"key", aim.key}, {"element", aim.element}}}, {"wants_slopes", wants_slopes}};
  const std::vector<Slot>& slots = input.form->slots;
  for (const Slot& slot : slots) more["ranges"][slot.name] = {slot.low, slot.high};
  const Reply reply = ask("watch", Question::about(subject_, {input}, more));
  Reading reading;
  if (!reply.answer.contains("margin")) return {reply.ending(), reading};
  reading.margin = reply.answer.at("margin").get<double>();
  aim.element = reply.answer.at("element");
  for (const Json& each : reply.answer.at("swaps")) {
    const auto slot = std::ranges::find(slots, each.at(0).get<std::string>(), &Slot::name) - slots.begin();
    const Swap swap{static_cast<std::size_t>(slot), each.at(1), each.at(2), each.at(3)};
    if (swap.flat < input.values.at(swap.slot).size()) reading.swaps.push_back(swap);
  }
  for (const Slot& slot : slots) {
    Values& slopes = reading.slopes.emplace_back();
    if (!reply.answer.at("slopes").contains(slot.name)) continue;
    const Tensor& tensor = reply.tensor(reply.answer.at("slopes").at(slot.name));
    for (std::int64_t flat = 0; flat < tensor.count() && tensor.shape == slot.shape; ++flat)
      slopes.push_back(static_cast<double>(tensor.at(flat).re));
  }
  return {reply.ending(), std::move(reading)};
}

std::optional<Origin> ModelWorker::origin(const Trial& trial, const std::string& place) {
  const Reply reply = ask("origin", Question::about(subject_, trial, {{"place", place}}));
  if (!reply.answer.contains("origin") || reply.answer.at("origin").is_null()) return std::nullopt;
  const Json& json = reply.answer.at("origin");
  return Origin{line_at(json, "operator"), line_at(json, "module"), line_at(json, "layer"),
                line_at(json, "source"),   line_at(json, "code"),   json.at("is_backward"),
                json.at("gives_nan"),      json.at("is_literal")};
}

Shadows ModelWorker::shadows(const Trial& trial, int pairs) {
  const Reply reply = ask("shadows", Question::about(subject_, trial, {{"pairs", pairs}}));
  if (reply.answer.is_null()) return {{}, "a replay in float64 that " + ending_text(reply.observation)};
  Shadows shadows{{}, line_at(reply.answer, "doubt")};
  const Json by_place = reply.answer.value("shadows", Json::object());
  for (const auto& [place, pair] : by_place.items())
    shadows.by_place[place] = {reply.tensor(pair.at(0)), reply.tensor(pair.at(1))};
  return shadows;
}

std::string planting_plan(const Facts& facts, const std::vector<Fault>& faults) {
  return Json{{"outline", Json::parse(facts.outline)}, {"faults", faults_json(faults)}}.dump();
}

}  // namespace ulpfuzz::model
