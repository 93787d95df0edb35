// Softplus on a GPU, behind a C function that ctypes can call.
#include <cuda_runtime.h>

namespace {

constexpr int kThreads = 256;

__global__ void softplus(const float* x, float* y, long count, bool has_fault) {
  const long i = static_cast<long>(blockIdx.x) * kThreads + threadIdx.x;
  if (i >= count) return;
  // The planted fault: adding 1 loses all of a small exponential.
  const float curved = has_fault ? logf(1 + expf(x[i])) : log1pf(expf(x[i]));
  y[i] = x[i] > 20 ? x[i] : curved;
}

}  // namespace

extern "C" int launch_softplus(const float* x, float* y, long count, bool has_fault, cudaStream_t stream) {
  if (count > 0) softplus<<<(count + kThreads - 1) / kThreads, kThreads, 0, stream>>>(x, y, count, has_fault);
  return cudaGetLastError();
}
