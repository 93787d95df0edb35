// From traces of one function at several sizes to the lines of a description that compute what it returns.
#pragma once

#include <set>

#include "engine/check/size_fit.h"
#include "engine/record/as_made.h"

namespace ulpfuzz {

// Why a function has no formula. It completes "the reference".
struct Untraceable : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct TracedFormula {
  // The body of a def, which returns a list of the results. It reads the tensors, the sizes and `is_loose_`.
  std::string body;
  std::vector<DType> dtypes;
  // The ops that it is made of, in the order of their first use.
  std::vector<std::string> ops;
};

// `calls` are at `sizes`, and `variables` name their tensors. Throws Untraceable.
TracedFormula traced_formula(std::span<const RecordedCall> calls, std::span<const Sizes> sizes,
                             const std::vector<std::string>& variables, Recogniser& recogniser,
                             const Dialect& dialect);

// The dtype that a kernel is to return where the reference returns `returned`. A reference that works in
// double precision does so for its own accuracy, and asks no more of the kernel than its inputs have.
DType dtype_to_return(DType returned, const RecordedCall& call);

}  // namespace ulpfuzz
