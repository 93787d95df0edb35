// `--like`: a user's function stands in for a described API, though it may have fewer or other parameters.
#pragma once

#include <map>

#include "core/spec/catalog.h"
#include "engine/trace/recording.h"
#include "engine/trace/signature.h"

namespace ulpfuzz {

// The bindings that call the API with no `out=` and not in place. Throws UserError if none has a reference.
std::vector<const Binding*> plain_bindings(const std::string& api, const Catalog& catalog);

struct Likeness {
  const std::vector<const Binding*>& originals;
  const RecordedApi& api;
  const Dialect& dialect;
};

struct LikeRules {
  std::vector<BindingRule> spellings;
  // For each of the kernel's parameters, the op's argument that it gets.
  std::map<std::string, std::string> variables;
};

// Rewrites the API's binding rules as calls of `kernel`, each limited to the cases that the kernel's
// parameters can express. Throws UserError.
LikeRules rules_for(const std::string& kernel, const RecordedApi& function, const Likeness& likeness);

// The call of the API that a kernel with these arguments stands for. Throws UserError.
std::vector<KernelArgument> arguments_for_api(const ArgumentList& list, const Likeness& likeness);

}  // namespace ulpfuzz
