// The Python that ULPFUZZ_TEST_PYTHON names. Everything here throws where it is unset or does not work.
#pragma once

#include <memory>
#include <string>

#include "backends/fork_server.h"

namespace ulpfuzz {

// The standard output of a script, whose path starts at the repository's root.
std::string python_output(const std::string& script);

// PyTorch on the CPU, imported once for all tests.
std::shared_ptr<ForkServer> torch_server();
Target& torch_target();
Observation run_on_torch(const Program& call);

}  // namespace ulpfuzz
