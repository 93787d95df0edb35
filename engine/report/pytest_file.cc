#include "engine/report/pytest_file.h"

#include <fmt/format.h>

#include <algorithm>
#include <sstream>

#include "engine/call/error.h"
#include "engine/call/text.h"
#include "engine/triage/reproducer.h"

namespace ulpfuzz {
namespace {

std::vector<std::string> lines_in(const std::string& text) {
  std::vector<std::string> lines;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);) lines.push_back(line);
  return lines;
}

// Such a test would end pytest, or leave its settings to the tests after it.
bool needs_own_process(const Finding& finding, const Report& report) {
  const auto changes_state = [&](const TargetInfo& each) {
    return !each.modes.empty() && std::ranges::count(finding.failing, each.name) > 0;
  };
  return finding.verdict.oracle == OracleName::kCrash || std::ranges::any_of(report.targets, changes_state);
}

std::string test_for(const Finding& finding, const Report& report) {
  std::string name = finding.id;
  std::ranges::replace_if(
      name, [](unsigned char letter) { return std::isalnum(letter) == 0; }, '_');
  std::string text = fmt::format("\n\ndef test_{}():\n    # It {}\n", name, one_line(finding.summary(), 400));
  const bool is_apart = needs_own_process(finding, report);
  if (is_apart) text += "    script = [\n";
  for (const std::string& line : lines_in(finding.reproducer)) {
    if (line.starts_with('#') || line == "import sys" || line.starts_with(kFolderLine)) continue;
    if (is_apart && !line.empty()) text += fmt::format("        {},\n", ulpfuzz::quoted(line));
    if (!is_apart && line.find("set_num_threads(1)") == std::string::npos)
      text += line.empty() ? "\n" : "    " + line + '\n';
  }
  if (!is_apart) return text;
  return text +
         "    ]\n"
         "    source = \"\\n\".join([f\"import sys; sys.path[:] = {sys.path!r}\", *script])\n"
         "    __import__(\"subprocess\").run([sys.executable, \"-\"], input=source, text=True, check=True)\n";
}

}  // namespace

std::string pytest_file(const Report& report) {
  std::string tests;
  for (const Finding* finding : by_urgency(report.findings)) {
    if (finding->rank != Rank::kSuspect) tests += test_for(*finding, report);
  }
  if (tests.empty()) return "";
  std::string head =
      "\"\"\"Each test fails while its fault is present. They need the kernel and its library, and not "
      "ulpfuzz.\"\"\"\n\nimport sys\n";
  const std::vector<std::string>& folders = report.targets.front().setup.folders;
  if (!folders.empty())
    head += "\n# Where the kernel was. One that your project's own paths have is found first.\n";
  for (const std::string& folder : folders)
    head += fmt::format("sys.path.append({})\n", ulpfuzz::quoted(folder));
  return head + tests;
}

}  // namespace ulpfuzz
