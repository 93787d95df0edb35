// The C interface, which worker/native_probe.py loads. Functions that return text return null on success, and
// otherwise an error message that is valid until the next call.
#include <algorithm>
#include <cstdlib>
#include <optional>
#include <stdexcept>

#include "backends/probe/counters.h"
#include "backends/probe/gcov.h"
#include "backends/probe/preload.h"
#include "backends/probe/reason.h"
#include "backends/probe/system.h"
#include "backends/probe/traps.h"

namespace ulpfuzz::probe {
namespace {

struct Probe {
  Store store;
  HitLog log;
  std::vector<Counters<std::int64_t>> gcov;
  std::vector<Counters<std::uint8_t>> eight_bit;
  ArmingOptions options;

  void watch_counters(const LoadedObject& object) {
    if (auto arrays = gcov_counters(object); !arrays.empty())
      gcov.emplace_back(std::move(arrays), Store::Kind::kGcov, object, store, log);
    std::vector<std::span<std::uint8_t>> arrays;
    for (const std::span<std::uint8_t> array : preload_state().counters) {
      if (!array.empty() && object.holds(array.data())) arrays.push_back(array);
    }
    if (!arrays.empty())
      eight_bit.emplace_back(std::move(arrays), Store::Kind::kEightBit, object, store, log);
  }
};

std::optional<Probe> probe;

template <class Matches>
LoadedObject loaded_object(Matches matches) {
  const std::vector<LoadedObject> objects = loaded_objects();
  const auto found = std::find_if(objects.begin(), objects.end(), matches);
  if (found == objects.end()) throw std::runtime_error("it is not loaded");
  return *found;
}

LoadedObject object_named(const char* name) {
  return loaded_object([&](const LoadedObject& each) { return each.name == name; });
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

const char* ulpfuzz_open(int ring, int store, std::int64_t* call) {
  return reason_against([&] {
    std::uint8_t* mapped =
        map(nullptr, sizeof(HitRing), PROT_READ | PROT_WRITE, MAP_SHARED, ring, 0, "mapping shared memory");
    probe = Probe{Store(store), {reinterpret_cast<HitRing*>(mapped), call}};
  });
}

std::uint64_t ulpfuzz_load_count() { return load_count(); }

void ulpfuzz_each_object(void (*visit)(const char* name)) {
  for (const LoadedObject& object : loaded_objects()) visit(object.name.c_str());
}

void ulpfuzz_leave_namespace(const char* name) { probe->options.unwatched.emplace_back(name); }

void ulpfuzz_watch_comparisons() { probe->options.has_comparisons = true; }

void ulpfuzz_rearm_comparisons() { rearm_comparisons(); }

const char* ulpfuzz_watch_blocks(const char* name) {
  return reason_against([&] { arm(object_named(name), probe->store, probe->log, probe->options); });
}

const char* ulpfuzz_watch_counters(const char* name) {
  return reason_against([&] { probe->watch_counters(object_named(name)); });
}

bool ulpfuzz_has_counters() { return !probe->gcov.empty() || !probe->eight_bit.empty(); }

void ulpfuzz_scan_counters(bool ends_batch, bool is_alone) {
  for (auto& counters : probe->gcov) counters.scan(ends_batch, is_alone);
  for (auto& counters : probe->eight_bit) counters.scan(ends_batch, is_alone);
}

// Ends the process, which is when libgcov writes its .gcda files. They go under `folder`, and hold the
// counts of every worker that this store has had.
const char* ulpfuzz_exit_with_gcov_data(const char* folder) {
  return reason_against([&] {
    probe->gcov.clear();
    for (const std::string& path : probe->store.paths(Store::Kind::kGcov)) {
      if (dlopen(path.c_str(), RTLD_NOW) == nullptr) throw std::runtime_error(dlerror());
      probe->watch_counters(loaded_object([&](const LoadedObject& each) { return each.path() == path; }));
    }
    for (auto& counters : probe->gcov) counters.restore_totals();
    setenv("GCOV_PREFIX", folder, 1);
    unsetenv("GCOV_PREFIX_STRIP");
    std::exit(0);
  });
}

}  // extern "C"
#pragma GCC visibility pop

}  // namespace ulpfuzz::probe
