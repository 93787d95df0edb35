#include "engine/triage/shorten_chain.h"

#include "engine/generate/plan.h"

namespace ulpfuzz {
namespace {

// The numbers of the steps after the first.
std::vector<int> later_steps(const Choices& choices) {
  std::vector<int> steps;
  for (int step = 2; step <= kLongestChain; ++step) {
    if (choices.values.contains(step_choice(step))) steps.push_back(step);
  }
  return steps;
}

Choices with_only(Choices choices, std::span<const int> steps) {
  for (const int step : later_steps(choices)) {
    if (std::ranges::count(steps, step) == 0) choices.values.erase(step_choice(step));
  }
  return choices;
}

// Makes the entries of `step` belong to the first step, and drops the first step's own entries.
template <class Map>
Map promoted(const Map& entries, int step) {
  const std::string suffix = step_suffix(step);
  Map kept;
  for (const auto& [name, value] : entries) {
    const std::size_t at = name.find(suffix);
    if (at != std::string::npos) {
      kept[std::string(name).erase(at, suffix.size())] = value;
    } else if (name.find("step") != std::string::npos && name != step_choice(step)) {
      kept.emplace(name, value);
    }
  }
  return kept;
}

class Shortening {
 public:
  Shortening(const TestCase& chain, const Generator& generator,
             const std::function<Evaluation(const TestCase&)>& execute)
      : best_(chain), generator_(generator), execute_(execute) {}

  std::optional<std::pair<TestCase, Evaluation>> run() {
    cut_tail();
    while (best_.drawn.steps.size() > 1 && cut_head()) {
    }
    for (const int step : later_steps(best_.drawn.choices)) {
      std::vector<int> others = later_steps(best_.drawn.choices);
      std::erase(others, step);
      attempt(best_.binding(), with_only(best_.drawn.choices, others));
    }
    return evaluation_ ? std::optional(std::pair(std::move(best_), std::move(*evaluation_))) : std::nullopt;
  }

 private:
  bool attempt(const Binding& binding, const Choices& choices) {
    std::optional<TestCase> test = replay_case(generator_, binding, choices);
    if (!test) return false;
    Evaluation evaluation = execute_(*test);
    if (!evaluation.fails()) return false;
    best_ = std::move(*test);
    evaluation_ = std::move(evaluation);
    return true;
  }

  void cut_tail() {
    const std::vector<int> steps = later_steps(best_.drawn.choices);
    for (std::size_t count = 0; count < steps.size(); ++count) {
      if (attempt(best_.binding(), with_only(best_.drawn.choices, std::span(steps).first(count)))) return;
    }
  }

  // The true result of the first step serves as well as the library's, and costs no call.
  [[nodiscard]] SharedTensor first_result() const {
    const Output& output = best_.formula.step_outputs.front().front();
    ReferenceValues reference(best_, Precision::kExtended);
    const Array<Extended>* values = reference.of(output.reference, {});
    if (values == nullptr) return nullptr;
    Tensor result = filled(output.dtype, output.shape, {});
    std::int64_t next = 0;
    walk(values->shape, values->strides, values->offset,
         [&](std::int64_t at) { result.set(next++, (*values)[at].number()); });
    return std::make_shared<const Tensor>(std::move(result));
  }

  bool cut_head() {
    const Choices& now = best_.drawn.choices;
    const int step = later_steps(now).front();
    Choices choices{promoted(now.values, step), promoted(now.data, step)};
    const Application& second = best_.drawn.steps[1];
    const SharedTensor result = first_result();
    if (result == nullptr) return false;
    for (std::size_t i = 0; i < second.arguments.size(); ++i) {
      if (second.arguments[i].is<Link>()) choices.data[second.op->arguments()[i]->name] = result;
    }
    const Binding* binding = best_.bindings[1];
    // A chain does not start by overwriting its input.
    if (binding->form == CallVariant::kInplace && best_.drawn.steps.size() > 2)
      binding = &*std::ranges::find(generator_.catalog.bindings(), binding->rule, &Binding::rule);
    return attempt(*binding, choices);
  }

  TestCase best_;
  std::optional<Evaluation> evaluation_;
  const Generator& generator_;
  const std::function<Evaluation(const TestCase&)>& execute_;
};

}  // namespace

std::optional<std::pair<TestCase, Evaluation>> shorten_chain(
    const TestCase& chain, const Generator& generator,
    const std::function<Evaluation(const TestCase&)>& execute) {
  return Shortening(chain, generator, execute).run();
}

}  // namespace ulpfuzz
