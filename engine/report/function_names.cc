#include "engine/report/function_names.h"

#include <elf.h>

#include <algorithm>
#include <cstring>
#include <fstream>

#include "engine/call/symbol.h"

namespace ulpfuzz {
namespace {

// Empty where the file ends too soon.
template <class T>
std::vector<T> read_array(std::ifstream& file, std::uint64_t offset, std::uint64_t count) {
  const auto size = static_cast<std::uint64_t>(file.seekg(0, std::ios::end).tellg());
  if (!file || offset > size || count > (size - offset) / sizeof(T)) return {};
  std::vector<T> items(count);
  file.seekg(static_cast<std::streamoff>(offset))
      .read(reinterpret_cast<char*>(items.data()), static_cast<std::streamsize>(count * sizeof(T)));
  return items;
}

// Reads piece by piece, since a library's tables take a hundred megabytes.
void add_names(std::ifstream& file, const Elf64_Shdr& symbols, const Elf64_Shdr& names,
               std::vector<ReachedFunction>& functions) {
  constexpr std::uint64_t kPiece = 16384;
  const std::uint64_t count = symbols.sh_size / sizeof(Elf64_Sym);
  for (std::uint64_t first = 0; first < count; first += kPiece) {
    const auto piece = read_array<Elf64_Sym>(file, symbols.sh_offset + first * sizeof(Elf64_Sym),
                                             std::min(kPiece, count - first));
    if (piece.empty()) return;
    for (const Elf64_Sym& symbol : piece) {
      if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_shndx == SHN_UNDEF) continue;
      const auto function =
          std::ranges::lower_bound(functions, symbol.st_value, {}, &ReachedFunction::address);
      if (function == functions.end() || function->address != symbol.st_value || !function->name.empty())
        continue;
      std::string name;
      std::getline(file.seekg(static_cast<std::streamoff>(names.sh_offset + symbol.st_name)), name, '\0');
      function->name = demangled(name);
    }
  }
}

void add_names(const std::string& path, std::vector<ReachedFunction>& functions) {
  std::ifstream file(path, std::ios::binary);
  const auto header = read_array<Elf64_Ehdr>(file, 0, 1);
  if (header.empty() || std::memcmp(header.front().e_ident, ELFMAG, SELFMAG) != 0) return;
  const auto sections = read_array<Elf64_Shdr>(file, header.front().e_shoff, header.front().e_shnum);
  for (const Elf64_Shdr& section : sections) {
    if ((section.sh_type == SHT_SYMTAB || section.sh_type == SHT_DYNSYM) && section.sh_link < sections.size())
      add_names(file, section, sections[section.sh_link], functions);
  }
}

}  // namespace

std::vector<ReachedFunction> reached_functions(const ReachedObject& object) {
  std::vector<std::uint32_t> blocks = object.blocks;
  std::sort(blocks.begin(), blocks.end());
  blocks.erase(std::unique(blocks.begin(), blocks.end()), blocks.end());
  std::vector<ReachedFunction> functions;
  for (auto each = object.functions.begin(); each != object.functions.end(); ++each) {
    const auto next = std::next(each);
    const auto first = std::lower_bound(blocks.begin(), blocks.end(), each->first);
    const auto end =
        next == object.functions.end() ? blocks.end() : std::lower_bound(first, blocks.end(), next->first);
    // A jump from another function may have added a block that the sweep did not see.
    functions.push_back({each->first, end - first, std::max<std::int64_t>(each->second, end - first)});
  }
  add_names(object.path, functions);
  return functions;
}

}  // namespace ulpfuzz
