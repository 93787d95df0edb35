#include "engine/fuzz/op_source.h"

#include <xxhash.h>

#include <algorithm>
#include <utility>
#include "core/base/time_limit.h"

namespace ulpfuzz {
namespace {

constexpr std::size_t kRemembered = std::size_t{1} << 18U;
// A binding that fits no case in this many rounds of tries is one that the limits exclude.
constexpr int kMostMisses = 10;
// After this many failed draws in a row no draw will succeed, as when the target refuses every kind of call.
constexpr int kMostFailedDraws = 5000;
// Ends a batch whose strategy admits hardly any case.
constexpr int kMostDrawsForBatch = 200;
constexpr Cost kMissCost = 1000;
constexpr double kShortWeight = 2;
// An op is charged at most this for a long case, or as much as it has spent so far. It would otherwise get no
// short cases for minutes.
constexpr Cost kMostChargeOfLong = 50'000;
// An op starts as if its long cases had cost this much, so a brief campaign gets its short cases first.
constexpr Cost kLongHandicap = 10'000;
// One op's calls in a row find its code in the processor's caches. A turn starts at about eight short calls,
// so that a brief campaign reaches every op, and grows with what the op has spent to about a batch.
constexpr Cost kLeastTurnCost = 1300;
constexpr Cost kMostTurnCost = 8000;
constexpr Cost kSpentPerTurn = 32;
// The cost of a test case that is drawn and not run.
constexpr Cost kSkipCost = 50;
// A mutant mostly keeps its parent's binding, since the parent's new coverage was mostly in that API's code.
constexpr double kSameBindingChance = 0.8;

// A library has no rule for some derivatives and transforms, and says so each time.
constexpr int kMostRefusals = 3;

// Returns 0 for a plain call. A derivative's twin is left out, since the derivative is what is refused.
int kind_of_call(const Case& drawn) {
  int kind = 0;
  for (const Derivative& derivative : drawn.derivatives)
    kind = 3 * kind - 1 - static_cast<int>(derivative.mode);
  return drawn.twin.relation == Relation::kVmap || kind == 0
             ? 100 * static_cast<int>(drawn.twin.relation) + kind
             : kind;
}

Plan draw_plan(const Generator& generator, const Feedback* feedback, Length length, Random& random) {
  std::vector<double> weights = generator.plan_weights;
  if (weights.size() == 1) return Plan::kPlain;
  for (std::size_t i = 0; feedback != nullptr && i < weights.size(); ++i)
    weights[i] *= feedback->factor(static_cast<Plan>(i));
  if (length == Length::kLong) {
    // Backward kernels have sums of their own, which only long inputs test. A chain gains nothing.
    weights[static_cast<std::size_t>(Plan::kDerivative)] *= 4;
    weights[static_cast<std::size_t>(Plan::kChain)] = 0;
  }
  return static_cast<Plan>(random.weighted(weights));
}

// Short inputs can make long work in a traced formula. Such cases are drawn less often, the more they cost.
bool is_thinned_out(const TestCase& test, const Preconditions& preconditions, Random& random) {
  if (!test.op().is_partial) return false;
  // Where the sizes are fixed and large, no case costs less.
  const Extended usual = std::max<Extended>(1 << 15, 64 * static_cast<Extended>(preconditions.grain));
  const Extended work = test.formula.graph.work_for(test.formula.outputs.front().reference, kWorkOfTiledTerm);
  return work > usual && !random.chance(std::max(static_cast<double>(usual / work), 0.001));
}

std::uint64_t hash_of(const TestCase& test) {
  const Binding& binding = test.binding();
  std::uint64_t hash =
      XXH3_64bits_withSeed(binding.api.data(), binding.api.size(), static_cast<std::uint64_t>(binding.form));
  hash = XXH3_64bits_withSeed(binding.op->name.data(), binding.op->name.size(), hash);
  for (const auto& [name, choice] : test.drawn.choices.values) {
    const bool is_in_data = choice.role == Choice::Role::kRecipe || choice.role == Choice::Role::kLayout;
    if (!is_in_data) hash = XXH3_64bits_withSeed(&choice.value, sizeof choice.value, hash);
  }
  for (const auto& [name, tensor] : test.drawn.choices.data)
    hash = XXH3_64bits_withSeed(tensor->bytes.data(), tensor->bytes.size(), hash);
  for (const Operand& operand : test.program.operands) {
    const Strides& strides = operand.layout.strides;
    hash = XXH3_64bits_withSeed(strides.data(), strides.size() * sizeof(std::int64_t),
                                hash + operand.layout.offset);
  }
  return hash;
}

}  // namespace

OpSource::OpSource(Generator generator, const std::vector<const Binding*>& bindings, std::uint64_t seed,
                   Feedback* feedback, Strategy strategy)
    : generator(std::move(generator)),
      strategy(std::move(strategy)),
      feedback_(feedback),
      random_(seed),
      recent_(kRemembered) {
  lengths_.add(kShortWeight);
  lengths_.add(1);
  for (const Binding* binding : bindings) add(*binding);
}

void OpSource::add(const Binding& binding) {
  const auto [index, is_new] = index_of_.try_emplace(binding.op, ops_.size());
  if (is_new) {
    shares_.add(1);
    FairShares& lengths = ops_.emplace_back(SampledOp{binding.op}).lengths;
    lengths.add(kShortWeight);
    lengths.add(1);
    lengths.charge(static_cast<std::size_t>(Length::kLong), kLongHandicap);
    if (generator.max_elements <= kLongestShort) lengths.remove(static_cast<std::size_t>(Length::kLong));
  }
  ops_[index->second].entries.push_back({&binding});
  failed_draws_ = 0;
}

bool OpSource::is_repeat(const TestCase& test) {
  const std::uint64_t hash = hash_of(test);
  return std::exchange(recent_[hash % kRemembered], hash) == hash;
}

void OpSource::charge(std::size_t index, Length length, Cost cost) {
  lengths_.charge(static_cast<std::size_t>(length), cost);
  ops_[index].lengths.charge(static_cast<std::size_t>(length), cost);
  if (length == Length::kLong) cost = std::min(cost, std::max(kMostChargeOfLong, ops_[index].spent));
  shares_.charge(index, cost);
  ops_[index].spent += cost;
  if (index == turn_) turn_left_ -= cost;
}

bool OpSource::choose_op() {
  if (turn_left_ > 0 && !ops_[turn_].entries.empty()) return true;
  const std::optional<std::size_t> next = shares_.next();
  if (!next) return false;
  turn_ = *next;
  turn_left_ = std::clamp(ops_[turn_].spent / kSpentPerTurn, kLeastTurnCost, kMostTurnCost);
  if (feedback_ == nullptr) return true;
  shares_.scale(turn_, feedback_->weight(*ops_[turn_].op));
  lengths_.scale(static_cast<std::size_t>(Length::kShort), feedback_->preference_for_short());
  return true;
}

std::optional<TestCase> OpSource::draw_fresh(SampledOp& op, Length length) {
  const auto entry = op.entries.begin() + random_.between(0, std::ssize(op.entries) - 1);
  const Plan plan = draw_plan(generator, feedback_, length, random_);
  std::optional<TestCase> test =
      plan == Plan::kPlain ? std::nullopt : draw_case(generator, *entry->binding, length, random_, plan);
  const bool makes_plain_calls = generator.plan_weights[static_cast<std::size_t>(Plan::kPlain)] > 0;
  if (!test && makes_plain_calls) test = draw_case(generator, *entry->binding, length, random_);
  entry->was_drawn = entry->was_drawn || test;
  if (!entry->was_drawn && ++entry->misses == kMostMisses) op.entries.erase(entry);
  if (op.entries.empty()) shares_.remove(turn_);
  return test;
}

std::optional<TestCase> OpSource::draw_mutant(const SampledOp& op, const Lineage& lineage) {
  Generator limited = generator;
  limited.max_elements = generator.most_elements(lineage.length);
  const Parent parent = lineage.seed->parent();
  if (lineage.kind == Lineage::Kind::kNeighbour) {
    std::optional<Case> near = neighbour(limited, *op.op, parent, lineage.neighbour, random_);
    return near ? prepare(std::move(*near), *lineage.seed->binding, generator.catalog) : std::nullopt;
  }
  const std::optional<Parent> other =
      lineage.other == lineage.seed ? std::nullopt : std::optional(lineage.other->parent());
  std::optional<Case> mutant =
      mutate(limited, *op.op, lineage.mutator, parent, other ? *other : parent, random_);
  const Binding* binding = random_.chance(kSameBindingChance)
                               ? lineage.seed->binding
                               : op.entries[random_.between(0, std::ssize(op.entries) - 1)].binding;
  return mutant ? prepare(std::move(*mutant), *binding, generator.catalog) : std::nullopt;
}

bool OpSource::passes_over(const TestCase& test, Length length) {
  const double skip_chance = feedback_ == nullptr ? 0 : feedback_->chance_of_skipping(test);
  return (skip_chance > 0 && random_.chance(skip_chance)) || is_always_refused(test) ||
         (length == Length::kShort && is_thinned_out(test, generator.preconditions, random_));
}

std::optional<SampledCase> OpSource::try_draw(SampledOp& op) {
  const auto length = static_cast<Length>(std::min(op.lengths.next().value(), lengths_.next().value()));
  Lineage lineage =
      feedback_ == nullptr ? Lineage{.length = length} : feedback_->advise(*op.op, length, random_);
  const bool is_mutant = lineage.seed != nullptr;
  std::optional<TestCase> test = is_mutant ? draw_mutant(op, lineage) : draw_fresh(op, length);
  if (test && passes_over(*test, length)) {
    charge(turn_, length, kSkipCost);
    return std::nullopt;
  }
  const bool repeats = test && is_repeat(*test);
  if (test && !(repeats && is_mutant)) {
    charge(turn_, length, least_cost(*test));
    return SampledCase{std::move(*test), std::move(lineage), repeats};
  }
  charge(turn_, length, is_mutant ? kSkipCost : kMissCost);
  if (is_mutant) feedback_->note_unusable(*op.op, lineage);
  return std::nullopt;
}

std::optional<SampledCase> OpSource::draw() {
  while (failed_draws_ < kMostFailedDraws && !interrupted() && !is_short_of_time() && choose_op()) {
    std::optional<SampledCase> sampled = try_draw(ops_[turn_]);
    failed_draws_ = sampled ? 0 : failed_draws_ + 1;
    if (sampled) return sampled;
  }
  return std::nullopt;
}

bool OpSource::is_always_refused(const TestCase& test) const {
  const auto found = refusals_.find({&test.binding(), kind_of_call(test.drawn)});
  return found != refusals_.end() && found->second >= kMostRefusals;
}

void OpSource::note_refusal(const TestCase& test, const Evaluation& evaluation) {
  if (const int kind = kind_of_call(test.drawn); kind != 0) {
    int& refusals = refusals_[{&test.binding(), kind}];
    refusals = refusals < 0 || has_any_returned(evaluation) ? -1 : refusals + 1;
  }
}

void OpSource::settle_case(const SampledCase& sampled, const Evaluation& evaluation) {
  note_refusal(sampled.test, evaluation);
  charge(sampled, evaluation.cost - least_cost(sampled.test));
}

std::optional<Batch> OpSource::next() {
  Batch batch;
  batch.reserve(strategy.most_cases);
  Cost cost = 0;
  for (int i = 0; i < kMostDrawsForBatch && batch.size() < strategy.most_cases && cost < strategy.most_cost;
       ++i) {
    std::optional<SampledCase> sampled = draw();
    if (!sampled) break;
    // This is charged before the case runs, so that the next case is another op's.
    charge(*sampled, strategy.setup_cost(sampled->test.program));
    if (!strategy.admits(sampled->test)) continue;
    cost += least_cost(sampled->test);
    batch.push_back(std::move(*sampled));
  }
  return batch.empty() ? std::nullopt : std::optional(std::move(batch));
}

Cost OpSource::settle(const Batch& batch, const std::vector<Evaluation>& evaluations) {
  Cost cost = 0;
  for (std::size_t i = 0; i < batch.size(); ++i) {
    settle_case(batch[i], evaluations[i]);
    // The evaluation lacks the setup cost where another library, which follows this one, pays it.
    cost += std::max(evaluations[i].cost, strategy.setup_cost(batch[i].test.program));
  }
  return cost;
}

}  // namespace ulpfuzz
