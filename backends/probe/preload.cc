#include "backends/probe/preload.h"

#include <algorithm>

extern "C" {
constinit ulpfuzz::probe::Preload ulpfuzz_preload;
}

namespace {

// Looked up on first use, since other libraries' constructors run before this one's would.
template <auto kFunction>
auto in_libc(const char* name) {
  static constinit std::atomic<decltype(kFunction)> found = nullptr;
  if (found == nullptr) found = reinterpret_cast<decltype(kFunction)>(dlsym(RTLD_NEXT, name));
  return found.load();
}

const sigset_t* sparing_traps(int how, const sigset_t* set, sigset_t& copy) {
  if (set == nullptr || how == SIG_UNBLOCK || !ulpfuzz_preload.guards_traps) return set;
  copy = *set;
  sigdelset(&copy, SIGTRAP);
  return &copy;
}

}  // namespace

extern "C" {

int sigprocmask(int how, const sigset_t* set, sigset_t* before) noexcept {
  sigset_t copy;
  return in_libc<sigprocmask>("sigprocmask")(how, sparing_traps(how, set, copy), before);
}

int pthread_sigmask(int how, const sigset_t* set, sigset_t* before) noexcept {
  sigset_t copy;
  return in_libc<pthread_sigmask>("pthread_sigmask")(how, sparing_traps(how, set, copy), before);
}

int sigaction(int number, const struct sigaction* action, struct sigaction* before) noexcept {
  const auto install = in_libc<sigaction>("sigaction");
  if (!ulpfuzz_preload.guards_traps) return install(number, action, before);
  struct sigaction wanted = action == nullptr ? ulpfuzz_preload.trap_action : *action;
  sigdelset(&wanted.sa_mask, SIGTRAP);
  if (number != SIGTRAP) return install(number, action == nullptr ? nullptr : &wanted, before);
  if (before != nullptr) *before = ulpfuzz_preload.trap_action;
  ulpfuzz_preload.trap_action = wanted;
  return 0;
}

sighandler_t signal(int number, sighandler_t handler) noexcept {
  if (number != SIGTRAP || !ulpfuzz_preload.guards_traps) return in_libc<signal>("signal")(number, handler);
  struct sigaction action {};
  action.sa_handler = handler;
  sigaction(number, &action, &action);
  return action.sa_handler;
}

// Each source file of an object announces the same array.
void __sanitizer_cov_8bit_counters_init(std::uint8_t* start, std::uint8_t* end) {
  auto& [guards_traps, trap_action, counters, count] = ulpfuzz_preload;
  const bool is_known = std::any_of(counters.begin(), counters.end(),
                                    [start](const auto& each) { return each.data() == start; });
  if (!is_known && count < counters.size()) counters[count++] = {start, end};
}

}  // extern "C"
