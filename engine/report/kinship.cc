#include "engine/report/kinship.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <tuple>
#include <utility>

#include "engine/report/report.h"
#include "engine/triage/cause.h"

namespace ulpfuzz {
namespace {

// Two faults do not give this many equal digits by chance.
constexpr std::ptrdiff_t kTellingDigits = 6;

// In lower case, and without a rank such as "2d".
std::set<std::string> words_of_name(std::string_view name) {
  std::set<std::string> words;
  std::string word;
  for (const unsigned char letter : std::string(name) + '_') {
    if (letter == 'd' && !word.empty() && word.back() >= '1' && word.back() <= '3') {
      word.pop_back();
    } else if (letter != '_') {
      word += static_cast<char>(std::tolower(letter));
    } else if (!word.empty()) {
      words.insert(std::exchange(word, {}));
    }
  }
  return words;
}

bool is_telling(std::string_view number) {
  const auto is_significant = [](char each) { return each >= '1' && each <= '9'; };
  return std::ranges::count_if(number.substr(0, number.find('e')), is_significant) >= kTellingDigits;
}

// An access out of bounds ends in a stray write or in any of several signals, by what lies there.
std::string damage_of(const Finding& finding) {
  const Symptom symptom = finding.verdict.symptom;
  if (symptom == Symptom::kAssert) return "assert";
  const bool is_out_of_bounds =
      symptom == Symptom::kStrayWrite ||
      (symptom == Symptom::kKilled && finding.fault.find("SIGFPE") == std::string::npos);
  return is_out_of_bounds ? "out of bounds" : finding.fault;
}

// As `weight_norm` is of `weight_norm_interface`. One word says too little, and a derivative has its own
// kernel.
bool is_short_for(const std::set<std::string>& name, const std::set<std::string>& longer) {
  const auto is_derivative = [](const auto& words) {
    return words.contains("backward") || words.contains("grad");
  };
  return name.size() > (is_derivative(name) ? 2 : 1) && std::ranges::includes(longer, name) &&
         is_derivative(name) == is_derivative(longer);
}

// It was made from another call, by an edit or after earlier calls, and may only show that call's fault.
bool is_secondhand(const Finding* finding) {
  return finding->rank == Rank::kMisuse && builds_on_other_calls(finding->cause);
}

// What must be equal for findings of one op, or of siblings, to be one cause.
std::string manner_of(const Finding& finding) {
  if (may_be_misplaced_write(finding)) return "misplaced write";
  const Symptom symptom = finding.verdict.symptom;
  // One lost intermediate gives a wrong number, infinity or NaN, by what it meets next.
  const bool is_wrong_element = symptom <= Symptom::kFinite;
  std::set<std::string> conditions = finding.conditions;
  conditions.erase("inplace");
  // Its narrow range is left by length, by size or beside an infinity alike.
  if (finding.dtypes == std::set{DType::kFloat16}) {
    for (const char* each : {"long", "extreme", "not-finite"}) conditions.erase(each);
    conditions.emplace("float16 alone");
  }
  return fmt::format("{}|{}|{}|{}|{}|{}", name_of(finding.verdict.oracle),
                     is_wrong_element ? "" : name_of(symptom), derivatives_in(finding.cause),
                     finding.relation, finding.rank == Rank::kCrash ? finding.fault : "",
                     fmt::join(conditions, ","));
}

// What only one cause gives, in whatever op. Empty where a finding has none.
std::string mark_of(const Finding& finding) {
  if (finding.verdict.symptom == Symptom::kAssert) return finding.fault;
  if (finding.verdict.symptom == Symptom::kDType && derivatives_in(finding.cause) > 0) return finding.fault;
  if (!finding.element) return "";
  const ElementFigures& element = *finding.element;
  // Shrinking leads every overflow of a half type to the same few true values.
  const bool tells =
      is_telling(element.observed) || (is_telling(element.expected) && !is_half(finding.dtype));
  return tells ? element.observed + " for " + element.expected : "";
}

struct Traits {
  explicit Traits(const Finding& of)
      : finding(&of), manner(manner_of(of)), mark(mark_of(of)), op_words(words_of_name(of.op)) {
    for (const std::string& api : of.apis) functions.insert(words_of_name(api.substr(api.rfind('.') + 1)));
  }

