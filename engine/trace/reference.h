// Turns a user's reference function into an op, with arguments from --args and a formula from its trace.
#pragma once

#include "engine/trace/inspection.h"

namespace ulpfuzz {

struct TracedReference {
  const ArgumentList& list;
  // The recording has a call for each dtype at each of the sizes, grouped by dtype.
  std::vector<DType> dtypes;
  std::vector<Sizes> sizes;
  Recording recording;

  [[nodiscard]] std::vector<Probe> probes() const;
  [[nodiscard]] std::span<const RecordedCall> calls_of(std::size_t dtype) const {
    return std::span(recording.calls).subspan(dtype * sizes.size(), sizes.size());
  }
  // Removes and returns the dtypes that the reference refuses. Throws UserError if it refuses them all, or
  // raises at only some sizes.
  std::vector<DType> drop_refused(const std::string& api);
};

// Adds the op `name` to the catalog, and returns the ops that its formula is made of. Throws Untraceable.
std::vector<std::string> add_traced_op(const std::string& name, const TracedReference& reference,
                                       Catalog& catalog);
// Adds an op with no formula, only the dtype and shape of the first result. Its cases run the reference as
// their twin. Returns false, and adds nothing, if that shape follows the sizes by no simple rule.
bool add_modelled_op(const std::string& name, const TracedReference& reference, Catalog& catalog);

// Binds the op `name` to a function that takes `passed`, and may overwrite the variables `written`.
const Binding& add_binding(const std::string& name, const std::string& api,
                           const std::vector<KernelArgument>& passed, const std::vector<std::string>& written,
                           Catalog& catalog);

// The arguments of `list` as `function` takes them, by position wherever that is unambiguous.
std::vector<KernelArgument> as_passed(const ArgumentList& list, const RecordedApi& function);

}  // namespace ulpfuzz
