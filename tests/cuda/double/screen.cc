// A double for cuda/screen.cu: the same work for each thread, in loops, on the GPU double's host memory.
#include "cuda/screen.h"

#include <algorithm>

namespace ulpfuzz::screen {

extern "C" const char* ulpfuzz_fill(int, std::uint32_t first, std::uint32_t count, float* inputs) {
  for (std::uint32_t i = 0; i < count; ++i) inputs[i] = float_at(first + i);
  return nullptr;
}

extern "C" const char* ulpfuzz_screen(int, const Program* program, std::uint32_t first, std::uint32_t count,
                                      const float* observed, Worst* worst, unsigned* histogram) {
  for (std::uint32_t start = 0; start < count; start += kBlock) {
    worst[start / kBlock] =
        screen_block(*program, first + start, observed + start,
                     static_cast<int>(std::min<std::uint32_t>(kBlock, count - start)), histogram);
  }
  return nullptr;
}

}  // namespace ulpfuzz::screen
