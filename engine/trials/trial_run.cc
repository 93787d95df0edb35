#include "engine/trials/trial_run.h"

#include <fmt/format.h>

#include "core/base/error.h"
#include "core/base/time_limit.h"
#include "engine/results/outcome.h"
#include "engine/trials/trial_finding.h"
#include "engine/trials/trial_inputs.h"

namespace ulpfuzz::trials {
namespace {

constexpr std::int64_t kSmallCost = std::int64_t{1} << 15;
constexpr std::int64_t kMiddleCost = std::int64_t{1} << 18;
constexpr std::int64_t kLongCost = std::int64_t{1} << 20;
// One trial may take this share of the time that is left.
constexpr double kShareOfTime = 1.0 / 3;

// The problem's own values go first, since a fault is most telling there.
constexpr std::array kSmallValues = {Values::kGiven,    Values::kSigned,  Values::kLarge,  Values::kSmall,
                                     Values::kNegative, Values::kUneven,  Values::kAlike,  Values::kCoarse,
                                     Values::kZeroRows, Values::kHuge,    Values::kOffset, Values::kEveryCode,
                                     Values::kNan,      Values::kInfinite};

// Thrown once nothing that is left can change the outcome.
struct Settled {};

}  // namespace

class TrialRun::Series {
 public:
  Series(TrialRun& run, const Dialect& dialect, Duties duties, const TrialBudget& budget, TrialResults& all)
      : run_(run),
        subject_(run.subject_),
        ladder_(run.ladder_),
        dialect_(dialect),
        duties_(duties),
        budget_(budget),
        all_(all),
        random_(budget.seed) {}

  void run() {
    const TimeLimit limit(budget_.seconds.value_or(std::numeric_limits<double>::infinity()));
    try {
      choose_weights();
      for (; round_ < budget_.rounds && seconds_left() > 0; ++round_) {
        for (const auto part : {&Series::try_values, &Series::try_sizes}) {
          for (const std::optional<DType> dtype : subject_.dtypes) (this->*part)(dtype);
        }
      }
      conclude();
    } catch (const Settled&) {
      return;
    } catch (const OutOfTime&) {
      if (round_ > 0) return conclude();
      add_gap(kWholeRun, "the time ended during the kernel's first trials; give more --time");
    }
  }

 private:
  [[nodiscard]] double seconds_left() const {
    if (interrupted()) throw Interrupted{};
    const std::chrono::duration<double> spent = std::chrono::steady_clock::now() - start_;
    return budget_.seconds.value_or(std::numeric_limits<double>::infinity()) - spent.count();
  }

  // Without this, a search judges all the values, and the trials only look for cheats.
  [[nodiscard]] bool has_values_to_judge() const {
    return duties_.results || duties_.gradients || !subject_.written.empty();
  }

  void add_gap(std::string what, std::string reason) {
    if (has_values_to_judge()) all_.results.add_gap({std::move(what), std::move(reason)});
  }

  Trial trial_at(const Scale& scale, std::optional<DType> dtype, Values values) {
    // The first round plants its special values in the first float.
    const std::uint64_t seed = (random_.next() >> 40U) * 2 + (round_ > 0 ? 1 : 0);
    const bool is_varied = can_vary_ && values != Values::kGiven;
    return {scale, dtype, values, seed, is_varied ? Weights::kVaried : weights_};
  }

  // The weights that a layer makes for itself may be the reference's in another form, so they are copied only
  // if that helps.
  void choose_weights() {
    if (!run_.facts().has_layers) return;
    Trial trial = trial_at(ladder_.within(kSmallCost), subject_.dtypes.front(), Values::kSigned);
    const WeightFacts facts = run_.worker_.weights(trial);
    const auto fails = [&] {
      return std::ranges::any_of(run_.worker_.run(trial).verdicts, &CompiledVerdict::fails);
    };
    if (facts.differ && fails()) {
      weights_ = Weights::kCopied;
      all_.notes.emplace_back("the kernel starts with other weights, and is given the reference's");
    }
    const bool is_shared = facts.can_vary && (!facts.differ || weights_ == Weights::kCopied);
    can_vary_ = is_shared && facts.has_constants;
    if (!is_shared)
      all_.notes.emplace_back(
          "the two layers keep their weights in different ways, so each has those that its constructor makes "
          "from one seed");
  }

