// A target that runs calls in a Python worker, and replaces the worker when a call ends it, or it leaks.
#pragma once

#include <chrono>
#include <deque>
#include <memory>

#include "backends/arena.h"
#include "backends/footprint.h"
#include "backends/fork_server.h"
#include "backends/launches.h"

namespace ulpfuzz {

class WorkerTarget : public Target {
 public:
  // A call that makes no progress for `timeout` has hung.
  WorkerTarget(std::shared_ptr<ForkServer> server, std::chrono::milliseconds timeout, WorkerRole role = {});
  ~WorkerTarget() override;

  [[nodiscard]] const TargetInfo& info() const override { return server_->info(); }
  void submit(std::vector<const Program*> programs) override;
  std::vector<Run> collect() override;
  void refresh() override;
  void use_short_timeout(bool is_short) override { has_short_timeout_ = is_short; }
  Observation run_script(const std::string& source, std::int64_t made_bytes) override;
  Trace trace_of(const Program& program, const Observation& ending) override;
  std::vector<std::uint64_t> blocks_beyond(const std::vector<const Program*>& passing,
                                           const Program& failing) override;

  // Starts a worker if none runs. Throws EnvironmentError with the worker's reason, such as a missing device.
  void ensure_worker();

  struct Answer {
    Run run;
    // JSON, if the run returned.
    std::string text;
    // The worker's progress mark as the run ended.
    std::int64_t mark = -1;
  };
  // The role must have questions. See encode_question. Only the operands of `tensors` are used.
  Answer ask(std::string_view question, const std::string& source, const Program& tensors = {});

  // The launches of the last script, or of the last batch's first program. The role must have
  // Signal::kKernels.
  [[nodiscard]] std::vector<Launch> last_launches() const;

  // Has the worker write out the instructions that it ran; or with the counters, the gcov data of all this
  // target's workers, and then end. The role must have the signal. Throws EnvironmentError with what went
  // wrong.
  void write_out(Signal signal, const std::filesystem::path& path);

 private:
  struct Process {
    std::unique_ptr<Channel> channel;
    pid_t id = -1;
  };

  [[nodiscard]] ProbeStore& probes() const {
    return role_.is_trace && ring_ ? server_->tracing_probes() : server_->probes();
  }
  Process fork_worker(bool is_spare);
  void end_spare();
  // Replaces the arena, and so the worker, where a call needs a larger one.
  void make_room(const Program& program);
  [[nodiscard]] std::chrono::milliseconds start_timeout() const;
  // Empty where the worker died, or took too long.
  std::optional<std::string> await_greeting();
  // Returns false if the worker was killed from outside as it started.
  bool start_worker(bool may_retry);
  void end_worker_that_leaks();
  void send_waiting();
  // Clears what the last request left.
  void send(const std::string& request, std::int64_t made_bytes);
  // Whether the library or the user's module may build code as it first runs the call.
  [[nodiscard]] bool may_build_kernels(const Program& program) const;
  // `program` is the one that is running, and is null for a script.
  [[nodiscard]] std::chrono::milliseconds whole_timeout(const Program* program, bool is_cold) const;
  // `whole`, or less where a hang is likely or is being shrunk.
  [[nodiscard]] std::chrono::milliseconds shortened(std::chrono::milliseconds whole,
                                                    const Program* program) const;
  // The replies to `count` requests, or how the worker ended.
  std::variant<std::vector<Run>, Observation> await(std::size_t count);
  // Gives the calls in flight the features in shared memory. Returns whether they must run alone to get them.
  bool drain_hits(std::vector<Run>& runs);
  // Whether the worker died of a breakpoint that it could not catch. The block probe is then withdrawn.
  bool is_probe_at_fault(const Observation& crash);
  // Says how the worker ended.
  std::string reap_worker();
  void end_worker();

  std::shared_ptr<ForkServer> server_;
  std::chrono::milliseconds timeout_;
  WorkerRole role_;
  // Nothing says in advance how large the answer about a model or a trial is, so its arena is whole from the
  // start.
  std::unique_ptr<Arena> arena_ = std::make_unique<Arena>(
      role_.questions >= Questions::kModel ? role_.arena_bytes
                                           : std::min(role_.arena_bytes, kUsualArenaBytes));
  // These two exist only if a signal needs the native probe or the CUPTI probe.
  std::optional<SharedMapping> ring_;
  std::optional<SharedMapping> launches_;
  // This exists only in a worker that traces a finding.
  std::optional<SharedMapping> stack_;
  // The operators of the last batch that returned.
  std::vector<std::string> operators_;
  std::string answer_;
  std::unique_ptr<Channel> channel_;
  pid_t worker_ = -1;
  // Starting a GPU takes long, so a target that has had to replace a worker keeps the next one started.
  Process spare_;
  bool has_started_ = false;
  // The `hash_of_kernels` of calls that this worker has finished, where it may have built code for them.
  std::set<std::size_t> built_;
  // The worker's memory after its first batch, when the library has made its pools and threads.
  std::optional<Footprint> settled_;
  std::size_t unmeasured_calls_ = 0;

  std::vector<const Program*> programs_;
  // Positions in `programs_` that have no observation yet. The first `in_flight_.size()` are with the worker.
  std::deque<std::size_t> waiting_;
  std::vector<std::vector<Region>> in_flight_;
  // How many of the waiting calls get a batch each.
  std::size_t to_run_alone_ = 0;
  bool has_hung_ = false;
  // The `hash_of_callees` of programs that have hung before, and so get less time in a batch.
  std::set<std::size_t> hung_;
  // The same for programs that may be invalid, which get far less.
  std::set<std::size_t> outlasted_;
  bool has_short_timeout_ = false;
  bool is_cold_ = true;
  // The `made_bytes` of the request in flight.
  std::int64_t made_bytes_ = 0;
};

}  // namespace ulpfuzz
