#include "backends/probe/namespaces.h"

#include <elf.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

namespace ulpfuzz::probe {
namespace {

// Returns no items if the file is too short.
template <class T>
std::vector<T> items_at(int file, std::uint64_t offset, std::uint64_t bytes) {
  struct stat status {};
  if (fstat(file, &status) != 0 || bytes > static_cast<std::uint64_t>(status.st_size)) return {};
  std::vector<T> items(bytes / sizeof(T));
  const auto wanted = static_cast<ssize_t>(items.size() * sizeof(T));
  if (pread(file, items.data(), wanted, static_cast<off_t>(offset)) != wanted) items.clear();
  return items;
}

}  // namespace

std::vector<std::uint64_t> functions_of_namespaces(int file, std::span<const std::string> namespaces) {
  const auto header = items_at<Elf64_Ehdr>(file, 0, sizeof(Elf64_Ehdr));
  if (namespaces.empty() || header.empty()) return {};
  std::vector<std::string> mangled;
  for (const std::string& name : namespaces) mangled.push_back(std::to_string(name.size()) + name);
  const auto sections = items_at<Elf64_Shdr>(file, header[0].e_shoff, header[0].e_shnum * sizeof(Elf64_Shdr));
  std::vector<std::uint64_t> addresses;
  for (const Elf64_Shdr& table : sections) {
    if (table.sh_type != SHT_SYMTAB || table.sh_link >= sections.size()) continue;
    const auto names =
        items_at<char>(file, sections[table.sh_link].sh_offset, sections[table.sh_link].sh_size);
    if (names.empty() || names.back() != 0) continue;
    for (const Elf64_Sym& symbol : items_at<Elf64_Sym>(file, table.sh_offset, table.sh_size)) {
      if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_name >= names.size()) continue;
      const auto is_in_name = [&](const std::string& word) {
        return std::strstr(&names[symbol.st_name], word.c_str()) != nullptr;
      };
      if (std::ranges::any_of(mangled, is_in_name)) addresses.push_back(symbol.st_value);
    }
  }
  std::sort(addresses.begin(), addresses.end());
  return addresses;
}

}  // namespace ulpfuzz::probe
