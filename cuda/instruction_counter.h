// Counts the machine instructions of each kernel that ran, through CUPTI's SASS metrics. CUPTI patches the
// kernels, so no result of such a process is judged. CUPTI is reported to hang if counting starts after a
// kernel has run, starts twice or is read midway, so counting starts first and is read once.
#pragma once

#include <string>

#include "cuda/libraries.h"

namespace ulpfuzz::cupti {

class InstructionCounter {
 public:
  InstructionCounter(const Library& driver, const Library& cupti, int device);

  // A line for each kernel: instructions that ran, instructions reported, and its mangled name, with tabs
  // between. The device must be idle.
  [[nodiscard]] std::string read() const;

 private:
  Library cupti_;
  void* context_ = nullptr;
};

}  // namespace ulpfuzz::cupti
