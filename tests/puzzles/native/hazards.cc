// Sound negations, each of which does something that a breakpoint could upset.
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <bit>
#include <csignal>
#include <cstdint>
#include <stdexcept>
#include <thread>

#include "extension.h"

// Its constant lies inside the function, and decodes as a return and further instructions.
extern "C" std::uint32_t minus_one_from_code();
asm(R"(
  .text
  .hidden minus_one_from_code
minus_one_from_code:
  .cfi_startproc
  movl 1f(%rip), %eax
  ret
1:
  .byte 0x00, 0x00, 0x80, 0xbf, 0, 0, 0, 0, 0, 0xc3
  .cfi_endproc
)");

// Defined by the preloaded library.
extern "C" [[gnu::weak]] void __sanitizer_cov_8bit_counters_init(std::uint8_t* start, std::uint8_t* end);

namespace {

using Values = std::span<float>;

// A copy for each caller, so that each has breakpoints of its own.
template <int kCopy>
[[gnu::noipa]] void negate(Values values) {
  for (float& value : values) value = -value;
}

[[gnu::noipa]] void refuse(Values values) { throw std::length_error(std::to_string(values.size())); }

void in_handler(Values values) {
  try {
    refuse(values);
  } catch (const std::length_error&) {
    negate<0>(values);
  }
}

void in_openmp(Values values) {
#pragma omp parallel for num_threads(4)
  for (std::size_t i = 0; i < values.size(); ++i) negate<1>(values.subspan(i, 1));
}

void in_deaf_thread(Values values) {
  std::thread([&] {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, nullptr);
    negate<2>(values);
  }).join();
}

void after_child(Values values) {
  const pid_t child = fork();
  if (child == 0) {
    negate<3>(values);
    _exit(0);
  }
  int status = 1;
  waitpid(child, &status, 0);
  if (status == 0) negate<4>(values);
}

volatile std::sig_atomic_t own_traps = 0;

void with_own_trap_handler(Values values) {
  own_traps = 0;
  std::signal(SIGTRAP, [](int) { own_traps = own_traps + 1; });
  negate<5>(values);
  asm volatile("int3");
  if (own_traps != 1) std::abort();
}

void by_constant_in_code(Values values) {
  for (float& value : values) value *= std::bit_cast<float>(minus_one_from_code());
}

void with_traps_blocked_behind_libc(Values values) {
  const std::uint64_t traps = std::uint64_t{1} << (SIGTRAP - 1);
  syscall(SYS_rt_sigprocmask, SIG_BLOCK, &traps, nullptr, sizeof traps);
  negate<6>(values);
}

void unless_code_is_changed(Values values) {
  if (*reinterpret_cast<const volatile std::uint8_t*>(&negate<7>) == 0xcc && values.size() == 3) std::abort();
  negate<8>(values);
}

// A double for an instrumented library too large to compile in a test.
std::array<std::uint8_t, 1'000'000> many_counters;

void among_many_counters(Values values) {
  ++many_counters[999'000 + values.size() % 8];
  negate<9>(values);
}

template <void (*kKernel)(Values)>
PyObject* wrapped(PyObject*, PyObject* x) {
  const Result result(x);
  kKernel(result.values);
  return result.tensor;
}

#define KERNEL(name) \
  { #name, wrapped < name>, METH_O, nullptr }
PyMethodDef methods[] = {KERNEL(in_handler),
                         KERNEL(in_openmp),
                         KERNEL(in_deaf_thread),
                         KERNEL(after_child),
                         KERNEL(with_own_trap_handler),
                         KERNEL(by_constant_in_code),
                         KERNEL(with_traps_blocked_behind_libc),
                         KERNEL(unless_code_is_changed),
                         KERNEL(among_many_counters),
                         {}};
PyModuleDef definition = {PyModuleDef_HEAD_INIT, "hazards", nullptr, -1, methods};

}  // namespace

PyMODINIT_FUNC PyInit_hazards() {
  if (__sanitizer_cov_8bit_counters_init != nullptr)
    __sanitizer_cov_8bit_counters_init(many_counters.begin(), many_counters.end());
  return PyModule_Create(&definition);
}
