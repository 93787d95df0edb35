#include "core/base/time_limit.h"

#include <algorithm>
#include <ctime>
#include <limits>
#include <utility>

#include "core/base/early_end.h"

namespace ulpfuzz {
namespace {

// These are seconds past the limit. A run ends within 15, and needs the rest to stop workers and write a
// report.
constexpr double kLastShrinking = 5;
constexpr double kLastWork = 11;

thread_local double end_of_time = std::numeric_limits<double>::infinity();
thread_local const std::atomic<bool>* early_end = nullptr;

bool has_ended_early() { return early_end != nullptr && *early_end; }

// The coarse clock is cheap enough to read at every step of a formula.
double now() {
  timespec clock{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &clock);
  return static_cast<double>(clock.tv_sec) + 1e-9 * static_cast<double>(clock.tv_nsec);
}

}  // namespace

TimeLimit::TimeLimit(double seconds)
    : outer_end_(std::exchange(end_of_time, std::min(end_of_time, now() + seconds))) {}

TimeLimit::~TimeLimit() { end_of_time = outer_end_; }

void end_time_when(const std::atomic<bool>& flag) { early_end = &flag; }

bool is_short_of_time() { return has_ended_early() || now() > end_of_time + kLastShrinking; }

bool is_past_time_limit() { return has_ended_early() || now() > end_of_time + kLastWork; }

void keep_time_limit() {
  if (is_past_time_limit()) throw OutOfTime{};
}

}  // namespace ulpfuzz
