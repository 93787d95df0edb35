// What `explain` and `diff` find out about a script's run as a whole. docs/models.md defines the figures.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace ulpfuzz {

// A call in a model. All runs of one line in one module are one place.
struct ModelPlace {
  std::string module;
  std::string source;
  std::string api;
  bool is_backward = false;

  auto operator<=>(const ModelPlace&) const = default;
};

// Each error is relative to the norm of the tensor that has it, and is the largest of the place's runs.
struct PlaceErrors {
  ModelPlace place;
  // The error that the place's own arithmetic makes in its result.
  double own = 0;
  // The most that this error grows to, in the place's result or in a result of the script.
  double added = 0;
  // The error that the place's result takes over from its inputs.
  double inherited = 0;
  // The narrowest dtype that it computes, and how many doublings its largest value is from overflow.
  std::string dtype;
  double headroom = 0;
  // The step that makes `own`, such as "the cast to bfloat16".
  std::string step;
};

struct NonFiniteValue {
  PlaceErrors at;
  // "NaN" or "infinity".
  std::string kind;
  // Counts the runs of the place from 1.
  std::int64_t run = 1;
  // Completes a sentence about the step, such as "overflows float16".
  std::string cause;
  // Describes each input of the step, without its values.
  std::vector<std::string> inputs;
};

struct Explanation {
  std::optional<NonFiniteValue> first_nonfinite;
  // They are in the order of their first runs.
  std::vector<PlaceErrors> places;
};

// A place whose values differ between two runs of a script. Both figures are relative to the tensor's norm.
struct Parting {
  ModelPlace place;
  double difference = 0;
  // How far rounding alone moved the same tensor in another run.
  double by_rounding = 0;
};

// How the values of a script's runs on the two sides of a `diff` compare.
struct RunComparison {
  std::int64_t tensors = 0;
  // The first place that differs at all, and the first that differs by more than rounding explains.
  std::optional<Parting> first;
  std::optional<Parting> unexplained;
  // The first place where the sides take different ones of several right answers. Later places are not
  // judged.
  std::optional<Parting> choice;
  // The largest differences among the values that the script reads, such as its loss, and among its weights.
  std::optional<double> outputs;
  std::optional<double> weights;
};

}  // namespace ulpfuzz
