// The driver and CUPTI, loaded at run time. Everything throws std::runtime_error with a reason and a remedy.
#pragma once

#include <string>
#include <vector>

namespace ulpfuzz::cupti {

class Library {
 public:
  explicit Library(void* handle) : handle_(handle) {}

  // Every function of both libraries returns a status.
  template <class... Arguments>
  int call(const char* function, Arguments... arguments) const {
    return reinterpret_cast<int (*)(Arguments...)>(find(function))(arguments...);
  }

  template <class... Arguments>
  void require(const char* function, Arguments... arguments) const {
    check(function, call(function, arguments...));
  }

  [[nodiscard]] std::string path() const;

 private:
  [[nodiscard]] void* find(const char* function) const;
  static void check(const std::string& function, int status);

  void* handle_;
};

// Initialises the driver and requires a device, since some CUPTI releases otherwise crash in any call.
Library open_driver();

// Returns the CUPTI that the framework has loaded, since two copies in one process break each other. If there
// is none, returns the first of `candidates` that loads.
Library open_cupti(const std::vector<std::string>& candidates);

}  // namespace ulpfuzz::cupti
