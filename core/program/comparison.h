// What one call of a compiled function left, beside what the same Python left when it ran uncompiled.
#pragma once

#include <limits>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "core/program/tensor.h"

namespace ulpfuzz {

// The uncompiled call's values in float64, and how far the replays of backends/worker/shadow.py moved each
// one. A spread is infinite where a replay gave another integer, or NaN for a number.
struct Shadow {
  Tensor values;
  Tensor spread;
};

// The root mean square and the largest of a tensor's magnitudes.
struct Norms {
  double mean = 0;
  double largest = 0;
};

// The norms of the two sides' errors against the shadow, of the shadow's spread, and of its values.
struct ErrorNorms {
  Norms compiled;
  Norms eager;
  Norms spread;
  Norms value;
  // The root mean square of the compiled values, over that of the uncompiled ones or the shadow's if smaller.
  double size_ratio = 1;
  // The compiled call's error over the uncompiled one's, by root mean square, without the hundredth of the
  // elements that have the widest spread. It is measured only for an error that leaves few digits.
  double steady_ratio = std::numeric_limits<double>::infinity();
};

// One result, written argument, gradient or piece of Python state.
struct Leaf {
  // Names the leaf as Python would: "result[0]", "args[1]", "self.calls".
  std::string place;
  // Anything but a tensor or a Python float is compared as text.
  std::variant<std::string, double, Tensor> value;
  // A tensor's dtype, layout and device, in the library's words.
  std::string kind;
  // The first place whose memory this tensor shares, or nothing.
  std::string shares;
  bool needs_gradient = false;
  // Only the uncompiled side has the rest. A doubt says why a sound compiler may give other values here.
  std::optional<Shadow> shadow;
  std::string doubt;
  std::optional<ErrorNorms> errors;
  // If this is set, both sides and the shadow hold only the element at this index, where the error is
  // largest.
  std::optional<Index> sample;

  [[nodiscard]] bool is_gradient() const {
    return place.find("gradients") != std::string::npos || place.ends_with(".grad");
  }
};

struct CallError {
  std::string message;
  // Equal for one fault in any program.
  std::string site;
  // The compiler declines the program as it documents, or lacks memory.
  bool is_refusal = false;
};

using CallEnding = std::variant<std::vector<Leaf>, CallError>;

struct Comparison {
  CallEnding eager;
  CallEnding compiled;
  // Says why a sound compiler may give another result anywhere. It completes a sentence that starts "it has".
  std::string doubt;
  // A Python float may have been read from a tensor, and so has only a tensor's precision.
  bool reads_values = true;
  // What a verdict calls the uncompiled side.
  std::string reference = "the uncompiled call";
};

}  // namespace ulpfuzz
