// The parts of CUPTI's and the driver's interface that the probe uses. Declaring them here lets it build with
// no CUDA toolkit, and load CUDA 12 or 13. tests/cuda/layouts.cc checks them against the real headers.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace ulpfuzz::cupti {

enum Result : int {
  kSuccess = 0,
  kNotInitialized = 15,
  kInsufficientPrivileges = 35,
  kMultipleSubscribers = 39,
  kVirtualizedDevice = 40,
  kUnknown = 999,
};

inline constexpr int kDriverDomain = 1;
inline constexpr int kStateDomain = 6;
inline constexpr std::uint32_t kFatalError = 1;
inline constexpr int kEnter = 0;
inline constexpr int kKernelActivity = 10;

// Callback ids of the launch functions, each followed by its variant for per-thread streams.
inline constexpr std::array<std::uint32_t, 4> kPlainLaunches = {307, 442, 477, 478};
inline constexpr std::array<std::uint32_t, 2> kConfiguredLaunches = {652, 653};
inline constexpr std::array<std::uint32_t, 2> kGraphLaunches = {514, 515};

// This struct and the next three are prefixes of CUPTI's longer structs.
struct CallbackData {
  int site;
  const char* function_name;
  const void* parameters;
  void* return_value;
  // Valid only for a launch.
  const char* symbol_name;
};

struct Geometry {
  std::array<std::uint32_t, 3> grid;
  std::array<std::uint32_t, 3> block;
  std::uint32_t shared_bytes;
};

struct PlainLaunch {
  void* function;
  Geometry geometry;
};

struct ConfiguredLaunch {
  const Geometry* geometry;
};

using Callback = void (*)(void* own, int domain, std::uint32_t id, const void* data);

// Every parameter struct starts with this. `size` runs to the end of its last member, without padding.
struct Header {
  std::size_t size;
  void* reserved = nullptr;
};

struct ChipName {
  Header header{sizeof(ChipName)};
  std::size_t device;
  const char* chip;
};

struct MetricProperties {
  Header header{sizeof(MetricProperties)};
  const char* chip;
  const char* name;
  std::uint64_t id;
  const char* own_name;
  const char* description;
};

struct MetricConfig {
  std::uint64_t id;
  // 0 sums over the whole GPU.
  std::uint8_t granularity;
};

struct SetConfig {
  Header header{36};
  std::size_t count;
  MetricConfig* configs;
  std::uint32_t device;
};

struct Enable {
  Header header{25};
  void* context;
  std::uint8_t patches_lazily;
};

struct DataProperties {
  Header header{sizeof(DataProperties)};
  void* context;
  std::size_t records;
  std::size_t instances;
};

struct InstanceValue {
  std::uint64_t metric;
  std::uint64_t value;
};

struct InstructionRecord {
  Header header{sizeof(InstructionRecord)};
  std::uint32_t module_checksum;
  std::uint32_t function;
  const char* function_name;
  std::uint32_t offset;
  InstanceValue* values;
};

struct Flush {
  // CUPTI's own macro stops one member short.
  Header header{40};
  void* context;
  std::size_t records;
  std::size_t instances;
  InstructionRecord* data;
};

}  // namespace ulpfuzz::cupti
