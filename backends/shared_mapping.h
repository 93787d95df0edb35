// Shared memory that has no name, and so is freed with the last process that holds it.
#pragma once

#include <cstddef>

#include "backends/channel.h"

namespace ulpfuzz {

class SharedMapping {
 public:
  // The memory starts as zeros, and pages cost nothing until they are touched. Throws EnvironmentError.
  explicit SharedMapping(std::size_t size);
  SharedMapping(const SharedMapping&) = delete;
  SharedMapping& operator=(const SharedMapping&) = delete;
  ~SharedMapping();

  [[nodiscard]] int descriptor() const { return memory_.number(); }
  template <class T>
  [[nodiscard]] T* as() const {
    return static_cast<T*>(base_);
  }

 private:
  Descriptor memory_;
  std::size_t size_;
  void* base_;
};

}  // namespace ulpfuzz
