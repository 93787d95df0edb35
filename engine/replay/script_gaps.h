// Finds the gaps that `judge` and `diff` leave in a script.
#pragma once

#include "engine/results/outcome.h"
#include "engine/trace/recording.h"

namespace ulpfuzz {

// A recording can hold a call (a whole) and the calls that it makes (its parts). This class counts each
// computation as one gap at most: as the whole, or as its parts if the whole was undecided.
class Wholes {
 public:
  enum class Pass : std::uint8_t { kForward, kBackward };

  // Must be called for each line of each call, in the recording's order. Returns the name of the line's gap,
  // or an empty string. The gap of a part is named after its whole.
  std::string settle(const RecordedCall& call, Pass pass, bool is_decided);
  // A call counts unless it is part of a whole that was already decided or counted as a gap.
  [[nodiscard]] bool counts(const RecordedCall& call, Pass pass) const;

 private:
  std::set<std::pair<std::size_t, Pass>> left_to_parts_;
};

// Returns nothing if the script ran to its end and succeeded.
std::optional<Unjudged> ending_gap(const Recording& recording);

// Adds a gap for each call that was undecided or passed over. It must be called only once.
void add_script_gaps(Results& results);

}  // namespace ulpfuzz
