#include "cuda/launch_tracer.h"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <span>
#include <string_view>

#include "cuda/cupti_abi.h"

namespace ulpfuzz::cupti {
namespace {

using probe::LaunchLog;

bool is_among(std::span<const std::uint32_t> ids, std::uint32_t id) {
  return std::find(ids.begin(), ids.end(), id) != ids.end();
}

const Geometry* geometry_of(std::uint32_t id, const void* parameters) {
  if (parameters == nullptr) return nullptr;
  return is_among(kConfiguredLaunches, id) ? static_cast<const ConfiguredLaunch*>(parameters)->geometry
                                           : &static_cast<const PlainLaunch*>(parameters)->geometry;
}

void record(LaunchLog::Call& call, std::string_view name, const Geometry& geometry) {
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  probe::Launch& launch = call.launches[std::min<std::size_t>(call.count, call.launches.size() - 1)];
  launch.name_hash = std::hash<std::string_view>{}(name);
  launch.grid = geometry.grid;
  launch.block = geometry.block;
  launch.shared_bytes = geometry.shared_bytes;
  launch.name[name.copy(launch.name.data(), launch.name.size() - 1)] = '\0';
  ++call.count;
}

// Runs on the launching thread, and may call neither CUDA nor Python. `details` is valid only until it
// returns.
void on_callback(void* own, int domain, std::uint32_t id, const void* details) {
  LaunchLog& log = *static_cast<LaunchLog*>(own);
  if (domain == kStateDomain) std::atomic_ref(log.is_lost).store(1);
  const auto current = static_cast<std::size_t>(std::atomic_ref(log.current).load());
  if (domain != kDriverDomain || current >= log.calls.size()) return;
  const auto& data = *static_cast<const CallbackData*>(details);
  if (data.site != kEnter) return;
  if (is_among(kGraphLaunches, id)) return std::atomic_ref(log.has_graphs).store(1);
  if (const Geometry* geometry = geometry_of(id, data.parameters))
    record(log.calls[current], data.symbol_name == nullptr ? "(unnamed)" : data.symbol_name, *geometry);
}

}  // namespace

void trace_launches(const Library& cupti, LaunchLog& log) {
  void* subscriber = nullptr;
  cupti.require("cuptiSubscribe", &subscriber, Callback{on_callback}, static_cast<void*>(&log));
  // The runtime's launches pass through the driver, so tracing the runtime too would count them twice.
  for (const std::span<const std::uint32_t> ids : std::initializer_list<std::span<const std::uint32_t>>{
           kPlainLaunches, kConfiguredLaunches, kGraphLaunches}) {
    for (const std::uint32_t id : ids)
      cupti.require("cuptiEnableCallback", 1U, subscriber, kDriverDomain, id);
  }
  // Older releases refuse this callback, so its status is ignored.
  cupti.call("cuptiEnableCallback", 1U, subscriber, kStateDomain, kFatalError);
}

}  // namespace ulpfuzz::cupti
