#include "engine/report/function_names.h"

#include <fcntl.h>
#include <gelf.h>

#include <algorithm>
#include <memory>

#include "backends/channel.h"
#include "core/base/symbol.h"

namespace ulpfuzz {
namespace {

void add_names(Elf* elf, Elf_Scn* section, std::vector<ReachedFunction>& functions) {
  GElf_Shdr header{};
  gelf_getshdr(section, &header);
  if (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM) return;
  Elf_Data* symbols = elf_getdata(section, nullptr);
  GElf_Sym symbol{};
  for (int i = 0; gelf_getsym(symbols, i, &symbol) != nullptr; ++i) {
    if (GELF_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_shndx == SHN_UNDEF) continue;
    const auto function = std::ranges::lower_bound(functions, symbol.st_value, {}, &ReachedFunction::address);
    if (function == functions.end() || function->address != symbol.st_value || !function->name.empty())
      continue;
    if (const char* name = elf_strptr(elf, header.sh_link, symbol.st_name)) function->name = demangled(name);
  }
}

void add_names(const std::string& path, std::vector<ReachedFunction>& functions) {
  const int number = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (number < 0) return;
  const Descriptor file(number, "a file");
  elf_version(EV_CURRENT);
  // The file is mapped, since a library's tables can take a hundred megabytes.
  const std::unique_ptr<Elf, int (*)(Elf*)> elf(elf_begin(file.number(), ELF_C_READ_MMAP, nullptr), elf_end);
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf.get(), section)) != nullptr;)
    add_names(elf.get(), section, functions);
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
