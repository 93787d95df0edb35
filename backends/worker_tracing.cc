// Repeats a finding's call in a worker of its own, to see what the call runs.
#include <algorithm>

#include "backends/worker_target.h"

namespace ulpfuzz {

Trace WorkerTarget::trace_of(const Program& program, const Observation& ending) {
  const Setup& setup = info().setup;
  WorkerRole role{.ordinal = role_.ordinal, .arena_bytes = role_.arena_bytes, .is_trace = true};
  if (info().is_cuda()) role.signals.insert(Signal::kKernels);
  if (std::holds_alternative<Returned>(ending) && !setup.plain_operators.empty() && !info().compiles())
    role.signals.insert(Signal::kOperators);
  if (role.signals.empty() && !std::holds_alternative<Crashed>(ending)) return {};
  // A call that is known to hang has launched its kernels long before a new worker's whole timeout ends.
  WorkerTarget traced(server_, std::holds_alternative<TimedOut>(ending) ? timeout_ / 4 : timeout_,
                      std::move(role));
  traced.submit({&program});
  traced.collect();
  Trace trace{.operators = telling_operators(traced.operators_, setup.plain_operators)};
  for (const Launch& launch : traced.last_launches()) {
    if (std::ranges::count(trace.kernels, launch.kernel) == 0) trace.kernels.push_back(launch.kernel);
  }
  if (traced.stack_) read_stack(*traced.stack_->as<probe::StackLog>(), setup.objects, trace);
  return trace;
}

std::vector<std::uint64_t> WorkerTarget::blocks_beyond(const std::vector<const Program*>& passing,
                                                       const Program& failing) {
  const std::unique_lock lock = server_->lock_tracing();
  ProbeStore& store = server_->tracing_probes();
  if (info().setup.objects.empty() || !store.offers_blocks()) return {};
  // An earlier trace may have been cut short, so each trace arms the store as it starts.
  store.rearm();
  WorkerTarget traced(server_, timeout_,
                      {{Signal::kBlocks}, role_.ordinal, role_.folder, role_.arena_bytes, true});
  // Each block traps once, so the passing calls use up the blocks that they share with the failing one.
  traced.submit(passing);
  traced.collect();
  traced.submit({&failing});
  const Features features = traced.collect().front().features;
  traced.end_worker();
  Run after_the_call;
  store.drain(*traced.ring_->as<probe::HitRing>(), {&after_the_call});
  std::vector<std::uint64_t> blocks(features.size());
  std::ranges::transform(features, blocks.begin(), &Feature::id);
  std::ranges::sort(blocks);
  blocks.erase(std::unique(blocks.begin(), blocks.end()), blocks.end());
  return blocks;
}

}  // namespace ulpfuzz
