// The APIs that a campaign has yet to learn, and the ops that it has learned. Shared between jobs.
#pragma once

#include <mutex>

#include "core/spec/catalog.h"
#include "engine/learn/learner.h"

namespace ulpfuzz {

// Maps each API to the descriptions that were learned for it, which may be none.
using Inferences = std::map<std::string, std::vector<std::string>>;

class LearningQueue {
 public:
  // The seed decides the order of the APIs, but aliases come last.
  LearningQueue(std::vector<Surveyed> apis, const Catalog& catalog, std::uint64_t seed);

  [[nodiscard]] const std::vector<Surveyed>& apis() const { return apis_; }
  // Returns null once every API has been taken.
  const Surveyed* take();
  [[nodiscard]] bool is_exhausted() const;
  void add(const std::string& api, const std::vector<std::string>& descriptions);
  [[nodiscard]] Inferences inferences() const;
  // Restores saved inferences, and must precede `take`. An API whose descriptions no longer compile is
  // learned again. Throws UserError for a description that calls anything but its own API.
  void recall(const Inferences& inferences);
  // The bindings after the first `known`, in the order learned.
  [[nodiscard]] std::vector<const Binding*> learned_since(std::size_t known) const;

 private:
  std::vector<Surveyed> apis_;
  const Catalog& catalog_;
  mutable std::mutex mutex_;
  std::size_t taken_ = 0;
  Inferences inferences_;
  std::vector<std::shared_ptr<const LearnedOp>> learned_;
};

}  // namespace ulpfuzz
