// A user's reference as an op: its arguments drawn as --args says, and its result held to its own formula.
#pragma once

#include "engine/check/inspection.h"

namespace ulpfuzz {

struct TracedReference {
  const ArgumentList& list;
  // Every dtype at every one of the sizes, in that order.
  std::vector<DType> dtypes;
  std::vector<Sizes> sizes;
  Recording recording;

  [[nodiscard]] std::vector<Probe> probes() const;
  [[nodiscard]] std::span<const RecordedCall> calls_of(std::size_t dtype) const {
    return std::span(recording.calls).subspan(dtype * sizes.size(), sizes.size());
  }
  // Forgets the dtypes that the reference does not take, and returns them. Throws UserError where it takes
  // none, or raises at some sizes only.
  std::vector<DType> drop_refused(const std::string& api);
};

// Adds the op `name` to the catalog, and returns the ops that its formula is made of. Throws Untraceable.
std::vector<std::string> add_traced_op(const std::string& name, const TracedReference& reference,
                                       Catalog& catalog);
// The same with only the form of its first result, for cases that carry the reference as their twin.
// Throws UserError.
void add_modelled_op(const std::string& name, const TracedReference& reference, Catalog& catalog);

// Binds the op `name` to a function that takes `passed`, and may overwrite the variables `written`.
const Binding& add_binding(const std::string& name, const std::string& api,
                           const std::vector<KernelArgument>& passed, const std::vector<std::string>& written,
                           Catalog& catalog);

// The arguments of `list` as a function of this signature takes them: by position where that means the same.
std::vector<KernelArgument> as_passed(const ArgumentList& list, const RecordedApi& function);

}  // namespace ulpfuzz
