#include "core/cases/choice_map.h"

#include <array>
#include <mutex>
#include <set>

namespace ulpfuzz {
namespace {

// Few ops have more choices, and this many fit in a block that is quick to allocate.
constexpr std::size_t kUsualChoices = 24;

// Compares as std::string does. Names are short and most differ early, so this costs less than calling
// memcmp.
inline int compare_names(std::string_view a, std::string_view b) {
  const std::size_t shared = std::min(a.size(), b.size());
  for (std::size_t i = 0; i < shared; ++i) {
    if (a[i] != b[i]) return static_cast<unsigned char>(a[i]) - static_cast<unsigned char>(b[i]);
  }
  return a.size() == b.size() ? 0 : (a.size() < b.size() ? -1 : 1);
}

const std::string& shared_name(std::string_view name) {
  static std::mutex mutex;
  static std::set<std::string, std::less<>> names;
  const std::lock_guard lock(mutex);
  const auto found = names.find(name);
  return found != names.end() ? *found : *names.emplace(name).first;
}

// Each thread remembers recent names by their hashes, so that jobs seldom take the lock.
const std::string& interned(std::string_view name) {
  thread_local std::array<const std::string*, 2048> recent{};
  std::size_t hash = 0;
  for (const char letter : name) hash = hash * 33 + static_cast<unsigned char>(letter);
  const std::string*& known = recent[hash % recent.size()];
  if (known == nullptr || compare_names(*known, name) != 0) known = &shared_name(name);
  return *known;
}

}  // namespace

ChoiceMap::const_iterator ChoiceMap::lower_bound(std::string_view name) const {
  return std::partition_point(begin(), end(),
                              [&](const Entry& each) { return compare_names(each.first, name) < 0; });
}

ChoiceMap::const_iterator ChoiceMap::find(std::string_view name) const {
  const auto found = lower_bound(name);
  return found != end() && compare_names(found->first, name) == 0 ? found : end();
}

Choice& ChoiceMap::operator[](std::string_view name) {
  const std::string& shared = interned(name);
  if (entries_.empty()) entries_.reserve(kUsualChoices);
  if (entries_.empty() || compare_names(entries_.back().first, name) < 0)
    return entries_.emplace_back(shared, Choice{}).second;
  const auto place = begin() + (lower_bound(name) - entries_.cbegin());
  return (&place->first == &shared ? place : entries_.insert(place, {shared, {}}))->second;
}

}  // namespace ulpfuzz
