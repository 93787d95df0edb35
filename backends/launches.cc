#include "backends/launches.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <span>
#include <utility>

#include "core/base/symbol.h"

namespace ulpfuzz {
namespace {

std::span<const probe::Launch> entry_in(const probe::LaunchLog::Call& call) {
  return {call.launches.data(), std::min<std::size_t>(call.count, call.launches.size())};
}

}  // namespace

void add_launch_features(const probe::LaunchLog::Call& call, Features& features) {
  const auto add = [&](std::string_view aspect, std::uint64_t name, std::uint64_t detail) {
    features.push_back(named_feature(Domain::kLaunchShape, aspect, named_feature({}, "", detail).id ^ name));
  };
  std::uint64_t before = 0;
  for (const probe::Launch& launch : entry_in(call)) {
    features.push_back(named_feature(Domain::kKernel, "", launch.name_hash));
    std::uint64_t block = 0;
    std::uint64_t scale = std::bit_width(launch.shared_bytes);
    for (const std::uint32_t size : launch.block) block = block << 16U | size;
    for (const std::uint32_t size : launch.grid) scale = scale << 8U | std::bit_width(size);
    add("block", launch.name_hash, block);
    add("scale", launch.name_hash, scale);
    add("after", launch.name_hash, std::exchange(before, launch.name_hash));
  }
  if (call.count > 0) add("count", call.launches.front().name_hash, std::bit_width(call.count));
}

std::vector<Launch> launches_in(const probe::LaunchLog::Call& call) {
  std::vector<Launch> launches;
  for (const probe::Launch& launch : entry_in(call)) {
    const std::string name(launch.name.data(), strnlen(launch.name.data(), launch.name.size()));
    launches.push_back({demangled(name), launch.grid, launch.block, launch.shared_bytes});
  }
  return launches;
}

}  // namespace ulpfuzz
