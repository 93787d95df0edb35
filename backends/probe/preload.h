// A small library that a fork server loads before all others. It intercepts libc's signal functions, and
// passes calls through unchanged until the probe is armed.
#pragma once

#include <dlfcn.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstdint>
#include <span>

namespace ulpfuzz::probe {

struct Preload {
  // While this is set, no thread can block SIGTRAP, since its next breakpoint would then be fatal. A new
  // SIGTRAP handler is stored in `trap_action` instead of being installed.
  std::atomic<bool> guards_traps = false;
  struct sigaction trap_action {};

  // The counter arrays that objects built with clang's inline-8bit-counters have registered.
  std::array<std::span<std::uint8_t>, 256> counters{};
  std::size_t counter_arrays = 0;
};

// If a wrapper around Python dropped the preload, this returns a dummy state that has no effect.
inline Preload& preload_state() {
  static constinit Preload inert;
  void* found = dlsym(RTLD_DEFAULT, "ulpfuzz_preload");
  return found == nullptr ? inert : *static_cast<Preload*>(found);
}

}  // namespace ulpfuzz::probe