  [[nodiscard]] bool shares_function_with(const Traits& other) const {
    return std::ranges::any_of(functions, [&](const auto& each) { return other.functions.contains(each); });
  }

  [[nodiscard]] bool shares_entry_point_with(const Traits& other) const {
    for (const auto& mine : functions) {
      for (const auto& theirs : other.functions) {
        if (mine == theirs || is_short_for(mine, theirs) || is_short_for(theirs, mine)) return true;
      }
    }
    return false;
  }

  // As `mean` and `mean_as` are, but not two modes of one API.
  [[nodiscard]] bool is_sibling_of(const Traits& other) const {
    return shares_function_with(other) &&
           (std::ranges::includes(op_words, other.op_words) ||
            std::ranges::includes(other.op_words, op_words) || finding->fault == other.finding->fault);
  }

  // As `lu` runs `tril`. Two modes of one function run one operator, and may have a fault each.
  [[nodiscard]] bool runs_operators_of(const Traits& other) const {
    const std::vector<std::string>& theirs = other.finding->trace.operators;
    return !theirs.empty() && std::ranges::includes(finding->trace.operators, theirs) &&
           !shares_function_with(other);
  }

  // `other` is at least as urgent.
  [[nodiscard]] bool repeats(const Traits& other) const {
    const Finding& first = *other.finding;
    if (finding->failing != first.failing || finding->passing != first.passing) return false;
    if (!finding->trace.site.empty() && finding->trace.site == first.trace.site) return true;
    const bool has_same_mark = !mark.empty() && mark == other.mark;
    if (finding->rank != Rank::kMisuse) {
      return (has_same_mark ||
              (manner == other.manner && (is_sibling_of(other) || runs_operators_of(other)))) &&
             share_kernels(finding->dtypes, first.dtypes);
    }
    // A function that checks too little is one thing to mend, whichever argument shows it. An undescribed
    // spelling meets the faults of the function's valid calls too.
    return has_same_mark || (damage_of(*finding) == damage_of(first) && shares_entry_point_with(other) &&
                             (first.rank == Rank::kMisuse || !is_secondhand(finding)));
  }

  const Finding* finding;
  std::string manner;
  std::string mark;
  std::set<std::string> op_words;
  std::set<std::set<std::string>> functions;
};

}  // namespace

Repeats repeats_among(const std::vector<Finding>& findings) {
  Repeats repeats;
  std::vector<const Finding*> ordered = by_urgency(findings);
  // An operator comes before those that are made of it.
  std::ranges::stable_sort(ordered, {}, [](const Finding* each) {
    return std::tuple(is_secondhand(each), each->rank, each->trace.operators.size());
  });
  std::vector<Traits> earlier;
  for (const Finding* finding : ordered) {
    // A known finding is not listed, so it can stand for no other. One with no cause is from no search.
    if (finding->rank == Rank::kSuspect || finding->known || finding->cause.key.empty()) continue;
    Traits traits(*finding);
    const auto like = std::ranges::find_if(earlier, [&](const Traits& each) { return traits.repeats(each); });
    const bool is_first = like == earlier.end();
    if (!is_first)
      repeats[finding] = repeats.contains(like->finding) ? repeats.at(like->finding) : like->finding;
    // Through a misuse that is listed under a valid call's finding, its near misses are too.
    if (is_first || (finding->rank == Rank::kMisuse && !is_secondhand(finding)))
      earlier.push_back(std::move(traits));
  }
  return repeats;
}

}  // namespace ulpfuzz
