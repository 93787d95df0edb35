// Chooses the sizes of a kernel's trials, by measuring its reference at growing sizes.
#pragma once

#include "core/cases/random.h"
#include "engine/trials/trial_worker.h"

namespace ulpfuzz::trials {

// The usual limit on a trial's cost. The replays of a trial that costs this take a second or two.
inline constexpr std::int64_t kUsualCost = std::int64_t{1} << 22;

class Ladder {
 public:
  // Throws UserError where the reference takes none of the sizes.
  Ladder(const Subject& subject, TrialWorker& worker, std::int64_t limit);

  // It is empty where even the least sizes cost far too much.
  [[nodiscard]] bool is_empty() const { return rungs_.empty(); }
  // The largest rung that costs at most this much, or else the least.
  [[nodiscard]] const Scale& within(std::int64_t cost) const;
  // The problem's own sizes, if they fit.
  [[nodiscard]] const std::optional<Scale>& own() const { return own_; }
  // Sizes a little over those of `scale` that are odd and unequal, as far as the reference takes them.
  Scale ragged(const Scale& scale, Random& random);
  // Sizes of 1 to 4, for --args.
  Scale tiny(Random& random);
  // For each size that no rung takes to its end, the least rung with that size as long as `cost` allows.
  std::vector<Scale> each_long(std::int64_t cost);
  // Returns text like "batch_size = 16 for 4096", which is empty where no size differs from the problem's.
  [[nodiscard]] std::string changes_in(const Scale& scale) const;
  [[nodiscard]] std::string text_of(const Scale& scale) const;

 private:
  struct Axis {
    std::string name;
    // The problem's own value, or 0 for a size of --args.
    std::int64_t own = 0;
    SizeRange range;
    // The values that the ladder gives it, in rising order.
    std::vector<std::int64_t> values;

    [[nodiscard]] std::int64_t held(std::int64_t value) const;
  };

  void add_axes();
  void classify(const Scale& least);
  void climb(Sizes sizes);
  Measurement measure(const Sizes& sizes, std::int64_t limit);

  const Subject& subject_;
  TrialWorker& worker_;
  std::int64_t limit_;
  std::optional<DType> dtype_;
  std::vector<Axis> axes_;
  std::vector<Scale> rungs_;
  std::optional<Scale> own_;
  std::string first_error_;
};

}  // namespace ulpfuzz::trials
