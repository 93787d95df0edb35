#include "backends/probe/traps.h"

#include <ucontext.h>

#include <atomic>
#include <csignal>
#include <stdexcept>
#include <tuple>

#include "backends/probe/preload.h"
#include "backends/probe/system.h"

namespace ulpfuzz::probe {
namespace {

// This state is global, because a signal handler can reach no other. It is never freed, since library code
// runs until the process ends.
struct Link {
  ArmedCode code;
  const Link* next;
};
std::atomic<const Link*> armed = nullptr;
Preload* preload = nullptr;

#if defined(__x86_64__)
constexpr bool kHasBreakpoints = true;
greg_t& next_instruction(void* context) {
  return static_cast<ucontext_t*>(context)->uc_mcontext.gregs[REG_RIP];
}
#else
constexpr bool kHasBreakpoints = false;
long& next_instruction(void*) { std::abort(); }
#endif

// Handles the signal as the process would without the probe.
void pass_on(int signal, siginfo_t* info, void* context) {
  const struct sigaction& action = preload->trap_action;
  if (action.sa_handler == SIG_IGN) return;
  if (action.sa_handler == SIG_DFL) {
    preload->guards_traps = false;
    sigaction(signal, &action, nullptr);
    raise(signal);
  } else if ((action.sa_flags & SA_SIGINFO) != 0) {
    action.sa_sigaction(signal, info, context);
  } else {
    action.sa_handler(signal);
  }
}

void on_trap(int signal, siginfo_t* info, void* context) {
  const int saved_errno = errno;
  const bool is_from_kernel = info->si_code > 0;
  const Link* link = is_from_kernel ? armed.load() : nullptr;
  while (link != nullptr && !link->code.take_trap(next_instruction(context) - 1, context)) link = link->next;
  errno = saved_errno;
  if (link == nullptr) return pass_on(signal, info, context);
  --next_instruction(context);
}

void catch_traps() {
  preload = &preload_state();
  struct sigaction action {};
  action.sa_sigaction = on_trap;
  // Another signal's handler may interrupt this one and hit a breakpoint.
  action.sa_flags = SA_SIGINFO | SA_RESTART | SA_NODEFER;
  sigset_t traps;
  sigemptyset(&traps);
  sigaddset(&traps, SIGTRAP);
  require(sigaction(SIGTRAP, &action, &preload->trap_action) == 0 &&
              sigprocmask(SIG_UNBLOCK, &traps, nullptr) == 0,
          "catching SIGTRAP");
  preload->guards_traps = true;
}

}  // namespace

void arm(const LoadedObject& object, const Store& store, const HitLog& log, const ArmingOptions& options) {
  if (!kHasBreakpoints) throw std::runtime_error("the block probe needs an x86-64 processor");
  std::ignore = object.pin();
  if (preload == nullptr || !preload->guards_traps) catch_traps();
  for (const ElfW(Phdr) & segment : object.segments) {
    if (segment.p_type != PT_LOAD || (segment.p_flags & PF_X) == 0) continue;
    armed = new Link{{object, segment, store, log, options}, armed};
    armed.load()->code.activate();
  }
}

void rearm_comparisons() {
  for (const Link* link = armed; link != nullptr; link = link->next) link->code.rearm_comparisons();
}

}  // namespace ulpfuzz::probe
