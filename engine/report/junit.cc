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

std::string why_skipped(const Cell& cell) {
  if (cell.valid == 0) return "unsupported: no call returned";
  return cell.judged == 0 ? "not judged: no call was decided" : "";
}

// Jenkins takes all before the last dot for a package.
std::string class_name(std::string target) {
  std::ranges::replace(target, '.', '_');
  return escaped(target);
}

std::string document(std::size_t tests, std::size_t failures, std::size_t errors, std::size_t skipped,
                     double seconds, std::string_view cases) {
  return fmt::format(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n<testsuite name=\"ulpfuzz\" tests=\"{}\" "
      "failures=\"{}\" errors=\"{}\" skipped=\"{}\" time=\"{:.3f}\">\n{}</testsuite>\n</testsuites>\n",
      tests, failures, errors, skipped, seconds, cases);
}

}  // namespace

std::string junit_xml(const Report& report, const Gate& gate) {
  std::map<std::tuple<std::string, std::string, DType>, TestCase> cases;
  for (const auto& [key, cells] : report.cells) {
    for (std::size_t i = 0; i < cells.size(); ++i)
      cases[{report.targets[i].name, key.first, key.second}].skipped = why_skipped(cells[i]);
  }
  for (const Finding* finding : by_urgency(report.findings)) {
    const std::string line =
        fmt::format("{} {}: {}\n", name_of(finding->rank), finding->id, finding->summary());
    for (const std::string& target : finding->failing) {
      for (const DType dtype : finding->dtypes) {
        TestCase& test = cases[{target, finding->op, dtype}];
        (fails_run(*finding, report, gate.failing) ? test.failure : test.output) += line;
        if (finding->known) test.skipped = "known: " + *finding->known;
      }
    }
  }
  std::string text;
  std::size_t failures = 0;
  std::size_t skipped = 0;
  for (const auto& [key, test] : cases) {
    const auto& [target, op, dtype] = key;
    text += fmt::format(R"(<testcase classname="{}" name="{}[{}]">)", class_name(target), escaped(op),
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
  for (const Unjudged& gap : report.unjudged) {
    skipped += gate.allows(gap) ? 1 : 0;
    text += fmt::format("<testcase classname=\"unjudged\" name=\"{}\"><{} message=\"{}\"/></testcase>\n",
                        escaped(gap.what), gate.allows(gap) ? "skipped" : "error", escaped(gap.reason));
  }
  return document(cases.size() + report.unjudged.size(), failures, open_gaps(report, gate).size(), skipped,
                  report.seconds, text);
}

std::string junit_error_xml(std::string_view message) {
  return document(
      1, 0, 1, 0, 0,
      fmt::format("<testcase classname=\"ulpfuzz\" name=\"run\"><error message=\"{}\"/></testcase>\n",
                  escaped(message)));
}

}  // namespace ulpfuzz
