// Binds a user's kernel to the op that it is held to.
#pragma once

#include "engine/results/results.h"
#include "engine/run/target_pool.h"
#include "engine/trace/callable.h"
#include "engine/trace/signature.h"

namespace ulpfuzz {

// Limits the values of one argument, or with no name of every float tensor.
struct NamedRange {
  std::optional<std::string> name;
  double low = 0;
  double high = 0;
};

// Says what a kernel is held to, and what it takes.
struct KernelRequest {
  Callable kernel;
  // The kernel is held either to this described API, or to the reference.
  std::string like;
  std::optional<Callable> reference;
  std::optional<ArgumentList> arguments;
  std::vector<NamedRange> ranges;
  // The kernel may overwrite these arguments.
  std::vector<std::string> written;
  bool is_contiguous = false;
  bool has_gradients = false;
  // The kernel is timed, and the sizes at which it is slow are left out.
  bool caps_slow_sizes = false;
};

// Returns whether a reference of this library can be traced into a formula.
bool has_tracer(const Dialect& dialect);

// Makes the workers of `targets` import the user's modules, and watch only the native code that those load.
// Returns the request with names for the modules that no argument hides.
KernelRequest import_kernel(KernelRequest request, const Catalog& catalog, TargetRequest& targets);

struct BoundKernel {
  // It draws the cases that the kernel takes.
  Generator generator;
  KernelResults results;
  // These name what no case of this binding judges.
  std::vector<Unjudged> gaps;
};

// Adds the op and the kernel's bindings to the catalog. The harness's generator gives the limits on dtypes
// and sizes. Throws UserError or EnvironmentError.
BoundKernel bind_kernel(const KernelRequest& request, Catalog& catalog, const Harness& harness);

}  // namespace ulpfuzz
