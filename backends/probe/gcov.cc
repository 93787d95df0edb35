#include "backends/probe/gcov.h"

#include <dlfcn.h>

#include <array>
#include <stdexcept>

namespace ulpfuzz::probe {
namespace {

// The layouts are those of libgcc/libgcov.h.
struct Source;

struct FunctionCounters {
  // An inline function has a copy in each source that uses it. Only the copy in this source has counts.
  const Source* source;
  std::array<std::uint32_t, 3> checksums;
  // The first kind of counter is the arcs.
  alignas(8) std::uint32_t count;
  std::int64_t* counts;
};

struct Source {
  std::uint32_t version;
  const Source* next;
  // GCC 12 put a checksum into the padding after the stamp.
  std::array<std::uint32_t, 2> stamp;
  const char* data_file;
  // A function or null for each kind of counter, of which releases have 8 to 10; then the number of
  // functions, and their table.
  std::array<std::uintptr_t, 16> tail;
};

// One for each shared object.
struct Root {
  const Source* sources;
  std::uint32_t flags;
  const Root* next;
};

struct Master {
  std::uint32_t version;
  const Root* roots;
};

// Infers the layout from the contents, so that a GCC release with another kind of counter needs no change.
std::span<const FunctionCounters* const> functions_of(const Source& source, const LoadedObject& object) {
  for (std::size_t i = 1; i + 1 < source.tail.size(); ++i) {
    const bool is_count = source.tail[i] > 0 && source.tail[i] <= UINT32_MAX;
    if (!is_count) continue;
    const auto* table = reinterpret_cast<const FunctionCounters* const*>(source.tail[i + 1]);
    if (object.holds(table)) return {table, source.tail[i]};
    break;
  }
  throw std::runtime_error("its gcov tables come from a GCC whose layout is unknown");
}

const Root* root_of(const LoadedObject& object) {
  if (dlsym(object.pin(), "__gcov_master") == nullptr) return nullptr;
  // A root is listed under the first master that the loader found, which may be another object's.
  for (const LoadedObject& other : loaded_objects()) {
    const auto* master = static_cast<const Master*>(dlsym(other.pin(), "__gcov_master"));
    for (const Root* root = master == nullptr ? nullptr : master->roots; root != nullptr; root = root->next) {
      if (object.holds(root)) return root;
    }
  }
  return nullptr;
}

}  // namespace

std::vector<std::span<std::int64_t>> gcov_counters(const LoadedObject& object) {
  std::vector<std::span<std::int64_t>> arrays;
  const Root* root = root_of(object);
  for (const Source* source = root == nullptr ? nullptr : root->sources; source != nullptr;
       source = source->next) {
    const bool counts_arcs = source->tail[0] != 0;
    if (!counts_arcs) continue;
    for (const FunctionCounters* function : functions_of(*source, object)) {
      if (function != nullptr && function->source == source && function->count > 0)
        arrays.emplace_back(function->counts, function->count);
    }
  }
  return arrays;
}

}  // namespace ulpfuzz::probe
