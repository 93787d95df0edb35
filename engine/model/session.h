// What the parts of one `fuzz --model` share: the plan, the workers, the budget and the results.
#pragma once

#include <chrono>

#include "engine/model/input_mutator.h"
#include "engine/model/model_worker.h"
#include "engine/results/results.h"

namespace ulpfuzz::model {

// docs/model-search.md says what each signal does.
enum class Steer : std::uint8_t { kMargins, kGradients, kActivations, kError };
inline constexpr std::array<std::string_view, 4> kSteerNames = {"margins", "gradients", "activations",
                                                                "error"};
using Steering = std::set<Steer>;

struct ModelPlan {
  Callable model;
  ArgumentList arguments;
  std::vector<DeclaredRange> ranges;
  std::vector<std::string> images;
  std::optional<Callable> examples;
  // A reproducer may hold an input that derives from an example.
  bool saves_examples = false;
  // This holds kWeights and names of inputs. If it is unset, the model decides.
  std::optional<std::vector<std::string>> gradients_of;
  Steering steering;
  // Targets are compared on mutants of the model too.
  bool mutates = false;
  std::uint64_t seed = 0;
  std::optional<double> seconds;
  std::optional<std::int64_t> calls;
  std::optional<std::int64_t> most_findings;
  double timeout_seconds = 0;
};

// Throws UserError for a plan that no target could run, so that nothing need be started to learn that.
InputSpace space_of(const ModelPlan& plan);

class Session {
 public:
  // `watch` is called often, and is told whether a finding has come or changed.
  using Watcher = std::function<void(const Results&, bool has_news)>;

  // Loads the model on every target. Throws UserError or EnvironmentError.
  Session(const ModelPlan& plan, const TargetPool& pool, const Dialect& dialect, Watcher watch);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  const ModelPlan& plan;
  const TargetPool& pool;
  const Dialect& dialect;
  Random random{plan.seed};
  InputSpace space = space_of(plan);
  InputMutator mutator{random};
  Subject subject{plan.model, space};
  std::deque<ModelWorker> workers;
  Facts facts;
  // Nobody asked for the gradients of the inputs, which are judged because the model has no weights.
  bool guesses_gradients = false;
  Results results;

  [[nodiscard]] bool steers_by(Steer signal) const { return plan.steering.contains(signal); }
  // Starts the budget, which loading and compiling the model do not use up.
  void start_clock() { start_ = std::chrono::steady_clock::now(); }
  [[nodiscard]] bool is_spent();
  [[nodiscard]] bool has_enough_findings() const;
  // Counts one run of the search. Those of triage are not counted.
  void count(std::size_t target, const Input& input, const Ending& ending);
  // Whether an input of this form has got through the forward pass on the target, or through both passes.
  [[nodiscard]] bool has_returned(std::size_t target, const Form* form, bool with_backward) const;
  // Draws among the forms that the model is not known to refuse.
  const Form& draw_form(std::size_t target);
  // Replaces a finding that has the same id.
  void add(Finding finding);
  // Adds a gap called `name` for a failure that did not repeat.
  void add_unconfirmed(const std::string& name, const Finding& finding);
  // Adds the gaps and the notes that follow from the counts.
  void close();

 private:
  struct FormCounts {
    std::int64_t runs = 0;
    std::int64_t forward = 0;
    std::int64_t whole = 0;
    std::string refusal;
  };

  void choose_gradients();
  void add_gaps_of(std::size_t target);

  Watcher watch_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  std::map<std::pair<std::size_t, const Form*>, FormCounts> forms_;
};

// The dtype under which a run is counted: that of its first float tensor, or else of its first tensor.
DType dtype_of(const Input& input);

}  // namespace ulpfuzz::model
