// Says which ops are likeliest to have the bug that another op has.
#pragma once

#include <map>
#include <set>

#include "core/spec/op.h"

namespace ulpfuzz {

class Siblings {
 public:
  explicit Siblings(const std::vector<const Binding*>& bindings);

  // Returns the ops that share the most with this call: its family of descriptions, rare words of its op's
  // and API's names, and rare names of arguments. The closest comes first, and the call's own op is left out.
  [[nodiscard]] std::vector<const Op*> of(const Binding& binding, std::size_t most) const;

 private:
  // Each op's traits. A trait is a word with a prefix for its kind.
  std::vector<std::pair<const Op*, std::set<std::string>>> ops_;
  std::map<std::string, int> ops_with_trait_;
};

}  // namespace ulpfuzz
