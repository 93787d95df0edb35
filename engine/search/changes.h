// What differs between the old and the new side of a comparison, case by case, besides the findings.
#pragma once

#include <map>
#include <mutex>

#include "engine/search/examiner.h"

namespace ulpfuzz {

enum class Contrast : std::uint8_t {
  kIdentical,
  kWithinBounds,
  kMoreAccurate,
  kLessAccurate,
  kFixed,
  kRegressed,
  kWrongOnBoth,
  kNotJudged
};
inline constexpr std::array<std::string_view, 8> kContrastNames = {
    "identical", "within bounds", "more accurate", "less accurate",
    "fixed",     "regressed",     "wrong on both", "not judged"};
inline std::string_view name_of(Contrast contrast) {
  return kContrastNames[static_cast<std::size_t>(contrast)];
}
using ContrastCounts = std::array<std::int64_t, kContrastNames.size()>;

// Of a valid call on two targets, the old one first.
Contrast contrast_of(const Exam& exam);

struct Change {
  enum class Kind : std::uint8_t { kAccuracyLost, kAccuracyGained, kDType, kShape, kStrides, kNowAccepted };

  Kind kind = Kind::kAccuracyLost;
  std::string op;
  // Of its smallest example.
  std::string what;
  std::string call;
  std::set<std::string> apis;
  std::set<DType> dtypes;
  std::set<std::string> sources;
  std::int64_t cases = 0;
};
inline constexpr std::array<std::string_view, 6> kChangeNames = {
    "accuracy lost", "accuracy gained", "dtype", "shape", "strides", "now accepted"};

// Shared between jobs.
class ChangeLog {
 public:
  using Key = std::tuple<Change::Kind, std::string, std::string>;
  struct Entry {
    Change change;
    std::int64_t fewest_elements = 0;
    bool is_certain = false;
  };
  struct Memory {
    ContrastCounts contrasts{};
    std::map<Key, Entry> entries;
  };

  // A change of form counts once it has repeated in fresh processes of `examiner`.
  void consider(const Trial& trial, const Exam& exam, Examiner& examiner,
                const std::vector<std::string>& sources = {});

  [[nodiscard]] ContrastCounts contrasts() const;
  // By kind and op. Accuracy is listed where one recorded call shows it, or an op's cases lean clearly one
  // way.
  [[nodiscard]] std::vector<Change> changes() const;

  [[nodiscard]] Memory memory() const;
  void recall(const Memory& memory);

 private:
  // The lock is held.
  void add(const Key& key, std::string what, const Trial& trial, const Examiner& examiner,
           const std::vector<std::string>& sources, bool is_certain);

  mutable std::mutex mutex_;
  ContrastCounts contrasts_{};
  std::map<Key, Entry> entries_;
  std::map<Key, int> doubts_;
};

}  // namespace ulpfuzz
