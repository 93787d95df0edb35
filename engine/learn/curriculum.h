// The APIs that a campaign has yet to learn, and the ops that it has learned. Shared between jobs.
#pragma once

#include <mutex>

#include "engine/learn/learner.h"
#include "engine/spec/catalog.h"

namespace ulpfuzz {

// By API: the descriptions that learning it gave, which may be none.
using Lessons = std::map<std::string, std::vector<std::string>>;

class Curriculum {
 public:
  // The seed decides their order, but aliases come last.
  Curriculum(std::vector<Surveyed> apis, const Catalog& catalog, std::uint64_t seed);

  [[nodiscard]] const std::vector<Surveyed>& apis() const { return apis_; }
  // Null once each has been taken.
  const Surveyed* take();
  void add(const std::string& api, const std::vector<std::string>& descriptions);
  [[nodiscard]] Lessons lessons() const;
  // Before any is taken. An API whose descriptions no longer compile is learned again. Throws UserError for a
  // lesson that calls anything but its own API.
  void recall(const Lessons& lessons);
  // The bindings after the first `known`, in the order learned.
  [[nodiscard]] std::vector<const Binding*> learned_since(std::size_t known) const;

 private:
  std::vector<Surveyed> apis_;
  const Catalog& catalog_;
  mutable std::mutex mutex_;
  std::size_t taken_ = 0;
  Lessons lessons_;
  std::vector<std::shared_ptr<const LearnedOp>> learned_;
};

}  // namespace ulpfuzz
