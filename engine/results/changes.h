// Logs the differences between the old and the new side of a comparison that are not findings.
#pragma once

#include <map>
#include <mutex>

#include "engine/run/executor.h"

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

// The evaluation must be of a valid call on two targets, with the old side first.
Contrast contrast_of(const Evaluation& evaluation);

struct Change {
  enum class Kind : std::uint8_t { kAccuracyLost, kAccuracyGained, kDType, kShape, kStrides, kNowAccepted };

  Kind kind = Kind::kAccuracyLost;
  std::string op;
  // These two describe the smallest example of the change.
  std::string what;
  std::string call;
  std::set<std::string> apis;
  std::set<DType> dtypes;
  std::set<std::string> sources;
  std::int64_t cases = 0;
};
inline constexpr std::array<std::string_view, 6> kChangeNames = {
    "accuracy lost", "accuracy gained", "dtype", "shape", "strides", "now accepted"};

// Jobs share one log.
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

  // A change of shape, dtype or strides counts once it has repeated in fresh processes of `executor`.
  void consider(const TestCase& test, const Evaluation& evaluation, Executor& executor,
                const std::vector<std::string>& sources = {});

  [[nodiscard]] ContrastCounts contrasts() const;
  // Returns the changes, sorted by kind and op. A change of accuracy is listed if one recorded call shows it,
  // or if an op's cases lean clearly one way.
  [[nodiscard]] std::vector<Change> changes() const;

  [[nodiscard]] Memory memory() const;
  void recall(const Memory& memory);

 private:
  // The caller must hold the lock.
  void add(const Key& key, std::string what, const TestCase& test, const Executor& executor,
           const std::vector<std::string>& sources, bool is_certain);

  mutable std::mutex mutex_;
  ContrastCounts contrasts_{};
  std::map<Key, Entry> entries_;
  std::map<Key, int> confirmations_;
};

}  // namespace ulpfuzz