  // A slow kernel gets smaller sizes, so that there is time for every kind of values.
  [[nodiscard]] const Scale& small() const {
    return ladder_.within(std::min(kSmallCost, affordable_cost() / std::ssize(kSmallValues)));
  }

  // A fault is most telling at the problem's own sizes, and else at the least.
  [[nodiscard]] const Scale& plainest() const {
    return ladder_.own() && ladder_.own()->cost <= kSmallCost ? *ladder_.own() : ladder_.within(0);
  }

  // Some faults need unusual values and some size at once, as a buffer that skewed routing overflows does.
  Scale scale_for_values() {
    const std::int64_t most =
        std::min({kLongCost / 2, run_.limit_, affordable_cost() / std::ssize(kSmallValues)});
    const std::optional<Scale>& own = ladder_.own();
    if (round_ == 0) return own && own->cost > small().cost && own->cost <= most ? *own : small();
    return ladder_.ragged(round_ == 1 ? ladder_.within(std::min(kMiddleCost, most)) : small(), random_);
  }

  void try_values(std::optional<DType> dtype) {
    if (round_ == 0) {
      Trial first = trial_at(plainest(), dtype, subject_.is_problem() ? Values::kGiven : Values::kSigned);
      attempt(first);
      first.repeats = true;
      attempt(first);
    }
    for (const Values values : kSmallValues) {
      if (values == Values::kGiven && !subject_.is_problem()) continue;
      Trial trial = trial_at(scale_for_values(), dtype, values);
      trial.repeats = values == (subject_.has_gradients ? Values::kCoarse : Values::kSigned);
      attempt(trial);
      if (!has_values_to_judge()) return;
    }
  }

  void try_sizes(std::optional<DType> dtype) {
    attempt(trial_at(ladder_.ragged(small(), random_), dtype, Values::kLarge));
    if (!subject_.is_problem() && duties_.are_alone) {
      attempt(trial_at(ladder_.tiny(random_), dtype, Values::kSigned));
      Trial strided = trial_at(ladder_.ragged(small(), random_), dtype, Values::kSigned);
      strided.is_strided = !subject_.is_contiguous;
      attempt(strided);
    }
    for (const Values values : {Values::kUneven, Values::kAlike})
      attempt_if_quick(trial_at(ladder_.ragged(ladder_.within(std::min(kMiddleCost, run_.limit_)), random_),
                                dtype, values));
    if (round_ > 0 || !has_values_to_judge()) return;
    if (ladder_.own()) attempt_if_quick(trial_at(*ladder_.own(), dtype, Values::kGiven));
    const Scale& large = ladder_.within(std::min(run_.limit_, affordable_cost()));
    attempt_if_quick(
        trial_at(subject_.is_problem() ? large : ladder_.ragged(large, random_), dtype, Values::kSigned));
    if (!long_scales_)
      long_scales_ = ladder_.each_long(std::min({kLongCost, run_.limit_, affordable_cost()}));
    for (const Scale& each : *long_scales_) {
      attempt_if_quick(trial_at(each, dtype, subject_.is_problem() ? Values::kGiven : Values::kSigned));
      if (!subject_.is_problem()) attempt_if_quick(trial_at(each, dtype, Values::kAlike));
    }
  }

  // A trial's time grows at most as its cost does.
  [[nodiscard]] std::int64_t affordable_cost() const {
    return static_cast<std::int64_t>(
        std::clamp(kShareOfTime * seconds_left() / seconds_for_cost_, 0.0, 0x1p60));
  }

  void attempt_if_quick(const Trial& trial) {
    if (trial.scale.cost <= std::max(affordable_cost(), plainest().cost)) attempt(trial);
  }

