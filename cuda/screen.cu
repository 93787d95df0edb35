// The screen on a GPU, as a C interface that worker/torch_screen.py loads. All pointers except the program
// are device pointers. Each function returns null on success, and otherwise an error message.
#include "cuda/screen.h"

namespace ulpfuzz::screen {
namespace {

constexpr int kThreads = 128;

unsigned groups_for(std::uint32_t items) { return (items + kThreads - 1) / kThreads; }

__global__ void fill_kernel(std::uint32_t first, std::uint32_t count, float* inputs) {
  const std::uint32_t i = blockIdx.x * kThreads + threadIdx.x;
  if (i < count) inputs[i] = float_at(first + i);
}

__global__ void screen_kernel(const Program program, std::uint32_t first, std::uint32_t count,
                              const float* observed, Worst* worst, unsigned* histogram) {
  const std::uint32_t block = blockIdx.x * kThreads + threadIdx.x;
  const std::uint32_t start = block * kBlock;
  if (start >= count) return;
  unsigned bins[kBins] = {};
  const int length = count - start < kBlock ? count - start : kBlock;
  worst[block] = screen_block(program, first + start, observed + start, length, bins);
  for (int bin = 0; bin < kBins; ++bin) {
    if (bins[bin] > 0) atomicAdd(&histogram[bin], bins[bin]);
  }
}

template <class Launch>
const char* run_on(int device, Launch launch) {
  cudaError_t status = cudaSetDevice(device);
  if (status == cudaSuccess) {
    launch();
    status = cudaGetLastError();
  }
  if (status == cudaSuccess) status = cudaDeviceSynchronize();
  return status == cudaSuccess ? nullptr : cudaGetErrorString(status);
}

}  // namespace

extern "C" const char* ulpfuzz_fill(int device, std::uint32_t first, std::uint32_t count, float* inputs) {
  return run_on(device, [&] { fill_kernel<<<groups_for(count), kThreads>>>(first, count, inputs); });
}

extern "C" const char* ulpfuzz_screen(int device, const Program* program, std::uint32_t first,
                                      std::uint32_t count, const float* observed, Worst* worst,
                                      unsigned* histogram) {
  return run_on(device, [&] {
    screen_kernel<<<groups_for((count + kBlock - 1) / kBlock), kThreads>>>(*program, first, count, observed,
                                                                           worst, histogram);
  });
}

}  // namespace ulpfuzz::screen
