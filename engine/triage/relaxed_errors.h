// Counts a kernel's gross errors that only a relaxation admits. Each leaves just its own call undecided, but
// a kernel that makes them often must not pass on the strength of its other calls.
#pragma once

#include <map>

#include "oracles/judge.h"

namespace ulpfuzz {

class RelaxedErrors {
 public:
  void count(const TestCase& test, const Evaluation& evaluation,
             const std::vector<const TargetInfo*>& targets);
  // Returns the API and an explanation for each kernel that makes too many gross errors.
  [[nodiscard]] std::set<std::pair<std::string, std::string>> too_many() const;

 private:
  struct Counts {
    std::int64_t calls = 0;
    std::int64_t gross = 0;
  };
  // The key is the API, the dtype, and whether the call is a derivative.
  std::map<std::tuple<std::string, DType, bool>, Counts> counts_;
};

}  // namespace ulpfuzz
