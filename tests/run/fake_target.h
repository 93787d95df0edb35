// A double of a library, in C++, so that triage, shrinking and scheduling are tested without a worker.
#pragma once

#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include "backends/target.h"

namespace ulpfuzz {

class FakeTarget : public Target {
 public:
  // `calls_before` counts the programs that the pretended process has already run.
  using Behaviour = std::function<Observation(const Program& program, int calls_before)>;

  explicit FakeTarget(Behaviour behaviour, const std::string& version = "2.0")
      : behaviour_(std::move(behaviour)),
        info_{.name = "fake@" + version,
              .library = "torch",
              .version = version,
              .dtype_prefix = "torch.",
              .api_prefix = "torch."} {}

  [[nodiscard]] const TargetInfo& info() const override { return info_; }
  void submit(std::vector<const Program*> programs) override { submitted_ = std::move(programs); }
  std::vector<Run> collect() override {
    std::vector<Run> runs;
    for (const Program* program : std::exchange(submitted_, {})) {
      runs.push_back({behaviour_(*program, calls_in_process_++)});
      if (has_ended_worker(runs.back().observation)) refresh();
    }
    return runs;
  }
  void refresh() override { calls_in_process_ = 0; }
  void use_short_timeout(bool /*is_short*/) override {}
  Observation run_script(const std::string& /*source*/, std::int64_t /*made_bytes*/) override {
    return script_ending;
  }
  Trace trace_of(const Program& /*program*/, const Observation& /*ending*/) override { return {}; }
  std::vector<std::uint64_t> blocks_beyond(const std::vector<const Program*>& /*passing*/,
                                           const Program& /*failing*/) override {
    return {};
  }

  // The double runs no Python, so every reproducer ends in this way.
  Observation script_ending = Raised{.type = "AssertionError"};

 private:
  Behaviour behaviour_;
  TargetInfo info_;
  std::vector<const Program*> submitted_;
  int calls_in_process_ = 0;
};

}  // namespace ulpfuzz
