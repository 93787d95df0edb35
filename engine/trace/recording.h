// The calls that a script made, as backends/worker/recording.py writes them. docs/upgrades.md has the format.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <set>

#include "core/program/program.h"
#include "core/spec/derivative.h"
#include "core/spec/value.h"

namespace ulpfuzz {

// These must match the limits in backends/worker/recording.py. Only `judge` records repeated calls.
inline constexpr std::size_t kMostDistinctCalls = 20'000;
inline constexpr std::size_t kMostJudgedCalls = 200'000;

// A summary of a tensor's values, which is stored when the values themselves are not.
struct Spread {
  Extended low = -4;
  Extended high = 4;
  Extended middle = 0;
  Extended width = 1;
  // Zeros, infinities and markers, each with its share of the elements.
  std::vector<std::pair<Extended, double>> special;
};

struct RecordedTensor {
  DType dtype = DType::kFloat32;
  Shape shape;
  Layout layout;
  bool needs_gradient = false;
  // The offset of the tensor's bytes in the file of values.
  std::optional<std::int64_t> at;
  Spread spread;
};

struct RecordedStep {
  std::string api;
  // Slots number the call's tensors and then its steps.
  Step step;
  std::vector<RecordedTensor> results;
  // In a trace: for each result, the slot in which the operators inside this step left it, if known.
  std::vector<std::optional<Slot>> made_by;
};

// The gradient that a backward pass delivered to one output of a call.
struct RecordedGradient {
  RecordedTensor seed;
  std::size_t output = 0;
  // The gradients that the pass computed from `seed`, by tensor index. Unset if they were not recorded.
  std::optional<std::map<int, RecordedTensor>> input_gradients;
  // Says why they may be right even if they miss the formula.
  std::string caveat;
};

// The derivative of one output of a call that forward mode computed along `seed`, in one tensor alone.
struct RecordedTangent {
  int input = 0;
  std::size_t output = 0;
  RecordedTensor seed;
  RecordedTensor result;
};

// A twin that takes its result from the call's own kernel can decide only the gradients.
enum class TwinDecides : std::uint8_t { kNothing, kGradients, kAll };

struct RecordedCall {
  // There is one step, except in a graph, such as that of what a call writes to its arguments.
  std::vector<RecordedStep> steps;
  std::vector<RecordedTensor> tensors;
  std::vector<RecordedTensor> outputs;
  // For a graph: the step that produced each output, if any.
  std::vector<std::optional<Slot>> results;
  std::vector<int> written;
  // The written tensors that are not also outputs.
  std::vector<int> changed;
  std::vector<RecordedGradient> gradients;
  std::vector<RecordedTangent> tangents;
  // The modes of each derivative that the script took through the call and that was not recorded, innermost
  // first.
  std::set<std::vector<Derivative::Mode>> hidden_derivatives;
  // The dtype to which automatic casting converted the call's float tensors.
  std::optional<DType> cast_to;
  // How the call ended, unless it returned.
  std::optional<Observation> failure;
  bool has_ended = false;
  bool is_random = false;
  // The script has turned 64-bit types off, so the library gives 32-bit ones in their place.
  bool has_narrow_defaults = false;
  // The call only draws fresh random numbers.
  bool is_draw = false;
  // The call is a step of a compiled function, run uncompiled. It may show a bug, and leaves no gap.
  bool is_aside = false;
  // The call is a model's node. It errs by a few roundings of its result's typical size, and the
  // model's results do not show that.
  bool has_unseen_error = false;
  // The calls inside this one were recorded too, and their verdicts decide this call's.
  bool has_parts = false;
  // What a twin decides of the call where no description does.
  TwinDecides twin_decides = TwinDecides::kNothing;
  // The graphs before this call's end state each of its results, and their verdicts decide this call's.
  bool has_formulas = false;
  // For a restated call: the tensor that it states, such as "exp_avg of head.weight".
  std::string about;
  // The enclosing API, and the enclosing call's `number` if that call was recorded.
  std::string inside;
  std::optional<std::size_t> within;
  std::size_t number = 0;
  // A reason why the result may be right even if it misses the formula.
  std::string caveat;
  std::string device;
  std::vector<std::string> modes;
  // "file:line".
  std::vector<std::string> sources;
  // The path of the model's module that made the call first.
  std::string module;
  std::int64_t count = 1;

  // The steps stand for the script's call, so only the script can reproduce a failure.
  [[nodiscard]] bool is_restated() const { return !results.empty() || !about.empty(); }
};

struct RecordedParameter {
  std::string name;
  // One of the kinds of Parameter in engine/learn/survey.h, or empty.
  std::string kind;
  std::int64_t length = 0;
  bool is_named = false;
  std::optional<Value> default_value;
  // What None or an empty list stands for: a value, or the value of the parameter named `same_as`.
  Value for_none;
  std::string same_as;
};

struct RecordedApi {
  // Other APIs whose descriptions also apply to this API.
  std::vector<std::string> names;
  std::vector<std::vector<RecordedParameter>> signatures;
};

struct PassedOver {
  std::string api;
  // Completes a sentence that starts "it has".
  std::string reason;
  std::int64_t count = 0;
};

struct Recording {
  std::string library;
  std::string version;
  // Empty where no values were kept.
  std::filesystem::path values;
  std::map<std::string, RecordedApi> apis;
  std::vector<RecordedCall> calls;
  std::vector<PassedOver> passed_over;
  // The script ran until it ended or raised.
  bool is_finished = false;
  // What the script raised, and where. `raised` is set if the exception came from the library.
  std::string error;
  std::string error_source;
  std::optional<Observation> raised;
  // The script raised because its environment lacks a module that it imports.
  bool lacks_module = false;
};

// The file of values that goes with a recording.
std::filesystem::path values_beside(std::filesystem::path recording);

// Throws UserError, with the line, for a file that is damaged or of a newer format.
Recording read_recording(const std::filesystem::path& file, std::size_t most_calls = kMostDistinctCalls);

// Converts a recorded argument, replacing each slot by `node_of(slot)` and each constant by its name.
Value value_of(const Argument& argument, const std::function<NodeId(Slot)>& node_of);

}  // namespace ulpfuzz