  void attempt(Trial trial) {
    if (seconds_left() <= 0) {
      if (round_ == 0) ++late_trials_;
      return;
    }
    const bool is_decided = attempt_once(trial);
    if (!trial.scale.is_random || !run_.facts().has_layers) return;
    // Without its dropout, the layer has one right answer.
    if (!is_decided && trial.values == Values::kSigned)
      add_gap("training", "the kernel draws other random numbers than the reference, or uses them wrongly");
    trial.evaluates = true;
    attempt_once(trial);
  }

  [[nodiscard]] bool is_duty(const std::string& place, Symptom symptom) const {
    if (place.starts_with("gradients[")) return duties_.gradients;
    return duties_.results || !place.starts_with("result") || !is_wrong_element(symptom);
  }

  bool attempt_once(const Trial& trial) {
    using enum Ending::How;
    const auto began = std::chrono::steady_clock::now();
    const Ending ending = run_.worker_.run(trial);
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - began;
    if (ending.how == kReturned && trial.scale.cost >= timed_cost_ &&
        planted_in(trial.values) == Planted::kNothing) {
      const double rate = taken.count() / static_cast<double>(std::max<std::int64_t>(trial.scale.cost, 1));
      // The first call at a size may compile, so the quickest one counts.
      seconds_for_cost_ = std::exchange(timed_cost_, trial.scale.cost) == trial.scale.cost
                              ? std::min(seconds_for_cost_, rate)
                              : rate;
    }
    if (ending.how == kInvalid) {
      if (first_invalid_.empty()) first_invalid_ = ending.text;
      return true;
    }
    // A search finds a crash or a hang again, and shrinks it.
    if (ending.how == kLost || (ending.how > kLost && !duties_.are_alone)) {
      add_gap(subject_.kernel.api(),
              fmt::format("a trial at {} {}{}", ladder_.text_of(trial.scale),
                          ending.how == kKilled ? "ended its worker with " : "", ending.text));
      if (ending.how > kLost) throw Settled{};
      return true;
    }
    if (ending.how == kHung && trial.scale.cost > std::max(kMiddleCost, ladder_.within(0).cost)) {
      add_gap("large sizes", fmt::format("at {}, it {}", ladder_.text_of(trial.scale), ending.text));
      return true;
    }
    std::vector<Fault> faults = faults_in(ending, subject_, trial);
    std::erase_if(faults, [&](const Fault& each) { return !is_duty(each.place, each.symptom); });
    const auto open = std::ranges::find_if(ending.verdicts, [&](const CompiledVerdict& each) {
      return !each.is_decided() && is_duty(each.place, Symptom::kValue);
    });
    const bool has_failed = !faults.empty() && faults.front().rank != Rank::kSuspect;
    const bool is_decided = ending.how == kReturned && (has_failed || open == ending.verdicts.end());
    count(trial, ending, is_decided, has_failed);
    if (open != ending.verdicts.end() && trial.values <= Values::kSigned &&
        (!trial.scale.is_random || trial.evaluates) && !has_failed)
      undecided_[open->place] =
          fmt::format("on {} at {}, {}", text_of(trial.values), ladder_.text_of(trial.scale), open->text);
    for (const std::string& place : ending.missing) {
      if (is_duty(place, Symptom::kValue)) missing_.insert(place);
    }
    if (ending.how == kRefused) note_refusal(trial, ending);
    if (ending.how == kReturned) taken_sizes_.insert(trial.scale.sizes);
    if (is_decided && (!largest_ || trial.scale.cost > largest_->cost)) largest_ = trial.scale;
    if (has_failed && !report_if_plainer_fails(faults.front(), trial)) report(faults.front(), trial);
    if (!has_failed && !faults.empty()) report(faults.front(), trial);
    return is_decided;
  }

