#include "engine/triage/sanitizer.h"

#include <fmt/format.h>

#include <fstream>

#include "core/base/error.h"
#include "core/base/file.h"
#include "core/base/process.h"
#include "engine/triage/reproducer.h"

namespace ulpfuzz {
namespace {

constexpr std::string_view kMark = "========= ";
constexpr std::string_view kSummary = "ERROR SUMMARY: ";
// The tool counts this as an error, and with it the first allocation, which then fails.
constexpr std::string_view kCannotAttach = "Device not supported";
constexpr int kMostLines = 12;

}  // namespace

std::string find_sanitizer() {
  const char* home = std::getenv("CUDA_HOME");
  for (const std::string& program :
       {std::string("compute-sanitizer"),
        fmt::format("{}/bin/compute-sanitizer", home == nullptr ? "/usr/local/cuda" : home)}) {
    if (run_to_end({{program, "--version"}, "/dev/null"}) == 0) return program;
  }
  throw EnvironmentError(
      "--sanitize needs compute-sanitizer; install the CUDA toolkit, or put it on the PATH");
}

SanitizerReport sanitize(const std::string& program, const TestCase& test, const TargetInfo& target,
                         const Dialect& dialect) {
  const ScratchFolder folder;
  const std::filesystem::path script = folder.path() / "call.py";
  const std::filesystem::path log = folder.path() / "log";
  write_text(script, write_call_script(test, target, dialect));
  // Libraries try driver calls that fail as a matter of course.
  run_to_end({{program, "--tool", "memcheck", "--report-api-errors", "no", target.python, "-B", script},
              log,
              true,
              dialect.sanitizer_environment});
  SanitizerReport report;
  std::ifstream lines(log);
  std::string last_line = "it printed nothing";
  int shown = 0;
  for (std::string line; std::getline(lines, line);) {
    last_line = one_line(line);
    if (!line.starts_with(kMark) || line.ends_with("COMPUTE-SANITIZER")) continue;
    line.erase(0, kMark.size());
    if (line.find(kCannotAttach) != std::string::npos)
      throw EnvironmentError("compute-sanitizer gave no verdict: " + one_line(line));
    if (line.starts_with(kSummary)) {
      report.has_errors = !line.starts_with(std::string(kSummary) + "0 ");
      // It counts a program that failed before its first launch as free of errors.
      if (report.has_errors || shown == 0) return report;
      throw EnvironmentError("compute-sanitizer gave no verdict: " + one_line(report.text));
    }
    if (shown++ < kMostLines) report.text += "    " + one_line(line, 300) + '\n';
  }
  throw EnvironmentError("compute-sanitizer gave no verdict: " + last_line);
}

}  // namespace ulpfuzz
