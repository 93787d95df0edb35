// What a search has learned, by names, so that another process can go on with it.
#pragma once

#include <map>

#include "engine/search/corpus.h"
#include "engine/search/coverage.h"
#include "engine/search/yield.h"

namespace ulpfuzz {

struct RememberedCase {
  // With no binding.
  Kept kept;
  Length length = Length::kShort;
  // Which binding of its op it had.
  std::string api;
  CallForm form = CallForm::kFunction;
  int namesakes_before = 0;
};

struct OpMemory {
  std::vector<Yield::Sums> yields;
  std::vector<RememberedCase> cases;
};

struct SearchMemory {
  FeatureLists features;
  std::map<std::string, OpMemory> ops;
  std::vector<Yield::Sums> mutators;
};

}  // namespace ulpfuzz
