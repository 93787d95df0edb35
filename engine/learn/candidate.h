// One way to call an API, with the parts that were learned to be variable. A candidate starts as one example.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/program/program.h"
#include "core/spec/dialect.h"
#include "core/spec/value.h"

namespace ulpfuzz {

// A size, an integer or any other plain argument: a constant, or a function of one variable.
struct Term {
  Value constant;
  int variable = -1;
  // With a size variable, the term's value is `factor` * variable + `constant`.
  std::int64_t factor = 1;
};

struct Variable {
  // The first option is the example's value. For a size, these are the values that were tried.
  Value::List options;
  std::optional<Range> sizes;
};

struct CandidateTensor {
  enum class Values : std::uint8_t { kAny, kAsInExample, kDefinite };
  DType dtype = DType::kFloat32;
  std::vector<Term> shape;
  // The range of the example's values.
  double low = 1;
  double high = 2;
  Values values = Values::kAsInExample;
  // Whether the tensor takes the candidate's dtype, and whether it takes the candidate's batch axes.
  bool follows_dtype = false;
  bool has_batch = false;
  bool is_written = false;
};

struct CandidateArgument {
  // Empty for a positional argument.
  std::string keyword;
  // An argument is exactly one of these three.
  Term term;
  std::optional<CandidateTensor> tensor;
  std::optional<std::vector<CandidateArgument>> items;
  bool follows_dtype = false;
};

// A value for everything that varies.
struct Setting {
  Value::List variables;
  DType dtype = DType::kFloat32;
  Shape batch;
};

struct Candidate {
  std::string api;
  // Positional arguments come first. A layer is constructed with `arguments` and then called with `applied`.
  std::vector<CandidateArgument> arguments;
  std::vector<CandidateArgument> applied;
  std::vector<Variable> variables;
  // The first dtype is the example's.
  std::vector<DType> dtypes = {DType::kFloat32};
  std::int64_t batch_rank = 0;
  bool returns_tuple = false;
  bool is_arbitrary = false;

  // Every argument and list item that is not itself a list, in order.
  [[nodiscard]] std::vector<CandidateArgument*> leaves();
  [[nodiscard]] std::vector<CandidateTensor*> tensors();
  [[nodiscard]] Setting example() const;
};

// A key made of what no variable can change: the arguments' keywords, kinds and ranks.
std::string form_of(const Candidate& candidate, bool has_ranks = true);
std::int64_t elements_of(const Candidate& candidate);

// The operands follow the order of `tensors`. Returns nothing if a size is negative or too large to try.
std::optional<Program> call_of(const Candidate& candidate, const Setting& setting, const Dialect& dialect);

// Writes the candidate in the description language, as an op called `name` and its binding.
std::string description_of(const Candidate& candidate, const std::string& name, const Dialect& dialect);

}  // namespace ulpfuzz
