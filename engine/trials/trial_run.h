// Runs a kernel's trials: each kind of values at small sizes, and then larger, ragged and long sizes.
#pragma once

#include "engine/results/results.h"
#include "engine/trials/trial_sizes.h"

namespace ulpfuzz::trials {

// Says which of a kernel's values the trials are to judge. They always judge how it behaves, and the
// arguments that it writes.
struct Duties {
  bool results = true;
  bool gradients = true;
  // No search follows, so the trials also report crashes, refusals and their own limits.
  bool are_alone = true;
};

struct TrialBudget {
  std::uint64_t seed = 0;
  std::optional<double> seconds;
  // Each round draws new values and ragged sizes. Only the first must be finished.
  int rounds = 1;
};

struct TrialResults {
  // These have findings, gaps and counts.
  Results results;
  std::vector<std::string> notes;
  // The trials judged the results, and decided most of them, in these dtypes.
  std::set<DType> decided;
  // A finding ended the trials early.
  bool has_stopped = false;
};

// Holds one target's worker, and the sizes that have been measured on it.
class TrialRun {
 public:
  // `limit` is the cost of the largest trial. Throws UserError or EnvironmentError.
  TrialRun(const Subject& subject, const Seat& seat, std::int64_t limit);

  [[nodiscard]] const Facts& facts() const { return worker_.facts(); }
  // The least sizes, or null where they cost too much for any trial.
  [[nodiscard]] const Scale* least() const { return ladder_.is_empty() ? nullptr : &ladder_.within(0); }
  // Adds to `all`, whose results have the pool's targets.
  void run(const Dialect& dialect, Duties duties, const TrialBudget& budget, TrialResults& all);

 private:
  class Series;

  const Subject& subject_;
  std::size_t target_;
  std::int64_t limit_;
  TrialWorker worker_;
  Ladder ladder_;
};

}  // namespace ulpfuzz::trials
