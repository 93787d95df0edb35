// A generated program as lines of Python: its inputs, a function to compile, and the calls to make of it.
#pragma once

#include <functional>
#include <map>
#include <set>

#include "core/program/tensor.h"
#include "engine/generate/values.h"

namespace ulpfuzz::programs {

// The variable numbered 3 is written "v3".
using Variable = int;
std::string name_of_variable(Variable variable);
// Lists each variable that the text names, once and in order.
std::vector<Variable> variables_in(std::string_view text);
std::string renamed(std::string_view text, const std::function<std::string(Variable)>& name_for);

struct Source {
  enum class Role : std::uint8_t { kTensor, kScalar, kIndices, kDistinctIndices };

  Variable variable = 0;
  Role role = Role::kTensor;
  DType dtype = DType::kFloat32;
  Shape shape;
  Family family = Family::kNormal;
  std::uint64_t seed = 0;
  // Indices are less than this size.
  std::int64_t bound = 0;
  bool needs_gradient = false;
  // If set, these are the values in every call.
  SharedTensor literal;
};

struct Line {
  // The name and the group of the rule that made the line.
  std::string name;
  std::string group;
  std::string text;
  // The dtype of the rule's first tensor.
  DType dtype = DType::kFloat32;
  // A line that sets no variable writes to a tensor.
  std::optional<Variable> sets;
  // A line outside the function runs uncompiled before it, and so makes an argument, such as a view.
  bool is_inside = true;

  [[nodiscard]] std::vector<Variable> reads() const;
};

struct Call {
  // Each size of a source that is a key here has the mapped size instead.
  std::map<std::int64_t, std::int64_t> sizes;
  // The values of the tensors depend on the first, and those of the Python numbers on the second.
  std::uint64_t salt = 0;
  std::uint64_t scalar_salt = 0;
  // These lines run last before the call, and give arguments other strides or one storage.
  std::vector<std::string> changes;
};

struct Listing {
  std::vector<Source> sources;
  std::vector<Line> lines;
  std::vector<Variable> results;
  std::vector<Call> calls = {{}};
  // The Python of a `with` statement around the function's body, or nothing.
  std::string context;
  std::string options;
  bool takes_gradients = false;
  Variable next_variable = 0;

  // The positions among `lines` of those inside the function.
  [[nodiscard]] std::vector<std::size_t> steps() const;
  [[nodiscard]] std::vector<std::string> step_names() const;
  // The variables that the function reads and does not set.
  [[nodiscard]] std::vector<Variable> parameters() const;
  // The variables that the function sets and does not read.
  [[nodiscard]] std::vector<Variable> unread() const;
};

// What running a listing uncompiled shows of one of its tensors.
struct Form {
  DType dtype = DType::kFloat32;
  Shape shape;
  // Tensors with one number share memory.
  int storage = 0;
  bool is_finite = true;
  bool overlaps_itself = false;
};
using Forms = std::map<Variable, Form>;

Tensor values_of(const Source& source, const Call& call);

// Drops the lines that read a variable which nothing sets, and returns whatever is then left unread.
void mend(Listing& listing);
// Drops the lines and sources that reach neither a result nor `kept`, by being read or by writing to memory
// that is read. With `keeps_writes`, every write inside the function stays.
void prune(Listing& listing, const Forms& forms, bool keeps_writes, const std::vector<Variable>& kept = {});

}  // namespace ulpfuzz::programs
