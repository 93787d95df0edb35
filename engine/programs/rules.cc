#include "engine/programs/rules.h"

#include <fmt/format.h>

#include <boost/algorithm/string.hpp>
#include <sstream>

#include "core/base/file.h"
#include "engine/run/data_folder.h"

namespace ulpfuzz::programs {
namespace {

constexpr std::uintmax_t kLargestRules = std::uintmax_t{1} << 20U;

// Libraries that have the same APIs share a file, which is named after those.
std::filesystem::path rules_file(const TargetInfo& target) {
  const std::filesystem::path folder = data_folder() / "configs" / "programs";
  const std::filesystem::path own = folder / (target.library + ".steps");
  return exists(own) ? own : folder / (target.api_prefix + "steps");
}

std::vector<std::string> words_in(std::string_view text) {
  std::istringstream stream{std::string(text)};
  return {std::istream_iterator<std::string>(stream), {}};
}

// Returns the text before the line's first colon, and the text after it.
std::pair<std::string, std::string> head_and_body(std::string_view line, const Location& where) {
  const std::size_t colon = line.find(':');
  if (colon == std::string_view::npos)
    where.fail("a line needs a name, a colon and then Python; add the colon");
  return {std::string(line.substr(0, colon)), boost::trim_copy(std::string(line.substr(colon + 1)))};
}

double weight_in(const std::string& word, const Location& where) {
  char* end = nullptr;
  const double weight = std::strtod(word.c_str(), &end);
  if (*end != '\0' || !std::isfinite(weight) || weight < 0)
    where.fail(fmt::format("'{}' is no weight; write a number such as 0, 5 or 1.5", one_line(word, 40)));
  return weight;
}

void add_condition(Rule& rule, const std::string& word) {
  const std::map<std::string, Kind> kinds = {
      {"bool", Kind::kBool}, {"int", Kind::kInteger}, {"float", Kind::kReal}, {"complex", Kind::kComplex}};
  if (kinds.contains(word)) {
    rule.kinds.insert(kinds.at(word));
  } else if (std::isdigit(static_cast<unsigned char>(word.front())) != 0 &&
             (word.substr(1) == "d" || word.substr(1) == "d+")) {
    rule.least_rank = word.front() - '0';
    rule.most_rank = word.ends_with('+') ? SIZE_MAX : rule.least_rank;
  } else {
    rule.where.fail(
        fmt::format("'{}' is no condition; write bool, int, float, complex, or a rank such as 2d or 1d+",
                    one_line(word, 40)));
  }
}

}  // namespace

bool Rule::fits(DType dtype, const Shape& shape) const {
  return (kinds.empty() || kinds.contains(kind_of(dtype))) && shape.size() >= least_rank &&
         shape.size() <= most_rank;
}

bool Rule::writes() const {
  return std::ranges::any_of(lines, [](const std::string& line) { return line.starts_with('!'); });
}

void Rules::add(const std::string& group, std::string_view line, const Location& where) {
  const auto [head, body] = head_and_body(line, where);
  if (std::ranges::count(body, '{') != std::ranges::count(body, '}') || body.empty())
    where.fail("the rule is empty, or a hole in it is not closed; mend its braces");
  const std::size_t open = std::min(head.find('('), head.size());
  Rule common{.group = group, .where = where};
  for (const std::string& word : words_in(boost::trim_copy_if(head.substr(open), boost::is_any_of("() "))))
    add_condition(common, word);
  const std::vector<std::string> names = words_in(head.substr(0, open));
  if (names.empty()) where.fail("the rule has no name; write one before its colon");
  for (const std::string& name : names) {
    Rule& rule = groups[group].rules.emplace_back(common);
    rule.name = name;
    const std::string text =
        boost::replace_all_copy(boost::replace_all_copy(body, "{name}", name), "\\n", "\n");
    boost::iter_split(rule.lines, text, boost::first_finder("; "));
  }
}

std::string Rules::spell(const std::string& name, const Fields& fields) const {
  const auto found = spellings.find(name);
  return found == spellings.end() ? "" : filled_template(found->second, fields);
}

bool has_rules(const TargetInfo& target) { return std::filesystem::exists(rules_file(target)); }

Rules load_rules(const TargetInfo& target) {
  const std::filesystem::path file = rules_file(target);
  return parse_rules(read_text(file, kLargestRules), file.string(), target);
}

Rules parse_rules(std::string_view text, const std::string& file, const TargetInfo& target) {
  Rules rules;
  std::vector<std::string> options;
  std::vector<std::string> section;
  Location where{std::make_shared<const std::string>(file)};
  std::istringstream lines{std::string(text)};
  for (std::string line; std::getline(lines, line);) {
    ++where.line;
    boost::trim(line);
    if (line.empty() || line.starts_with('#')) continue;
    if (line.starts_with('[')) section = words_in(boost::trim_copy_if(line, boost::is_any_of("[]")));
    const std::string kind = section.empty() ? "" : section.front();
    const bool is_of_target = std::ranges::find_first_of(section, target.modes) != section.end() ||
                              std::ranges::count(section, target.library) > 0;
    if (kind == "stages" && is_of_target && line.starts_with('[')) rules.stages.clear();
    if (kind == "steps" && section.size() == 3) {
      rules.groups[section[1]].weight = weight_in(section[2], where);
      if (!line.starts_with('[')) rules.add(section[1], line, where);
    } else if (kind != "spellings" && kind != "stages" && kind != "options") {
      where.fail(
          "a section is [steps GROUP WEIGHT], [spellings], [stages MODE...] or [options MODE...]; start one");
    } else if (!line.starts_with('[')) {
      auto [name, body] = head_and_body(line, where);
      if (kind == "spellings") rules.spellings[name] = body;
      if (kind == "spellings" && name == "weight") rules.weight = weight_in(body, where);
      if (kind == "stages" && is_of_target) rules.stages.push_back({name, body});
      if (kind == "options" && is_of_target) options.push_back(body);
    }
  }
  if (!options.empty()) rules.options = std::move(options);
  if (rules.stages.empty()) rules.stages = {{"compilation", target.setup.compiler}};
  return rules;
}

}  // namespace ulpfuzz::programs
