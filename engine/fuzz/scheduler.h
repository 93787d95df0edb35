// Decides which source of test cases goes next. Groups share the cost by their weights, and the sources of a
// group share its part by theirs. So a source with nothing to do gives way to its own group first.
#pragma once

#include "engine/fuzz/fair_shares.h"
#include "engine/fuzz/source.h"

namespace ulpfuzz {

class Scheduler {
 public:
  struct Turn {
    Source* source = nullptr;
    Batch batch;
    std::size_t group = 0;
    std::size_t member = 0;
    // What the source was charged as it took the turn.
    Cost advance = 0;
  };

  // A group of infinite weight that is added first runs whenever it has something to do.
  void add_group(double weight);
  // The source joins the group that was added last.
  void add(std::unique_ptr<Source> source, double weight);

  // Empty once no source has anything to do. The source is charged the batch's least cost at once, so the
  // next turn may be taken before this one is settled.
  std::optional<Turn> next();
  // Charges the source the rest, and tells it and its observers what came of the batch.
  void settle(const Turn& turn, const std::vector<Evaluation>& evaluations);
  // From now on, the turn's group, or its source, has this many times the weight that it was added with.
  void scale_group(const Turn& turn, double factor) { shares_.scale(turn.group, factor); }
  void scale_source(const Turn& turn, double factor) {
    groups_[turn.group].shares.scale(turn.member, factor);
  }
  void remove_source(const Turn& turn) { groups_[turn.group].shares.remove(turn.member); }

 private:
  struct Group {
    FairShares shares;
    std::vector<std::unique_ptr<Source>> members;
  };

  void charge(const Turn& turn, Cost cost);

  FairShares shares_;
  std::vector<Group> groups_;
};

}  // namespace ulpfuzz
