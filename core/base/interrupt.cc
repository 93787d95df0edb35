#include "core/base/interrupt.h"

#include <unistd.h>

#include <atomic>
#include <csignal>
#include <ctime>

namespace ulpfuzz {
namespace {

// When the first signal came, in milliseconds of the monotonic clock; 0 before it.
std::atomic<long> first_signal{0};
std::atomic<bool> is_asked_to_stop{false};

void on_signal(int number) {
  timespec clock{};
  clock_gettime(CLOCK_MONOTONIC, &clock);
  const long now = clock.tv_sec * 1000 + clock.tv_nsec / 1'000'000 + 1;
  long first = 0;
  // Wrappers such as timeout(1) deliver one signal twice, at once.
  if (!first_signal.compare_exchange_strong(first, now) && now - first > 200) _exit(128 + number);
}

}  // namespace

void catch_interrupts() {
  struct sigaction action {};
  action.sa_handler = on_signal;
  action.sa_flags = SA_RESTART;
  for (const int number : {SIGINT, SIGTERM}) sigaction(number, &action, nullptr);
  // A closing terminal and its shell each send a SIGHUP. Under nohup, that signal stays ignored.
  struct sigaction inherited {};
  sigaction(SIGHUP, nullptr, &inherited);
  action.sa_handler = [](int /*number*/) { ask_to_stop(); };
  if (inherited.sa_handler != SIG_IGN) sigaction(SIGHUP, &action, nullptr);
  // A handler makes a write to a closed pipe fail. SIG_IGN would too, but the user's script would inherit it.
  action.sa_handler = [](int /*number*/) {};
  sigaction(SIGPIPE, &action, nullptr);
  // A write past a limit on the size of files then fails as it does on a full disk.
  signal(SIGXFSZ, SIG_IGN);
}

void set_interrupted(bool is_set) { first_signal = is_set ? 1 : 0; }

void ask_to_stop() { is_asked_to_stop = true; }

bool interrupted() { return first_signal != 0 || is_asked_to_stop; }

}  // namespace ulpfuzz
