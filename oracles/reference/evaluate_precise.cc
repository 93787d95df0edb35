#include "oracles/reference/evaluator.h"
#include "oracles/reference/precise.h"

namespace ulpfuzz {

std::vector<Array<Extended>> evaluate_precisely(const EvaluationContext& evaluation,
                                                const std::vector<NodeId>& roots) {
  // MPFR keeps constants and a pool of integers for each thread, and does not free them when it ends.
  thread_local const struct Caches {
    ~Caches() { mpfr_free_cache(); }
  } caches;
  std::vector<Array<Extended>> results;
  for (const Array<Precise>& precise : evaluate_in<Precise>(evaluation, roots)) {
    auto storage = std::make_shared<std::vector<Bounded<Extended>>>();
    storage->reserve(precise.storage->size());
    for (const Bounded<Precise>& element : *precise.storage) storage->push_back(widened(element));
    results.push_back({precise, std::move(storage)});
  }
  return results;
}

}  // namespace ulpfuzz
