#include "engine/triage/shrink_history.h"

namespace ulpfuzz {
namespace {

constexpr int kMostHistoryTries = 150;
// With more calls than this left, the tries would not go round.
constexpr std::size_t kMostShrunkCalls = 3;

class HistoryShrinker {
 public:
  HistoryShrinker(Trial start, const std::function<bool(const Trial&)>& dies)
      : best_(std::move(start)), dies_(dies) {}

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
    // The death may come before the last call.
    while (best_.history.size() > 1 &&
           attempt(*best_.history.back(), {best_.history.begin(), best_.history.end() - 1})) {
    }
  }

  void shrink_calls(const Generator& generator) {
    const auto shrink = [&](const Trial& start, const std::function<bool(const Trial&)>& adopts) {
      Shrinker(generator, start, {}, [&](const Trial& trial) {
        return adopts(trial) ? std::optional(Index{}) : std::nullopt;
      }).run({&start.binding()});
    };
    for (std::size_t i = 0; i < best_.history.size() && best_.history.size() <= kMostShrunkCalls; ++i) {
      const std::shared_ptr<const Trial> start = best_.history[i];
      shrink(*start, [&](const Trial& trial) {
        History plainer = best_.history;
        plainer[i] = std::make_shared<const Trial>(trial);
        return attempt(best_, std::move(plainer));
      });
    }
    shrink(Trial(best_), [&](const Trial& trial) { return attempt(trial, best_.history); });
  }

  Trial take() { return std::move(best_); }

 private:
  bool attempt(Trial last, History history) {
    last.history = std::move(history);
    if (++tries_ >= kMostHistoryTries || !dies_(last)) return false;
    best_ = std::move(last);
    return true;
  }

  Trial best_;
  const std::function<bool(const Trial&)>& dies_;
  int tries_ = 0;
};

}  // namespace

std::optional<Trial> shrink_history(Trial last, History recent, const Generator& generator,
                                    const std::function<bool(const Trial&)>& dies) {
  last.history = std::move(recent);
  if (last.history.empty() || !dies(last)) return std::nullopt;
  HistoryShrinker shrinker(std::move(last), dies);
  shrinker.drop_calls();
  shrinker.shrink_calls(generator);
  return shrinker.take();
}

}  // namespace ulpfuzz