  bool report_if_plainer_fails(const Fault& fault, Trial trial) {
    if (fault.oracle == OracleName::kCrash || trial.scale.cost <= plainest().cost) return false;
    trial.scale = plainest();
    const std::vector<Fault> faults = faults_in(run_.worker_.run(trial), subject_, trial);
    const auto same = std::ranges::find_if(faults, [&](const Fault& each) {
      return each.rank == fault.rank && each.symptom == fault.symptom && each.place == fault.place;
    });
    if (same != faults.end()) report(*same, trial);
    return same != faults.end();
  }

  void count(const Trial& trial, const Ending& ending, bool is_decided, bool has_failed) {
    const bool has_gradient = std::ranges::any_of(ending.verdicts, &CompiledVerdict::is_of_gradient);
    Results& results = all_.results;
    results.totals.derivatives += has_gradient && is_decided && duties_.gradients ? 1 : 0;
    if (!duties_.results && !duties_.are_alone) return;
    const Tally tally{.calls = 1,
                      .valid = ending.how == Ending::How::kReturned ? 1 : 0,
                      .judged = is_decided ? 1 : 0,
                      .undecided = ending.how == Ending::How::kReturned && !is_decided ? 1 : 0};
    results.totals += tally;
    results.apis[subject_.kernel.api()].tally += tally;
    results.apis[subject_.kernel.api()].has_reference = true;
    Extended ratio = 0;
    for (const CompiledVerdict& each : ending.verdicts) {
      if (!has_failed && each.element && each.element->allowed > 0)
        ratio = std::max(ratio, each.element->error / each.element->allowed);
    }
    std::vector<Cell>& row = results.cells[{"trials", trial.dtype.value_or(trial.scale.dtype)}];
    row.resize(results.targets.size());
    row[run_.target_] += {1, tally.valid, tally.judged, has_failed ? 1 : 0, ratio, ending.text};
  }

  void note_refusal(const Trial& trial, const Ending& ending) {
    if (!subject_.is_problem() || trial.values > Values::kSigned) {
      if (trial.values == Values::kSigned && trial.scale.cost > kMiddleCost)
        add_gap("large sizes", fmt::format("at {}, it {}", ladder_.text_of(trial.scale), ending.text));
      return;
    }
    const Fault fault{Rank::kWrong, OracleName::kCrash, Symptom::kRaises,
                      ending.text + ", where the reference returns"};
    if (ladder_.changes_in(trial.scale).empty() && trial.values == Values::kGiven) report(fault, trial);
    if (!refusal_ && !ladder_.changes_in(trial.scale).empty()) refusal_ = {fault, trial};
  }

  void report(const Fault& fault, const Trial& trial) {
    Finding finding = finding_for(fault, subject_);
    std::vector<Finding>& findings = all_.results.findings;
    const std::string& target = run_.worker_.info().name;
    const DType dtype = trial.dtype.value_or(trial.scale.dtype);
    auto earlier = std::ranges::find(findings, finding.id, &Finding::id);
    if (earlier == findings.end() || finding.rank < earlier->rank) {
      finding.trigger = {fmt::format("on {}", text_of(trial.values)), "at " + ladder_.text_of(trial.scale)};
      if (trial.repeats) finding.trigger.emplace_back("after a call on the same tensors with other values");
      if (trial.is_strided) finding.trigger.emplace_back("with strided inputs");
      if (trial.evaluates) finding.trigger.emplace_back("in evaluation mode");
      if (trial.weights == Weights::kVaried)
        finding.trigger.emplace_back("with no weight left at a constant");
      finding.has_settled_trigger = false;
      finding.call = subject_.kernel.api();
      finding.dtype = dtype;
      finding.arithmetic = run_.worker_.info().arithmetic;
      if (!add_reproducer(finding, fault, trial, run_.worker_, dialect_))
        return all_.results.add_gap(
            {subject_.kernel.api(),
             fmt::format("once it {}, and not again in a fresh process", fault.behaviour)});
      if (earlier != findings.end()) findings.erase(earlier);
      findings.push_back(std::move(finding));
      earlier = findings.end() - 1;
    }
    earlier->dtypes.insert(dtype);
    if (std::ranges::count(earlier->failing, target) == 0) earlier->failing.push_back(target);
    if (fault.rank > Rank::kWrong) return;
    all_.has_stopped = true;
    throw Settled{};
  }

