// Runs the learner's experiments on one target, and keeps the account.
#pragma once

#include <chrono>

#include "backends/target.h"
#include "engine/learn/sketch.h"

namespace ulpfuzz {

struct Outcome {
  // Set where the call returned.
  std::optional<Returned> returned;
  // Else what the library said.
  std::string message;
  // How many features no earlier call had.
  std::size_t news = 0;

  explicit operator bool() const { return returned.has_value(); }
};

class Lab {
 public:
  // One that `minds_clock` also gives up on an API whose calls are slow, which no seed decides.
  Lab(Target& target, const Dialect& dialect, bool minds_clock = false)
      : target_(target), dialect_(dialect), minds_clock_(minds_clock) {}

  // Once the API has ended its worker too often, every call is refused unrun. Throws Interrupted.
  Outcome run(const Call& call);
  Outcome run(const Sketch& sketch, const Setting& setting);
  Outcome run(const Sketch& sketch) { return run(sketch, sketch.example()); }

  [[nodiscard]] const Dialect& dialect() const { return dialect_; }

  std::int64_t experiments = 0;
  std::int64_t deaths = 0;
  Features features;

 private:
  Target& target_;
  const Dialect& dialect_;
  bool minds_clock_;
  std::chrono::microseconds overtime_{};
  // The `hash_of_kernels` of the calls so far, on a GPU.
  std::set<std::size_t> built_;
};

}  // namespace ulpfuzz
