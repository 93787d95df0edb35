// The source of one library's Python transforms, which backends/worker/shared_transforms.py describes. A
// worker imports the module. The engine reads it to learn which transforms exist, and to copy them into
// reproducers.
#pragma once

#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace ulpfuzz {

class TransformModule {
 public:
  TransformModule() = default;
  // Also reads the shared module beside the file, and the modules of the harness there. A missing file gives
  // no transforms.
  TransformModule(const std::filesystem::path& file, const std::vector<std::string>& harness);

  // Whether the library's module defines or imports the function.
  [[nodiscard]] bool has(std::string_view function) const;
  // Whether a global variable of this name would hide something that a transform calls.
  [[nodiscard]] bool is_hidden_by(const std::string& variable) const { return called_.contains(variable); }
  // Defines each function that `script` names, and those that they need in turn, without type annotations.
  [[nodiscard]] std::string source_for(std::string_view script) const;

 private:
  std::map<std::string, std::string, std::less<>> functions_;
  std::set<std::string, std::less<>> own_names_;
  std::set<std::string> called_;
};

}  // namespace ulpfuzz
