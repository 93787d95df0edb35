// A double for the CUDA runtime, to be preloaded under a library's real CUDA build. It reports one GPU, whose
// memory is the host's, and runs no kernel. So all of the library's host code is real, and its results are
// not.
//
// As the real runtime does, it finds no GPU under an empty $CUDA_VISIBLE_DEVICES, and refuses a process that
// was forked after the runtime had started. Each process that starts it adds a line to the file
// $NULL_DEVICE_LOG.
#include <cuda_runtime_api.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <map>
#include <mutex>
#include <string_view>
#include <utility>

namespace {

// Sizes that are read back from kernels which never ran are arbitrary, and must not exhaust the host.
constexpr std::size_t kMemoryBytes = std::size_t{1} << 30U;
constexpr int kMostThreads = 1024;
constexpr int kLongestGrid = 65535;
constexpr int kMultiprocessors = 132;
constexpr int kSharedBytes = 48 << 10;

struct Launch {
  dim3 grid;
  dim3 block;
  std::size_t shared_bytes = 0;
  void* stream = nullptr;
};

pid_t owner = 0;
std::mutex mappings_mutex;
thread_local cudaError_t last_error = cudaSuccess;
thread_local Launch pending;

// It is never destroyed, since a library frees memory while the process exits.
std::map<void*, std::size_t>& mappings() {
  static auto* const sizes = new std::map<void*, std::size_t>;
  return *sizes;
}

cudaError_t started() {
  const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
  if (visible != nullptr && *visible == '\0') return cudaErrorNoDevice;
  if (owner == 0) {
    owner = getpid();
    if (const char* log = std::getenv("NULL_DEVICE_LOG")) std::ofstream(log, std::ios::app) << owner << '\n';
  }
  return owner == getpid() ? cudaSuccess : cudaErrorInitializationError;
}

template <class Answer>
cudaError_t give(Answer* place, Answer answer) {
  const cudaError_t status = started();
  *place = status == cudaSuccess ? answer : Answer{};
  return status;
}

cudaError_t allocate(void** address, std::size_t size) {
  if (size > kMemoryBytes) return last_error = cudaErrorMemoryAllocation;
  size = std::max<std::size_t>(size, 1);
  *address = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (*address == MAP_FAILED) return last_error = cudaErrorMemoryAllocation;
  const std::lock_guard lock(mappings_mutex);
  mappings()[*address] = size;
  return started();
}

cudaError_t release(void* address) {
  const std::lock_guard lock(mappings_mutex);
  if (const auto mapping = mappings().extract(address)) munmap(address, mapping.mapped());
  return started();
}

cudaError_t launch(dim3 grid, dim3 block) {
  const unsigned threads = block.x * block.y * block.z;
  if (std::min({grid.x, grid.y, grid.z, threads}) == 0 || std::max(grid.y, grid.z) > kLongestGrid ||
      threads > kMostThreads)
    return last_error = cudaErrorInvalidConfiguration;
  return started();
}

}  // namespace

extern "C" {

cudaError_t cudaGetLastError() { return std::exchange(last_error, cudaSuccess); }
cudaError_t cudaPeekAtLastError() { return last_error; }
cudaError_t cudaDriverGetVersion(int* version) {
  *version = CUDART_VERSION;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int* count) { return give(count, 1); }
cudaError_t cudaGetDevice(int* device) { return give(device, 0); }
cudaError_t cudaSetDevice(int) { return started(); }
cudaError_t cudaDeviceSynchronize() { return started(); }

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int) {
  cudaDeviceProp own{};
  std::ranges::copy(std::string_view("Null device"), own.name);
  own.major = 9;
  own.totalGlobalMem = kMemoryBytes;
  own.multiProcessorCount = kMultiprocessors;
  own.warpSize = 32;
  own.maxThreadsPerBlock = own.maxThreadsDim[0] = own.maxThreadsDim[1] = kMostThreads;
  own.maxThreadsDim[2] = 64;
  own.maxThreadsPerMultiProcessor = 2 * kMostThreads;
  own.maxBlocksPerMultiProcessor = 32;
  own.maxGridSize[0] = INT32_MAX;
  own.maxGridSize[1] = own.maxGridSize[2] = kLongestGrid;
  own.sharedMemPerBlock = kSharedBytes;
  own.sharedMemPerBlockOptin = own.sharedMemPerMultiprocessor = 227 << 10;
  own.regsPerBlock = own.regsPerMultiprocessor = 64 << 10;
  return give(properties, own);
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int) {
  switch (attribute) {
    case cudaDevAttrComputeCapabilityMajor:
      return give(value, 9);
    case cudaDevAttrComputeCapabilityMinor:
      return give(value, 0);
    case cudaDevAttrMultiProcessorCount:
      return give(value, kMultiprocessors);
    case cudaDevAttrMaxGridDimX:
      return give(value, INT32_MAX);
    default:
      return give(value, kSharedBytes);
  }
}

