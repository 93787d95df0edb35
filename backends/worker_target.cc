#include "backends/worker_target.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "backends/own_time.h"
#include "backends/wire.h"
#include "core/base/error.h"
#include "core/base/interrupt.h"
#include "core/base/time_limit.h"
#include "core/cases/bound_methods.h"
#include "core/program/text.h"

namespace ulpfuzz {
namespace {

using namespace std::chrono_literals;

constexpr auto kPollInterval = 100ms;
constexpr auto kLeastTimeout = 500ms;
// A start can take this long, since a user's module may compile an extension as it is imported.
constexpr auto kStartTimeout = 600s;
// A batch stops growing here, which keeps the arena's touched pages few.
constexpr std::size_t kBatchBytes = std::size_t{4} << 20U;

// A library, or a user's module, may load, compile or tune a kernel at its first use.
constexpr int kColdFactor = 4;
// A graph of a dozen cases can take a minute to compile.
constexpr int kCompilingFactor = 30;
// One generated program takes a few seconds to compile for each of its calls.
constexpr int kGeneratedFactor = 6;
// A worker's first question about a model imports the user's file, which may load or build large weights.
constexpr int kModelLoadingFactor = 30;
// A factorisation, and its second derivative, take this many times as long to compile as an elementwise op.
constexpr std::int64_t kSlowestCallFactor = 25;
constexpr std::int64_t kSlowestProgramFactor = 200;
// What the slowest elementwise op gets through in a millisecond, on one core.
constexpr std::int64_t kLargeBytesPerMillisecond = 40'000;
// How worker/runner.py ends after a sticky error, after a device assert on input that the CPU rejects too,
// and after one on a call that the CPU does not support.
constexpr std::string_view kDeviceLostStatus = "exit status 170";
constexpr std::string_view kRejectedStatus = "exit status 171";
constexpr std::string_view kUndecidedStatus = "exit status 172";

// A worker that has grown by this much is replaced. Where it keeps compiled code or drives a GPU, it has
// reason to grow, and is costly to start.
constexpr std::int64_t kMostGrowth = std::int64_t{512} << 20U;
constexpr std::int64_t kMostCostlyGrowth = std::int64_t{4} << 30U;
// Half of the allowance in worker/runner.py, so that a leak never makes a valid call fail.
constexpr std::int64_t kMostReservedGrowth = std::int64_t{1} << 30U;
// Reading a worker's footprint costs as much as a short call, so single calls share one reading as a batch
// does.
constexpr std::size_t kCallsPerFootprint = 32;
// No call sends itself SIGKILL, so that is taken for a person's doing, or the kernel's, until it repeats.
constexpr int kMostOutsideKills = 3;
// A start has no call to blame, and giving up ends the campaign.
constexpr int kMostKillsAtStart = 16;

bool is_outside_kill(const Observation& crash) {
  const auto* crashed = std::get_if<Crashed>(&crash);
  return crashed != nullptr && crashed->cause == "SIGKILL";
}

// The factor leaves room for temporaries. The large tier plans by the same factor.
std::int64_t memory_for(std::int64_t made_bytes) { return made_bytes * 3 / 2; }

// A large or speculative call that runs out of memory or time may just be large.
Observation skipped_if_too_large(Observation observation) {
  const auto* crashed = std::get_if<Crashed>(&observation);
  if (crashed != nullptr && (crashed->cause == kOutOfMemory || crashed->cause == "SIGKILL"))
    return Unsupported{std::string(kOutOfMemory), true};
  return std::holds_alternative<TimedOut>(observation) ? Unsupported{std::string(kOutOfTime), true}
                                                       : observation;
}

// A call's outputs may take a quarter of an arena. A recorded call's `made_bytes` is twice its tensors', and
// a gradient is as large as an input.
std::size_t arena_bytes_for(const Program& program) {
  std::size_t inputs = 0;
  for (const Operand& operand : program.operands) {
    const Tensor& tensor = *operand.tensor;
    inputs += std::max(storage_count(tensor.shape, operand.layout), tensor.count()) * size_of(tensor.dtype);
  }
  return 4 * std::max(inputs, static_cast<std::size_t>(program.made_bytes / 2)) + 2 * kBatchBytes;
}

}  // namespace

WorkerTarget::WorkerTarget(std::shared_ptr<ForkServer> server, std::chrono::milliseconds timeout,
                           WorkerRole role)
    : server_(std::move(server)), timeout_(timeout), role_(std::move(role)) {
  if (role_.signals.contains(Signal::kBlocks) || role_.signals.contains(Signal::kCounters))
    ring_.emplace(sizeof(probe::HitRing));
  if (role_.signals.contains(Signal::kKernels) && server_->info().is_cuda())
    launches_.emplace(sizeof(probe::LaunchLog));
  if (role_.is_trace) stack_.emplace(sizeof(probe::StackLog));
}

WorkerTarget::~WorkerTarget() {
  end_worker();
  end_spare();
}

void WorkerTarget::refresh() { end_worker(); }

std::string WorkerTarget::reap_worker() {
  std::string cause = server_->reap(worker_);
  channel_.reset();
  return cause;
}

void WorkerTarget::end_worker() {
  if (!channel_) return;
  // The next worker may need the memory that this one holds, which a CPU's gives back at once.
  if (info().is_on_cpu() || made_bytes_ > 0) {
    server_->reap(worker_);
  } else {
    server_->discard(worker_);
  }
  channel_.reset();
}

void WorkerTarget::end_spare() {
  if (spare_.channel) server_->discard(spare_.id);
  spare_ = {};
}

void WorkerTarget::make_room(const Program& program) {
  if (arena_->size() == role_.arena_bytes) return;
  const std::size_t needed = std::min(arena_bytes_for(program), role_.arena_bytes);
  if (needed <= arena_->size()) return;
  end_worker();
  end_spare();
  arena_ = std::make_unique<Arena>(needed);
}

void WorkerTarget::ensure_worker() {
  for (int kills = 0; !channel_ && !start_worker(kills < kMostKillsAtStart);) ++kills;
}

void WorkerTarget::end_worker_that_leaks() {
  if (!channel_ || is_cold_ || (settled_ && made_bytes_ == 0 && unmeasured_calls_ < kCallsPerFootprint))
    return;
  unmeasured_calls_ = 0;
  const Footprint now = footprint_of(worker_);
  if (!settled_) settled_ = now;
  const bool is_on_cpu = info().is_on_cpu();
  const bool is_costly = !is_on_cpu || info().compiles() || info().setup.compilation.per_program > 0;
  if (now.own - settled_->own > (is_costly ? kMostCostlyGrowth : kMostGrowth) ||
      (is_on_cpu && now.reserved - settled_->reserved > kMostReservedGrowth))
    end_worker();
}

WorkerTarget::Process WorkerTarget::fork_worker(bool is_spare) {
  std::map<std::string, int> memories = {{"arena", arena_->descriptor()}};
  if (ring_) memories.insert({{"hits", ring_->descriptor()}, {"store", probes().descriptor()}});
  if (launches_) memories["launches"] = launches_->descriptor();
  if (stack_) memories["stack"] = stack_->descriptor();
  Process process{std::make_unique<Channel>()};
  process.id = server_->fork_worker(*process.channel, role_, memories, is_spare);
  return process;
}

std::chrono::milliseconds WorkerTarget::start_timeout() const {
  // CUPTI has been reported to hang as it patches kernels, which it begins while the worker starts.
  const bool is_optional = role_.is_optional || role_.signals.contains(Signal::kInstructions);
  return is_optional && info().setup.modules.empty() ? timeout_ * kColdFactor : kStartTimeout;
}

std::optional<std::string> WorkerTarget::await_greeting() {
  std::optional<std::string> line;
  OwnTime time(worker_);
  for (auto waited = 0ms; !line && !channel_->is_closed() && waited < start_timeout();) {
    if (waited > 0ms && (interrupted() || is_past_time_limit())) {
      end_worker();
      keep_time_limit();
      throw Interrupted{};
    }
    line = channel_->receive(1s);
    if (!line) waited += time.share_of(1s);
  }
  return line;
}

bool WorkerTarget::start_worker(bool may_retry) {
  settled_.reset();
  built_.clear();
  if (!probes().offers_blocks() && role_.signals.erase(Signal::kBlocks) > 0) end_spare();
  if (spare_.channel) spare_.channel->send("");
  Process process = spare_.channel ? std::exchange(spare_, {}) : fork_worker(false);
  worker_ = process.id;
  channel_ = std::move(process.channel);
  is_cold_ = true;
  const std::optional<std::string> line = await_greeting();
  const Greeting greeting = decode_greeting(line.value_or(""));
  for (const std::string& note : greeting.notes) probes().add_note(note);
  if (!greeting.version.empty()) {
    server_->take_survey(greeting);
    if (std::exchange(has_started_, true) && !info().is_on_cpu()) spare_ = fork_worker(true);
    return true;
  }
  const bool has_crashed = !line && channel_->is_closed();
  std::string reason = greeting.error.empty() ? channel_->stderr_tail() : greeting.error;
  if (!line && !has_crashed)
    reason = fmt::format("the worker did not start within {:g} s",
                         std::chrono::duration<double>(start_timeout()).count());
  const std::string cause = reap_worker();
  if (has_crashed && cause == "SIGKILL" && may_retry) return false;
  if (greeting.error.empty() && role_.signals.contains(Signal::kBlocks)) {
    probes().withdraw_blocks(fmt::format("a worker ended with {} as the probe started", cause));
    return start_worker(may_retry);
  }
  if (constexpr std::string_view kImport = "UserModuleError: "; reason.starts_with(kImport))
    throw EnvironmentError(
        fmt::format("target '{}': {}", one_line(info().name), one_line(reason.substr(kImport.size()), 400)));
  if (role_.is_optional || role_.signals.contains(Signal::kInstructions))
    throw EnvironmentError(reason.empty() ? cause : reason);
  throw EnvironmentError(fmt::format(
      "target '{}': device '{}' does not work ({}); choose a device that this host and build have",
      one_line(info().name), one_line(info().device), reason.empty() ? cause : reason));
}

void WorkerTarget::submit(std::vector<const Program*> programs) {
  end_worker_that_leaks();
  unmeasured_calls_ += programs.size();
  for (const Program* program : programs) make_room(*program);
  programs_ = std::move(programs);
  waiting_.resize(programs_.size());
  to_run_alone_ = 0;
  has_hung_ = false;
  std::iota(waiting_.begin(), waiting_.end(), 0);
  send_waiting();
}

void WorkerTarget::send_waiting() {
  in_flight_.clear();
  arena_->clear();
  if (waiting_.empty()) return;
  keep_time_limit();
  ensure_worker();
  // A worker that compiles the batch as one graph applies the compiler itself.
  const std::string compiler = info().setup.compilation.is_batched() ? "" : info().setup.compiler;
  std::vector<std::string> encoded;
  std::int64_t made_bytes = 0;
  for (auto next = waiting_.begin(); next != waiting_.end() && arena_->used() < kBatchBytes; ++next) {
    in_flight_.push_back(arena_->place(*programs_[*next]));
    std::optional<Program> bound;
    if (may_override_methods(info())) bound = with_bound_methods(*programs_[*next], info());
    const Program& program = bound ? *bound : *programs_[*next];
    encoded.push_back(info().compiles()
                          ? encode_call(compiled(program, compiler), in_flight_.back(), info().dtype_prefix)
                          : encode_call(program, in_flight_.back(), info().dtype_prefix));
    made_bytes = std::max(made_bytes, program.made_bytes);
    if (to_run_alone_ == 0) continue;
    --to_run_alone_;
    break;
  }
  const bool is_timed = std::ranges::any_of(programs_, &Program::is_speculative);
  send(encode_batch(encoded, arena_->used(), memory_for(made_bytes), is_timed), made_bytes);
}

void WorkerTarget::send(const std::string& request, std::int64_t made_bytes) {
  made_bytes_ = made_bytes;
  if (launches_) {
    for (probe::LaunchLog::Call& call : launches_->as<probe::LaunchLog>()->calls) call.count = 0;
  }
  channel_->send(request);
}

bool WorkerTarget::may_build_kernels(const Program& program) const {
  const TargetInfo& target = info();
  const auto is_users = [&](const std::string& callee) { return !callee.starts_with(target.api_prefix); };
  const auto is_plain = [&](const Step& step) {
    return !step.body && (step.is_method || !is_users(step.callee));
  };
  if (!target.is_on_cpu()) return true;
  // Most programs are settled without listing their callees.
  return !std::ranges::all_of(program.steps, is_plain) && std::ranges::any_of(callees_of(program), is_users);
}

std::chrono::milliseconds WorkerTarget::whole_timeout(const Program* program, bool is_cold) const {
  if (role_.questions == Questions::kPrograms) return timeout_ * kGeneratedFactor;
  if (role_.questions == Questions::kTrials) return timeout_ * kGeneratedFactor * (is_cold ? 2 : 1);
  if (info().setup.compilation.is_batched()) return timeout_ * kCompilingFactor;
  if (role_.questions == Questions::kModel) return timeout_ * (is_cold ? kModelLoadingFactor : 1);
  const bool is_one_call = program != nullptr && program->steps.size() == 1 && !program->steps.front().body;
  const std::int64_t compiling =
      info().setup.compilation.per_program * (is_one_call ? kSlowestCallFactor : kSlowestProgramFactor);
  return timeout_ * (is_cold ? kColdFactor : 1) +
         std::chrono::milliseconds(made_bytes_ / kLargeBytesPerMillisecond) +
         std::chrono::milliseconds(compiling / 1000);
}

// One hang is often followed by many. A hang is confirmed alone, and so with the whole timeout.
std::chrono::milliseconds WorkerTarget::shortened(std::chrono::milliseconds whole,
                                                  const Program* program) const {
  const bool is_likely =
      has_hung_ ||
      (program != nullptr &&
       (program->is_speculative || (programs_.size() > 1 && hung_.contains(hash_of_callees(*program)))));
  // Each hang is followed by a new worker, and only on a GPU does every new worker need longer.
  const auto usual = info().is_cuda() ? whole : whole_timeout(program, false);
  // A call that may be invalid is only skipped if it runs out of time, so waiting for it again gains nothing.
  if (program != nullptr && program->is_speculative && outlasted_.contains(hash_of_callees(*program)) &&
      !info().is_cuda())
    return usual / 50;
  if (is_likely && !info().is_cuda()) return usual / 10;
  return has_short_timeout_ ? std::min(usual, std::max(usual / 20, kLeastTimeout)) : whole;
}

std::variant<std::vector<Run>, Observation> WorkerTarget::await(std::size_t count) {
  const bool is_cold = std::exchange(is_cold_, false);
  std::int64_t started = arena_->started();
  std::optional<std::string> line;
  OwnTime time(worker_);
  std::optional<std::int64_t> resident;
  auto waited = 0ms;
  for (auto stalled = 0ms; !(line = channel_->receive(kPollInterval)) && !channel_->is_closed();) {
    const auto passed = time.share_of(kPollInterval);
    waited += passed;
    stalled = arena_->started() == started ? stalled + passed : 0ms;
    started = arena_->started();
    const Program* program =
        started >= 0 && started < std::ssize(in_flight_) ? programs_[waiting_[started]] : nullptr;
    // A GPU driver reserves so much address space that such a worker has no limit of its own.
    if (!info().is_on_cpu()) {
      const std::int64_t now = footprint_of(worker_).own;
      resident = resident.value_or(now);
      if (now - *resident > kMostCostlyGrowth + memory_for(made_bytes_)) {
        reap_worker();
        return Crashed{std::string(kOutOfMemory),
                       fmt::format("it took over {} GiB of the host's", kMostCostlyGrowth >> 30U)};
      }
    }
    const bool is_new =
        program != nullptr && may_build_kernels(*program) && !built_.contains(hash_of_kernels(*program));
    const auto whole = whole_timeout(program, is_cold || is_new);
    const auto timeout = shortened(whole, program);
    if (stalled < timeout && !(interrupted() && waited >= 1s) && !is_past_time_limit()) continue;
    end_worker();
    keep_time_limit();
    if (stalled < timeout) throw Interrupted{};
    has_hung_ = has_hung_ || program == nullptr || !program->is_speculative;
    if (program != nullptr && timeout == whole) hung_.insert(hash_of_callees(*program));
    if (program != nullptr && program->is_speculative) outlasted_.insert(hash_of_callees(*program));
    return TimedOut{std::chrono::duration<double>(whole).count()};
  }
  std::optional<Replies> replies = line ? decode_replies(*line, *arena_) : std::nullopt;
  if (replies && replies->runs.size() == count) {
    for (const std::string& note : replies->notes) probes().add_note(note);
    operators_ = std::move(replies->operators);
    answer_ = std::move(replies->answer);
    return std::move(replies->runs);
  }
  const std::string stderr_tail = channel_->stderr_tail();
  const std::string cause = reap_worker();
  if (cause == kRejectedStatus) return Raised{.message = stderr_tail, .has_ended_worker = true};
  if (cause == kUndecidedStatus)
    return Unsupported{.message = stderr_tail, .is_skipped = true, .has_ended_worker = true};
  return Crashed{line ? "a garbled reply" : (cause == kDeviceLostStatus ? std::string(kDeviceLost) : cause),
                 stderr_tail};
}

bool WorkerTarget::drain_hits(std::vector<Run>& runs) {
  if (launches_) {
    const probe::LaunchLog& log = *launches_->as<probe::LaunchLog>();
    for (std::size_t i = 0; i < std::min(in_flight_.size(), log.calls.size()); ++i)
      add_launch_features(log.calls[i], runs[waiting_[i]].features);
    if (log.is_lost != 0) probes().add_note("some kernels were not seen: CUPTI shut down after an error");
    if (log.has_graphs != 0) probes().add_note("some kernels were not seen: they ran inside CUDA graphs");
  }
  if (!ring_) return false;
  std::vector<Run*> in_flight;
  in_flight.reserve(in_flight_.size());
  for (std::size_t i = 0; i < in_flight_.size(); ++i) in_flight.push_back(&runs[waiting_[i]]);
  return probes().drain(*ring_->as<probe::HitRing>(), in_flight);
}

bool WorkerTarget::is_probe_at_fault(const Observation& crash) {
  const auto* crashed = std::get_if<Crashed>(&crash);
  if (crashed == nullptr || crashed->cause != "SIGTRAP" || !role_.signals.contains(Signal::kBlocks))
    return false;
  probes().withdraw_blocks("SIGTRAP ended a worker, so something blocks it or raises its own");
  return true;
}

std::vector<Run> WorkerTarget::collect() {
  std::vector<Run> runs(programs_.size());
  for (int kills = 0; !waiting_.empty(); send_waiting()) {
    auto outcome = await(in_flight_.size());
    const bool has_unattributed = drain_hits(runs);
    if (auto* crash = std::get_if<Observation>(&outcome)) {
      if (is_probe_at_fault(*crash)) continue;
      if (is_outside_kill(*crash) && made_bytes_ == 0 && ++kills < kMostOutsideKills) continue;
      // A graph runs its calls as one.
      if (info().setup.compilation.is_batched() && in_flight_.size() > 1) {
        to_run_alone_ = in_flight_.size();
        continue;
      }
      // The call that was running owns the crash. The others of the batch run again.
      const auto owner =
          waiting_.begin() + std::clamp<std::int64_t>(arena_->started(), 0, std::ssize(in_flight_) - 1);
      runs[*owner].observation = std::move(*crash);
      waiting_.erase(owner);
      continue;
    }
    bool is_tainted = false;
    bool has_damage = false;
    for (std::size_t i = 0; i < in_flight_.size(); ++i) {
      Run& reply = std::get<std::vector<Run>>(outcome)[i];
      Features& features = runs[waiting_[i]].features;
      features.insert(features.end(), reply.features.begin(), reply.features.end());
      if (programs_[waiting_[i]]->is_speculative) runs[waiting_[i]].microseconds = reply.microseconds;
      Observation& observation = runs[waiting_[i]].observation = std::move(reply.observation);
      if (auto* returned = std::get_if<Returned>(&observation)) {
        returned->damage = arena_->damage(*programs_[waiting_[i]], in_flight_[i]);
        has_damage = has_damage || !returned->damage.empty();
        if (may_build_kernels(*programs_[waiting_[i]]))
          built_.insert(hash_of_kernels(*programs_[waiting_[i]]));
      }
      is_tainted = is_tainted ||
                   (std::holds_alternative<Crashed>(observation) && !programs_[waiting_[i]]->is_speculative);
    }
    if (is_tainted) end_worker();
    // A stray write may have reached past its guards, into the operands of other programs.
    if ((has_damage || has_unattributed) && in_flight_.size() > 1) {
      to_run_alone_ = in_flight_.size();
    } else {
      waiting_.erase(waiting_.begin(), waiting_.begin() + std::ssize(in_flight_));
    }
  }
  for (std::size_t i = 0; i < runs.size(); ++i) {
    if (programs_[i]->made_bytes > 0 || programs_[i]->is_speculative)
      runs[i].observation = skipped_if_too_large(std::move(runs[i].observation));
  }
  return runs;
}

Observation WorkerTarget::run_script(const std::string& source, std::int64_t made_bytes) {
  has_hung_ = false;
  in_flight_.clear();
  for (int kills = 1;; ++kills) {
    ensure_worker();
    send(encode_script(source, memory_for(made_bytes)), made_bytes);
    auto outcome = await(1);
    if (auto* runs = std::get_if<std::vector<Run>>(&outcome)) return std::move(runs->front().observation);
    auto& crash = std::get<Observation>(outcome);
    if (!is_outside_kill(crash) || kills == kMostOutsideKills) return std::move(crash);
  }
}

WorkerTarget::Answer WorkerTarget::ask(std::string_view question, const std::string& source,
                                       const Program& tensors) {
  end_worker_that_leaks();
  ++unmeasured_calls_;
  has_hung_ = false;
  in_flight_.clear();
  keep_time_limit();
  ensure_worker();
  arena_->clear();
  const std::string call = encode_call(tensors, arena_->place(tensors), info().dtype_prefix);
  send(encode_question(question, source, arena_->used(), call), 0);
  auto outcome = await(1);
  auto* runs = std::get_if<std::vector<Run>>(&outcome);
  return {runs != nullptr ? std::move(runs->front()) : Run{std::move(std::get<Observation>(outcome))},
          std::exchange(answer_, {}), arena_->started()};
}

std::vector<Launch> WorkerTarget::last_launches() const {
  return launches_ ? launches_in(launches_->as<probe::LaunchLog>()->calls.front()) : std::vector<Launch>{};
}

void WorkerTarget::write_out(Signal signal, const std::filesystem::path& path) {
  has_hung_ = false;
  ensure_worker();
  send(encode_write_out(signal, path), 0);
  const auto outcome = await(1);
  if (const auto* runs = std::get_if<std::vector<Run>>(&outcome)) {
    if (const auto* raised = std::get_if<Raised>(&runs->front().observation))
      throw EnvironmentError(raised->message);
    return;
  }
  const auto* ended = std::get_if<Crashed>(&std::get<Observation>(outcome));
  if (ended == nullptr) throw EnvironmentError("the worker hung");
  if (ended->cause != "exit status 0") throw EnvironmentError("the worker ended with " + ended->cause);
}

}  // namespace ulpfuzz
