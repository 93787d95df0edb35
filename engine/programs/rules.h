// The rules from which programs are generated. The data is in configs/programs, and docs/compilers.md has its
// syntax.
#pragma once

#include <map>
#include <set>

#include "core/cases/target_info.h"
#include "core/spec/syntax.h"

namespace ulpfuzz::programs {

struct Rule {
  std::string name;
  std::string group;
  // The kinds of dtype that the first tensor may have. Empty means any.
  std::set<Kind> kinds;
  std::size_t least_rank = 0;
  std::size_t most_rank = SIZE_MAX;
  // Python with holes. A line that starts with '!' writes to a tensor.
  std::vector<std::string> lines;
  Location where;

  [[nodiscard]] bool fits(DType dtype, const Shape& shape) const;
  [[nodiscard]] bool writes() const;
};

struct Group {
  double weight = 0;
  std::vector<Rule> rules;
};

struct Stage {
  std::string name;
  // Python that compiles `{f}` up to this stage, with `{options}`.
  std::string compiler;
};

struct Rules {
  std::map<std::string, Group> groups;
  std::map<std::string, std::string> spellings;
  // Each stage includes those before it, so the last is the whole compiler.
  std::vector<Stage> stages;
  // The programs' share of a campaign, where that of the described ops is 1. Most bugs of a compiler need
  // more than one call.
  double weight = 12;
  // The first options are the plainest.
  std::vector<std::string> options = {""};

  // Adds the rules of one line, which has a rule for each of its names. Throws UserError.
  void add(const std::string& group, std::string_view line, const Location& where);
  // Returns nothing if the library has no such spelling.
  [[nodiscard]] std::string spell(const std::string& name, const Fields& fields = {}) const;
};

bool has_rules(const TargetInfo& target);
// Keeps the options of the target's library and modes, and the last stages that are given for one of those.
// Throws UserError with the file and line.
Rules load_rules(const TargetInfo& target);
Rules parse_rules(std::string_view text, const std::string& file, const TargetInfo& target);

}  // namespace ulpfuzz::programs
