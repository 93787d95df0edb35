// What `check` tells a kernel's author.
#pragma once

#include "engine/results/outcome.h"

namespace ulpfuzz {

struct DTypeRow {
  DType dtype = DType::kFloat32;
  std::size_t target = 0;
  Cell cell;
  // "fails", "passes", "incomplete", "unsupported" or "not judged".
  std::string result;
};
std::vector<DTypeRow> rows_by_dtype(const Results& results, const Gate& gate);

// Says in one sentence what the kernel is held to.
std::string method_text(const KernelResults& kernel);

// `test_file` is empty where there is none.
std::string check_text(const Results& results, const Gate& gate, const std::string& folder,
                       const std::string& test_file);

}  // namespace ulpfuzz
