// Decides which of a search's many failures are worth an investigation, and keeps their cost in proportion.
#pragma once

#include <map>
#include <mutex>
#include "engine/triage/finding.h"

namespace ulpfuzz {

// Jobs share one throttle.
class Throttle {
 public:
  struct Memory {
    std::map<std::string, std::int64_t> sightings;
    // Covers failures that were not investigated too, so that a known slight error cannot hide a large one.
    std::map<std::string, Extended> worst_ulps;
  };

  // Each purpose has credit of its own, which is a share of what the search has cost.
  enum class Purpose : std::uint8_t { kSuspects, kChains, kHistories };

  // Must be called for every test case of the search, whether it fails or not.
  void earn(const Op& op, Cost cost);
  [[nodiscard]] bool can_afford(Purpose purpose) const;
  void charge(Purpose purpose, Cost cost);

  // Counts a sighting and says whether to investigate it. With `is_last`, only a new symptom is admitted.
  bool admits(const TestCase& test, const Evaluation& evaluation, const Verdict& verdict,
              const Policy& policy, bool is_last);
  // Counts a sighting of a chain's ops, and returns whether it is the first.
  bool is_new_chain(const TestCase& chain);

  // These two bracket an investigation. While it is open, `memory` leaves out its failure, so that a resumed
  // campaign investigates the failure again.
  void open(const Failure& failure, const Policy& policy);
  void close(const Failure& failure, const Policy& policy, Cost cost);

  // Adds the largest errors among the failures that were like the finding's.
  void add_errors(Finding& finding) const;
  [[nodiscard]] Memory memory() const;
  void recall(Memory memory);

 private:
  mutable std::mutex mutex_;
  Memory seen_;
  std::multiset<std::string> open_;
  // What the investigations of each op's failures may still spend.
  std::map<const Op*, Cost> credit_of_op_;
  // Each Purpose has an entry, which starts with enough credit for a brief campaign.
  std::array<Cost, 3> credit_ = {1'000'000, 3'000'000, 10'000'000};
};

}  // namespace ulpfuzz
