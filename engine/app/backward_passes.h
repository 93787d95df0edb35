// Notices a target on which no backward pass works at all, which would else pass with its gradients unjudged.
#pragma once

#include "engine/report/report.h"

namespace ulpfuzz {

class BackwardPasses {
 public:
  void count(const Trial& trial, const Exam& exam);
  void add_gaps(Report& report) const;

 private:
  struct OfTarget {
    bool has_returned = false;
    // It stops growing once one has returned.
    std::set<const Op*> refused;
    std::string first_refusal;
  };
  std::vector<OfTarget> targets_;
};

}  // namespace ulpfuzz
