#include "backends/worker_target.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "backends/wire.h"
#include "engine/call/error.h"
#include "engine/call/interrupt.h"

namespace ulpfuzz {
namespace {

using namespace std::chrono_literals;

constexpr auto kPollInterval = 100ms;
// Starting a device can take this long.
constexpr auto kStartPatience = 120s;
// A batch stops growing here, which keeps the arena's touched pages few.
constexpr std::size_t kBatchBytes = std::size_t{4} << 20U;

}  // namespace

WorkerTarget::WorkerTarget(std::shared_ptr<ForkServer> server, std::chrono::milliseconds patience,
                           Signals signals)
    : server_(std::move(server)), patience_(patience), signals_(std::move(signals)) {
  if (signals_.contains(Signal::kBlocks) || signals_.contains(Signal::kCounters))
    ring_.emplace(sizeof(probe::HitRing));
}

WorkerTarget::~WorkerTarget() { end_worker(); }

void WorkerTarget::refresh() { end_worker(); }

std::string WorkerTarget::end_worker() {
  if (!channel_) return "";
  std::string cause = server_->reap(worker_);
  channel_.reset();
  return cause;
}

void WorkerTarget::ensure_worker() {
  if (channel_) return;
  auto channel = std::make_unique<Channel>();
  ProbeStore& probes = server_->probes();
  if (!probes.offers_blocks()) signals_.erase(Signal::kBlocks);
  std::vector<int> memories = {arena_.descriptor()};
  if (ring_) memories.insert(memories.end(), {ring_->descriptor(), probes.descriptor()});
  worker_ = server_->fork_worker(*channel, memories, signals_);
  channel_ = std::move(channel);
  const Greeting greeting = decode_greeting(channel_->receive(kStartPatience).value_or(""));
  for (const std::string& note : greeting.notes) probes.add_note(note);
  if (!greeting.version.empty()) return;
  const std::string reason = greeting.error.empty() ? channel_->last_words() : greeting.error;
  const std::string cause = end_worker();
  if (greeting.error.empty() && signals_.contains(Signal::kBlocks)) {
    probes.withdraw_blocks(fmt::format("a worker ended with {} as the probe started", cause));
    return ensure_worker();
  }
  throw Unable(fmt::format(
      "target '{}': device '{}' does not work ({}); choose a device that this host and build have",
      one_line(info().name), one_line(info().device), reason.empty() ? cause : reason));
}

void WorkerTarget::submit(std::vector<const Call*> calls) {
  calls_ = std::move(calls);
  waiting_.resize(calls_.size());
  to_run_alone_ = 0;
  has_hung_ = false;
  std::iota(waiting_.begin(), waiting_.end(), 0);
  send_waiting();
}

void WorkerTarget::send_waiting() {
  in_flight_.clear();
  arena_.clear();
  if (waiting_.empty()) return;
  ensure_worker();
  std::vector<std::string> encoded;
  for (auto next = waiting_.begin(); next != waiting_.end() && arena_.used() < kBatchBytes; ++next) {
    in_flight_.push_back(arena_.place(*calls_[*next]));
    encoded.push_back(encode_call(*calls_[*next], in_flight_.back()));
    if (to_run_alone_ == 0) continue;
    --to_run_alone_;
    break;
  }
  channel_->send(encode_batch(encoded, arena_.used()));
}

std::variant<std::vector<Run>, Observation> WorkerTarget::await(std::size_t count) {
  // One hang is often followed by many. A hang is confirmed alone, and so with the full patience.
  const auto patience = has_hung_ ? patience_ / 10 : patience_;
  std::int64_t started = arena_.started();
  std::optional<std::string> line;
  for (auto stalled = 0ms; !(line = channel_->receive(kPollInterval)) && !channel_->is_closed();) {
    stalled = arena_.started() == started ? stalled + kPollInterval : 0ms;
    started = arena_.started();
    if (stalled < patience && !(interrupted() && stalled >= 1s)) continue;
    end_worker();
    if (stalled < patience) throw Interrupted{};
    has_hung_ = true;
    return TimedOut{std::chrono::duration<double>(patience_).count()};
  }
  std::optional<Replies> replies = line ? decode_replies(*line, arena_) : std::nullopt;
  if (replies && replies->runs.size() == count) {
    for (const std::string& note : replies->notes) server_->probes().add_note(note);
    return std::move(replies->runs);
  }
  const std::string last_words = channel_->last_words();
  const std::string cause = end_worker();
  return Crashed{line ? "a garbled reply" : cause, last_words};
}

bool WorkerTarget::drain_hits(std::vector<Run>& runs) {
  if (!ring_) return false;
  std::vector<Features*> features;
  features.reserve(in_flight_.size());
  for (std::size_t i = 0; i < in_flight_.size(); ++i) features.push_back(&runs[waiting_[i]].features);
  return server_->probes().drain(*ring_->as<probe::HitRing>(), features);
}

bool WorkerTarget::is_probe_at_fault(const Observation& death) {
  const auto* crashed = std::get_if<Crashed>(&death);
  if (crashed == nullptr || crashed->cause != "SIGTRAP" || !signals_.contains(Signal::kBlocks)) return false;
  server_->probes().withdraw_blocks("SIGTRAP ended a worker, so something blocks it or raises its own");
  return true;
}

std::vector<Run> WorkerTarget::collect() {
  std::vector<Run> runs(calls_.size());
  for (; !waiting_.empty(); send_waiting()) {
    auto outcome = await(in_flight_.size());
    const bool has_unattributed = drain_hits(runs);
    if (auto* death = std::get_if<Observation>(&outcome)) {
      if (is_probe_at_fault(*death)) continue;
      // The call that was running owns the death. The others of the batch run again.
      const auto owner =
          waiting_.begin() + std::clamp<std::int64_t>(arena_.started(), 0, std::ssize(in_flight_) - 1);
      runs[*owner].observation = std::move(*death);
      waiting_.erase(owner);
      continue;
    }
    bool is_tainted = false;
    bool has_damage = false;
    for (std::size_t i = 0; i < in_flight_.size(); ++i) {
      Run& reply = std::get<std::vector<Run>>(outcome)[i];
      Features& features = runs[waiting_[i]].features;
      features.insert(features.end(), reply.features.begin(), reply.features.end());
      Observation& observation = runs[waiting_[i]].observation = std::move(reply.observation);
      if (auto* returned = std::get_if<Returned>(&observation)) {
        returned->damage = arena_.damage(*calls_[waiting_[i]], in_flight_[i]);
        has_damage = has_damage || !returned->damage.empty();
      }
      is_tainted = is_tainted || std::holds_alternative<Crashed>(observation);
    }
    if (is_tainted) end_worker();
    // A stray write may have reached past its guards, into the buffers of other calls.
    if ((has_damage || has_unattributed) && in_flight_.size() > 1) {
      to_run_alone_ = in_flight_.size();
    } else {
      waiting_.erase(waiting_.begin(), waiting_.begin() + std::ssize(in_flight_));
    }
  }
  return runs;
}

Observation WorkerTarget::run_script(const std::string& source) {
  has_hung_ = false;
  ensure_worker();
  channel_->send(encode_script(source));
  auto outcome = await(1);
  if (auto* runs = std::get_if<std::vector<Run>>(&outcome)) return std::move(runs->front().observation);
  return std::get<Observation>(std::move(outcome));
}

std::string WorkerTarget::write_gcov_data(const std::filesystem::path& folder) {
  refresh();
  ensure_worker();
  channel_->send(encode_gcov_request(folder));
  const auto outcome = await(1);
  if (const auto* runs = std::get_if<std::vector<Run>>(&outcome)) {
    const auto* raised = std::get_if<Raised>(&runs->front().observation);
    return raised == nullptr ? "the worker refused" : raised->message;
  }
  const auto* ended = std::get_if<Crashed>(&std::get<Observation>(outcome));
  if (ended == nullptr) return "the worker hung while exiting";
  return ended->cause == "exit status 0" ? "" : "the worker ended with " + ended->cause;
}

}  // namespace ulpfuzz
