// The messages between the engine and backends/worker: one line of JSON each. Tensor bytes go
// through the arena. Nothing that a worker sends is trusted.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "backends/arena.h"
#include "backends/target.h"

namespace ulpfuzz {

// The first line of a fork server or a worker. With no version, it could not start.
struct Greeting {
  std::string version;
  std::string error;
  // What its probes cannot watch, and why.
  std::vector<std::string> notes;
};

struct Replies {
  std::vector<Run> runs;
  std::vector<std::string> notes;
};

std::string encode_setup(const TargetInfo& info, const std::filesystem::path& probe);
Greeting decode_greeting(const std::string& line);

// [buffers, steps, results], where a buffer is [dtype, start, count, shape, strides, offset] and a
// step is [callee, is_method, arguments, keywords].
std::string encode_call(const Call& call, const std::vector<Region>& regions);
// The worker writes outputs from byte `free` on.
std::string encode_batch(const std::vector<std::string>& calls, std::size_t free);
std::string encode_script(const std::string& source);
// The worker ends, and leaves gcov's data files under `folder`.
std::string encode_gcov_request(const std::filesystem::path& folder);

// With outputs copied from the arena. Empty where the line is garbage.
std::optional<Replies> decode_replies(const std::string& line, const Arena& arena);

}  // namespace ulpfuzz
