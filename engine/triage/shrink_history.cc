#include "engine/triage/shrink_history.h"

namespace ulpfuzz {
namespace {

constexpr int kMostHistoryTries = 150;
// If more calls than this remain, there are too few tries to shrink each of them.
constexpr std::size_t kMostShrunkCalls = 3;

class HistoryShrinker {
 public:
  HistoryShrinker(TestCase start, const std::function<bool(const TestCase&)>& crashes)
      : best_(std::move(start)), crashes_(crashes) {}

  // Delta debugging: one needed call among n takes about 2 log n tries.
  void drop_calls() {
    for (std::size_t run = best_.history.size(); run > 1;) {
      run = (run + 1) / 2;
      for (std::size_t first = 0; first < best_.history.size() && run < best_.history.size();) {
        History fewer = best_.history;
        const auto from = fewer.begin() + static_cast<std::ptrdiff_t>(first);
        fewer.erase(from, from + static_cast<std::ptrdiff_t>(std::min(run, fewer.size() - first)));
        if (!attempt(best_, std::move(fewer))) first += run;
      }
    }
    // The crash may come before the last call.
    while (best_.history.size() > 1 &&
           attempt(*best_.history.back(), {best_.history.begin(), best_.history.end() - 1})) {
    }
  }

  void shrink_calls(const Generator& generator) {
    const auto shrink = [&](const TestCase& start, const std::function<bool(const TestCase&)>& adopts) {
      Shrinker(generator, start, {}, [&](const TestCase& test) {
        return adopts(test) ? std::optional(Index{}) : std::nullopt;
      }).run({&start.binding()});
    };
    for (std::size_t i = 0; i < best_.history.size() && best_.history.size() <= kMostShrunkCalls; ++i) {
      const std::shared_ptr<const TestCase> start = best_.history[i];
      shrink(*start, [&](const TestCase& test) {
        History plainer = best_.history;
        plainer[i] = std::make_shared<const TestCase>(test);
        return attempt(best_, std::move(plainer));
      });
    }
    shrink(TestCase(best_), [&](const TestCase& test) { return attempt(test, best_.history); });
  }

  TestCase take() { return std::move(best_); }

 private:
  bool attempt(TestCase last, History history) {
    last.history = std::move(history);
    if (++tries_ >= kMostHistoryTries || !crashes_(last)) return false;
    best_ = std::move(last);
    return true;
  }

  TestCase best_;
  const std::function<bool(const TestCase&)>& crashes_;
  int tries_ = 0;
};

}  // namespace

std::optional<TestCase> shrink_history(TestCase last, History recent, const Generator& generator,
                                       const std::function<bool(const TestCase&)>& crashes) {
  last.history = std::move(recent);
  if (last.history.empty() || !crashes(last)) return std::nullopt;
  HistoryShrinker shrinker(std::move(last), crashes);
  shrinker.drop_calls();
  shrinker.shrink_calls(generator);
  return shrinker.take();
}

}  // namespace ulpfuzz
