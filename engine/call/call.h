// Concrete steps for one library, and what came of running them.
#pragma once

#include <cstdint>
#include <functional>
#include <set>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "engine/call/tensor.h"

namespace ulpfuzz {

// Fills guard zones, the gaps of strided tensors and outputs not yet written. It is exact in every
// dtype, and no likely result.
inline constexpr Number kSentinel{93};

// Slots number a call's buffers and then its steps' results. `item` picks from a tuple.
struct Slot {
  int index = 0;
  int item = -1;
};

// Stands for the device of whichever target runs the call.
struct TargetDevice {
  bool operator==(const TargetDevice&) const = default;
};

// One of the library's constants by its dotted path, or an expression of its dialect's [given].
struct Named {
  std::string path;
  bool operator==(const Named&) const = default;
};

struct Operand {
  std::variant<std::monostate, bool, std::int64_t, double, std::string, DType, Slot, std::vector<Operand>,
               TargetDevice, Named>
      value;
};

// The method by which a step applies a layer.
inline constexpr std::string_view kApply = "__call__";

struct Step {
  // A dotted path, or with `is_method` the name of a method of the first argument.
  std::string callee;
  bool is_method = false;
  std::vector<Operand> arguments;
  std::vector<std::pair<std::string, Operand>> keywords;
  // Of the variable for its result. Empty gives a numbered one.
  std::string name;
};

// Changes every slot that the step reads.
void renumber(Step& step, const std::function<int(int)>& slot_for);

// A tensor that the engine supplies.
struct Buffer {
  std::string name;
  SharedTensor tensor;
  Layout layout;
  bool is_written = false;
};

struct Call {
  std::vector<Buffer> buffers;
  std::vector<Step> steps;
  // The slots to observe. A tuple counts as its items.
  std::vector<int> results;
  // For a large call: the bytes of the tensors that its steps make on the device.
  std::int64_t made_bytes = 0;
  // Python functions that steps may name, and the dotted paths that those call.
  std::string definitions;
  std::set<std::string> callees;
  // How many of the last outputs are a relation's: its twin, and for want of a formula, the spread.
  int twin_count = 0;
  // Its cost, in plain calls.
  std::int64_t runs = 1;
  // Nothing says that it is valid, so it may honestly ask for any time or memory. It is skipped if it does.
  bool is_speculative = false;
};

// Of what a library or a user's module may build code for at its first use: the functions that are called,
// the tensors' dtypes, and whether each tensor is dense.
std::size_t hash_of_kernels(const Call& call);

// A write to an input, or to memory beside a tensor.
struct Damage {
  int buffer = 0;
  // In elements from the start of the buffer's storage; negative in the guard before it.
  std::int64_t position = 0;
  bool is_inside_tensor = false;
};

struct Returned {
  std::vector<Tensor> outputs;
  std::vector<Damage> damage;
  // Set where a result is no tensor of a known dtype, or too large to be the right one.
  std::string unreadable;
  // Those that the call's `twin_count` names, once they are told apart.
  std::vector<Tensor> twins;
  // Of each output as the library laid it out, where the target is one side of a comparison.
  std::vector<Strides> strides;
};

struct Raised {
  std::string message;
  bool is_internal_assert = false;
  // A GPU kernel refuses an input by an assert, which leaves the process unable to go on.
  bool has_ended_worker = false;
};

struct Crashed {
  std::string cause;  // "SIGFPE", "exit status 1", kOutOfMemory or kDeviceLost.
  std::string last_words;
};
inline constexpr std::string_view kOutOfMemory = "out of memory";
inline constexpr std::string_view kOutOfTime = "out of time";
// An error after which the process cannot use its GPU again.
inline constexpr std::string_view kDeviceLost = "a sticky error";

struct TimedOut {
  double seconds = 0;
};

// The target lacks the API, or the API lacks the dtype.
struct Unsupported {
  std::string message;
  // It lacked only memory or time, or nothing could tell whether its input was valid. That says nothing of
  // the call.
  bool is_skipped = false;
  bool has_ended_worker = false;
};

using Observation = std::variant<Returned, Raised, Crashed, TimedOut, Unsupported>;

// Whether the next call needs a new worker.
bool has_ended_worker(const Observation& observation);

}  // namespace ulpfuzz
