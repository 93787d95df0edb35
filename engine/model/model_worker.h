// Asks one target about a user's model. backends/worker/LIBRARY_model_questions.py answers.
#pragma once

#include "core/program/comparison.h"
#include "engine/model/descent.h"
#include "engine/run/target_pool.h"
#include "engine/trace/callable.h"

namespace ulpfuzz::model {

// What every target must agree on.
struct Subject {
  Callable callable;
  const InputSpace& space;
  // Holds kWeights, and names of inputs.
  std::vector<std::string> gradients_of;
  // With several targets, these are the first one's weights and their digest. A worker that builds other
  // weights is given these.
  std::string digest;
  Program weights;
};
inline constexpr const char* kWeights = "weights";

// A change to one weight, or with no weight to what a module returns.
struct Fault {
  std::string module;
  std::string weight;
  std::string kind;
  std::uint32_t seed = 0;

  // Returns text like "scale the weight".
  [[nodiscard]] std::string text() const;
};

struct Facts {
  std::string digest;
  // The JSON by which the planter knows an instance of the model.
  std::string outline;
  bool is_module = false;
  // Maps the path of each module to its class.
  std::map<std::string, std::string> classes;
  std::vector<Fault> faults;
};

// One run of the model.
struct Trial {
  Input input;
  std::vector<Fault> faults;
  // The run records no gradients, so that layers may take their paths for inference.
  bool infers = false;
  // The results of the modules count as results of the model.
  bool shows_layers = false;
};

struct Ending {
  // A refusal is an exception that the model's own code raises on purpose.
  enum class How : std::uint8_t { kReturned, kRefused, kRaised, kKilled, kHung };
  How how = How::kReturned;
  std::string message;
  // The forward pass returned, and the exception is of the backward pass.
  bool is_backward = false;
  // The places, such as "result[0]" or "gradients[fc.weight]", of the tensors that are not finite.
  std::vector<std::string> with_nan;
  std::vector<std::string> with_infinity;
  // These count the tensors of floats, gradients included, and the gradients alone.
  int floats = 0;
  int gradients = 0;

  [[nodiscard]] bool has_results() const { return how == How::kReturned || is_backward; }
  [[nodiscard]] bool is_finite() const { return with_nan.empty() && with_infinity.empty(); }
  [[nodiscard]] bool is_clean() const { return how == How::kReturned && is_finite(); }
};

// How near one run came to one boundary of one op's domain.
struct Margin {
  // The key starts with the op, a space and the op's source line.
  std::string key;
  double weight = 0;
  // The least margin among the elements on the safe side, and the share of the elements that are not.
  double least = 0;
  double past = 0;
};

struct LayerActivity {
  std::string key;
  double low = 0;
  double high = 0;
  // One digit for each neuron, which is '1' if this run covered it.
  std::string covered;
};

struct Survey {
  Ending ending;
  std::vector<Margin> margins;
  std::vector<LayerActivity> layers;
  std::vector<double> landmarks;
};

struct Aim {
  // Besides a flat index, the element may be the nearest to the boundary, or the mean of them all.
  static constexpr std::int64_t kNearest = -1;
  static constexpr std::int64_t kEvery = -2;
  std::string key;
  std::int64_t element = kNearest;
};

// The op that made the first value which is not finite, or that raised.
struct Origin {
  std::string op;
  std::string module;
  // The class of that module.
  std::string layer;
  std::string source;
  // Identifies the source line without its number.
  std::string code;
  bool is_backward = false;
  bool gives_nan = false;
  // The model wrote the infinity itself, as it does for a mask.
  bool is_literal = false;
};

struct Outputs {
  Ending ending;
  // The results come in order, and then the gradients.
  std::vector<std::pair<std::string, Tensor>> tensors;
};

struct Shadows {
  std::map<std::string, Shadow> by_place;
  // Says why another sound target may give other values. It completes a sentence that starts "it has".
  std::string doubt;
};

// What a reproducer asserts. With no place, that is that every tensor is finite.
struct Check {
  bool is_backward = false;
  std::set<std::string> may_be_infinite;
  std::string place;
  // With a place, the check is of its shape, or of one element whose figures are Python expressions.
  std::optional<Shape> shape;
  Index index;
  std::string expected;
  std::string bound;
};

// Whether workers of this library can run a model.
bool runs_models(const std::string& library);

// A question that does not run the model throws UserError or EnvironmentError if it has no answer.
class ModelWorker {
 public:
  ModelWorker(const TargetPool& pool, std::size_t target, const Subject& subject);

  [[nodiscard]] const TargetInfo& info() const { return worker_->info(); }
  // False once the target has built other weights than the first, and has had to be given those.
  [[nodiscard]] bool has_own_weights() const { return has_own_weights_; }

  Facts facts();
  // Each operand has the name of a weight or a buffer.
  Program weights();
  // Returns the tensors of all examples, one example after another.
  std::vector<Tensor> examples(const Callable& source);
  // Maps the name of each file that plants a fault in the user's tests to its text.
  std::map<std::string, std::string> planter();
  // `statements` set the variables of the input.
  std::string reproducer(const Trial& trial, const std::vector<std::string>& statements, const Check& check);

  // These two run the model as the target does, and watch nothing.
  Ending run(const Trial& trial);
  Outputs outputs(const Trial& trial);
  // The others run it uncompiled, and watch its ops. `read` resolves an aim at the nearest element.
  Survey survey(const Input& input, bool wants_margins);
  std::pair<Ending, Reading> read(const Input& input, Aim& aim, bool wants_slopes);
  // `place` names the tensor to trace back, and is empty for an exception.
  std::optional<Origin> origin(const Trial& trial, const std::string& place);
  // Each of the `pairs` of replays draws other rounding errors.
  Shadows shadows(const Trial& trial, int pairs);

 private:
  struct Reply;
  struct Question;
  Reply ask(const char* name, const Question& question);
  Reply demand(const char* name, const Question& question);

  const Subject& subject_;
  std::unique_ptr<WorkerTarget> worker_;
  bool is_loaded_ = false;
  bool has_own_weights_ = true;
};

// Returns the JSON that tells the planter which faults to plant in which model.
std::string planting_plan(const Facts& facts, const std::vector<Fault>& faults);

}  // namespace ulpfuzz::model
