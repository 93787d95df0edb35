// A user's kernel, bound to the op that it is held to.
#pragma once

#include "engine/app/workbench.h"
#include "engine/check/callable.h"
#include "engine/check/signature.h"
#include "engine/report/report.h"

namespace ulpfuzz {

// What the options say, read without starting a target.
struct KernelRequest {
  Callable kernel;
  std::optional<Callable> reference;
  std::optional<ArgumentList> arguments;
};
// Throws UserError.
KernelRequest kernel_request(const std::string& kernel, const KernelOptions& options);

// Has workers import the user's modules, under names that no argument hides. Before the targets start.
void add_modules(KernelRequest& request, const Catalog& catalog, Options& options);

struct BoundKernel {
  KernelReport report;
  // What no case of this binding judges.
  std::vector<Unjudged> gaps;
};

// Adds the op and the kernel's bindings to the workbench's catalog, and plans its campaign. The targets are
// started. Throws UserError or Unable.
BoundKernel bind_kernel(const KernelRequest& request, const Options& options, Workbench& workbench);

}  // namespace ulpfuzz
