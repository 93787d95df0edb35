// Turns an exception into a C interface's result: null on success, or a message valid until the next call.
#pragma once

#include <exception>
#include <string>

namespace ulpfuzz::probe {

template <class Work>
const char* reason_against(Work work) {
  static std::string reason;
  try {
    work();
    return nullptr;
  } catch (const std::exception& error) {
    return (reason = error.what()).c_str();
  }
}

}  // namespace ulpfuzz::probe
