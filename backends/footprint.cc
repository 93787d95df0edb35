#include "backends/footprint.h"

#include <fmt/format.h>
#include <unistd.h>

#include <array>
#include <fstream>

namespace ulpfuzz {

Footprint footprint_of(pid_t process) {
  // See proc(5): size, resident, shared, text, an unused field, and data.
  std::array<std::int64_t, 6> pages{};
  std::ifstream fields(fmt::format("/proc/{}/statm", process));
  for (std::int64_t& count : pages) fields >> count;
  const std::int64_t page = sysconf(_SC_PAGESIZE);
  return {(pages[1] - pages[2]) * page, pages[5] * page};
}

}  // namespace ulpfuzz
