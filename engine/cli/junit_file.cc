#include "engine/cli/junit_file.h"

#include <fmt/format.h>

#include <fstream>

#include "core/base/error.h"
#include "core/base/file.h"

namespace ulpfuzz {
namespace {

// This leaves room for a declaration and a comment before the first element.
constexpr std::size_t kJunitHeadBytes = 4096;

bool may_replace(const std::filesystem::path& file) {
  std::error_code missing;
  // Whatever these stand for is written through, and nothing is replaced.
  if (!is_regular_file(file, missing) || equivalent(file, "/dev/stdout", missing) ||
      equivalent(file, "/dev/stderr", missing))
    return true;
  std::string start(kJunitHeadBytes, '\0');
  start.resize(std::ifstream(file).read(start.data(), std::ssize(start)).gcount());
  const std::size_t first = start.find_first_not_of(" \t\r\n\xef\xbb\xbf");
  // A placeholder under a name like results.xml may go, and another XML document may not.
  return first == std::string::npos ||
         (start[first] == '<' ? start.find("<testsuite") != std::string::npos
                              : trimmed_lower(file.extension().string()) == ".xml");
}

}  // namespace

void refuse_junit_over(const std::filesystem::path& file, const std::vector<std::filesystem::path>& inputs) {
  std::error_code missing;
  const std::filesystem::path junit = weakly_canonical(absolute(file, missing), missing);
  for (const std::filesystem::path& input : inputs) {
    if (input.empty() || is_other(input, missing)) continue;
    if (equivalent(input, junit, missing) || weakly_canonical(absolute(input), missing) == junit)
      throw UserError(fmt::format(
          "--junit: {} is another of the command's files, and would be lost; name a file of its own",
          one_line(input.string())));
  }
  if (!may_replace(file))
    throw UserError(fmt::format(
        "--junit: {} holds something other than JUnit, which would be lost; name another file, or remove it",
        one_line(file.string())));
}

void write_junit(const std::filesystem::path& file, const std::string& xml) {
  refuse_junit_over(file, {});
  write_named(file, xml);
}

}  // namespace ulpfuzz
