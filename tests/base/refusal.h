// Assertions on the message that bad input is refused with.
#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <string>
#include <vector>

#include "core/base/error.h"

namespace ulpfuzz {

// Whether `work` throws a UserError of one line that holds all of `parts`.
inline testing::AssertionResult is_refused(const std::function<void()>& work,
                                           const std::vector<std::string>& parts) {
  try {
    work();
  } catch (const UserError& error) {
    const std::string message = error.what();
    if (message.find('\n') != std::string::npos)
      return testing::AssertionFailure() << "more than one line: " << message;
    for (const std::string& part : parts) {
      if (message.find(part) == std::string::npos)
        return testing::AssertionFailure() << "\"" << part << "\" is not in: " << message;
    }
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << "nothing was refused";
}

}  // namespace ulpfuzz
