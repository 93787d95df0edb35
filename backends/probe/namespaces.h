// Which functions of a shared object belong to some C++ namespaces, by its symbol table.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace ulpfuzz::probe {

// The addresses in the file, in order, of the functions whose name or parameters mention one of `namespaces`.
// A stripped file has none.
std::vector<std::uint64_t> functions_of_namespaces(int file, std::span<const std::string> namespaces);

}  // namespace ulpfuzz::probe
