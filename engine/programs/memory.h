// What a campaign has learned from its generated programs: which reached new code, and which bugs it knows.
#pragma once

#include <mutex>

#include "engine/programs/listing.h"
#include "engine/triage/finding.h"

namespace ulpfuzz::programs {

// Shared between jobs.
class Memory {
 public:
  // Scales the chance of drawing a step of this name. Steps whose programs reach new code get more, and those
  // whose programs end in a known bug get less.
  [[nodiscard]] double weight_of(const std::string& name) const;
  // Whether the function has all the steps of a bug that is known, and so would only show that again.
  [[nodiscard]] bool is_known_to_fail(const Listing& listing) const;
  // Returns a program that reached new code, if there is one.
  [[nodiscard]] std::optional<Listing> draw_parent(Random& random) const;

  // `gain` counts the program's new features.
  void learn(const Listing& listing, std::size_t gain);
  // The program failed in a known way.
  void note_wasted(const Listing& listing);
  // Later programs avoid the steps of this shrunk one. A bug of one step is avoided only in its dtype, until
  // it has been seen in another.
  void avoid(const Listing& smallest, bool is_repeat);

  [[nodiscard]] bool knows_site(const std::string& site) const;
  // Notes a finding, and returns whether it is new. It is not if it needs all the steps of an earlier one
  // with the same symptom and stage.
  bool claim(const Signature& signature);
  // Takes a finding of an earlier run of the campaign, of any kind.
  void recall(const Finding& finding);

 private:
  struct Counts {
    double uses = 0;
    double gains = 0;
    double wastes = 0;
  };
  struct Avoided {
    std::multiset<std::string> names;
    std::optional<DType> dtype;
  };

  mutable std::mutex mutex_;
  std::map<std::string, Counts> counts_;
  std::vector<Listing> corpus_;
  std::vector<Avoided> avoided_;
  std::vector<Signature> signatures_;
};

}  // namespace ulpfuzz::programs
