#include "engine/triage/duplicates.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <tuple>
#include <utility>

#include "engine/triage/compiled_finding.h"
#include "engine/triage/extent.h"
#include "engine/triage/failure.h"

namespace ulpfuzz {
namespace {

// Splits a name into words, in lower case and without a rank such as "2d".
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

// For example, `weight_norm` is short for `weight_norm_interface`. One word says too little, and a derivative
// has its own kernel.
bool is_short_for(const std::set<std::string>& name, const std::set<std::string>& longer) {
  const auto is_derivative = [](const auto& words) {
    return words.contains("backward") || words.contains("grad");
  };
  return name.size() > (is_derivative(name) ? 2 : 1) && std::ranges::includes(longer, name) &&
         is_derivative(name) == is_derivative(longer);
}

bool is_plain_call(const std::string& relation) {
  const auto* row = std::ranges::find(kRelations, relation, &RelationKind::name);
  return row != kRelations.end() && row->has(RelationKind::kPlainCall);
}

bool share_kernels(const Finding& a, const Finding& b) {
  const auto is_alike = [](DType x, DType y) {
    return format_of(x).kernel_class == format_of(y).kernel_class;
  };
  return std::ranges::find_first_of(a.dtypes, b.dtypes, is_alike) != a.dtypes.end();
}

// An access out of bounds ends in a stray write or in one of several signals, depending on what lies there.
bool do_same_damage(const Finding& a, const Finding& b) {
  const auto is_out_of_bounds = [](const Finding& each) {
    return each.symptom == Symptom::kStrayWrite ||
           (each.symptom == Symptom::kKilled && each.signature.ending != "SIGFPE");
  };
  return is_out_of_bounds(a) == is_out_of_bounds(b) && (is_out_of_bounds(a) || a.symptom == b.symptom);
}

// A misuse that was made from another call, by an edit or after earlier calls, may only show that call's bug.
bool is_secondhand(const Finding* finding) {
  return finding->rank == Rank::kMisuse &&
         (!finding->signature.variation.empty() || finding->signature.needs_history);
}

// Returns what must be equal for findings of sibling ops to have one cause.
Signature without_op(const Finding& finding) {
  const Signature& own = finding.signature;
  if (may_be_misplaced_write(finding)) return {};
  Signature common{
      {.oracle = own.oracle, .symptom = own.symptom, .relation = own.relation, .ending = own.ending},
      own.trigger.value_or(Trigger{})};
  // One lost intermediate can give a wrong number, infinity or NaN, depending on the next operation.
  if (is_wrong_element(own.symptom)) common.symptom = Symptom::kValue;
  if (own.symptom == Symptom::kAssert) common.ending = own.fingerprint;
  common.derivatives.resize(own.derivatives.size());
  common.trigger->is_inplace = false;
  // float16 overflows on long, large and infinite inputs alike, so these triggers count as one.
  if (finding.dtypes == std::set{DType::kFloat16}) {
    common.trigger->extremity = Extremity::kOrdinary;
    common.trigger->is_long = false;
    common.kernel_class = name_of(DType::kFloat16);
  }
  return common;
}

bool is_equal(const Signature& a, const Signature& b) {
  return static_cast<const Manifestation&>(a) == b && a.trigger == b.trigger;
}

bool show_same_values(const Finding& a, const Finding& b) {
  if (!a.element || !b.element) return !a.element && !b.element;
  return a.element->observed == b.element->observed && a.element->expected == b.element->expected;
}

// A narrowing does not explain a bug that the narrower dtype has too.
std::string telling_fingerprint(const Finding& finding) {
  const std::string& own = finding.signature.fingerprint;
  const auto is_narrower = [&](DType each) { return own == fmt::format("{}{}", kNarrowedTo, name_of(each)); };
  return std::ranges::any_of(finding.dtypes, is_narrower) ? "" : own;
}

struct Traits {
  explicit Traits(const Finding& of)
      : finding(&of),
        fingerprint(telling_fingerprint(of)),
        common(without_op(of)),
        op_words(words_of_name(of.signature.op)) {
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

  // `mean` and `mean_as` are siblings, and two modes of one API are not.
  [[nodiscard]] bool is_sibling_of(const Traits& other) const {
    return shares_function_with(other) &&
           (std::ranges::includes(op_words, other.op_words) ||
            std::ranges::includes(other.op_words, op_words) || show_same_values(*finding, *other.finding));
  }

  // For example, `lu` runs `tril`. Two modes of one function run one operator, and may have a bug each.
  [[nodiscard]] bool runs_operators_of(const Traits& other) const {
    const std::vector<std::string>& theirs = other.finding->trace.operators;
    return !theirs.empty() && std::ranges::includes(finding->trace.operators, theirs) &&
           !shares_function_with(other);
  }

  // `other` must be at least as urgent as this finding.
  [[nodiscard]] bool duplicates(const Traits& other) const {
    const Finding& first = *other.finding;
    if (finding->failing != first.failing || finding->passing != first.passing) return false;
    if (!finding->trace.site.empty() && finding->trace.site == first.trace.site) return true;
    const bool has_same_fingerprint = !fingerprint.empty() && fingerprint == other.fingerprint;
    // All compiled programs share one API, and their own search has deduplicated them by their steps.
    if (stage_of(finding->signature) || stage_of(first.signature)) return has_same_fingerprint;
    if (finding->rank != Rank::kMisuse) {
      return (has_same_fingerprint ||
              (is_equal(common, other.common) && common.kernel_class == other.common.kernel_class &&
               (is_sibling_of(other) || runs_operators_of(other)))) &&
             share_kernels(*finding, first);
    }
    // A function that checks too little needs one fix, whichever argument shows that. A misuse through an
    // undescribed API can also hit the bugs of the function's valid calls.
    return has_same_fingerprint || (do_same_damage(*finding, first) && shares_entry_point_with(other) &&
                                    (first.rank == Rank::kMisuse || !is_secondhand(finding)));
  }

  const Finding* finding;
  std::string fingerprint;
  Signature common;
  std::set<std::string> op_words;
  std::set<std::set<std::string>> functions;
};

}  // namespace

bool same_cause(const Finding& earlier, const Finding& later) {
  const Signature& a = earlier.signature;
  const Signature& b = later.signature;
  if (a.op != b.op || a.is_suspect != b.is_suspect) return false;
  // If a call raises an exception, its derivatives and twins raise the same one.
  if (a.symptom == Symptom::kRaises && b.symptom == Symptom::kRaises) return a.ending == b.ending;
  if (a.kernel_class != b.kernel_class && !share_kernels(earlier, later)) return false;
  // A twin that is itself a plain call most likely shows the bug that the reference has already shown.
  if (b.oracle == OracleName::kMetamorphic && b.symptom == Symptom::kRelation && is_plain_call(b.relation) &&
      a.oracle == OracleName::kReference && earlier.rank != Rank::kSuspect)
    return true;
  return later.has_settled_trigger ? is_equal(a, b) : static_cast<const Manifestation&>(a) == b;
}

std::string claim_id(const std::string& id, std::set<std::string>& taken) {
  std::string unused = id;
  for (int number = 2; !taken.insert(unused).second; ++number) unused = fmt::format("{}-{}", id, number);
  return unused;
}

Duplicates duplicates_among(const std::vector<Finding>& findings) {
  Duplicates duplicates;
  std::vector<const Finding*> ordered = by_urgency(findings);
  // An operator comes before the operators that are built from it.
  std::ranges::stable_sort(ordered, {}, [](const Finding* each) {
    return std::tuple(is_secondhand(each), each->rank, each->trace.operators.size());
  });
  std::vector<Traits> earlier;
  for (const Finding* finding : ordered) {
    // A known finding is not listed, so no duplicate can be listed under it.
    if (finding->rank == Rank::kSuspect || finding->known) continue;
    Traits traits(*finding);
    const auto like =
        std::ranges::find_if(earlier, [&](const Traits& each) { return traits.duplicates(each); });
    const bool is_first = like == earlier.end();
    if (!is_first)
      duplicates[finding] = duplicates.contains(like->finding) ? duplicates.at(like->finding) : like->finding;
    // A misuse that is a duplicate stays a candidate, so that its near misses join the same group.
    if (is_first || (finding->rank == Rank::kMisuse && !is_secondhand(finding)))
      earlier.push_back(std::move(traits));
  }
  return duplicates;
}

}  // namespace ulpfuzz
