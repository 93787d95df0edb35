#include "engine/report/lcov.h"

#include <fmt/format.h>

#include <array>
#include <fstream>
#include <map>
#include <nlohmann/json.hpp>

#include "core/base/error.h"
#include "core/base/process.h"

namespace ulpfuzz {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

struct SourceCounts {
  struct Function {
    std::int64_t line = 0;
    std::int64_t count = 0;
  };
  std::map<std::string, Function> functions;
  std::map<std::int64_t, std::int64_t> lines;
  // By line, and place in the line.
  std::map<std::pair<std::int64_t, std::int64_t>, std::int64_t> branches;
};

// The second word of a data file spells the release backwards: "*22B" is 12.2.
int gcc_release_of(const fs::path& data) {
  std::array<char, 8> header{};
  std::ifstream(data, std::ios::binary).read(header.data(), header.size());
  return 10 * (header[7] - 'A') + header[6] - '0';
}

json gcov_report(const fs::path& data, const fs::path& folder) {
  const fs::path notes = ("/" / data.lexically_relative(folder)).replace_extension(".gcno");
  if (!fs::exists(notes))
    throw EnvironmentError(fmt::format("the build's {} is gone", one_line(notes.string())));
  fs::create_symlink(notes, fs::path(data).replace_extension(".gcno"));
  const int release = gcc_release_of(data);
  const char* named = std::getenv("GCOV");
  const fs::path output = fs::path(data).replace_extension(".json");
  for (const std::string& program : named != nullptr
                                        ? std::vector<std::string>{named}
                                        : std::vector{fmt::format("gcov-{}", release), {"gcov"}}) {
    if (run_to_end({{program, "--json-format", "--stdout", "--branch-probabilities", data}, output}) == 0)
      return json::parse(std::ifstream(output));
  }
  throw EnvironmentError(
      fmt::format("no gcov reads GCC {}'s files; install it, or name it in $GCOV", release));
}

void add_counts(const json& report, std::map<std::string, SourceCounts>& sources) {
  const fs::path build_folder = report.value("current_working_directory", "");
  for (const json& file : report.at("files")) {
    SourceCounts& counts = sources[(build_folder / file.at("file").get<std::string>()).lexically_normal()];
    for (const json& function : file.at("functions")) {
      SourceCounts::Function& sum = counts.functions[function.at("name")];
      sum = {function.at("start_line"), sum.count + function.at("execution_count").get<std::int64_t>()};
    }
    for (const json& line : file.at("lines")) {
      const std::int64_t number = line.at("line_number");
      counts.lines[number] += line.at("count").get<std::int64_t>();
      std::int64_t place = 0;
      for (const json& branch : line.at("branches"))
        counts.branches[{number, place++}] += branch.at("count").get<std::int64_t>();
    }
  }
}

std::string record_text(const SourceCounts& counts) {
  std::string text;
  const auto out = std::back_inserter(text);
  for (const auto& [name, function] : counts.functions)
    fmt::format_to(out, "FN:{},{}\n", function.line, name);
  std::int64_t hit = 0;
  for (const auto& [name, function] : counts.functions) {
    fmt::format_to(out, "FNDA:{},{}\n", function.count, name);
    hit += function.count > 0 ? 1 : 0;
  }
  fmt::format_to(out, "FNF:{}\nFNH:{}\n", counts.functions.size(), hit);
  const auto is_hit = [](const auto& each) { return each.second > 0; };
  for (const auto& [where, count] : counts.branches) {
    fmt::format_to(out, "BRDA:{},0,{},{}\n", where.first, where.second,
                   counts.lines.at(where.first) == 0 ? "-" : std::to_string(count));
  }
  fmt::format_to(out, "BRF:{}\nBRH:{}\n", counts.branches.size(),
                 std::ranges::count_if(counts.branches, is_hit));
  for (const auto& [line, count] : counts.lines) fmt::format_to(out, "DA:{},{}\n", line, count);
  return text + fmt::format("LF:{}\nLH:{}\nend_of_record\n", counts.lines.size(),
                            std::ranges::count_if(counts.lines, is_hit));
}

}  // namespace

std::string lcov_text(const fs::path& folder, const std::string& test_name) {
  std::map<std::string, SourceCounts> sources;
  try {
    const std::vector<fs::path> files(fs::recursive_directory_iterator(folder), {});
    for (const fs::path& file : files) {
      if (file.extension() == ".gcda") add_counts(gcov_report(file, folder), sources);
    }
  } catch (const json::exception&) {
    throw EnvironmentError("gcov's report is unreadable; it takes GCC 9 or later");
  } catch (const fs::filesystem_error& error) {
    throw EnvironmentError(one_line(error.what()));
  }
  std::string text;
  for (const auto& [path, counts] : sources)
    text += fmt::format("TN:{}\nSF:{}\n{}", test_name, one_line(path, 4096), record_text(counts));
  return text;
}

}  // namespace ulpfuzz
