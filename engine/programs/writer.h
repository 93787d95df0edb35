// Writes a listing as Python, for the worker and for the reproducer alike.
#pragma once

#include "engine/programs/listing.h"
#include "engine/programs/rules.h"
#include "engine/triage/emitter.h"
#include "oracles/compiled_oracle.h"

namespace ulpfuzz::programs {

class Writer {
 public:
  Writer(const Rules& rules, const Dialect& dialect, const TargetInfo& target)
      : rules_(rules), dialect_(dialect), target_(target), emitter_(dialect, target.device) {}

  // Runs one call in a straight line and uncompiled, so that every variable is left set.
  [[nodiscard]] std::string flat(const Listing& listing, const Call& call) const;
  // Sets `plain`, `compiled` and `calls`, for backends/worker/programs.py.
  [[nodiscard]] std::string module(const Listing& listing, const Stage& stage) const;
  // The function on one line.
  [[nodiscard]] std::string summary(const Listing& listing) const;
  // A script that makes the calls, and fails if the last one has the verdict's fault.
  [[nodiscard]] std::string reproducer(const Listing& listing, const Stage& stage,
                                       const CompiledVerdict& verdict) const;

 private:
  [[nodiscard]] std::vector<std::string> preparation(const Listing& listing, const Call& call) const;
  [[nodiscard]] std::vector<std::string> body(const Listing& listing) const;
  [[nodiscard]] std::string definitions(const Listing& listing, const Stage& stage) const;
  [[nodiscard]] std::string assertion(const CompiledVerdict& verdict) const;

  const Rules& rules_;
  const Dialect& dialect_;
  const TargetInfo& target_;
  Emitter emitter_;
};

}  // namespace ulpfuzz::programs
