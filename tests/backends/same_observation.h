#pragma once

#include "core/program/program.h"

namespace ulpfuzz {

// Bit for bit where both returned, and word for word where both raised.
inline bool is_same(const Observation& a, const Observation& b) {
  if (a.index() != b.index()) return false;
  if (const auto* raised = std::get_if<Raised>(&a)) return raised->message == std::get<Raised>(b).message;
  const auto* returned = std::get_if<Returned>(&a);
  return returned == nullptr || returned->outputs == std::get<Returned>(b).outputs;
}

}  // namespace ulpfuzz
