// Usage: convert_format FROM TO
// Converts the elements on standard input from one dtype's bytes to another's, by the engine's table.
#include <cstdio>
#include <vector>

#include "tolerance/format.h"

int main(int count, char** words) {
  using namespace ulpfuzz;
  const std::optional<DType> from = count == 3 ? dtype_named(words[1]) : std::nullopt;
  const std::optional<DType> to = count == 3 ? dtype_named(words[2]) : std::nullopt;
  if (!from || !to) return 2;
  std::vector<std::byte> given(size_of(*from));
  std::vector<std::byte> made(size_of(*to));
  while (std::fread(given.data(), given.size(), 1, stdin) == 1) {
    store(*to, load(*from, given.data()), made.data());
    if (std::fwrite(made.data(), made.size(), 1, stdout) != 1) return 1;
  }
  return 0;
}
