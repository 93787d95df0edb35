// Edits a rejected call until it is accepted, guided by the library's error messages.
#pragma once

#include <set>

#include "engine/learn/lab.h"

namespace ulpfuzz {

// Every size and integer that is still a constant. Sizes come first.
struct Sites {
  std::vector<Term*> terms;
  std::size_t size_count = 0;
};
Sites sites_of(Sketch& sketch);

// "expected 6 channels, but got 4" suggests that a 4 become a 6, or a 6 a 4. Each suggestion is the sketch
// with one size other than `kept` changed so.
std::vector<Sketch> suggested_by(const std::string& message, const Sketch& sketch,
                                 std::optional<std::size_t> kept);

// Follows suggestions, and edits of one tensor's dtype or rank, for as long as they lead to new complaints.
std::optional<Sketch> repaired(Sketch sketch, std::string message, Lab& lab);

}  // namespace ulpfuzz
