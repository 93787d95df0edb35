// The small library that is loaded before all others in a fork server. It stands between them and libc's
// signal functions, and does nothing until the probe asks.
#pragma once

#include <dlfcn.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstdint>
#include <span>

namespace ulpfuzz::probe {

struct Preload {
  // While set, no thread can block SIGTRAP, which would make its next breakpoint fatal, and a new handler
  // for it goes to `trap_action`.
  std::atomic<bool> guards_traps = false;
  struct sigaction trap_action {};

  // What objects built with clang's inline-8bit-counters have announced.
  std::array<std::span<std::uint8_t>, 256> counters{};
  std::size_t counter_arrays = 0;
};

// Where a wrapper around Python dropped the preload, this is a state that nothing acts on.
inline Preload& preload_state() {
  static constinit Preload inert;
  void* found = dlsym(RTLD_DEFAULT, "ulpfuzz_preload");
  return found == nullptr ? inert : *static_cast<Preload*>(found);
}

}  // namespace ulpfuzz::probe
