// Workers on the double for a GPU, tests/cuda/double/gpu_double.py.
#include <gtest/gtest.h>

#include "backends/target_spec.h"
#include "backends/worker_target.h"
#include "engine/call/process.h"
#include "engine/call/text.h"
#include "engine/learn/lab.h"
#include "engine/search/examiner.h"
#include "engine/triage/reproducer.h"
#include "tests/generate/shipped_cases.h"
#include "tests/oracles/python.h"
#include "tests/spec/expression.h"

namespace ulpfuzz {
namespace {

std::shared_ptr<ForkServer> gpu_double_server() {
  static const auto server = [] {
    TargetInfo info = resolve_target(parse_target("torch:cuda@" + variable("ULPFUZZ_TEST_PYTHON"), {"torch"}),
                                     shipped_catalog().dialect());
    info.setup.environment["PYTHONPATH"] = ULPFUZZ_SOURCE_DIR "/tests/cuda/double";
    info.setup.preload = {"import gpu_double; gpu_double.install()"};
    auto made = std::make_shared<ForkServer>(std::move(info), ULPFUZZ_DATA_DIR);
    made->await_import();
    return made;
  }();
  return server;
}

std::unique_ptr<WorkerTarget> gpu_double_target() {
  return std::make_unique<WorkerTarget>(gpu_double_server(), std::chrono::minutes(1));
}

// A call of a function of one tensor `x`, with this body.
Call call_with_body(const std::string& body, DType dtype = DType::kFloat32) {
  return {.buffers = {{"x", vector_of(dtype, {1, 2, 3}), contiguous_layout({3})}},
          .steps = {{"run", false, {{Slot{0}}}}},
          .results = {1},
          .definitions = "def run(x):\n    " + body + "\n"};
}

Observation ending_of(Target& target, const Call& call) {
  target.submit({&call});
  return target.collect().front().observation;
}

constexpr const char* kBadGather = "return x.gather(0, torch.full((1,), 9, device=device_))";

TEST(GpuWorker, AssertOnInputThatTheCpuRejectsCostsANewWorker) {
  std::vector<std::unique_ptr<Target>> targets;
  targets.push_back(gpu_double_target());
  Examiner examiner(std::move(targets), {OracleName::kCrash});
  Trial trial = trials_of(shipped_binding("torch.abs"), 1, 4).front();
  trial.call = call_with_body(kBadGather);
  const Exam exam = examiner.examine_one(trial);
  ASSERT_TRUE(std::holds_alternative<Raised>(exam.observations.front()));
  EXPECT_NE(ending_text(exam.observations.front()).find("out of bounds"), std::string::npos);
  EXPECT_TRUE(exam.ended_worker());
  EXPECT_GT(exam.cost, 5 * start_cost_of(torch_target().info()));

  Lab lab(examiner.target(0), shipped_catalog().dialect());
  lab.run(trial.call);
  EXPECT_EQ(lab.deaths, 1);
}

TEST(GpuWorker, AssertInACallThatNamesTheDeviceIsACrash) {
  // The double's acos asserts from five elements on.
  const Observation ending =
      ending_of(*gpu_double_target(), call_with_body("return torch.zeros(5, device=device_).acos()"));
  ASSERT_TRUE(std::holds_alternative<Crashed>(ending)) << ending_text(ending);
  EXPECT_EQ(std::get<Crashed>(ending).cause, kDeviceLost);
}

TEST(GpuWorker, AssertInACallThatTheCpuLacksIsUndecided) {
  const Observation ending = ending_of(
      *gpu_double_target(),
      call_with_body(std::string("if device_ == 'cpu': raise NotImplementedError\n    ") + kBadGather));
  ASSERT_TRUE(std::holds_alternative<Unsupported>(ending)) << ending_text(ending);
  EXPECT_TRUE(std::get<Unsupported>(ending).is_skipped);
  EXPECT_TRUE(has_ended_worker(ending));
}

TEST(GpuWorker, NoEngineIsAFaultForFloatsAndARefusalForIntegers) {
  const std::string body =
      "raise RuntimeError('GET was unable to find an engine to execute this computation')";
  const auto target = gpu_double_target();
  EXPECT_TRUE(std::get<Raised>(ending_of(*target, call_with_body(body))).is_internal_assert);
  EXPECT_TRUE(std::holds_alternative<Unsupported>(ending_of(*target, call_with_body(body, DType::kInt64))));
}

TEST(GpuWorker, ReproducerOfAnUndescribedApiKeepsAVendorsError) {
  const auto target = gpu_double_target();
  const auto run_raising = [&](const std::string& message) {
    Trial trial = trials_of(shipped_binding("torch.abs"), 1, 4).front();
    trial.call = call_with_body("raise RuntimeError('" + message + "')");
    trial.call.is_speculative = true;
    return target->run_script(write_call_script(trial, target->info(), shipped_catalog().dialect()), 0);
  };
  EXPECT_TRUE(reproduces(run_raising("CUDA error: invalid configuration"), {.symptom = Symptom::kAssert}));
  EXPECT_TRUE(std::holds_alternative<Returned>(run_raising("the sizes do not match")));
}

TEST(GpuWorker, RunawayAllocationOnTheHostIsEnded) {
  Trial trial = trials_of(shipped_binding("torch.abs"), 1, 4).front();
  trial.call = call_with_body("return [torch.ones(1 << 24) for _ in range(128)][0]");
  const auto target = gpu_double_target();
  const Observation ending = ending_of(*target, trial.call);
  ASSERT_TRUE(std::holds_alternative<Crashed>(ending)) << ending_text(ending);
  EXPECT_EQ(std::get<Crashed>(ending).cause, kOutOfMemory);
  trial.call = call_with_body("return x");
  const Finding finding{.trial = std::make_shared<const Trial>(trial),
                        .verdict = {Fit::kFail, OracleName::kCrash, Symptom::kRunsOutOfMemory}};
  const std::string script = write_reproducer(finding, target->info(), shipped_catalog().dialect(), false);
  EXPECT_EQ(script.find("setrlimit"), std::string::npos) << "a GPU driver does not start under it";
  EXPECT_TRUE(std::holds_alternative<Returned>(target->run_script(script, 0))) << script;
}

TEST(GpuWorker, NextWorkerIsStartedAheadOnceOneWasReplaced) {
  const auto target = gpu_double_target();
  const auto said_by = [&](const std::string& expression) {
    return std::get<Raised>(target->run_script("import os\nraise LookupError(" + expression + ")", 0))
        .message;
  };
  const std::string siblings = "open('/proc/{0}/task/{0}/children'.format(os.getppid())).read()";
  target->ensure_worker();
  target->refresh();
  const std::string second = said_by("os.getpid()");
  const std::string started = said_by(siblings);
  target->refresh();
  const std::string third = said_by("os.getpid()");
  EXPECT_NE(third, second);
  EXPECT_NE(started.find(third.substr(third.find(' '))), std::string::npos) << started << " lacks " << third;
}

TEST(GpuWorker, LearnerDoesNotMindTheFirstCallOfEachKernel) {
  const auto target = gpu_double_target();
  Lab lab(*target, shipped_catalog().dialect(), true);
  const std::string compiles =
      "__import__('time').sleep(3.2 if x.dtype == torch.float64 else 0)\n    return x";
  for (const DType dtype : {DType::kFloat32, DType::kFloat64, DType::kFloat16})
    EXPECT_TRUE(lab.run(call_with_body(compiles, dtype)));
}

}  // namespace
}  // namespace ulpfuzz
