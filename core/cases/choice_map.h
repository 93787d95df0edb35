// Choices by name, in the order of their names. A case is drawn, copied and freed far more often than a new
// name appears, so the entries lie in one vector and share their names.
#pragma once

#include <algorithm>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "core/spec/value.h"

namespace ulpfuzz {

// A lower value is simpler, except that the simplest size is 1.
struct Choice {
  enum class Role : std::uint8_t {
    kOption,
    kDType,
    kRank,
    kSize,
    kAxis,
    kAxisSet,
    kLayout,
    kRecipe,
    kRepeats,
    // Says what is done with the op, as plan.h explains. These choices are shrunk, but never mutated.
    kPlan
  };
  std::int64_t value = 0;
  Range range;
  Role role = Role::kOption;

  [[nodiscard]] std::int64_t simplest() const {
    return role == Role::kSize ? std::clamp<std::int64_t>(1, range.low, range.high) : range.low;
  }
  bool operator==(const Choice&) const = default;
};

// Its members mean what std::map's do, except that adding or erasing an entry invalidates references to
// others.
class ChoiceMap {
 public:
  struct Entry {
    // The name lives as long as the process, and equal names are one object.
    const std::string& first;
    Choice second;

    Entry(const std::string& name, Choice choice) : first(name), second(choice) {}
    Entry(const Entry&) = default;
    Entry& operator=(const Entry& other) { return *std::construct_at(this, Entry(other)); }
    bool operator==(const Entry& other) const { return &first == &other.first && second == other.second; }
  };
  using const_iterator = std::vector<Entry>::const_iterator;

  auto begin() { return entries_.begin(); }
  auto end() { return entries_.end(); }
  [[nodiscard]] const_iterator begin() const { return entries_.begin(); }
  [[nodiscard]] const_iterator end() const { return entries_.end(); }
  [[nodiscard]] std::size_t size() const { return entries_.size(); }

  [[nodiscard]] const_iterator lower_bound(std::string_view name) const;
  [[nodiscard]] const_iterator find(std::string_view name) const;
  [[nodiscard]] bool contains(std::string_view name) const { return find(name) != end(); }
  [[nodiscard]] const Choice& at(std::string_view name) const {
    return entries_.at(find(name) - begin()).second;
  }
  Choice& at(std::string_view name) { return entries_.at(find(name) - entries_.cbegin()).second; }
  Choice& operator[](std::string_view name);
  void emplace(std::string_view name, const Choice& choice) {
    if (!contains(name)) (*this)[name] = choice;
  }

  std::size_t erase(std::string_view name) {
    return erase_if([&](const Entry& each) { return each.first == name; });
  }
  template <class Predicate>
  std::size_t erase_if(Predicate is_erased) {
    return std::erase_if(entries_, is_erased);
  }

  bool operator==(const ChoiceMap&) const = default;

 private:
  std::vector<Entry> entries_;
};

}  // namespace ulpfuzz
