#include "engine/learn/curriculum.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/call/error.h"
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
  while (taken_ < apis_.size() && lessons_.contains(apis_[taken_].api)) ++taken_;
  return taken_ < apis_.size() ? &apis_[taken_++] : nullptr;
}

void Curriculum::add(const std::string& api, const std::vector<std::string>& descriptions) {
  std::vector<std::shared_ptr<const LearnedOp>> ops;
  for (const std::string& each : descriptions)
    ops.push_back(catalog_.compile_learned(each, "a learned description"));
  const std::lock_guard lock(mutex_);
  learned_.insert(learned_.end(), ops.begin(), ops.end());
  lessons_[api] = descriptions;
}

Lessons Curriculum::lessons() const {
  const std::lock_guard lock(mutex_);
  return lessons_;
}

void Curriculum::recall(const Lessons& lessons) {
  for (const Surveyed& each : apis_) {
    const auto lesson = lessons.find(each.api);
    if (lesson == lessons.end()) continue;
    const std::size_t known = learned_.size();
    try {
      add(each.api, lesson->second);
    } catch (const UserError&) {
      continue;
    }
    for (const Binding* binding : learned_since(known)) {
      if (binding->api != each.api || (binding->spelling->applied && each.applied.empty()))
        throw UserError(fmt::format(
            "the campaign's lesson for {} makes another call, of {}; start anew with another --out", each.api,
            one_line(binding->api)));
    }
  }
}

std::vector<const Binding*> Curriculum::learned_since(std::size_t known) const {
  const std::lock_guard lock(mutex_);
  std::vector<const Binding*> bindings;
  for (std::size_t i = known; i < learned_.size(); ++i) bindings.push_back(&learned_[i]->binding);
  return bindings;
}

}  // namespace ulpfuzz
