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

// The first line of a fork server or a worker. A process that could not start gives no version.
struct Greeting {
  std::string version;
  std::string error;
  // What its probes cannot watch, and why.
  std::vector<std::string> notes;
  // Only a worker that was asked to survey its device gives these three.
  std::vector<std::string> arithmetic;
  std::string hardware;
  int device_count = 1;
  // Only a fork server gives these.
  std::vector<std::string> internal_errors;
};

// A call's outputs may take a quarter of an arena, and that is four times the most that the generator asks
// for.
inline constexpr std::size_t kUsualArenaBytes = std::size_t{256} << 20U;
// An arena grows to this for a drawn case of real sizes. Pages that no call touches take no memory.
inline constexpr std::size_t kMostDrawnArenaBytes = std::size_t{4} << 30U;

// What a worker answers questions about. Generated programs and a kernel's trials may compile for a long
// time, and a user's model may need any amount of memory.
enum class Questions : std::uint8_t { kNone, kPrograms, kModel, kTrials };

// What one worker is to be.
struct WorkerRole {
  // With no signals, the library runs untouched.
  Signals signals;
  // Where a target has several GPUs, workers take them in turn by this number.
  int ordinal = 0;
  // Its working folder, if not the engine's.
  std::filesystem::path folder;
  // The most that its arena may grow to, for a call that needs it.
  std::size_t arena_bytes = kMostDrawnArenaBytes;
  // The worker repeats one call for a finding. It lists the operators of every step, and logs its stack if it
  // dies.
  bool is_trace = false;
  // The command can do without this worker, so its start may take only as long as a first call.
  bool is_optional = false;
  Questions questions = Questions::kNone;
};

struct Replies {
  std::vector<Run> runs;
  std::vector<std::string> notes;
  std::vector<std::string> operators;
  // The JSON that answers a question. It names the reply's outputs by their numbers.
  std::string answer;
};

std::string encode_setup(const TargetInfo& info, const std::filesystem::path& probe_folder);
// `memories` name the descriptors that follow the worker's socket and standard error. A spare worker starts
// its device, and then waits for an empty line before it touches those memories or greets.
std::string encode_fork(const WorkerRole& role, const std::vector<std::string>& memories, bool surveys,
                        bool is_spare);
Greeting decode_greeting(const std::string& line);

// Gives [operands, steps, results, definitions, seeding], of which the last two are optional. An operand is
// [dtype, start, count, shape, strides, offset], a step is [callee, is_method, arguments, keywords], the
// definitions are [source, callees], and the seeding is [function, seed].
std::string encode_call(const Program& program, const std::vector<Region>& regions,
                        std::string_view dtype_prefix);
// The worker writes outputs from byte `free` on, and may use `memory` more bytes than usual. With `is_timed`,
// it says how long each slow call took.
std::string encode_batch(const std::vector<std::string>& calls, std::size_t free, std::int64_t memory,
                         bool is_timed);
std::string encode_script(const std::string& source, std::int64_t memory);
// Has backends/worker/programs.py run the source, and then answer the question that `ask` names. To a worker
// that runs a model, the source is JSON, and `call` has the question's tensors as its operands.
std::string encode_question(std::string_view ask, const std::string& source, std::size_t free,
                            const std::string& call);
// Asks for what a signal has gathered. For the counters, the worker ends, and leaves gcov's data files
// under `path`.
std::string encode_write_out(Signal signal, const std::filesystem::path& path);

// Copies the outputs from the arena. Empty where the line is garbage.
std::optional<Replies> decode_replies(const std::string& line, const Arena& arena);

}  // namespace ulpfuzz
