// How a C interface reports failure: null, or text that lasts until the next call.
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
