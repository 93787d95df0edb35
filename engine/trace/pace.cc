#include "engine/trace/pace.h"

#include <chrono>
#include <set>

namespace ulpfuzz {
namespace {

// The next size is four times as large, and a short campaign can afford only a few calls of a quarter second.
constexpr std::chrono::milliseconds kSlowCall{60};
// A kernel that is fast at this size takes under a second at the largest size.
constexpr std::int64_t kLongestTimed = std::int64_t{1} << 18;
constexpr int kPaceDraws = 12;

// Returns nothing if the call did not return.
std::optional<std::chrono::nanoseconds> time_of(const TestCase& test, Target& target) {
  const auto start = std::chrono::steady_clock::now();
  target.submit({&test.program});
  if (!std::holds_alternative<Returned>(target.collect().front().observation)) return std::nullopt;
  return std::chrono::steady_clock::now() - start;
}

}  // namespace

std::map<std::string, std::int64_t> slow_sizes(const Generator& generator, const Binding& kernel,
                                               Target& target) {
  std::map<std::string, std::int64_t> caps;
  std::set<std::string> timed;
  Random random(0);
  for (int draw = 0; draw < kPaceDraws; ++draw) {
    const std::optional<TestCase> drawn = draw_case(generator, kernel, Length::kShort, random);
    if (!drawn) continue;
    Choices least{drawn->drawn.choices.values};
    least.values.erase_if([](const auto& each) { return each.second.role >= Choice::Role::kLayout; });
    for (auto& [name, choice] : least.values)
      choice.value = choice.role == Choice::Role::kSize ? choice.simplest() : choice.value;
    for (const auto& [name, choice] : least.values) {
      const std::string key = size_key(name, least);
      if (choice.role != Choice::Role::kSize || timed.contains(key)) continue;
      Choices grown = least;
      for (std::int64_t size = 16; size <= std::min(kLongestTimed, choice.range.high); size *= 4) {
        grown.values[name].value = size;
        const std::optional<TestCase> test = replay_case(generator, kernel, grown);
        const auto time = test ? time_of(*test, target) : std::nullopt;
        if (!time) break;
        timed.insert(key);
        // Time a slow call twice, since a first call may compile and a busy host may stall.
        if (*time < kSlowCall || time_of(*test, target) < kSlowCall) continue;
        // Put the cap well past this size, since bugs often lie just beyond a power of two.
        caps[key] = size + size / 2;
        break;
      }
    }
  }
  return caps;
}

}  // namespace ulpfuzz
