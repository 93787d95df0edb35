#include "tests/oracles/python.h"

#include <array>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>

#include "backends/target_spec.h"
#include "backends/worker_target.h"
#include "tests/generate/shipped_cases.h"

namespace ulpfuzz {
namespace {

std::string test_python() {
  const char* python = std::getenv("ULPFUZZ_TEST_PYTHON");
  if (python == nullptr || *python == '\0')
    throw std::runtime_error("ULPFUZZ_TEST_PYTHON is not set; set it to a Python that has torch and mpmath");
  return python;
}

std::string shell_word(const std::string& text) {
  std::string word = "'";
  for (const char letter : text) word += letter == '\'' ? "'\\''" : std::string(1, letter);
  return word + "'";
}

}  // namespace

std::string python_output(const std::string& script) {
  const std::string command =
      shell_word(test_python()) + " -B " + shell_word(ULPFUZZ_SOURCE_DIR "/" + script);
  std::FILE* pipe = popen(command.c_str(), "r");
  if (pipe == nullptr) throw std::runtime_error("cannot start " + command);
  std::string output;
  std::array<char, 4096> chunk{};
  while (const std::size_t count = std::fread(chunk.data(), 1, chunk.size(), pipe))
    output.append(chunk.data(), count);
  if (pclose(pipe) != 0)
    throw std::runtime_error(command + " failed; ULPFUZZ_TEST_PYTHON must have torch and mpmath");
  return output;
}

std::shared_ptr<ForkServer> torch_server() {
  static const auto server = [] {
    const TargetSpec spec = parse_target("torch@" + test_python(), {"torch"});
    auto made =
        std::make_shared<ForkServer>(resolve_target(spec, shipped_catalog().dialect()), ULPFUZZ_DATA_DIR);
    made->await_import();
    return made;
  }();
  return server;
}

Target& torch_target() {
  static WorkerTarget target(torch_server(), std::chrono::minutes(2));
  return target;
}

Observation run_on_torch(const Program& call) {
  torch_target().submit({&call});
  return torch_target().collect().front().observation;
}

}  // namespace ulpfuzz
