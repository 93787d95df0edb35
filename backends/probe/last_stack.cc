// A separate library for a worker that repeats one fatal call. It logs the stack, and then lets the signal
// kill the process.
#include <dlfcn.h>
#include <sys/mman.h>
#include <unwind.h>

#include <algorithm>
#include <bit>
#include <csignal>
#include <string_view>

#include "backends/probe/stack_log.h"

namespace ulpfuzz::probe {
namespace {

StackLog* stack_log = nullptr;
// The handler has its own stack, in case the thread's stack has overflowed.
std::array<char, 1 << 16> handler_stack;

template <std::size_t kSize>
void put(std::array<char, kSize>& place, std::string_view text) {
  std::copy_n(text.begin(), std::min(text.size(), kSize - 1), place.begin());
}

_Unwind_Reason_Code log_frame(_Unwind_Context* context, void* /*unused*/) {
  int was_interrupted = 0;
  const std::uintptr_t place = _Unwind_GetIPInfo(context, &was_interrupted);
  // The frames before the one that the signal interrupted are the handler's.
  if (stack_log->count == 0 && was_interrupted == 0) return _URC_NO_REASON;
  // A return address may lie just past its function.
  const std::uintptr_t inside = place - (was_interrupted == 0 ? 1 : 0);
  Dl_info found{};
  // dladdr takes the loader's lock. If another thread never releases it, the engine ends the worker.
  if (dladdr(std::bit_cast<void*>(inside), &found) == 0) return _URC_END_OF_STACK;
  StackLog::Frame& frame = stack_log->frames[stack_log->count];
  frame.offset = _Unwind_GetRegionStart(context) - std::bit_cast<std::uintptr_t>(found.dli_fbase);
  const std::string_view path = found.dli_fname;
  put(frame.object, path.substr(path.rfind('/') + 1));
  if (found.dli_sname != nullptr) put(frame.symbol, found.dli_sname);
  return ++stack_log->count < stack_log->frames.size() ? _URC_NO_REASON : _URC_END_OF_STACK;
}

void on_fault(int signal) {
  if (stack_log->count == 0) _Unwind_Backtrace(log_frame, nullptr);
  // The default action has been restored, and handles the signal once this handler returns.
  static_cast<void>(std::raise(signal));
}

}  // namespace

// SIGABRT is not logged. An abort for a damaged heap comes long after the damage, and other aborts print
// their own location.
extern "C" void ulpfuzz_log_last_stack(int descriptor) {
  void* memory = mmap(nullptr, sizeof(StackLog), PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
  if (memory == MAP_FAILED) return;
  stack_log = static_cast<StackLog*>(memory);
  const stack_t stack{handler_stack.data(), 0, handler_stack.size()};
  sigaltstack(&stack, nullptr);
  struct sigaction action {};
  action.sa_handler = on_fault;
  action.sa_flags = static_cast<int>(SA_ONSTACK | SA_RESETHAND);
  for (const int signal : {SIGSEGV, SIGBUS, SIGFPE, SIGILL}) sigaction(signal, &action, nullptr);
}

}  // namespace ulpfuzz::probe
