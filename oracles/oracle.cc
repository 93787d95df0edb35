#include "oracles/oracle.h"

#include <algorithm>

namespace ulpfuzz {

bool is_chosen(OracleName oracle, const std::vector<OracleName>& names) {
  return names.empty() || std::ranges::count(names, oracle) > 0;
}

std::vector<std::unique_ptr<Oracle>> make_oracles(const std::vector<OracleName>& names) {
  constexpr std::array kMakers = {crash_oracle,        memory_oracle,      reference_oracle,
                                  differential_oracle, metamorphic_oracle, gradient_oracle};
  static_assert(kMakers.size() == kOracleNames.size());
  std::vector<std::unique_ptr<Oracle>> oracles;
  using enum OracleName;
  // Targets are held to each other only once every oracle that can blame one has spoken.
  for (const OracleName name : {kCrash, kMemory, kReference, kMetamorphic, kGradient, kDifferential}) {
    if (is_chosen(name, names)) oracles.push_back(kMakers[static_cast<std::size_t>(name)]());
  }
  return oracles;
}

}  // namespace ulpfuzz
