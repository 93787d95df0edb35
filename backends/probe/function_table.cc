#include "backends/probe/function_table.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <stdexcept>
#include <string_view>
#include <tuple>

namespace ulpfuzz::probe {
namespace {

// DWARF's pointer encodings: a format in the low four bits, and what it is relative to above them.
constexpr std::uint8_t kOmitted = 0xff;
constexpr std::uint8_t kFormatBits = 0x0f;
constexpr std::uint8_t kRelativeToItself = 0x10;
// Version 1, a relative 32-bit pointer, a 32-bit count, and 32-bit rows: what every linker writes.
constexpr std::array<std::uint8_t, 4> kSearchableHeader = {1, 0x1b, 0x03, 0x3b};

struct Reader {
  const std::uint8_t* at;

  template <class T>
  T fixed() {
    T value;
    std::memcpy(&value, at, sizeof value);
    at += sizeof value;
    return value;
  }

  // Can also be used to skip a signed LEB128.
  std::uint64_t leb128() {
    std::uint64_t value = 0;
    for (unsigned shift = 0;; shift += 7) {
      value |= std::uint64_t{*at & 0x7fU} << (shift % 64);
      if ((*at++ & 0x80U) == 0) return value;
    }
  }

  std::uint64_t number(std::uint8_t encoding) {
    switch (encoding & kFormatBits) {
      case 0x01:
      case 0x09:
        return leb128();
      case 0x02:
        return fixed<std::uint16_t>();
      case 0x03:
        return fixed<std::uint32_t>();
      case 0x0a:
        return static_cast<std::uint64_t>(fixed<std::int16_t>());
      case 0x0b:
        return static_cast<std::uint64_t>(fixed<std::int32_t>());
      default:
        return fixed<std::uint64_t>();
    }
  }

  const std::uint8_t* pointer(std::uint8_t encoding) {
    const std::uint8_t* origin = at;
    const std::uint64_t value = number(encoding);
    const bool is_relative = (encoding & ~kFormatBits) == kRelativeToItself;
    return value != 0 && is_relative ? origin + static_cast<std::ptrdiff_t>(value) : nullptr;
  }
};

struct Encodings {
  std::uint8_t address = 0;
  std::uint8_t exception_table = kOmitted;
};

// Reads the Common Information Entry, a record that many functions share.
std::optional<Encodings> encodings_in(const std::uint8_t* common) {
  Reader reader{common + 8};
  const auto version = reader.fixed<std::uint8_t>();
  const std::string_view letters(reinterpret_cast<const char*>(reader.at));
  if (!letters.starts_with('z')) return std::nullopt;
  reader.at += letters.size() + 1;
  reader.leb128();                                                              // Code alignment.
  reader.leb128();                                                              // Data alignment.
  std::ignore = version == 1 ? reader.fixed<std::uint8_t>() : reader.leb128();  // Return address column.
  reader.leb128();  // The length of what the letters describe.
  Encodings encodings;
  for (const char letter : letters.substr(1)) {
    if (letter != 'P' && letter != 'L' && letter != 'R') return std::nullopt;
    const auto encoding = reader.fixed<std::uint8_t>();
    if (letter == 'P') reader.number(encoding);
    if (letter == 'L') encodings.exception_table = encoding;
    if (letter == 'R') encodings.address = encoding;
  }
  return encodings;
}

}  // namespace

FunctionTable::FunctionTable(const LoadedObject& object) {
  for (const ElfW(Phdr) & segment : object.segments) {
    if (segment.p_type == PT_GNU_EH_FRAME && segment.p_memsz >= 12) header_ = object.base + segment.p_vaddr;
  }
  Reader reader{reinterpret_cast<const std::uint8_t*>(header_)};
  if (header_ == 0 || reader.fixed<std::array<std::uint8_t, 4>>() != kSearchableHeader)
    throw std::runtime_error("it has no table of functions in .eh_frame_hdr");
  reader.fixed<std::int32_t>();
  const auto count = reader.fixed<std::uint32_t>();
  rows_ = {reinterpret_cast<const Row*>(reader.at), count};
}

Function FunctionTable::operator[](std::size_t number) const {
  Function function{start(number)};
  Reader reader{reinterpret_cast<const std::uint8_t*>(header_ + rows_[number].record)};
  const bool is_64_bit = reader.fixed<std::uint32_t>() == 0xffffffff;
  if (is_64_bit) return function;
  const std::uint8_t* origin = reader.at;
  const std::optional<Encodings> encodings = encodings_in(origin - reader.fixed<std::uint32_t>());
  if (!encodings) return function;
  reader.number(encodings->address);
  function.size = reader.number(encodings->address);
  if (reader.leb128() > 0 && encodings->exception_table != kOmitted)
    function.exception_table = reader.pointer(encodings->exception_table);
  return function;
}

std::size_t FunctionTable::count_before(std::uintptr_t address) const {
  return std::partition_point(rows_.begin(), rows_.end(),
                              [&](const Row& row) { return header_ + row.start < address; }) -
         rows_.begin();
}

std::optional<std::size_t> FunctionTable::holding(std::uintptr_t address) const {
  const std::size_t count = count_before(address + 1);
  if (count == 0 || address - start(count - 1) >= (*this)[count - 1].size) return std::nullopt;
  return count - 1;
}

LandingPads::LandingPads(const Function& function) {
  Reader reader{function.exception_table};
  // If the table gives its own base, the landing pads lie in another part of the function.
  if (reader.at == nullptr || reader.fixed<std::uint8_t>() != kOmitted) return;
  if (reader.fixed<std::uint8_t>() != kOmitted) reader.leb128();  // Where the types are.
  encoding_ = reader.fixed<std::uint8_t>();
  const std::uint64_t length = reader.leb128();
  at_ = reader.at;
  end_ = at_ + length;
}

std::optional<std::size_t> LandingPads::next() {
  while (at_ < end_) {
    Reader reader{at_};
    reader.number(encoding_);  // The call site's start,
    reader.number(encoding_);  // and its length.
    const std::uint64_t pad = reader.number(encoding_);
    reader.leb128();  // The action.
    at_ = reader.at;
    if (pad != 0) return pad;
  }
  return std::nullopt;
}

}  // namespace ulpfuzz::probe
