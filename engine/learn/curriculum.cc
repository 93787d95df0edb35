#include "engine/learn/curriculum.h"

#include <algorithm>

#include "engine/generate/random.h"

namespace ulpfuzz {

Curriculum::Curriculum(std::vector<Surveyed> apis, const Catalog& catalog, std::uint64_t seed)
    : apis_(std::move(apis)), catalog_(catalog) {
  Random random(seed);
  for (std::size_t i = apis_.size(); i > 1; --i) std::swap(apis_[i - 1], apis_[random.next() % i]);
  std::stable_partition(apis_.begin(), apis_.end(), [&](const Surveyed& each) {
    return !is_listed(each.api, "aliases", catalog.dialect());
  });
}

const Surveyed* Curriculum::take() {
  const std::lock_guard lock(mutex_);
  return taken_ < apis_.size() ? &apis_[taken_++] : nullptr;
}

void Curriculum::add(const Lesson& lesson) {
  for (const std::string& description : lesson.descriptions) {
    std::shared_ptr<const LearnedOp> op = catalog_.compile_learned(description, "a learned description");
    const std::lock_guard lock(mutex_);
    learned_.push_back(std::move(op));
  }
}

std::vector<const Binding*> Curriculum::learned_since(std::size_t known) const {
  const std::lock_guard lock(mutex_);
  std::vector<const Binding*> bindings;
  for (std::size_t i = known; i < learned_.size(); ++i) bindings.push_back(&learned_[i]->binding);
  return bindings;
}

}  // namespace ulpfuzz