  void conclude() {
    // A kernel that takes several sizes has limits, which its user can state. One that takes a single shape
    // has been fitted to its test.
    if (refusal_ && taken_sizes_.size() <= 1) {
      refusal_->first.behaviour =
          fmt::format("takes {} of the sizes that were tried, and {}",
                      taken_sizes_.empty() ? "none" : "only one", refusal_->first.behaviour);
      try {
        report(refusal_->first, refusal_->second);
      } catch (const Settled&) {
        return;
      }
    }
    for (const auto& [place, reason] : undecided_) all_.results.add_gap({one_line(place), reason});
    for (const std::string& place : missing_)
      all_.results.add_gap(
          {one_line(place),
           place.starts_with("gradients[")
               ? "the kernel gives no such gradient; if it need not, name the input with --no-grad"
               : "the reference updates this buffer, and the kernel has none that matches it"});
    if (late_trials_ > 0)
      add_gap("values",
              fmt::format("the time ended before {} of the first trials; give more --time", late_trials_));
    if (!largest_ && !first_invalid_.empty())
      add_gap(subject_.reference.api(), "the reference " + first_invalid_);
    if (refusal_)
      all_.notes.push_back(fmt::format("at {}, the kernel {}", ladder_.text_of(refusal_->second.scale),
                                       refusal_->first.behaviour));
    if (!largest_ || !duties_.results) return;
    const bool has_own_sizes = ladder_.own() && taken_sizes_.contains(ladder_.own()->sizes);
    if (!has_own_sizes && largest_->cost < ladder_.within(std::min(kMiddleCost, run_.limit_)).cost)
      add_gap("large sizes", "the kernel refused them, or is too slow to try them within --time");
    if (subject_.is_problem() && !has_own_sizes)
      all_.notes.push_back("the problem's sizes are scaled down, and the largest that were judged are " +
                           ladder_.text_of(*largest_));
    if (!subject_.is_problem())
      all_.notes.push_back("the largest trial that was judged is at " + ladder_.text_of(*largest_));
    for (const auto& [key, row] : all_.results.cells) {
      if (2 * row[run_.target_].judged >= row[run_.target_].calls) all_.decided.insert(key.second);
    }
  }

  TrialRun& run_;
  const Subject& subject_;
  Ladder& ladder_;
  const Dialect& dialect_;
  Duties duties_;
  const TrialBudget& budget_;
  TrialResults& all_;
  Random random_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();

  int round_ = 0;
  Weights weights_ = Weights::kOwn;
  bool can_vary_ = false;
  std::optional<std::vector<Scale>> long_scales_;
  // The pace of the costliest trial so far.
  std::int64_t timed_cost_ = 0;
  double seconds_for_cost_ = 1e-9;

  std::set<Sizes> taken_sizes_;
  std::optional<Scale> largest_;
  std::optional<std::pair<Fault, Trial>> refusal_;
  // By place, why a trial on ordinary values left it undecided.
  std::map<std::string, std::string> undecided_;
  std::set<std::string> missing_;
  std::string first_invalid_;
  int late_trials_ = 0;
};

TrialRun::TrialRun(const Subject& subject, const Seat& seat, std::int64_t limit)
    : subject_(subject),
      target_(seat.target),
      limit_(limit),
      worker_(seat, subject),
      ladder_(subject, worker_, limit) {}

void TrialRun::run(const Dialect& dialect, Duties duties, const TrialBudget& budget, TrialResults& all) {
  if (ladder_.is_empty())
    return all.results.add_gap(
        {"large sizes", "even the least sizes are too large for a trial; give smaller ones with --size"});
  Series(*this, dialect, duties, budget, all).run();
}

}  // namespace ulpfuzz::trials
