#include "oracles/element_oracle.h"

#include "oracles/certainty.h"
#include "oracles/tiles/scan.h"
#include "oracles/zero_signs.h"

namespace ulpfuzz {
namespace {

// The worst doubts of a screening are judged in scalar steps until they have taken about this much work. The
// baseline has already decided the sharp ones, so those get less. A search gets a tenth, since it can go on
// to another case.
constexpr std::int64_t kWorkOfSharpDoubts = 20'000;
constexpr std::int64_t kWorkOfOpenDoubts = 3'000'000;

class ElementOracle {
 public:
  ElementOracle(const Witness& witness, int which, Relaxer& relaxer, Judgement& judgement,
                const ElementVisitor* visit)
      : witness_(witness), which_(which), relaxer_(relaxer), judgement_(judgement), visit_(visit) {}

  void run() {
    if (!output_.reference) return;
    if (const tiles::Scan* scan =
            visit_ == nullptr ? reference_.screen(observed_, which_, profile_, witness_.policy) : nullptr)
      return judge_screened(*scan);
    if (const Array<Extended>* whole = reference_.of(output_.reference, profile_)) return judge_whole(*whole);
    if (!witness_.policy.samples) return;
    const Samples& samples = reference_.samples_of(which_, profile_);
    if (samples.empty()) return;
    judgement_.is_sampled = true;
    judgement_.elements += std::ssize(samples) - observed_.count();
    for (const auto& [flat, element] : samples) count(judge(flat, element), 1);
  }

 private:
  void judge_whole(const Array<Extended>& whole) {
    if (visit_ == nullptr && whole.is_uniform() && is_uniform(observed_))
      return count(judge(0, whole[whole.offset]), observed_.count());
    std::int64_t flat = 0;
    walk(whole.shape, whole.strides, whole.offset,
         [&](std::int64_t at) { count(judge(flat++, whole[at]), 1); });
  }

  void judge_screened(const tiles::Scan& scan) {
    certainties_.use_samples(scan.samples);
    const bool is_baseline_valid = judge_regions(scan);
    const std::int64_t open = scan.open_doubts + (is_baseline_valid ? 0 : scan.sharp_doubts);
    std::int64_t gross = scan.gross_open_doubts;
    judgement_.decided += observed_.count() - open;
    std::array<std::int64_t, 2> work_left = {kWorkOfOpenDoubts / (witness_.policy.samples ? 1 : 10),
                                             kWorkOfSharpDoubts};
    for (const tiles::Doubt& doubt : scan.doubts) {
      const bool is_decided = doubt.is_sharp && is_baseline_valid;
      if (work_left[is_decided] <= 0) continue;
      const std::int64_t work_before = reference_.work();
      const auto element = reference_.at(output_.reference, unflatten(doubt.place, output_.shape), profile_);
      if (!element) break;
      const Certainty certainty = judge(doubt.place, *element);
      // The baseline has counted a sharp element already, but vouches for no gross error that is past its
      // bound.
      if (!is_decided || (doubt.is_gross && certainty == Certainty::kInconclusive)) count(certainty, 1);
      if (doubt.is_gross && !doubt.is_sharp) --gross;
      // More of the same failure would say nothing new.
      work_left[is_decided] -= (reference_.work() - work_before) * (judgement_.fails() ? 32 : 1) + 1;
    }
    if (gross > 0) judgement_.is_inconclusive = true;
    // Feedback wants to know how near the result came to failing.
    const Index closest = unflatten(scan.closest.place, output_.shape);
    if (scan.closest.ratio > 0 && scan.doubts.empty() && reference_.is_cheap(output_.reference, closest)) {
      if (const auto element = reference_.at(output_.reference, closest, profile_))
        judge(scan.closest.place, *element);
    }
  }

  // Returns false if the baseline decides no element of this result.
  bool judge_regions(const tiles::Scan& scan) {
    const std::optional<tiles::Region> region = scan.regions.worst();
    if (!region || !is_inexact(output_.dtype)) return true;
    if (scan.trusts_bound) {
      region_ = WrongRegion{region->box, region->times(), true};
      return false;
    }
    const Number observed = observed_.at(region->top_place);
    const Extended error = std::fabs(observed.re - region->top_truth);
    // A reproducer holds the region's worst element to this, which a sound result is well inside.
    const Extended allowed = error * std::min(0.75, baseline_limit(1, false) / std::sqrt(region->top_score));
    Verdict verdict =
        relaxer_.verdict_on_region(output_, {.oracle = oracle_of(witness_.test),
                                             .evidence = WrongRegion{region->box, region->times()},
                                             .subject = which_,
                                             .index = unflatten(region->top_place, output_.shape),
                                             .observed = observed,
                                             .expected = {region->top_truth},
                                             .error = error,
                                             .allowed = both(allowed),
                                             .reference_bits = std::numeric_limits<double>::digits});
    const bool stands = verdict.outcome == Outcome::kFail;
    if (stands) region_ = WrongRegion{region->box, region->times(), true};
    if (certainties_.of_verdict(verdict) == Certainty::kInconclusive) judgement_.is_inconclusive = true;
    report(std::move(verdict));
    return stands;
  }

