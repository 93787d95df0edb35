// A program is the operands, state and steps that one library runs. An observation is what came of running
// it.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "core/program/tensor.h"

namespace ulpfuzz {

// Slots number a program's operands and then its steps' results. `item` picks from a tuple.
struct Slot {
  int index = 0;
  int item = -1;
};

// Stands for the device of whichever target runs the call.
struct TargetDevice {
  bool operator==(const TargetDevice&) const = default;
};

// A constant of the library by its dotted path, an expression of the dialect's [given], or a function of the
// library's transforms.
struct Named {
  std::string path;
  bool operator==(const Named&) const = default;
};

struct Argument {
  std::variant<std::monostate, bool, std::int64_t, double, std::string, DType, Slot, std::vector<Argument>,
               TargetDevice, Named>
      value;
};

// The method by which a step applies a layer.
inline constexpr std::string_view kApply = "__call__";
// The method by which a step reads an attribute, whose name is its argument.
inline constexpr std::string_view kReadAttribute = "__getattribute__";

struct Body;
using SharedBody = std::shared_ptr<const Body>;

struct Step {
  enum class Kind : std::uint8_t {
    // Calls `callee`, or the body if the step has one.
    kCall,
    // A call that writes through one of its arguments, and so runs even if nothing reads its result.
    kWrite,
    // Calls the body after compiling it. `callee` is the Python expression that compiles the function `{f}`,
    // or
    // is empty if the worker compiles several programs together.
    kCompile,
    // In these four, `callee` names a function of the library's transforms, which takes the body first.
    kGradient,
    kTangent,
    kVmap,
    kRelation,
  };

  // A dotted path, a function of the harness, or with `is_method` the name of a method of the first argument.
  std::string callee;
  bool is_method = false;
  std::vector<Argument> arguments;
  std::vector<std::pair<std::string, Argument>> keywords;
  // The variable that holds the result. If this is empty, the variable is numbered.
  std::string name;
  Kind kind = Kind::kCall;
  SharedBody body;

  [[nodiscard]] bool is_transform() const {
    return kind != Kind::kCall && kind != Kind::kWrite && kind != Kind::kCompile;
  }
};

// A call that seeds the library's random numbers.
struct Seeding {
  std::string function;
  std::int64_t seed = 0;
};

// The state of the library that is set before the steps run.
struct State {
  std::optional<Seeding> seeding;
};

// A function for steps to call or transform. Its slots number its own parameters and steps.
struct Body {
  std::string name;
  // The parameters stand for this many of the program's first operands, and take their names.
  int arity = 0;
  // Every call of the body sets this state anew.
  State state;
  std::vector<Step> steps;
  Argument result;
  // Each of these steps copies a parameter, and the copy takes the parameter's place.
  std::vector<Step> copies;
};

// A tensor that the engine supplies.
struct Operand {
  std::string name;
  SharedTensor tensor;
  Layout layout;
  bool is_written = false;
  // Operands with the same number are views of one storage. They must have one dtype, and equal values where
  // they overlap. An operand with no number has a storage of its own.
  std::optional<int> storage;
};

struct Program {
  std::vector<Operand> operands;
  std::vector<Step> steps;
  // The slots to observe. A tuple counts as its items.
  std::vector<int> results;
  State state;
  // The bytes of the tensors that a large program's steps make on the device.
  std::int64_t made_bytes = 0;
  // How many of the last outputs belong to a relation: the twin, and its spread if there is no formula.
  int twin_count = 0;
  // The program's cost, in plain calls.
  std::int64_t runs = 1;
  // The program may be invalid, and so may ask for any amount of time or memory. It is skipped if it does.
  bool is_speculative = false;
};

// Changes every slot that the step reads.
void renumber(Step& step, const std::function<int(int)>& slot_for);
std::vector<Argument> first_slots(int count);
// A step that calls the body on the operands that its parameters stand for.
Step call_step(SharedBody body);

// The first operand that shares this operand's storage, which may be the operand itself.
int storage_owner(const Program& program, int operand);
// The elements that a storage needs to hold all its operands.
std::int64_t storage_count(const Program& program, int owner);

// Lists each body once, after the bodies that it uses.
std::vector<const Body*> bodies_of(const Program& program);
// The dotted paths that the program calls, in its bodies too.
std::set<std::string> callees_of(const Program& program);

// Moves the whole program into one compile step, whose body is named `run`.
Program compiled(Program program, const std::string& compiler);
// The steps of the innermost body, with no state set. This shows a reader which call a program is about.
Program without_transforms(Program program);

std::size_t hash_of_callees(const Program& program);
// Hashes what a library or a user's module may build code for at its first use: the functions that are
// called, the tensors' dtypes, and whether each tensor is dense.
std::size_t hash_of_kernels(const Program& program);

// A write to an input, or to memory beside a tensor.
struct Damage {
  int operand = 0;
  // In elements from the start of the operand's storage; negative in the guard before it.
  std::int64_t position = 0;
  bool is_inside_tensor = false;
};

struct Returned {
  std::vector<Tensor> outputs;
  std::vector<Damage> damage;
  // Set where a result is no tensor of a known dtype, or too large to be the right one.
  std::string unreadable;
  // The executor moves the last `Program::twin_count` outputs here.
  std::vector<Tensor> twins;
  // The strides that the library gave each output. Only the sides of a comparison report them.
  std::vector<Strides> strides;
};

struct Raised {
  std::string message;
  bool is_internal_assert = false;
  // A GPU kernel refuses an input by an assert, which leaves the process unable to go on.
  bool has_ended_worker = false;
  // The name of the exception's class, where a worker reported one. `message` starts with it, for display.
  std::string type;
};

struct Crashed {
  std::string cause;  // "SIGFPE", "exit status 1", kOutOfMemory or kDeviceLost.
  std::string stderr_tail;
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
  // The call lacked only memory or time, or nothing could tell whether its input was valid. This says nothing
  // about the API.
  bool is_skipped = false;
  bool has_ended_worker = false;
  // A runtime could not translate the graph into its own operators, so no kernel was looked for.
  bool is_unconverted = false;
};

using Observation = std::variant<Returned, Raised, Crashed, TimedOut, Unsupported>;

// Whether the next call needs a new worker.
bool has_ended_worker(const Observation& observation);

}  // namespace ulpfuzz
