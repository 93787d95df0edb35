#include "engine/model/difference_search.h"

#include <fmt/format.h>

#include "core/base/error.h"
#include "core/program/text.h"
#include "engine/model/model_finding.h"
#include "engine/triage/compiled_finding.h"

namespace ulpfuzz::model {
namespace {

constexpr std::size_t kWidestKept = 8;
constexpr std::size_t kMostFaults = 4;
// These count pairs of replays. More pairs can only widen a bound, so most inputs need only the first count.
// A search for the largest ratio also finds the replays that moved least by chance, so a failure must outlast
// the last.
constexpr int kScreeningPairs = 2;
constexpr int kUsualPairs = 5;
constexpr int kConfirmingPairs = 30;
constexpr int kDifferenceShrinkingTries = 10;
// Locating a failure may compile the model twice. So once a target has a finding, only its failures whose
// number is a power of this are located.
constexpr std::int64_t kLocatedEvery = 4;
// This many plain runs of both targets take about as long as one comparison.
constexpr int kWideningTries = 16;
// A change of layers makes a compiler start again, which takes as long as hundreds of comparisons.
constexpr double kCompiledLayerShare = 0.02;
// Extreme inputs are often undecided, so a run needs only one comparison in this many decided.
constexpr std::int64_t kLeastDecidedOneIn = 4;

// Whether the two differ at most in that one of them compiles.
bool run_same_ops(const TargetInfo& a, const TargetInfo& b) {
  return a.python == b.python && a.device == b.device && a.setup.statements == b.setup.statements &&
         !a.compiles() && b.compiles() && b.modes.size() == a.modes.size() + 1;
}

std::string inside_brackets(const std::string& place) {
  const std::size_t open = place.find('[');
  return place.substr(open + 1, place.size() - open - 2);
}

// The largest difference between two targets' results, as a share of the largest element of its tensor.
Extended relative_difference(const Outputs& a, const Outputs& b) {
  Extended widest = 0;
  for (std::size_t i = 0; i < std::min(a.tensors.size(), b.tensors.size()); ++i) {
    const auto& [place, x] = a.tensors[i];
    const Tensor& y = b.tensors[i].second;
    if (is_gradient_place(place) || x.shape != y.shape) continue;
    Extended size = 0;
    Extended apart = 0;
    for (std::int64_t flat = 0; flat < x.count(); ++flat) {
      if (!is_finite(x.at(flat)) || !is_finite(y.at(flat))) continue;
      size = std::max(size, magnitude(x.at(flat)));
      apart = std::max(apart, std::fabs(x.at(flat).re - y.at(flat).re));
    }
    if (size > 0) widest = std::max(widest, apart / size);
  }
  return widest;
}

// Adds the place and its values to the finding, and returns what a reproducer must assert.
Check describe_difference(Finding& finding, const PairVerdict& pair, bool shows_values) {
  const CompiledVerdict& verdict = pair.verdict;
  Check check{verdict.is_of_gradient, {}, verdict.place, pair.shape};
  finding.behaviour +=
      fmt::format(": {} {}", one_line(verdict.place), pair.shape ? "has another shape" : "has");
  if (!verdict.element || !shows_values) finding.behaviour += pair.shape ? "" : " other values";
  if (!verdict.element) return check;
  const CompiledElement& element = *verdict.element;
  const ElementFigures figures = figures_of(element, verdict.rung);
  check.index = element.index;
  check.expected = python_number(
      element.expected, kind_of(element.dtype) == Kind::kComplex ? DType::kComplex128 : DType::kFloat64);
  // Many small errors can fail together, and then the worst of them is within its own bound.
  check.bound = python_number({std::min(element.allowed, element.error / 2)}, DType::kFloat64);
  finding.worst_ulps = figures.ulps.value_or(kInfinity);
  if (!shows_values) return check;
  finding.element = figures;
  finding.behaviour +=
      fmt::format(" {} for {}, where rounding explains {:.2g}", figures.observed,
                  number_text(element.expected, element.dtype), static_cast<double>(element.allowed));
  return check;
}

}  // namespace

// A bound takes several replays, so these steps go by the plain difference, and only the last is judged.
Trial DifferenceSearch::widened(Trial trial) {
  const auto difference_at = [&](const Trial& each) {
    return relative_difference(session_.workers[0].outputs(each), session_.workers[target_].outputs(each));
  };
  Extended widest = difference_at(trial);
  bool has_moved = false;
  for (int i = 0; i < kWideningTries && !session_.is_spent(); ++i) {
    Trial next = trial;
    session_.mutator.mutate(next.input);
    if (const Extended difference = difference_at(next); difference > widest) {
      widest = difference;
      trial = std::move(next);
      has_moved = true;
    }
  }
  if (!has_moved) session_.mutator.mutate(trial.input);
  return trial;
}

Trial DifferenceSearch::next_trial() {
  Random& random = session_.random;
  const std::deque<Form>& forms = session_.space.forms();
  if (const auto step = static_cast<std::size_t>(steps_++); step < 2 * forms.size())
    return {uniform_input(forms[step % forms.size()], random)};
  const bool climbs = session_.steers_by(Steer::kError) && !widest_.empty() && random.chance(0.6);
  Trial trial = climbs
                    ? widest_[std::min(random.next() % widest_.size(), random.next() % widest_.size())].second
                    : Trial{searches_[random.chance(0.5) ? 0 : target_].telling_input()};
  const std::vector<Fault>& faults = session_.facts.faults;
  if (!session_.plan.mutates || faults.empty() || random.chance(0.5)) {
    if (climbs) return widened(std::move(trial));
    if (random.chance(0.5)) session_.mutator.mutate(trial.input);
    return trial;
  }
  const bool compiles = session_.workers[0].info().compiles() || session_.workers[target_].info().compiles();
  Fault fault = faults[random.next() % faults.size()];
  if (fault.weight.empty() && compiles && !random.chance(kCompiledLayerShare)) return trial;
  fault.seed = static_cast<std::uint32_t>(random.next() >> 48U);
  if (trial.faults.size() == kMostFaults) trial.faults.erase(trial.faults.begin());
  trial.faults.push_back(std::move(fault));
  return trial;
}

std::optional<PairVerdict> DifferenceSearch::compare(const Trial& trial, int pairs, bool is_counted) {
  ModelWorker& first = session_.workers[0];
  ModelWorker& second = session_.workers[target_];
  const Outputs a = first.outputs(trial);
  const Outputs b = second.outputs(trial);
  const auto is_usable = [&](std::size_t target, const Outputs& outputs) {
    // What a mutant does on every target says nothing about the user's model.
    if (!trial.faults.empty()) return outputs.ending.is_clean();
    if (!is_counted) return outputs.ending.has_results();
    session_.count(target, trial.input, outputs.ending);
    return triage_.examine(target, trial, outputs.ending);
  };
  const bool is_first_usable = is_usable(0, a);
  if (!is_usable(target_, b) || !is_first_usable) return std::nullopt;
  if (a.tensors == b.tensors) return PairVerdict{};
  const Shadows of_first = first.shadows(trial, pairs);
  PairVerdict pair = run_same_ops(first.info(), second.info())
                         ? judge_pair({a, of_first}, {b, of_first})
                         : judge_pair({a, of_first}, {b, second.shadows(trial, pairs)});
  if (!pair.verdict.fails() || pairs == kScreeningPairs) return pair;
  Trial ordinary = trial;
  Random same_each_time(session_.plan.seed);
  ordinary.input = uniform_input(*trial.input.form, same_each_time);
  if (may_be_shared_rounding(pair.verdict, of_first, first.shadows(ordinary, pairs))) {
    pair.verdict = {.agreement = Agreement::kUndecided, .text = "the inputs amplify roundings"};
    pair.are_results_decided = false;
  }
  return pair;
}

bool DifferenceSearch::fails(const Trial& trial, int pairs) {
  const std::optional<PairVerdict> pair = compare(trial, pairs, false);
  return pair && pair->verdict.fails();
}

void DifferenceSearch::step() {
  Trial trial = next_trial();
  std::optional<PairVerdict> pair = compare(trial, kScreeningPairs, true);
  Results& results = session_.results;
  if (!trial.faults.empty()) results.totals += {.calls = 2, .valid = 2};
  const bool has_rivals = session_.steers_by(Steer::kError) && !widest_.empty();
  const double to_beat = has_rivals ? widest_.front().first : results.model->worst_ratio;
  if (pair && (pair->verdict.fails() || pair->ratio > to_beat)) pair = compare(trial, kUsualPairs, false);
  const bool is_due = !has_finding_ || failures_ + 1 >= next_located_;
  if (pair && pair->verdict.fails() && is_due) pair = compare(trial, kConfirmingPairs, false);
  if (!pair) return;
  ++compared_;
  ++results.model->comparisons;
  results.model->compared_mutants += trial.faults.empty() ? 0 : 1;
  decided_results_ += pair->are_results_decided ? 1 : 0;
  decided_gradients_ += pair->are_gradients_decided ? 1 : 0;
  if (pair->verdict.fails()) {
    ++failures_;
    if (!is_due) return;
    next_located_ = failures_ * kLocatedEvery;
    return report(std::move(trial), *pair);
  }
  if (!pair->verdict.is_decided()) {
    ++results.totals.undecided;
    if (doubt_.empty()) doubt_ = pair->verdict.text;
    return;
  }
  // An error past its bound that is not even suspect has been excused, and is no step towards a failure.
  const bool is_suspect = pair->verdict.agreement == Agreement::kSuspect;
  if (pair->ratio == 0 || (pair->ratio > 1 && !is_suspect)) return;
  results.model->worst_ratio = std::max(results.model->worst_ratio, pair->ratio);
  const auto place =
      std::ranges::find_if(widest_, [&](const auto& each) { return each.first < pair->ratio; });
  widest_.emplace(place, pair->ratio, std::move(trial));
  if (widest_.size() > kWidestKept) widest_.pop_back();
}

// Watching the modules may hide the failure, as when it needs two layers to be fused.
std::string DifferenceSearch::first_wrong_module(Trial trial) {
  trial.shows_layers = true;
  const std::optional<PairVerdict> inner = compare(trial, 2 * kUsualPairs, false);
  if (inner && inner->verdict.fails() && inner->verdict.place.starts_with("modules["))
    return inside_brackets(inner->verdict.place);
  return "";
}

Trial DifferenceSearch::shrunk(Trial trial) {
  for (std::size_t i = trial.faults.size(); i-- > 0;) {
    Trial fewer = trial;
    fewer.faults.erase(std::next(fewer.faults.begin(), static_cast<std::ptrdiff_t>(i)));
    if (fails(fewer, kConfirmingPairs)) trial = std::move(fewer);
  }
  const auto still_fails = [&](const Input& input) { return fails({input, trial.faults}, kUsualPairs); };
  const Trial simpler{simplified(trial.input, kDifferenceShrinkingTries, still_fails), trial.faults};
  return fails(simpler, kConfirmingPairs) ? simpler : trial;
}

void DifferenceSearch::report(Trial trial, const PairVerdict& first) {
  Results& results = session_.results;
  const std::size_t wrong = first.blames_first ? 0 : target_;
  const std::size_t right = target_ - wrong;
  const std::string module = first_wrong_module(trial);
  // Every layer of one class runs the same code, so those layers share a finding.
  const auto named = session_.facts.classes.find(module);
  const bool is_located = !module.empty() && named != session_.facts.classes.end();
  Finding finding = finding_for(is_located ? named->second : "model", OracleName::kDifferential,
                                Symptom::kDisagrees, is_located ? "" : session_.plan.model.api());
  const std::string& name = results.targets[wrong].name;
  const auto known = std::ranges::find(results.findings, finding.id, &Finding::id);
  has_finding_ = true;
  if (known != results.findings.end()) {
    known->add_module(module);
    if (std::ranges::count(known->failing, name) == 0) known->failing.push_back(name);
    std::erase(known->passing, name);
    return;
  }
  trial = shrunk(std::move(trial));
  const std::optional<PairVerdict> pair = compare(trial, kConfirmingPairs, false);
  const bool repeats = pair && pair->verdict.fails();
  finding.add_module(module);
  finding.failing = {name};
  finding.passing = {results.targets[right].name};
  finding.rank = is_older(results.targets[right], results.targets[wrong]) ? Rank::kRegression : Rank::kWrong;
  finding.behaviour = fmt::format("#{} differs from #{}", wrong + 1, right + 1);
  if (!module.empty()) finding.behaviour += ", first in module " + one_line(module);
  const bool shows_values = !trial.input.is_from_example || session_.plan.saves_examples;
  const Check check = describe_difference(finding, repeats ? *pair : first, shows_values);
  if (!repeats || !add_reproducer(finding, session_, wrong, trial, check)) {
    if (!repeats || session_.workers[wrong].has_own_weights())
      return session_.add_unconfirmed("comparison", finding);
    finding.trigger.emplace_back("though the reproducer lacks the weights of #1, and does not fail");
  }
  session_.add(std::move(finding));
}

void DifferenceSearch::close() const {
  const auto add = [&](const char* what, std::int64_t decided) {
    const std::string reason =
        compared_ == 0 ? fmt::format("no input gave results on both #1 and #{}", target_ + 1)
                       : fmt::format("only {} of {} comparisons of #1 and #{} were decided, since {}",
                                     decided, compared_, target_ + 1, doubt_);
    session_.results.add_gap({what, reason, std::max<std::int64_t>(compared_ - decided, 1)});
  };
  if (compared_ == 0 || kLeastDecidedOneIn * decided_results_ < compared_)
    return add("comparison", decided_results_);
  if (kLeastDecidedOneIn * decided_gradients_ < compared_) add("gradient", decided_gradients_);
}

}  // namespace ulpfuzz::model