  Certainty judge(std::int64_t flat, const Bounded<Extended>& element) {
    const Number observed = observed_.at(flat);
    const ElementOutcome outcome = judge_element(observed, element, output_.dtype, profile_);
    judgement_.note(outcome, flat, output_.shape);
    if (outcome.outcome < Outcome::kSuspect) {
      if (outcome.outcome == Outcome::kPass) judge_zero_sign(flat, observed, element);
      visit(flat, outcome, element);
      return certainties_.of_outcome(flat, element, outcome);
    }
    std::optional<Verdict> verdict =
        relaxer_.verdict_on(output_, unflatten(flat, output_.shape), observed, element, outcome);
    if (!verdict) {
      visit(flat, {Outcome::kUndecided}, element);
      return Certainty::kInconclusive;
    }
    const Certainty certainty = certainties_.of_verdict(*verdict);
    verdict->subject = which_;
    if (region_ && verdict->outcome == Outcome::kFail && verdict->symptom == Symptom::kValue)
      verdict->evidence = *region_;
    visit(flat, {verdict->outcome, outcome.miss, outcome.error, verdict->allowed}, element);
    report(std::move(*verdict));
    return certainty;
  }

  // A user's kernel promises no sign, and a quantized format may have only one zero.
  void judge_zero_sign(std::int64_t flat, Number observed, const Bounded<Extended>& element) {
    const TestCase& test = witness_.test;
    if (observed.re != 0 || element.re != 0 || std::signbit(observed.re) == std::signbit(element.re) ||
        witness_.policy.has_hidden_steps || test.drawn.plan() != Plan::kPlain ||
        test.drawn.steps.size() > 1 || !test.outside_description.empty() || is_quantized(output_.dtype) ||
        element.error.hard > 0x1p-100L)
      return;
    // A write that lands on another zero would show one bug as two.
    const auto may_be_misplaced = [](const Operand& each) {
      return each.is_written && each.layout != contiguous_layout(each.tensor->shape);
    };
    if (std::ranges::any_of(test.program.operands, may_be_misplaced)) return;
    if (!has_zero_signs_) has_zero_signs_ = specifies_zero_signs(test.formula.graph, output_.reference);
    if (!*has_zero_signs_) return;
    judgement_.add({.oracle = oracle_of(test),
                    .symptom = Symptom::kZeroSign,
                    .subject = which_,
                    .index = unflatten(flat, output_.shape),
                    .observed = observed,
                    .expected = element.number()});
  }

  void count(Certainty certainty, std::int64_t copies) {
    if (certainty == Certainty::kDecided) judgement_.decided += copies;
    if (certainty == Certainty::kInconclusive) judgement_.is_inconclusive = true;
  }

  void visit(std::int64_t flat, const ElementOutcome& outcome, const Bounded<Extended>& reference) const {
    if (visit_ != nullptr) (*visit_)(flat, outcome, reference.number());
  }

  void report(Verdict verdict) {
    // A wrong result of one byte would too often equal the filler by chance.
    if (witness_.test.binding().form == CallVariant::kOut && verdict.outcome == Outcome::kFail &&
        size_of(output_.dtype) > 1 && identical(verdict.observed, guard_of(output_.dtype)))
      verdict.symptom = Symptom::kUnwritten;
    judgement_.report(std::move(verdict));
  }

  const Witness& witness_;
  int which_;
  Relaxer& relaxer_;
  Judgement& judgement_;
  const ElementVisitor* visit_;
  const Output& output_ = witness_.test.formula.outputs[which_];
  const Tensor& observed_ = witness_.returned()->outputs[which_];
  const Profile& profile_ = witness_.profile;
  ReferenceValues& reference_ = witness_.reference;
  Certainties certainties_{witness_, static_cast<std::size_t>(which_), observed_};
  // Where the baseline test failed, for the verdicts on single elements to name too.
  std::optional<WrongRegion> region_;
  std::optional<bool> has_zero_signs_;
};

}  // namespace

void judge_elements(const Witness& witness, int output, Relaxer& relaxer, Judgement& judgement,
                    const ElementVisitor* visit) {
  ElementOracle(witness, output, relaxer, judgement, visit).run();
}

}  // namespace ulpfuzz
