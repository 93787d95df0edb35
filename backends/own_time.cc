#include "backends/own_time.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <sstream>
#include <utility>

namespace ulpfuzz {
namespace {

struct Activity {
  bool wants_processor = false;
  std::chrono::milliseconds used{};
};

// See proc(5). The process's name may hold any character, so fields are counted from its closing bracket.
std::optional<Activity> activity_of(pid_t process) {
  constexpr int kFieldsBeforeTimes = 10;
  std::string line;
  std::getline(std::ifstream(fmt::format("/proc/{}/stat", process)), line);
  std::istringstream fields(line.substr(line.rfind(')') + 1));
  char state = 0;
  std::int64_t user = 0;
  std::int64_t system = 0;
  fields >> state;
  for (int i = 0; i < kFieldsBeforeTimes; ++i) fields >> line;
  if (!(fields >> user >> system)) return std::nullopt;
  return Activity{state == 'R', std::chrono::milliseconds((user + system) * 1000 / sysconf(_SC_CLK_TCK))};
}

}  // namespace

std::chrono::milliseconds OwnTime::share_of(std::chrono::milliseconds interval) {
  const std::optional<Activity> now = activity_of(process_);
  if (!now) return interval;
  const auto before = std::exchange(used_, now->used);
  // Charge at least a tenth of the interval, so that a hang times out on any host.
  return before && now->wants_processor ? std::clamp(now->used - *before, interval / 10, interval) : interval;
}

}  // namespace ulpfuzz
