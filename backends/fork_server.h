// The process that imports a target's library once and forks its workers. It runs no op itself,
// because a fork after OpenMP or CUDA has started hangs.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <mutex>
#include <set>

#include "backends/channel.h"
#include "backends/probe_store.h"
#include "backends/wire.h"
#include "core/base/file.h"
#include "core/base/process.h"

namespace ulpfuzz {

// Threads may share a ForkServer. The server, its workers and whatever those start end with the engine.
// Failures throw EnvironmentError.
class ForkServer {
 public:
  // Starts the import, and returns at once. `data_folder` holds worker/ and probe/.
  ForkServer(TargetInfo info, std::filesystem::path data_folder);
  ForkServer(const ForkServer&) = delete;
  ForkServer& operator=(const ForkServer&) = delete;
  ~ForkServer();

  // Waits until the library is imported. Afterwards, `info` has its version.
  void await_import();
  [[nodiscard]] const TargetInfo& info() const { return info_; }

  ProbeStore& probes() { return probes_; }
  // Workers that trace one call's blocks have a store of their own, which the holder of the lock leaves
  // armed.
  ProbeStore& tracing_probes() { return tracing_probes_; }
  [[nodiscard]] std::unique_lock<std::mutex> lock_tracing() { return std::unique_lock(tracing_mutex_); }

  // Forks a worker that holds the far ends of `channel`, and descriptors of shared memory by their names.
  pid_t fork_worker(Channel& channel, const WorkerRole& role, const std::map<std::string, int>& memories,
                    bool is_spare);
  // Completes `info` from the first worker's greeting, before threads share it. Ignores later greetings.
  void take_survey(const Greeting& greeting);
  // Ends a worker if it still runs, and says how it ended: "SIGSEGV", "exit status 1".
  std::string reap(pid_t worker);
  // Ends a worker, and does not wait while its GPU context is torn down.
  void discard(pid_t worker);

 private:
  void start();
  void stop();
  Greeting read_greeting();
  std::optional<std::int64_t> ask(const std::string& request, const std::vector<int>& descriptors);

  TargetInfo info_;
  std::filesystem::path data_folder_;
  ProbeStore probes_;
  ProbeStore tracing_probes_{info_.setup.objects};
  std::mutex tracing_mutex_;
  // This is the workers' $TMPDIR. Workers are killed, so they remove no temporary files themselves.
  ScratchFolder temporary_;
  std::mutex mutex_;
  std::set<pid_t> workers_;
  std::optional<Channel> channel_;
  std::optional<ChildProcess> process_;
  bool is_surveyed_ = false;
};

}  // namespace ulpfuzz
