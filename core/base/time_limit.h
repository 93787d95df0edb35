// The end of a thread's time, which --time sets for every phase of a run.
#pragma once

#include "core/base/interrupt.h"

namespace ulpfuzz {

// Thrown out of work that has outlasted its thread's limit.
struct OutOfTime : Interrupted {};

// Gives its thread `seconds`, which may be infinite, and then a few more to finish the work that it has
// begun, since a failure at the last moment still needs a fresh process and a reproducer.
class TimeLimit {
 public:
  explicit TimeLimit(double seconds);
  ~TimeLimit();
  TimeLimit(const TimeLimit&) = delete;
  TimeLimit& operator=(const TimeLimit&) = delete;

 private:
  double outer_end_;
};

// Whether this thread should leave out what is only nice to have, such as shrinking.
bool is_short_of_time();
// Whether this thread must drop what it is doing.
bool is_past_time_limit();
// Throws OutOfTime if this thread is past its limit.
void keep_time_limit();

}  // namespace ulpfuzz
