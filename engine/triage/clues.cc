#include "engine/triage/clues.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <iterator>
#include <numeric>

#include "engine/triage/compiled_finding.h"
#include "engine/triage/extent.h"

namespace ulpfuzz {
namespace {

// A few blocks may be one branch of a routine that every kernel calls.
constexpr std::size_t kFewestSharedBlocks = 4;
// Unrelated kernels that write to a strided tensor were seen to share up to 83% of the smaller set of blocks.
constexpr std::size_t kLeastSharedPercent = 90;
// Two calls that share fewer operators may share only the steps that prepare their inputs.
constexpr std::size_t kFewestSharedOperators = 8;

// A narrowing does not explain a bug that the narrower dtype has too.
std::string telling_fingerprint(const Finding& finding) {
  const std::string& own = finding.signature.fingerprint;
  const auto is_narrower = [&](DType each) { return own == fmt::format("{}{}", kNarrowedTo, name_of(each)); };
  return std::ranges::any_of(finding.dtypes, is_narrower) ? "" : own;
}

// Returns the parts of the trigger that tell causes apart. An op in place runs the kernel of its function,
// unless the strides of what it writes matter, and then it is like a call with out=.
Trigger telling_trigger(const Finding& finding) {
  // A signature keeps this symptom only if out= is contiguous. Then out= only reveals what the strides of an
  // input cause, and the call without it returns unwritten memory.
  if (finding.signature.symptom == Symptom::kUnwritten && needs_strides(finding)) return {.is_strided = true};
  if (misplaces_writes(finding)) return {.has_out = true, .is_strided = true};
  Trigger trigger = finding.signature.trigger.value_or(Trigger{});
  trigger.is_inplace = false;
  return trigger;
}

std::map<std::string, std::string> modes_of(const Finding& finding) {
  std::map<std::string, std::string> modes;
  for (const std::string& fact : finding.arguments) {
    const std::size_t sign = fact.find(" = ");
    if (sign != std::string::npos && !fact.ends_with(" = true") && !fact.ends_with(" = false"))
      modes.emplace(fact.substr(0, sign), fact.substr(sign));
  }
  return modes;
}

// An operator is named after the function that calls it, and perhaps after that function's module.
bool runs_own_operator(const Finding& finding) {
  return std::ranges::any_of(finding.trace.operators, [&](const std::string& name) {
    const NameWords words = words_of_name(unqualified(name));
    return std::ranges::any_of(finding.apis, [&](const std::string& api) {
      return std::ranges::includes(words, words_of_name(unqualified(api))) &&
             std::ranges::includes(words_of_name(api), words);
    });
  });
}

// A call on wider inputs may still be asked for a half result.
bool is_half_only(const Finding& finding) {
  if (!is_narrow(finding.dtype))
    return std::ranges::all_of(finding.dtypes, is_narrow) ||
           (finding.element && is_narrow(finding.element->dtype));
  // An integer operand beside a half one is computed in the half type.
  return std::ranges::all_of(finding.dtypes, [](DType each) { return is_narrow(each) || !is_inexact(each); });
}

// Whether the failure is of the kind that a formula gives which is right in exact arithmetic.
bool is_unstable(const Finding& finding) {
  return is_wrong_element(finding.symptom) && kind_of(finding.dtype) == Kind::kReal &&
         !is_half_only(finding) && harm_of(finding) != Harm::kStrayAccess &&
         (harm_of(finding) == Harm::kLostDigits || !finding.facts.has_moderate_values);
}

// Shrinking lowers the dtype, so two findings of one cause each fail in the dtype that the other shows.
bool fail_in_same_dtypes(const Finding& a, const Finding& b) {
  return a.dtypes.contains(b.dtype) && b.dtypes.contains(a.dtype);
}

bool show_same_values(const Finding& a, const Finding& b) {
  if (!a.element || !b.element) return !a.element && !b.element;
  return a.element->observed == b.element->observed && a.element->expected == b.element->expected;
}

bool expect_same_size(const Finding& a, const Finding& b) {
  const auto size = [](std::string_view text) { return text.substr(text.starts_with('-') ? 1 : 0); };
  return a.element && b.element && size(a.element->expected) == size(b.element->expected);
}

// The conditions of a finding state its smallest inputs, and one of them spells the call.
bool have_same_inputs(const Finding& a, const Finding& b) {
  return a.trigger.size() > 1 && a.trigger.size() == b.trigger.size() &&
         std::inner_product(a.trigger.begin(), a.trigger.end(), b.trigger.begin(), 0, std::plus(),
                            std::not_equal_to()) <= 1;
}

// Counts the operators that both calls run, and those that each runs alone.
struct OperatorOverlap {
  OperatorOverlap(const Finding& a, const Finding& b) {
    const std::vector<std::string>& own = a.trace.operators;
    const std::vector<std::string>& theirs = b.trace.operators;
    shared = std::ranges::count_if(
        own, [&](const auto& each) { return std::ranges::binary_search(theirs, each); });
    fewer_alone = std::min(own.size(), theirs.size()) - shared;
    more_alone = std::max(own.size(), theirs.size()) - shared;
  }