cudaError_t cudaMalloc(void** address, std::size_t size) { return allocate(address, size); }
cudaError_t cudaHostAlloc(void** address, std::size_t size, unsigned) { return allocate(address, size); }
cudaError_t cudaFree(void* address) { return release(address); }
cudaError_t cudaFreeHost(void* address) { return release(address); }
cudaError_t cudaMemGetInfo(std::size_t* free, std::size_t* total) {
  *total = kMemoryBytes;
  return give(free, kMemoryBytes);
}
cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void*) {
  return give(attributes, {});
}
cudaError_t cudaMemcpy(void* to, const void* from, std::size_t size, cudaMemcpyKind) {
  std::memmove(to, from, size);
  return started();
}
cudaError_t cudaMemcpyAsync(void* to, const void* from, std::size_t size, cudaMemcpyKind kind, cudaStream_t) {
  return cudaMemcpy(to, from, size, kind);
}
cudaError_t cudaMemsetAsync(void* to, int value, std::size_t size, cudaStream_t) {
  std::memset(to, value, size);
  return started();
}

cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
  *least = 0;
  return give(greatest, -1);
}
cudaError_t cudaStreamSynchronize(cudaStream_t) { return started(); }
cudaError_t cudaStreamWaitEvent(cudaStream_t, cudaEvent_t, unsigned) { return started(); }
cudaError_t cudaStreamIsCapturing(cudaStream_t, cudaStreamCaptureStatus* status) {
  return give(status, cudaStreamCaptureStatusNone);
}
cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode*) { return cudaSuccess; }
cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned) {
  return give(event, reinterpret_cast<cudaEvent_t>(&owner));
}
cudaError_t cudaEventRecord(cudaEvent_t, cudaStream_t) { return started(); }
cudaError_t cudaEventRecordWithFlags(cudaEvent_t, cudaStream_t, unsigned) { return started(); }
cudaError_t cudaEventQuery(cudaEvent_t) { return started(); }
cudaError_t cudaEventDestroy(cudaEvent_t) { return cudaSuccess; }

cudaError_t cudaFuncSetAttribute(const void*, cudaFuncAttribute, int) { return started(); }
cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void*) {
  cudaFuncAttributes own{};
  own.ptxVersion = own.binaryVersion = 90;
  own.maxThreadsPerBlock = kMostThreads;
  return give(attributes, own);
}
cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks, const void*, int, std::size_t,
                                                                   unsigned) {
  return give(blocks, 2);
}
cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* config, const void*, void**) {
  return launch(config->gridDim, config->blockDim);
}

// nvcc turns kernel<<<...>>>(...) into calls of these four.
unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, std::size_t shared_bytes, void* stream) {
  pending = {grid, block, shared_bytes, stream};
  return 0;
}
cudaError_t __cudaPopCallConfiguration(dim3* grid, dim3* block, std::size_t* shared_bytes, void** stream) {
  *grid = pending.grid;
  *block = pending.block;
  *shared_bytes = pending.shared_bytes;
  *stream = pending.stream;
  return cudaSuccess;
}
cudaError_t __cudaGetKernel(cudaKernel_t* kernel, const void*) {
  *kernel = reinterpret_cast<cudaKernel_t>(&owner);
  return cudaSuccess;
}
cudaError_t __cudaLaunchKernel(cudaKernel_t, dim3 grid, dim3 block, void**, std::size_t, cudaStream_t) {
  return launch(grid, block);
}

}  // extern "C"
