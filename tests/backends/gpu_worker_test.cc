// Workers on the double for a GPU, tests/cuda/double/gpu_double.py.
#include <gtest/gtest.h>

#include "backends/target_spec.h"
#include "backends/worker_target.h"
#include "core/base/process.h"
#include "core/program/text.h"
#include "engine/learn/prober.h"
#include "engine/run/executor.h"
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

// A call of a function of one tensor `x`, which returns this Python expression.
Program program_of(const std::string& expression, DType dtype = DType::kFloat32) {
  return {.operands = {{"x", vector_of(dtype, {1, 2, 3}), contiguous_layout({3})}},
          .steps = {call_step(std::make_shared<const Body>(Body{"run", 1, {}, {}, {Named{expression}}}))},
          .results = {1}};
}

// An expression that runs a statement, and is None.
std::string running(const std::string& statement) { return "exec(\"" + statement + "\")"; }

Observation ending_of(Target& target, const Program& call) {
  target.submit({&call});
  return target.collect().front().observation;
}

constexpr const char* kBadGather = "x.gather(0, torch.full((1,), 9, device=device_))";

TEST(GpuWorker, AssertOnInputThatTheCpuRejectsCostsANewWorker) {
  std::vector<std::unique_ptr<Target>> targets;
  targets.push_back(gpu_double_target());
  Executor executor(std::move(targets), library_policy({OracleName::kCrash}));
  TestCase test = tests_of(shipped_binding("torch.abs"), 1, 4).front();
  test.program = program_of(kBadGather);
  const Evaluation evaluation = executor.execute_one(test);
  ASSERT_TRUE(std::holds_alternative<Raised>(evaluation.observations.front()));
  EXPECT_NE(ending_text(evaluation.observations.front()).find("out of bounds"), std::string::npos);
  EXPECT_TRUE(evaluation.ended_worker());
  EXPECT_GT(evaluation.cost, executor.start_cost());
  EXPECT_GT(executor.start_cost(), 250'000) << "a device is dearer to start than a fork";

  Prober prober(executor.target(0), shipped_catalog().dialect());
  prober.run(test.program);
  EXPECT_EQ(prober.crashes, 1);
}

TEST(GpuWorker, AssertInACallThatNamesTheDeviceIsACrash) {
  // The double's acos asserts from five elements on.
  const Observation ending =
      ending_of(*gpu_double_target(), program_of("torch.zeros(5, device=device_).acos()"));
  ASSERT_TRUE(std::holds_alternative<Crashed>(ending)) << ending_text(ending);
  EXPECT_EQ(std::get<Crashed>(ending).cause, kDeviceLost);
}

TEST(GpuWorker, AssertInACallThatTheCpuLacksIsUndecided) {
  const Observation ending =
      ending_of(*gpu_double_target(),
                program_of(running("if device_ == 'cpu': raise NotImplementedError") + " or " + kBadGather));
  ASSERT_TRUE(std::holds_alternative<Unsupported>(ending)) << ending_text(ending);
  EXPECT_TRUE(std::get<Unsupported>(ending).is_skipped);
  EXPECT_TRUE(has_ended_worker(ending));
}

TEST(GpuWorker, NoEngineIsAFaultForFloatsAndARefusalForIntegers) {
  const std::string body =
      running("raise RuntimeError('GET was unable to find an engine to execute this computation')");
  const auto target = gpu_double_target();
  EXPECT_TRUE(std::get<Raised>(ending_of(*target, program_of(body))).is_internal_assert);
  EXPECT_TRUE(std::holds_alternative<Unsupported>(ending_of(*target, program_of(body, DType::kInt64))));
}

TEST(GpuWorker, ReproducerOfAnUndescribedApiKeepsAVendorsError) {
  const auto target = gpu_double_target();
  const auto run_raising = [&](const std::string& message) {
    TestCase test = tests_of(shipped_binding("torch.abs"), 1, 4).front();
    test.program = program_of(running("raise RuntimeError('" + message + "')"));
    test.program.is_speculative = true;
    return target->run_script(write_call_script(test, target->info(), shipped_catalog().dialect()), 0);
  };
  EXPECT_TRUE(reproduces(run_raising("CUDA error: invalid configuration"), {.symptom = Symptom::kAssert}));
  EXPECT_TRUE(std::holds_alternative<Returned>(run_raising("the sizes do not match")));
}

TEST(GpuWorker, RunawayAllocationOnTheHostIsEnded) {
  TestCase test = tests_of(shipped_binding("torch.abs"), 1, 4).front();
  test.program = program_of("[torch.ones(1 << 24) for _ in range(128)][0]");
  const auto target = gpu_double_target();
  const Observation ending = ending_of(*target, test.program);
  ASSERT_TRUE(std::holds_alternative<Crashed>(ending)) << ending_text(ending);
  EXPECT_EQ(std::get<Crashed>(ending).cause, kOutOfMemory);
  test.program = program_of("x");
  const Verdict verdict{Outcome::kFail, OracleName::kCrash, Symptom::kRunsOutOfMemory};
  const std::string script =
      write_reproducer({}, test, verdict, target->info(), shipped_catalog().dialect(), false).source;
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
  Prober prober(*target, shipped_catalog().dialect(), true);
  const std::string compiles = "__import__('time').sleep(3.2 if x.dtype == torch.float64 else 0) or x";
  for (const DType dtype : {DType::kFloat32, DType::kFloat64, DType::kFloat16})
    EXPECT_TRUE(prober.run(program_of(compiles, dtype)));
}

}  // namespace
}  // namespace ulpfuzz
