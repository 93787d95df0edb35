// What a search has learned, by names, so that another process can go on with it.
#pragma once

#include <map>

#include "engine/feedback/bandit.h"
#include "engine/feedback/corpus.h"
#include "engine/feedback/coverage.h"

namespace ulpfuzz {

struct RememberedCase {
  // The entry's binding is null.
  CorpusEntry entry;
  Length length = Length::kShort;
  // These say which of its op's bindings the case had.
  std::string api;
  CallVariant form = CallVariant::kFunction;
  int namesakes_before = 0;
};

struct OpMemory {
  std::vector<RewardRate::Sums> rates;
  std::vector<RememberedCase> cases;
};

struct SearchMemory {
  FeatureLists features;
  std::map<std::string, OpMemory> ops;
  std::vector<RewardRate::Sums> mutators;
};

}  // namespace ulpfuzz
