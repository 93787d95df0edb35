#include "engine/learn/learning_queue.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/base/error.h"
#include "core/cases/random.h"

namespace ulpfuzz {

LearningQueue::LearningQueue(std::vector<Surveyed> apis, const Catalog& catalog, std::uint64_t seed)
    : apis_(std::move(apis)), catalog_(catalog) {
  Random random(seed);
  for (std::size_t i = apis_.size(); i > 1; --i) std::swap(apis_[i - 1], apis_[random.next() % i]);
  std::set<std::string_view> described;
  for (const Binding& each : catalog.bindings()) described.insert(each.api);
  // A described API is learned too, since its descriptions may not have all its signatures.
  std::ranges::stable_sort(apis_, {}, [&](const Surveyed& each) {
    return std::pair(is_listed(each.api, "aliases", catalog.dialect()), described.contains(each.api));
  });
}

const Surveyed* LearningQueue::take() {
  const std::lock_guard lock(mutex_);
  while (taken_ < apis_.size() && inferences_.contains(apis_[taken_].api)) ++taken_;
  return taken_ < apis_.size() ? &apis_[taken_++] : nullptr;
}

bool LearningQueue::is_exhausted() const {
  const std::lock_guard lock(mutex_);
  return taken_ == apis_.size();
}

void LearningQueue::add(const std::string& api, const std::vector<std::string>& descriptions) {
  std::vector<std::shared_ptr<const LearnedOp>> ops;
  for (const std::string& each : descriptions)
    ops.push_back(catalog_.compile_learned(each, "a learned description"));
  const std::lock_guard lock(mutex_);
  learned_.insert(learned_.end(), ops.begin(), ops.end());
  inferences_[api] = descriptions;
}

Inferences LearningQueue::inferences() const {
  const std::lock_guard lock(mutex_);
  return inferences_;
}

void LearningQueue::recall(const Inferences& inferences) {
  for (const Surveyed& each : apis_) {
    const auto inference = inferences.find(each.api);
    if (inference == inferences.end()) continue;
    const std::size_t known = learned_.size();
    try {
      add(each.api, inference->second);
    } catch (const UserError&) {
      continue;
    }
    for (const Binding* binding : learned_since(known)) {
      if (binding->api != each.api || (binding->rule->applied && each.applied.empty()))
        throw UserError(fmt::format(
            "the description learned for {} makes another call, of {}; start anew with another --out",
            each.api, one_line(binding->api)));
    }
  }
}

std::vector<const Binding*> LearningQueue::learned_since(std::size_t known) const {
  const std::lock_guard lock(mutex_);
  std::vector<const Binding*> bindings;
  for (std::size_t i = known; i < learned_.size(); ++i) bindings.push_back(&learned_[i]->binding);
  return bindings;
}

}  // namespace ulpfuzz
