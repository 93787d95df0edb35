// Searches for inputs, and mutants of the model, on which a target differs from the first by more than
// rounding explains.
#pragma once

#include "engine/model/nan_search.h"
#include "engine/model/pair_oracle.h"

namespace ulpfuzz::model {

class DifferenceSearch {
 public:
  // `searches` has one search for each target. This one draws on the inputs that they keep.
  DifferenceSearch(Session& session, EndingTriage& triage, std::deque<NanSearch>& searches,
                   std::size_t target)
      : session_(session), triage_(triage), searches_(searches), target_(target) {}

  // Compares the two targets once.
  void step();
  // Adds a gap if too few comparisons were decided.
  void close() const;

 private:
  Trial next_trial();
  Trial widened(Trial trial);
  // Returns nothing unless both sides have results to compare. Only a step of the search is counted.
  std::optional<PairVerdict> compare(const Trial& trial, int pairs, bool is_counted);
  bool fails(const Trial& trial, int pairs);
  Trial shrunk(Trial trial);
  void report(Trial trial, const PairVerdict& first);
  std::string first_wrong_module(Trial trial);

  Session& session_;
  EndingTriage& triage_;
  std::deque<NanSearch>& searches_;
  std::size_t target_;
  // The trials whose errors came nearest to their bounds, the nearest first.
  std::vector<std::pair<double, Trial>> widest_;
  std::int64_t steps_ = 0;
  std::int64_t compared_ = 0;
  std::int64_t decided_results_ = 0;
  std::int64_t decided_gradients_ = 0;
  std::string doubt_;
  bool has_finding_ = false;
  std::int64_t failures_ = 0;
  std::int64_t next_located_ = 0;
};

}  // namespace ulpfuzz::model
