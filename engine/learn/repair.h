// Edits a rejected call until it is accepted, guided by the library's error messages.
#pragma once

#include "engine/learn/prober.h"

namespace ulpfuzz {

// Every size and integer that is still a constant. Sizes come first.
struct Sites {
  std::vector<Term*> terms;
  std::size_t size_count = 0;
};
Sites sites_of(Candidate& candidate);

// Returns copies of the candidate with one size changed as the message suggests: "expected 6 channels, but
// got 4" suggests changing a 4 to 6, or a 6 to 4. The size at index `kept` is never changed.
std::vector<Candidate> suggested_by(const std::string& message, const Candidate& candidate,
                                    std::optional<std::size_t> kept);

// Tries suggestions, and edits of one tensor's dtype or rank, for as long as they lead to new error messages.
std::optional<Candidate> repaired(Candidate candidate, std::string message, Prober& prober);

}  // namespace ulpfuzz
