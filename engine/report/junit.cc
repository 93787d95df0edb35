#include "engine/report/junit.h"

#include <fmt/format.h>

#include <boost/algorithm/string/replace.hpp>
#include <pugixml.hpp>
#include <sstream>

#include "core/base/error.h"

namespace ulpfuzz {
namespace {

struct JunitCase {
  std::string failure;
  std::string skipped;
  std::string output;
};

// XML cannot hold control characters or broken UTF-8.
std::string printable(std::string_view text) { return one_line(text, text.size()); }

std::string why_skipped(const Cell& cell) {
  if (cell.valid == 0) return "unsupported: no call returned";
  return cell.judged == 0 ? "not judged: no call was decided" : "";
}

pugi::xml_node add_case(pugi::xml_node suite, std::string_view group, std::string_view name) {
  // Each case starts a line, so that grep can pick one out.
  suite.append_child(pugi::node_pcdata).set_value("\n");
  pugi::xml_node node = suite.append_child("testcase");
  // Jenkins takes all before the last dot for a package.
  node.append_attribute("classname") = boost::replace_all_copy(printable(group), ".", "_").c_str();
  node.append_attribute("name") = printable(name).c_str();
  return node;
}

pugi::xml_node add_result(pugi::xml_node test, const char* kind, std::string_view message) {
  test.append_child(kind).append_attribute("message") = printable(message).c_str();
  return test.last_child();
}

std::string document(double seconds, const std::function<void(pugi::xml_node)>& add_cases) {
  pugi::xml_document xml;
  pugi::xml_node suite = xml.append_child("testsuites").append_child("testsuite");
  add_cases(suite);
  suite.append_attribute("name") = "ulpfuzz";
  for (const auto& [count, path] :
       {std::pair("tests", "*"), {"failures", "*/failure"}, {"errors", "*/error"}, {"skipped", "*/skipped"}})
    suite.append_attribute(count) = suite.select_nodes(path).size();
  suite.append_attribute("time") = fmt::format("{:.3f}", seconds).c_str();
  std::ostringstream text;
  xml.save(text, "", pugi::format_raw);
  return text.str() + '\n';
}

}  // namespace

std::string junit_xml(const Results& results, const Gate& gate) {
  std::map<std::tuple<std::string, std::string, DType>, JunitCase> cases;
  for (const auto& [key, cells] : results.cells) {
    for (std::size_t i = 0; i < cells.size(); ++i)
      cases[{results.targets[i].name, key.first, key.second}].skipped = why_skipped(cells[i]);
  }
  for (const Finding* finding : by_urgency(results.findings)) {
    const std::string line = fmt::format("{} {}: {}\n", name_of(finding->rank), printable(finding->id),
                                         printable(finding->summary()));
    for (const std::string& target : finding->failing) {
      for (const DType dtype : finding->dtypes) {
        JunitCase& test = cases[{target, finding->signature.op, dtype}];
        (fails_run(*finding, results, gate.failing) ? test.failure : test.output) += line;
        if (finding->known) test.skipped = "known: " + *finding->known;
      }
    }
  }
  return document(results.seconds, [&](pugi::xml_node suite) {
    for (const auto& [key, test] : cases) {
      const auto& [target, op, dtype] = key;
      pugi::xml_node node = add_case(suite, target, fmt::format("{}[{}]", op, name_of(dtype)));
      if (!test.failure.empty()) add_result(node, "failure", test.failure).text() = test.failure.c_str();
      if (test.failure.empty() && !test.skipped.empty()) add_result(node, "skipped", test.skipped);
      if (!test.output.empty()) node.append_child("system-out").text() = test.output.c_str();
    }
    for (const Unjudged& gap : results.unjudged)
      add_result(add_case(suite, "unjudged", gap.what), gate.allows(gap) ? "skipped" : "error", gap.reason);
  });
}

std::string junit_error_xml(std::string_view message) {
  const std::string line = boost::replace_all_copy(std::string(message), "\n", " ");
  return document(
      0, [&](pugi::xml_node suite) { add_result(add_case(suite, "ulpfuzz", "run"), "error", line); });
}

}  // namespace ulpfuzz
