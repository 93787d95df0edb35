// Turns traces of one function at several sizes into the lines of a description that compute its results.
#pragma once

#include "engine/trace/as_made.h"
#include "engine/trace/size_fit.h"

namespace ulpfuzz {

// Why a function has no formula. The message completes a sentence that starts "the reference".
struct Untraceable : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct TracedFormula {
  // The body of a def, which returns a list of the results. It reads the tensors, the sizes and `is_loose_`.
  std::string body;
  std::vector<DType> dtypes;
  // The ops that the formula is made of, in the order of their first use.
  std::vector<std::string> ops;
};

// `calls[i]` was traced at `sizes[i]`, and `variables` name the calls' tensors. Throws Untraceable.
TracedFormula traced_formula(std::span<const RecordedCall> calls, std::span<const Sizes> sizes,
                             const std::vector<std::string>& variables, Recogniser& recogniser,
                             const Dialect& dialect);

// The dtype that a kernel must return when the reference returns `returned`. A reference uses float64 for its
// own accuracy, so the kernel need not return more precision than its inputs have.
DType dtype_to_return(DType returned, const RecordedCall& call);

}  // namespace ulpfuzz
