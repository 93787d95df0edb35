// Decides whether rounding explains the difference between two targets' runs of one model.
#pragma once

#include "engine/model/model_worker.h"
#include "oracles/compiled_oracle.h"

namespace ulpfuzz::model {

struct Side {
  const Outputs& outputs;
  // The float64 replay of this side's own ops. Two sides that run the same uncompiled ops share one.
  const Shadows& shadows;
};

// It is about the first of the worst places.
struct PairVerdict {
  CompiledVerdict verdict;
  // The first side is the one that errs. Where float64 cannot tell, the second is taken to.
  bool blames_first = false;
  // The largest ratio of error to bound at any place.
  double ratio = 0;
  bool are_results_decided = true;
  bool are_gradients_decided = true;
  // For a wrong shape, this is the shape that the other side gives.
  std::optional<Shape> shape;
};

// This function is pure. Each side is held to the other's replay, within what either's dtypes can explain.
PairVerdict judge_pair(const Side& first, const Side& second);

// The replays err independently in each element. A real kernel may round one number that many elements
// share, such as a mean, and so err more in a sum or flip many units at once. That shows only where the input
// amplifies roundings far more than an ordinary one does. Both shadows must be of one target.
bool may_be_shared_rounding(const CompiledVerdict& failure, const Shadows& here, const Shadows& ordinary);

}  // namespace ulpfuzz::model
