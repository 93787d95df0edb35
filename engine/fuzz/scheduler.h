// Decides which source of test cases goes next. Groups share the cost by their weights, and the sources of a
// group share its part by theirs. So a source with nothing to do gives way to its own group first.
#pragma once

#include "engine/fuzz/fair_shares.h"
#include "engine/fuzz/source.h"

namespace ulpfuzz {

class Scheduler {
 public:
  struct Turn {
    const Source* source;
    Batch batch;
  };

  // A group of infinite weight that is added first runs whenever it has something to do.
  void add_group(double weight);
  // The source joins the group that was added last.
  void add(std::unique_ptr<Source> source, double weight);

  // Empty once no source has anything to do. The methods below are about the source of this turn.
  std::optional<Turn> next();
  // Draws the source's next batch, which is best done while the workers run the present one.
  void draw_ahead();
  // Charges the source, and tells it and its observers what came of the batch.
  void settle(const Batch& batch, const std::vector<Evaluation>& evaluations);
  void remove_source() { groups_[group_].shares.remove(member_); }

 private:
  struct Member {
    std::unique_ptr<Source> source;
    std::optional<Batch> drawn;
  };
  struct Group {
    FairShares shares;
    std::vector<Member> members;
  };

  Member& current() { return groups_[group_].members[member_]; }

  FairShares shares_;
  std::vector<Group> groups_;
  std::size_t group_ = 0;
  std::size_t member_ = 0;
};

}  // namespace ulpfuzz
