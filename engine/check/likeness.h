// `--like`: a user's function stands in for a described API, though its parameters may be fewer or others.
#pragma once

#include <map>

#include "engine/check/signature.h"
#include "engine/record/recording.h"
#include "engine/spec/catalog.h"

namespace ulpfuzz {

// The API's bindings that call it plainly. Throws UserError where there is none with a reference.
std::vector<const Binding*> plain_bindings(const std::string& api, const Catalog& catalog);

struct Likeness {
  const std::vector<const Binding*>& originals;
  const RecordedApi& api;
  const Dialect& dialect;
};

struct LikeSpellings {
  std::vector<Spelling> spellings;
  // For each of the kernel's parameters, the op's argument that it gets.
  std::map<std::string, std::string> variables;
};

// The API's spellings as calls of `kernel`, each for the cases that its parameters can express. Throws
// UserError.
LikeSpellings spellings_for(const std::string& kernel, const RecordedApi& function, const Likeness& likeness);

// The call of the API that a kernel with these arguments stands for. Throws UserError.
std::vector<KernelArgument> arguments_for_api(const ArgumentList& list, const Likeness& likeness);

}  // namespace ulpfuzz
