// Replaces the two functions that would make ulpfuzz and its probes need glibc 2.35 and 2.36, so that a
// bundle starts on glibc 2.34. The linker's --wrap option sends their calls here.
#include <sys/random.h>

#include <cstdint>
#include <cstdlib>

#pragma GCC visibility push(hidden)
extern "C" {

// Only std::random_device calls this, which comes with the static C++ library.
std::uint32_t __wrap_arc4random() {
  std::uint32_t value = 0;
  if (getrandom(&value, sizeof value, 0) != sizeof value) std::abort();
  return value;
}

// The older version of the symbol computes the same, and differs only in how it reports an overflow.
[[gnu::visibility("default")]] double older_hypot(double x, double y);
__asm__(".symver older_hypot, hypot@GLIBC_2.2.5");
double __wrap_hypot(double x, double y) { return older_hypot(x, y); }
}
#pragma GCC visibility pop
