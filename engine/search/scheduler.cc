#include "engine/search/scheduler.h"

#include <xxhash.h>

#include <algorithm>
#include <utility>
#include "engine/call/time_limit.h"

namespace ulpfuzz {
namespace {

constexpr std::size_t kRemembered = std::size_t{1} << 18U;
// A binding that fits no case in this many rounds of tries is one that the limits exclude.
constexpr int kMostMisses = 10;
// Where so many in a row give nothing to run, none will, as when the target refuses every kind of call.
constexpr int kMostDrawsInVain = 5000;
constexpr Cost kMissCost = 1000;
// About eight short calls. One op's calls in a row find its code in the processor's caches.
constexpr double kTurnCost = 1300;
// A trial that is drawn and not run.
constexpr Cost kSkipCost = 50;
// Most of what a case did, it did in its own API's code.
constexpr double kSameBindingOdds = 0.8;

// A library has no rule for some derivatives and transforms, and says so each time.
constexpr int kMostRefusals = 3;

// 0 for a plain call. A derivative's twin is left out, since the derivative is what is refused.
int kind_of_call(const Case& drawn) {
  int kind = 0;
  for (const Derivative& derivative : drawn.derivatives)
    kind = 3 * kind - 1 - static_cast<int>(derivative.mode);
  return drawn.twin.relation == Relation::kVmap || kind == 0
             ? 100 * static_cast<int>(drawn.twin.relation) + kind
             : kind;
}

Plan draw_plan(const Generator& generator, Length length, Random& random) {
  std::vector<double> odds = generator.plan_odds;
  if (odds.size() == 1) return Plan::kPlain;
  if (length == Length::kLong) {
    // Backward kernels have sums of their own, which only length tests. It adds nothing to a chain.
    odds[static_cast<std::size_t>(Plan::kDerivative)] *= 4;
    odds[static_cast<std::size_t>(Plan::kChain)] = 0;
  }
  return static_cast<Plan>(random.weighted(odds));
}

// Short inputs can make long work in a traced formula. Such cases get rarer as they get dearer.
bool is_thinned_out(const Trial& trial, Random& random) {
  constexpr Wide kUsualWork = 1 << 15;
  if (!trial.op().is_partial) return false;
  const Wide work = trial.formula.graph.work_for(trial.formula.outputs.front().truth);
  return work > kUsualWork && !random.chance(static_cast<double>(kUsualWork / work));
}

std::uint64_t hash_of(const Trial& trial) {
  const Binding& binding = trial.binding();
  std::uint64_t hash =
      XXH3_64bits_withSeed(binding.api.data(), binding.api.size(), static_cast<std::uint64_t>(binding.form));
  hash = XXH3_64bits_withSeed(binding.op->name.data(), binding.op->name.size(), hash);
  for (const auto& [name, choice] : trial.drawn.choices.values) {
    const bool is_in_data = choice.role == Choice::Role::kRecipe || choice.role == Choice::Role::kLayout;
    if (!is_in_data) hash = XXH3_64bits_withSeed(&choice.value, sizeof choice.value, hash);
  }
  for (const auto& [name, tensor] : trial.drawn.choices.data)
    hash = XXH3_64bits_withSeed(tensor->bytes.data(), tensor->bytes.size(), hash);
  for (const Buffer& buffer : trial.call.buffers) {
    const Strides& strides = buffer.layout.strides;
    hash = XXH3_64bits_withSeed(strides.data(), strides.size() * sizeof(std::int64_t),
                                hash + buffer.layout.offset);
  }
  return hash;
}

}  // namespace

Scheduler::Scheduler(const Generator& generator, const std::vector<const Binding*>& bindings,
                     std::uint64_t seed, Guide* guide)
    : generator_(generator), guide_(guide), random_(seed), recent_(kRemembered) {
  for (const Binding* binding : bindings) add(*binding);
}

void Scheduler::add(const Binding& binding) {
  const auto [arm, is_new] = arm_of_.try_emplace(binding.op, arms_.size());
  if (is_new) arms_.push_back({binding.op, {}, 1, least_spent_});
  arms_[arm->second].entries.push_back({&binding});
}

bool Scheduler::is_repeat(const Trial& trial) {
  const std::uint64_t hash = hash_of(trial);
  return std::exchange(recent_[hash % kRemembered], hash) == hash;
}

Scheduler::Arm* Scheduler::arm_in_turn() {
  const auto spent = [](const Arm& arm) {
    return arm.entries.empty() ? std::numeric_limits<double>::infinity() : arm.spent;
  };
  if (arms_.empty()) return nullptr;
  if (spent(arms_[turn_]) < turn_ends_at_) return &arms_[turn_];
  const auto arm = std::ranges::min_element(arms_, {}, spent);
  if (arm->entries.empty()) return nullptr;
  if (guide_ != nullptr) arm->weight = guide_->weight(*arm->op);
  turn_ = arm - arms_.begin();
  least_spent_ = arm->spent;
  turn_ends_at_ = arm->spent + kTurnCost / arm->weight;
  return &*arm;
}

std::optional<Trial> Scheduler::draw_fresh(Arm& arm, Length length) {
  const auto entry = arm.entries.begin() + random_.between(0, std::ssize(arm.entries) - 1);
  const Plan plan = draw_plan(generator_, length, random_);
  std::optional<Trial> trial =
      plan == Plan::kPlain ? std::nullopt : draw_trial(generator_, *entry->binding, length, random_, plan);
  if (!trial && plan != Plan::kNearMiss) trial = draw_trial(generator_, *entry->binding, length, random_);
  entry->was_drawn = entry->was_drawn || trial;
  if (!entry->was_drawn && ++entry->misses == kMostMisses) arm.entries.erase(entry);
  return trial;
}

std::optional<Trial> Scheduler::draw_mutant(const Arm& arm, const Origin& origin) {
  Generator limited = generator_;
  limited.max_elements = generator_.most_elements(origin.length);
  const Parent parent = origin.kept->parent();
  if (origin.source == Origin::Source::kNeighbour) {
    std::optional<Case> near = neighbour(limited, *arm.op, parent, origin.neighbour, random_);
    return near ? prepare(std::move(*near), *origin.kept->binding, generator_.catalog) : std::nullopt;
  }
  const std::optional<Parent> other =
      origin.other == origin.kept ? std::nullopt : std::optional(origin.other->parent());
  std::optional<Case> mutant =
      mutate(limited, *arm.op, origin.mutator, parent, other ? *other : parent, random_);
  const Binding* binding = random_.chance(kSameBindingOdds)
                               ? origin.kept->binding
                               : arm.entries[random_.between(0, std::ssize(arm.entries) - 1)].binding;
  return mutant ? prepare(std::move(*mutant), *binding, generator_.catalog) : std::nullopt;
}

std::optional<Scheduler::Ticket> Scheduler::next() {
  for (int draws = 0; draws < kMostDrawsInVain && !interrupted() && !is_short_of_time(); ++draws) {
    Arm* arm = arm_in_turn();
    if (arm == nullptr) break;
    // Long cases get a third of the cost. The head start gives a brief campaign its short cases first.
    const bool wants_long =
        2 * arm->long_cost + 20 * kMissCost < arm->short_cost && generator_.max_elements > kLongestShort;
    const Length length = wants_long ? Length::kLong : Length::kShort;
    Origin origin = guide_ == nullptr ? Origin{.length = length} : guide_->advise(*arm->op, length, random_);
    const bool is_mutant = origin.kept != nullptr;
    std::optional<Trial> trial = is_mutant ? draw_mutant(*arm, origin) : draw_fresh(*arm, length);
    const double skip_odds = trial && guide_ != nullptr ? guide_->odds_of_skipping(*trial) : 0;
    if ((skip_odds > 0 && random_.chance(skip_odds)) || (trial && is_always_refused(*trial)) ||
        (trial && length == Length::kShort && is_thinned_out(*trial, random_))) {
      arm->charge(length, kSkipCost);
      continue;
    }
    const bool repeats = trial && is_repeat(*trial);
    if (trial && !(repeats && is_mutant)) {
      arm->charge(length, least_cost(*trial));
      return Ticket{std::move(*trial), turn_, std::move(origin), repeats};
    }
    arm->charge(length, is_mutant ? kSkipCost : kMissCost);
    if (is_mutant) guide_->forgo(*arm->op, origin);
  }
  return std::nullopt;
}

bool Scheduler::is_always_refused(const Trial& trial) const {
  const auto found = refusals_.find({&trial.binding(), kind_of_call(trial.drawn)});
  return found != refusals_.end() && found->second >= kMostRefusals;
}

void Scheduler::settle(const Ticket& ticket, const Exam& exam) {
  if (const int kind = kind_of_call(ticket.trial.drawn); kind != 0) {
    const auto returned = [](const Observation& each) { return std::holds_alternative<Returned>(each); };
    int& refusals = refusals_[{&ticket.trial.binding(), kind}];
    refusals = refusals < 0 || std::ranges::any_of(exam.observations, returned) ? -1 : refusals + 1;
  }
  arms_[ticket.arm].charge(ticket.origin.length, exam.cost - least_cost(ticket.trial));
}

}  // namespace ulpfuzz
