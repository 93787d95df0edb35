// Finds an object's functions in its exception-unwinding tables, which stripping leaves in place.
// The formats are in the Linux Standard Base, "Exception Frames". Nothing here allocates.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "backends/probe/loaded_object.h"

namespace ulpfuzz::probe {

struct Function {
  std::uintptr_t start = 0;
  // 0 if the function's record has a format that is not supported.
  std::size_t size = 0;
  // The function's table of call sites, or null.
  const std::uint8_t* exception_table = nullptr;
};

class FunctionTable {
 public:
  FunctionTable() = default;
  // Throws where the object has no table that can be searched.
  explicit FunctionTable(const LoadedObject& object);

  // Functions are numbered by address.
  [[nodiscard]] std::size_t size() const { return rows_.size(); }
  [[nodiscard]] std::uintptr_t start(std::size_t number) const { return header_ + rows_[number].start; }
  [[nodiscard]] Function operator[](std::size_t number) const;
  // The number of functions that start before `address`.
  [[nodiscard]] std::size_t count_before(std::uintptr_t address) const;
  [[nodiscard]] std::optional<std::size_t> holding(std::uintptr_t address) const;

 private:
  // Relative to the header.
  struct Row {
    std::int32_t start;
    std::int32_t record;
  };

  std::uintptr_t header_ = 0;
  std::span<const Row> rows_;
};

// Where exceptions enter a function, as offsets from its start. No branch leads to these.
class LandingPads {
 public:
  explicit LandingPads(const Function& function);
  std::optional<std::size_t> next();

 private:
  const std::uint8_t* at_ = nullptr;
  const std::uint8_t* end_ = nullptr;
  std::uint8_t encoding_ = 0;
};

}  // namespace ulpfuzz::probe
