// What `judge` and `diff` left open of a script.
#pragma once

#include "engine/record/recording.h"
#include "engine/report/outcome.h"

namespace ulpfuzz {

// Says which undecided calls are gaps, where a call and its parts are both recorded. Each computation then
// counts once: as the whole, or as its parts if they stand for it.
class Wholes {
 public:
  enum class Pass : std::uint8_t { kForward, kBackward };

  // For each line of a call, in the recording's order. Returns the name of the line's gap, which for a part
  // is its whole's, or nothing.
  std::string settle(const RecordedCall& call, Pass pass, bool is_decided);
  // Whether the call is no part of another, or stands for one that nothing decided.
  [[nodiscard]] bool counts(const RecordedCall& call, Pass pass) const;

 private:
  std::set<std::pair<std::size_t, Pass>> left_to_parts_;
};

// Empty where the script ran to its end and succeeded.
std::optional<Unjudged> ending_gap(const Recording& recording);

// Adds the report's calls that nothing decided, and what was passed over. Once.
void add_script_gaps(Report& report);

}  // namespace ulpfuzz
