#include "engine/report/junit.h"

#include <fmt/format.h>

#include "engine/report/markup.h"

namespace ulpfuzz {
namespace {

struct TestCase {
  std::string failure;
  std::string skipped;
  std::string output;
};

std::string document(std::size_t tests, std::size_t failures, std::size_t errors, std::size_t skipped,
                     double seconds, std::string_view cases) {
  return fmt::format(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n<testsuite name=\"ulpfuzz\" tests=\"{}\" "
      "failures=\"{}\" errors=\"{}\" skipped=\"{}\" time=\"{:.3f}\">\n{}</testsuite>\n</testsuites>\n",
      tests, failures, errors, skipped, seconds, cases);
}

}  // namespace

std::string junit_xml(const Report& report, const std::set<Rank>& failing) {
  std::map<std::tuple<std::string, std::string, DType>, TestCase> cases;
  for (const auto& [key, cells] : report.cells) {
    for (std::size_t i = 0; i < cells.size(); ++i)
      cases[{report.targets[i].name, key.first, key.second}].skipped =
          cells[i].valid == 0 ? "unsupported: no call returned" : "";
  }
  for (const Finding* finding : by_urgency(report.findings)) {
    const std::string line =
        fmt::format("{} {}: {}\n", name_of(finding->rank), finding->id, finding->summary());
    for (const std::string& target : finding->failing) {
      for (const DType dtype : finding->dtypes) {
        TestCase& test = cases[{target, finding->op, dtype}];
        (fails_run(*finding, report, failing) ? test.failure : test.output) += line;
        if (finding->known) test.skipped = "known: " + *finding->known;
      }
    }
  }
  std::string text;
  std::size_t failures = 0;
  std::size_t skipped = 0;
  for (const auto& [key, test] : cases) {
    const auto& [target, op, dtype] = key;
    text += fmt::format(R"(<testcase classname="{}" name="{}[{}]">)", escaped(target), escaped(op),
                        name_of(dtype));
    if (!test.failure.empty()) {
      ++failures;
      text += fmt::format(R"(<failure message="{}">{}</failure>)",
                          escaped(test.failure.substr(0, test.failure.find('\n'))), escaped(test.failure));
    } else if (!test.skipped.empty()) {
      ++skipped;
      text += fmt::format(R"(<skipped message="{}"/>)", escaped(test.skipped));
    }
    if (!test.output.empty()) text += fmt::format("<system-out>{}</system-out>", escaped(test.output));
    text += "</testcase>\n";
  }
  return document(cases.size(), failures, 0, skipped, report.seconds, text);
}

std::string junit_error_xml(std::string_view message) {
  return document(
      1, 0, 1, 0, 0,
      fmt::format("<testcase classname=\"ulpfuzz\" name=\"run\"><error message=\"{}\"/></testcase>\n",
                  escaped(message)));
}

}  // namespace ulpfuzz
