#include "engine/programs/memory.h"

#include "engine/triage/compiled_finding.h"

namespace ulpfuzz::programs {
namespace {

// The first programs all reach new code, so only the latest to do so are worth mutating.
constexpr std::size_t kMostParents = 200;

std::multiset<std::string> set_of(const std::vector<std::string>& names) {
  return {names.begin(), names.end()};
}

}  // namespace

double Memory::weight_of(const std::string& name) const {
  const std::lock_guard lock(mutex_);
  const auto found = counts_.find(name);
  const auto [uses, gains, wastes] = found == counts_.end() ? Counts{} : found->second;
  const double useful = std::max(1 - wastes / (uses + 1), 0.1);
  return (gains + 2) / (uses + 2) * std::pow(useful, 4) + 0.01;
}

bool Memory::is_known_to_fail(const Listing& listing) const {
  const std::multiset<std::string> names = set_of(listing.step_names());
  const std::lock_guard lock(mutex_);
  return std::ranges::any_of(avoided_, [&](const Avoided& each) {
    const auto is_the_step = [&](const Line& line) {
      return line.is_inside && each.names.contains(line.name) && line.dtype == each.dtype;
    };
    return std::ranges::includes(names, each.names) &&
           (!each.dtype || std::ranges::any_of(listing.lines, is_the_step));
  });
}

std::optional<Listing> Memory::draw_parent(Random& random) const {
  const std::lock_guard lock(mutex_);
  if (corpus_.empty()) return std::nullopt;
  return corpus_[random.between(0, std::ssize(corpus_) - 1)];
}

void Memory::learn(const Listing& listing, std::size_t gain) {
  const std::lock_guard lock(mutex_);
  for (const std::string& name : listing.step_names()) {
    ++counts_[name].uses;
    counts_[name].gains += gain > 0 ? 1 : 0;
  }
  if (gain == 0) return;
  if (corpus_.size() == kMostParents) corpus_.erase(corpus_.begin());
  corpus_.push_back(listing);
}

void Memory::note_wasted(const Listing& listing) {
  const std::lock_guard lock(mutex_);
  for (const std::string& name : listing.step_names()) ++counts_[name].wastes;
}

void Memory::avoid(const Listing& smallest, bool is_repeat) {
  const std::vector<std::size_t> steps = smallest.steps();
  if (steps.empty()) return;
  Avoided avoided{set_of(smallest.step_names())};
  if (steps.size() == 1 && !is_repeat) avoided.dtype = smallest.lines[steps.front()].dtype;
  const std::lock_guard lock(mutex_);
  avoided_.push_back(std::move(avoided));
}

bool Memory::knows_site(const std::string& site) const {
  const std::lock_guard lock(mutex_);
  return !site.empty() && std::ranges::count(signatures_, site, &Signature::ending) > 0;
}

bool Memory::claim(const Signature& signature) {
  const auto covers = [&](const Signature& each) {
    return each.symptom == signature.symptom && each.variation == signature.variation &&
           each.oracle == signature.oracle && each.ending == signature.ending &&
           each.followers.empty() == signature.followers.empty() &&
           std::ranges::includes(set_of(signature.followers), set_of(each.followers));
  };
  const std::lock_guard lock(mutex_);
  if (std::ranges::any_of(signatures_, covers)) return false;
  signatures_.push_back(signature);
  return true;
}

void Memory::recall(const Finding& finding) {
  if (!stage_of(finding.signature) || !claim(finding.signature) || finding.signature.followers.empty())
    return;
  const std::lock_guard lock(mutex_);
  avoided_.push_back({set_of(finding.signature.followers)});
}

}  // namespace ulpfuzz::programs
