#include "engine/report/pytest_file.h"

#include <fmt/format.h>

#include <algorithm>
#include <sstream>

#include "core/base/error.h"
#include "core/program/text.h"
#include "engine/triage/reproducer.h"

namespace ulpfuzz {
namespace {

// A crash would end pytest, and a mode's settings would leak into the tests that follow. The reproducer of a
// trial, which saves no case, is a whole module.
bool needs_own_process(const Finding& finding, const Results& results) {
  const auto changes_state = [&](const TargetInfo& each) {
    return !each.modes.empty() && std::ranges::count(finding.failing, each.name) > 0;
  };
  return finding.oracle == OracleName::kCrash || finding.signature.variation == "trial" ||
         std::ranges::any_of(results.targets, changes_state);
}

std::string test_for(const Finding& finding, const Results& results) {
  std::string name = finding.id;
  std::ranges::replace_if(
      name, [](unsigned char letter) { return std::isalnum(letter) == 0; }, '_');
  std::string text = fmt::format("\n\ndef test_{}():\n    # It {}\n", name, one_line(finding.summary(), 400));
  const bool is_apart = needs_own_process(finding, results);
  if (is_apart) text += "    script = [\n";
  std::istringstream lines(finding.reproducer);
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with('#') || (line == "import sys" && !is_apart) || line.starts_with(kFolderLine))
      continue;
    if (is_apart && !line.empty()) text += fmt::format("        {},\n", ulpfuzz::quoted(line));
    if (!is_apart && line.find("set_num_threads(1)") == std::string::npos)
      text += line.empty() ? "\n" : "    " + line + '\n';
  }
  if (!is_apart) return text;
  return text +
         "    ]\n"
         "    source = f\"import sys; sys.path[:] = {sys.path!r}; exec({chr(10).join(script)!r})\"\n"
         "    __import__(\"subprocess\").run([sys.executable, \"-\"], input=source, text=True, check=True)\n";
}

}  // namespace

std::string pytest_file(const Results& results) {
  std::string tests;
  for (const Finding* finding : by_urgency(results.findings)) {
    if (finding->rank != Rank::kSuspect) tests += test_for(*finding, results);
  }
  if (tests.empty()) return "";
  std::string head =
      "\"\"\"Each test fails while its bug is present. They need the kernel and its library, and not "
      "ulpfuzz.\"\"\"\n\nimport sys\n";
  const std::vector<std::string>& folders = results.targets.front().setup.folders;
  if (!folders.empty())
    head += "\n# Where the kernel was. One that your project's own paths have is found first.\n";
  for (const std::string& folder : folders)
    head += fmt::format("sys.path.append({})\n", ulpfuzz::quoted(folder));
  return head + tests;
}

}  // namespace ulpfuzz
