#include "core/base/symbol.h"

#include <cxxabi.h>

#include <cstdlib>
#include <memory>

#include "core/base/error.h"

namespace ulpfuzz {
namespace {

// A kernel's name, with all its template arguments, runs to thousands of letters.
constexpr std::size_t kLongestName = 300;

}  // namespace

std::string demangled(const std::string& symbol) {
  // A C function named "f" would read as the type float.
  const std::unique_ptr<char, void (*)(void*)> name(
      symbol.starts_with("_Z") ? abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr) : nullptr,
      std::free);
  return one_line(name == nullptr ? symbol : name.get(), kLongestName);
}

}  // namespace ulpfuzz
