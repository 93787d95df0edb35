// Binds a user's kernel to the op that it is held to.
#pragma once

#include "engine/results/results.h"
#include "engine/run/target_pool.h"
#include "engine/trace/callable.h"
#include "engine/trace/signature.h"

namespace ulpfuzz {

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

// The request's arguments, as each of the two functions takes them.
struct PassedArguments {
  std::vector<KernelArgument> kernel;
  std::vector<KernelArgument> reference;
};
PassedArguments passed_arguments(const KernelRequest& request, const Catalog& catalog, Target& target);

struct BoundKernel {
  // It draws the cases that the kernel takes.
  Generator generator;
  KernelResults results;
  // With no formula, a search needs a reference that runs in float64 and has a result of a regular shape.
  bool can_be_searched = true;
};

// Adds the op and the kernel's bindings to the catalog. The harness's generator gives the limits on dtypes
// and sizes. Throws UserError or EnvironmentError.
BoundKernel bind_kernel(const KernelRequest& request, Catalog& catalog, const Harness& harness);

}  // namespace ulpfuzz