  [[nodiscard]] bool is_nested() const { return shared > 0 && fewer_alone == 0; }

  std::size_t shared = 0;
  std::size_t fewer_alone = 0;
  std::size_t more_alone = 0;
};

// Returns the error in units of the rounding of one, which is all that `1 - x` loses.
Extended error_in_epsilons(const Finding& finding) {
  return finding.element ? finding.element->error / ulp(format_of(finding.element->dtype), 1) : kInfinity;
}

// A helper that clamps a number away from zero leaves exactly one epsilon where zero is right.
bool is_clamped_by_epsilon(const Finding& finding) {
  constexpr Extended kTolerance = 0x1p-10L;
  return finding.element && !finding.element->ulps && is_inexact(finding.element->dtype) &&
         std::fabs(error_in_epsilons(finding) - 1) < kTolerance;
}

bool have_same_order(const Finding& a, const Finding& b) {
  return a.signature.derivatives.size() == b.signature.derivatives.size();
}

// One lost intermediate can give a wrong number, infinity or NaN, depending on the next operation.
bool have_like_symptoms(const Finding& a, const Finding& b) {
  const Signature& x = a.signature;
  const Signature& y = b.signature;
  if (x.oracle != y.oracle || x.relation != y.relation || x.ending != y.ending) return false;
  if (x.symptom == Symptom::kAssert && x.fingerprint != y.fingerprint) return false;
  return x.symptom == y.symptom || (is_wrong_element(x.symptom) && is_wrong_element(y.symptom));
}

// A number is converted to a tensor's dtype before any kernel runs, so every op wraps it around alike.
bool wraps_number(const Finding& finding) {
  const auto is_integer = [](DType each) { return kind_of(each) == Kind::kInteger; };
  return finding.facts.has_unheld_number && finding.symptom == Symptom::kValue &&
         std::ranges::all_of(finding.dtypes, is_integer);
}

bool have_like_function_names(const Finding& a, const Finding& b, const auto& are_alike) {
  return std::ranges::find_first_of(a.apis, b.apis, [&](const std::string& x, const std::string& y) {
           return are_alike(unqualified(x), unqualified(y));
         }) != a.apis.end();
}

bool share_word(std::string_view a, std::string_view b) {
  return !common_words(words_of_name(a), words_of_name(b)).empty();
}

bool name_one_api(const NameWords& words, const Finding& finding) {
  return std::ranges::any_of(finding.apis, [&](const std::string& api) {
    return !common_words(words, words_of_name(unqualified(api))).empty();
  });
}

bool are_in_one_module(const Finding& a, const Finding& b) {
  const auto module_of = [](std::string_view api) {
    return api.substr(0, api.size() - unqualified(api).size());
  };
  return std::ranges::find_first_of(a.apis, b.apis, {}, module_of, module_of) != a.apis.end();
}

// Whether one name is the other with a prefix, as `LogNormal` is `Normal`.
bool extend_one_another(std::string_view a, std::string_view b) {
  return a.size() != b.size() && (a.ends_with(b) || b.ends_with(a));
}

}  // namespace

bool is_secondhand(const Finding& finding) {
  return finding.rank == Rank::kMisuse &&
         (!finding.signature.variation.empty() || finding.signature.needs_history);
}

bool share_kernels(const Finding& a, const Finding& b) {
  const auto is_alike = [](DType x, DType y) {
    return format_of(x).kernel_class == format_of(y).kernel_class;
  };
  return std::ranges::find_first_of(a.dtypes, b.dtypes, is_alike) != a.dtypes.end();
}

Clues::Clues(const Finding& finding, std::vector<std::uint64_t> telling_blocks)
    : finding_(&finding),
      blocks_(std::move(telling_blocks)),
      harm_(harm_of(finding)),
      fingerprint_(telling_fingerprint(finding)),
      trigger_(telling_trigger(finding)),
      op_words_(words_of_name(finding.signature.op)),
      modes_(modes_of(finding)),
      is_operator_(runs_own_operator(finding)) {
  for (const std::string& api : finding.apis) functions_.insert(words_of_name(unqualified(api)));
}

bool Clues::repeats(const Clues& other) const {
  const Finding& first = *other.finding_;
  if (finding_->failing != first.failing || finding_->passing != first.passing) return false;
  if (!finding_->trace.site.empty() && finding_->trace.site == first.trace.site) return true;
  const bool has_same_fingerprint = has_fingerprint_of(other);
  if (!is_comparable_with(other)) return has_same_fingerprint;
  if (finding_->rank == Rank::kMisuse) return has_same_fingerprint || repeats_as_misuse(other);
  if (has_same_fingerprint && share_kernels(*finding_, first)) return true;
  if (wraps_number(*finding_) || wraps_number(first)) return wraps_number(*finding_) && wraps_number(first);
  return (is_variant_of(other) && fails_as_variant_of(other)) || is_sibling_of(other);
}

bool Clues::has_fingerprint_of(const Clues& other) const {
  const Finding& first = *other.finding_;
  if (fingerprint_.empty() || fingerprint_ != other.fingerprint_) return false;
  // There are few pairs of dtypes, and an empty input takes a branch of its own.
  if (finding_->symptom == Symptom::kDType)
    return finding_->facts.has_empty_input == first.facts.has_empty_input;
  // Unrelated formulas that lose a whole result may be shrunk to one right value, such as exp(-20).
  const bool is_all_lost = finding_->element && finding_->element->observed == "0.0";
  return !is_all_lost || finding_->trace.operators.empty() || first.trace.operators.empty() ||
         OperatorOverlap(*finding_, first).shared > 0;
}

bool Clues::inherits_from(const Clues& other) const {
  const Finding& callee = *other.finding_;
  // Two modes of one function run one operator, and may have a bug each.
  if (!is_comparable_with(other) || !other.is_operator_ || shares_function_with(other) ||
      !std::ranges::includes(finding_->trace.operators, callee.trace.operators))
    return false;
  // An operator that errs only when it is asked for another dtype says nothing of a caller that does not ask.
  if (callee.element && finding_->element && callee.element->dtype != callee.dtype &&
      callee.element->dtype != finding_->element->dtype)
    return false;
  // A long sum of halves overflows at one length, and a caller that fails at another has a sum of its own.
  if (trigger_.is_long && harm_ == Harm::kNotFinite && is_narrow(finding_->dtype) &&
      !expect_same_size(*finding_, callee))
    return false;
  // The operator must be known to fail on what the caller needs, or the caller has a fault of its own. A
  // derivative may run an operator that its call does not.
  return callee.dtypes.contains(finding_->dtype) && trigger_ == other.trigger_ && has_harm_of(other) &&
         callee.signature.derivatives.size() <= finding_->signature.derivatives.size() &&
         (callee.facts.has_moderate_values || !finding_->facts.has_moderate_values ||
          harm_ == Harm::kStrayAccess);
}

// All compiled programs share one API, and their own search has deduplicated them by their steps.
bool Clues::is_comparable_with(const Clues& other) const {
  return finding_->failing == other.finding_->failing && finding_->passing == other.finding_->passing &&
         !stage_of(finding_->signature) && !stage_of(other.finding_->signature);
}

// A function that checks too little needs one fix, whichever argument shows that. A misuse through an
// undescribed API can also hit the bugs of the function's valid calls.
bool Clues::repeats_as_misuse(const Clues& other) const {
  const Finding& first = *other.finding_;
  const auto is_out_of_bounds = [](const Clues& each) {
    const Symptom symptom = each.finding_->symptom;
    return each.harm_ == Harm::kStrayAccess &&
           (symptom == Symptom::kStrayWrite || symptom == Symptom::kKilled);
  };
  const bool does_same_harm = is_out_of_bounds(*this) == is_out_of_bounds(other) &&
                              (is_out_of_bounds(*this) || finding_->symptom == first.symptom);
  return does_same_harm && shares_entry_point_with(other) &&
         (first.rank == Rank::kMisuse || !is_secondhand(*finding_));
}

bool Clues::shares_function_with(const Clues& other) const {
  return std::ranges::any_of(functions_, [&](const auto& each) { return other.functions_.contains(each); });
}

bool Clues::shares_entry_point_with(const Clues& other) const {
  const auto is_same = [](const NameWords& a, const NameWords& b) {
    return a == b || is_short_for(a, b) || is_short_for(b, a);
  };
  return std::ranges::find_first_of(functions_, other.functions_, is_same) != functions_.end();
}

bool Clues::has_other_mode_than(const Clues& other) const {
  return std::ranges::any_of(modes_, [&](const auto& mode) {
    const auto theirs = other.modes_.find(mode.first);
    return theirs != other.modes_.end() && theirs->second != mode.second;
  });
}

// Whether the two ops describe one piece of the library. `mean` and `mean_as` do, and so do two ways to ask
// one function for one mode. Two modes of one function do not.
bool Clues::is_variant_of(const Clues& other) const {
  const Finding& first = *other.finding_;
  if (finding_->signature.op == first.signature.op) return true;
  const bool run_same_operators =
      !first.trace.operators.empty() && finding_->trace.operators == first.trace.operators;
  if (!shares_function_with(other) && !(run_same_operators && is_operator_ != other.is_operator_))
    return false;
  if (std::ranges::includes(op_words_, other.op_words_) || std::ranges::includes(other.op_words_, op_words_))
    return true;
  if (has_other_mode_than(other)) return false;
  // A function that dispatches on its arguments runs other code for ops whose modes have nothing in common.
  const bool may_share_mode = modes_.empty() || other.modes_.empty() ||
                              std::ranges::find_first_of(modes_, other.modes_) != modes_.end();
  if (shares_function_with(other) && may_share_mode && show_same_values(*finding_, first) &&
      have_same_order(*finding_, first))
    return true;
  // A word that both ops have, and that is not their function's name, names the mode.
  const auto names_mode = [&](const std::string& word) {
    const auto has_word = [&](const NameWords& function) { return function.contains(word); };
    return std::ranges::none_of(functions_, has_word) && std::ranges::none_of(other.functions_, has_word);
  };
  return run_same_operators && std::ranges::any_of(common_words(op_words_, other.op_words_), names_mode);
}

bool Clues::fails_as_variant_of(const Clues& other) const {
  const Finding& first = *other.finding_;
  // A kernel that mistakes strides does so in every dtype, and shows whatever lies at the wrong place.
  if (trigger_.is_strided && trigger_.has_out == other.trigger_.has_out && other.trigger_.is_strided &&
      harm_ != Harm::kLostDigits && other.harm_ != Harm::kLostDigits && have_same_order(*finding_, first) &&
      finding_->signature.op == first.signature.op)
    return true;
  // A formula that is unstable at some values loses digits or overflows there, in any dtype and derivative.
  if (finding_->signature.op == first.signature.op && !modes_.empty() && modes_ == other.modes_ &&
      trigger_ == other.trigger_ && is_unstable(*finding_) && is_unstable(first))
    return true;
  const bool run_like_kernels =
      share_kernels(*finding_, first) || (is_half_only(*finding_) && is_half_only(first));
  // A fault that needs complex numbers or integers is not that of a finding which real numbers show.
  if (!run_like_kernels || kind_of(finding_->dtype) != kind_of(first.dtype) || !has_trigger_of(other))
    return false;
  return has_symptom_of_variant(other);
}

bool Clues::has_symptom_of_variant(const Clues& other) const {
  const Finding& first = *other.finding_;
  const bool is_alike = have_same_order(*finding_, first) && have_like_symptoms(*finding_, first);
  if (is_alike && harm_ == other.harm_) return true;
  // The remaining cases fail in different ways, so they must at least run the same mode.
  if (has_other_mode_than(other)) return false;
  // Rounding in a wide type does not explain a gross error on moderate values.
  const auto is_of_logic = [](const Clues& each) {
    return each.harm_ == Harm::kGross && each.finding_->facts.has_moderate_values &&
           !is_half_only(*each.finding_);
  };
  if ((is_of_logic(*this) && other.harm_ == Harm::kLostDigits) ||
      (is_of_logic(other) && harm_ == Harm::kLostDigits))
    return false;
  if (is_alike || (have_same_order(*finding_, first) && has_harm_of(other))) return true;
  // The derivative of a wrong call is wrong too, though zeros may have hidden the call's fault in its case.
  // The derivative of a call that returns a wrong index may go out of bounds.
  const bool is_call_first = first.signature.derivatives.size() < finding_->signature.derivatives.size();
  const Clues& call = is_call_first ? other : *this;
  return !have_same_order(*finding_, first) && fail_in_same_dtypes(*finding_, first) &&
         (has_harm_of(other) || call.finding_->symptom == Symptom::kCheck);
}

// Siblings are functions made from one template. Their names are alike, and they fail in the same dtypes and
// in the same unusual way. Lost digits are too usual to tell.
bool Clues::is_sibling_of(const Clues& other) const {
  const Finding& first = *other.finding_;
  if (finding_->rank > Rank::kWrong || harm_ == Harm::kLostDigits || !has_harm_of(other) ||
      trigger_ != other.trigger_ || !have_same_order(*finding_, first) || has_other_mode_than(other) ||
      finding_->dtypes != first.dtypes || shares_function_with(other))
    return false;
  if (have_like_function_names(*finding_, first, share_stem))
    return harm_ == Harm::kStrayAccess || show_same_values(*finding_, first);
  if (common_words(op_words_, other.op_words_).empty()) return false;
  // With no input, only a size can be at fault. A mode that both need selects one way to implement them all.
  return (!finding_->facts.has_inputs && !first.facts.has_inputs && !finding_->facts.has_moderate_values) ||
         (trigger_.is_strided && !modes_.empty() && modes_ == other.modes_);
}

bool Clues::reaches_blocks_of(const Clues& other) const {
  const Finding& first = *other.finding_;
  if (other.blocks_.size() < kFewestSharedBlocks || other.blocks_.size() > blocks_.size() ||
      !is_comparable_with(other) || !has_harm_of(other) || !has_trigger_of(other) ||
      !share_kernels(*finding_, first))
    return false;
  std::vector<std::uint64_t> shared;
  std::ranges::set_intersection(blocks_, other.blocks_, std::back_inserter(shared));
  if (100 * shared.size() < kLeastSharedPercent * other.blocks_.size()) return false;
  // Every kernel copies and converts by the same code, so the calls must also be related in some other way.
  const std::vector<std::string>& operators = finding_->trace.operators;
  return std::ranges::find_first_of(operators, first.trace.operators) != operators.end() ||
         !common_words(op_words_, other.op_words_).empty();
}

bool Clues::is_relative_of(const Clues& other) const {
  const Finding& first = *other.finding_;
  if (finding_->rank > Rank::kEdge || finding_->rank != first.rank || !finding_->element || !first.element ||
      trigger_ != other.trigger_ || !is_comparable_with(other))
    return false;
  // Many separate formulas give NaN at infinity.
  if (trigger_.extremity == Extremity::kNotFinite) return false;
  if (is_clamped_by_epsilon(*finding_) && is_clamped_by_epsilon(first))
    return !is_operator_ && !other.is_operator_ && are_in_one_module(*finding_, first);
  return errs_exactly_as(other) || shares_unstable_code_with(other);
}

// Round values agree by chance, so the calls must also have the same smallest inputs or run the same code.
bool Clues::errs_exactly_as(const Clues& other) const {
  const Finding& first = *other.finding_;
  if (finding_->element->expected != first.element->expected || !has_harm_of(other) ||
      !have_same_order(*finding_, first) || has_other_mode_than(other))
    return false;
  const bool has_same_values = show_same_values(*finding_, first);
  const bool has_same_modes = !modes_.empty() && modes_ == other.modes_;
  if (finding_->dtypes != first.dtypes) return false;
  const OperatorOverlap overlap(*finding_, first);
  if (harm_ == Harm::kLostDigits && has_same_modes && overlap.shared > 0 && finding_->element->ulps)
    return true;
  if (shares_function_with(other)) return false;
  const NameWords common = common_words(op_words_, other.op_words_);
  if (!has_same_values) {
    return has_same_modes && have_same_inputs(*finding_, first) && harm_ == Harm::kGross &&
           common.size() == std::min(op_words_.size(), other.op_words_.size());
  }
  // A second derivative runs the derivatives of the first one's operators, which callers have in common.
  if (finding_->signature.derivatives.size() > 1 && overlap.shared >= kFewestSharedOperators &&
      overlap.shared > 4 * overlap.fewer_alone)
    return true;
  const bool are_named_alike = name_one_api(common, *finding_) || name_one_api(common, first) ||
                               have_like_function_names(*finding_, first, share_word);
  return are_named_alike &&
         (have_same_inputs(*finding_, first) || (overlap.is_nested() && overlap.shared > 2));
}

// A class that is written in Python has no blocks to tell by, but its methods run the operators of whichever
// property or other class they use.
bool Clues::shares_unstable_code_with(const Clues& other) const {
  const Finding& first = *other.finding_;
  if (modes_.empty() || is_operator_ || other.is_operator_) return false;
  const bool has_same_order = have_same_order(*finding_, first);
  // One method leaves the range at the edge of its domain in each wide type.
  if (finding_->signature.op == first.signature.op && modes_ == other.modes_ && has_same_order &&
      finding_->symptom == Symptom::kInfinity && first.symptom == Symptom::kInfinity)
    return is_half_only(*finding_) == is_half_only(first) && kind_of(finding_->dtype) == kind_of(first.dtype);
  if (!is_unstable(*finding_) || !is_unstable(first) || !fail_in_same_dtypes(*finding_, first)) return false;
  const OperatorOverlap overlap(*finding_, first);
  if (!overlap.is_nested()) return false;
  if (finding_->apis == first.apis && has_other_mode_than(other)) {
    const NameWords common = common_words(op_words_, other.op_words_);
    const auto is_named = [&](const std::string& api) { return spell_name(common, unqualified(api)); };
    const bool share_extreme_steps =
        overlap.shared > 1 && !finding_->facts.has_moderate_values && !first.facts.has_moderate_values;
    return (has_same_order || share_extreme_steps) && std::ranges::any_of(finding_->apis, is_named);
  }
  // A wrapper that errs by one rounding of its argument, where the wrapped class errs by more, has its own
  // fault.
  return modes_ == other.modes_ && has_same_order && overlap.more_alone <= 1 &&
         (error_in_epsilons(*finding_) <= 2) == (error_in_epsilons(first) <= 2) &&
         have_like_function_names(*finding_, first, extend_one_another);
}

// A half type overflows or stalls on long, large and infinite inputs alike, so those triggers count as one.
bool Clues::has_trigger_of(const Clues& other) const {
  if (is_half_only(*finding_) != is_half_only(*other.finding_) &&
      !fail_in_same_dtypes(*finding_, *other.finding_))
    return false;
  if (!is_half_only(*finding_) || !is_half_only(*other.finding_)) return trigger_ == other.trigger_;
  return trigger_.has_out == other.trigger_.has_out && trigger_.is_strided == other.trigger_.is_strided;
}

bool Clues::has_harm_of(const Clues& other) const {
  return harm_ == other.harm_ && (harm_ != Harm::kOther || have_like_symptoms(*finding_, *other.finding_));
}

}  // namespace ulpfuzz
