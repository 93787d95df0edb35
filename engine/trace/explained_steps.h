// The operators of a run under `explain`, as backends/worker/explainer.py writes them.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace ulpfuzz {

// Describes an input of a step whose result is not finite.
struct StepInput {
  // Its dtype, shape and range.
  std::string text;
  // The step that made it, if any did.
  std::optional<std::size_t> step;
  bool has_nan = false;
  bool has_infinity = false;
};

// One float result of one operator. Each norm is a root mean square over the finite elements.
struct ExplainedStep {
  std::string module;
  std::string source;
  std::string api;
  bool is_backward = false;
  // Counts the script's calls, so that the steps of one call have one number.
  std::int64_t call = 0;
  // The operator in words, such as "div" or "the cast to float16".
  std::string name;
  std::string dtype;
  // The earlier steps whose results it reads.
  std::vector<std::size_t> inputs;
  // Its inputs' errors count by their absolute sizes, as in a sum, and not by their relative ones.
  bool is_additive = false;
  // The script reads the result, or it is a weight's gradient.
  bool is_read = false;
  // It is a by-product of its operator, such as a saved statistic.
  bool is_auxiliary = false;

  double norm = 0;
  double wide_norm = 0;
  // The norms of the error that the step makes on its real inputs, of the rest of its error, and of both.
  double own = 0;
  double inherited = 0;
  double total = 0;
  // The largest finite magnitude as a share of the dtype's.
  double fill = 0;

  bool has_nan = false;
  bool has_infinity = false;
  // These three are set only where the result is not finite.
  bool is_finite_when_wide = false;
  bool has_infinite_option = false;
  std::vector<StepInput> described_inputs;
};

// A line that a crash has cut short is left out.
std::vector<ExplainedStep> read_explained_steps(const std::filesystem::path& file);

}  // namespace ulpfuzz
