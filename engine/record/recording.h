// The calls that a script made, as backends/worker/recording.py writes them. docs/upgrades.md has the format.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <optional>

#include "engine/call/call.h"
#include "engine/spec/value.h"

namespace ulpfuzz {

// All that is kept of a tensor's values, unless the values themselves are.
struct Spread {
  Wide low = -4;
  Wide high = 4;
  Wide middle = 0;
  Wide width = 1;
  // Zeros, infinities and markers, each with its share of the elements.
  std::vector<std::pair<Wide, double>> special;
};

struct RecordedTensor {
  DType dtype = DType::kFloat32;
  Shape shape;
  Layout layout;
  bool needs_gradient = false;
  // Where its bytes start in the file of values.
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

// What came back to one output of a call in a backward pass.
struct RecordedGradient {
  RecordedTensor seed;
  std::size_t output = 0;
  // What the pass made of it, by the call's tensors. Unset where that was not recorded.
  std::optional<std::map<int, RecordedTensor>> slopes;
};

struct RecordedCall {
  // One, except for a compiled graph.
  std::vector<RecordedStep> steps;
  std::vector<RecordedTensor> tensors;
  std::vector<RecordedTensor> outputs;
  // Of a compiled graph: the step that each output is the result of, if any.
  std::vector<std::optional<Slot>> results;
  std::vector<int> written;
  // The written tensors that no output shows.
  std::vector<int> changed;
  std::vector<RecordedGradient> gradients;
  // What automatic casting made of its float tensors.
  std::optional<DType> cast_to;
  // How it ended, unless it returned.
  std::optional<Observation> failure;
  bool has_ended = false;
  bool is_random = false;
  // It draws fresh random numbers, and computes nothing else.
  bool is_draw = false;
  // The calls inside it were recorded too, and judging those judges it.
  bool has_parts = false;
  // The API that it is a part of, and that call's `number` if it was recorded.
  std::string inside;
  std::optional<std::size_t> within;
  std::size_t number = 0;
  // Why a result that is off its formula may yet be right.
  std::string doubt;
  std::string device;
  std::vector<std::string> modes;
  // "file:line".
  std::vector<std::string> sources;
  std::int64_t count = 1;
};

struct RecordedParameter {
  std::string name;
  // As a survey's parameter has it, or empty.
  std::string kind;
  std::int64_t length = 0;
  bool is_named = false;
  std::optional<Value> default_value;
  // What None, or an empty list, stands for: a value, or another parameter's.
  Value for_none;
  std::string same_as;
};

struct RecordedApi {
  // Other APIs whose descriptions hold for it.
  std::vector<std::string> names;
  std::vector<std::vector<RecordedParameter>> signatures;
};

struct PassedOver {
  std::string api;
  // Completes "it has".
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
  // What it raised and where. `raised` is set if that came out of the library.
  std::string error;
  std::string error_source;
  std::optional<Observation> raised;
};

// The file of values that goes with a recording.
std::filesystem::path values_beside(std::filesystem::path recording);

// Throws UserError, with the line, for a file that is damaged or of a newer format.
Recording read_recording(const std::filesystem::path& file);

// A recorded operand, with each slot as the NodeId that `node_of` gives. A constant is its name.
Value value_of(const Operand& operand, const std::function<NodeId(Slot)>& node_of);

}  // namespace ulpfuzz
