#include "core/program/feature.h"

#include <xxhash.h>

namespace ulpfuzz {

Feature named_feature(Domain domain, std::string_view name, std::uint64_t detail) {
  const std::uint64_t seed = XXH3_64bits_withSeed(name.data(), name.size(), static_cast<unsigned>(domain));
  return {domain, XXH3_64bits_withSeed(&detail, sizeof detail, seed)};
}

}  // namespace ulpfuzz
