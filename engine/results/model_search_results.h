// What a search of a user's model counted, besides its findings.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace ulpfuzz {

// A fault that was planted in the model, and changes its results.
struct GradedMutant {
  std::string module;
  std::string change;
  bool is_killed = false;
};

struct ModelSearchResults {
  std::string name;
  // Each tensor with its dtype, sizes and range, in words.
  std::vector<std::string> inputs;
  // The names of the signals that steered the search.
  std::vector<std::string> feedback;
  // Holds "weights" and the names of inputs. It is empty where no backward pass ran.
  std::vector<std::string> gradients_of;
  std::int64_t neurons = 0;
  std::int64_t covered_neurons = 0;
  // The boundaries of ops' domains that the search watched.
  std::int64_t boundaries = 0;
  // The inputs on which targets were compared, and how many of those ran on a mutated model.
  std::int64_t comparisons = 0;
  std::int64_t compared_mutants = 0;
  // The largest ratio of error to bound among the comparisons that did not fail.
  double worst_ratio = 0;
  // The mutants that the user's tests ran on, and the count of those left out for changing no result.
  std::vector<GradedMutant> mutants;
  std::int64_t inert_mutants = 0;
  std::vector<std::string> notes;
};

}  // namespace ulpfuzz
