// Counts a kernel's gross errors that only a relaxation admits. Each leaves just its own call undecided, but
// a kernel that makes them often must not pass on the strength of its other calls.
#pragma once

#include <map>

#include "engine/search/examiner.h"

namespace ulpfuzz {

class ExcusedErrors {
 public:
  void count(const Trial& trial, const Exam& exam, const std::vector<const TargetInfo*>& targets);
  // Wherever they are too many: the kernel's API, and a sentence that says so.
  [[nodiscard]] std::set<std::pair<std::string, std::string>> too_many() const;

 private:
  struct Counts {
    std::int64_t calls = 0;
    std::int64_t gross = 0;
  };
  // By the API, the dtype, and whether the call is a derivative.
  std::map<std::tuple<std::string, DType, bool>, Counts> counts_;
};

}  // namespace ulpfuzz
