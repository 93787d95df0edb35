#include "engine/feedback/leads.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <utility>

#include "engine/generate/thresholds.h"
#include "engine/run/executor.h"

namespace ulpfuzz {
namespace {

// A full queue drops its lead of lowest priority. A lead takes about a kilobyte.
constexpr std::size_t kMostLeads = 20'000;
constexpr std::size_t kMostCrossingsRemembered = 1'000'000;
constexpr int kMostMisses = 100;
// This is about eight short cases.
constexpr Cost kCostOfTry = 3000;
// A hostile stage tries these in turn, twice over.
constexpr std::array kStage = {Hostility::kValues, Hostility::kLayouts, Hostility::kDerivative};
constexpr std::size_t kSiblingsOfFinding = 12;
// The first tries on a sibling take the finding's own sizes and values.
constexpr std::size_t kLiteralTries = 3;
constexpr std::int64_t kTriesOfSibling = 12;
constexpr std::int64_t kSweepsOfTrigger = 16;
// A prime stride visits all ops, and spreads a sweep that is cut short over the whole catalog.
constexpr std::size_t kStride = 1'000'003;

bool is_half(DType dtype) { return dtype == DType::kFloat16 || dtype == DType::kBFloat16; }

bool is_followed(const TestCase& test) {
  return !test.may_be_invalid() && !test.variation && test.drawn.followers.empty() && test.history.empty();
}

}  // namespace

Leads::Leads(const Generator& generator, const std::vector<const Binding*>& bindings)
    : generator_(generator), siblings_(bindings) {
  generator_.max_elements = generator.most_elements(Length::kLong);
  for (const Binding* binding : bindings) {
    if (!bindings_.contains(binding->op)) ops_.push_back(binding->op);
    bindings_[binding->op].push_back(binding);
  }
}

void Leads::push(Kind kind, double priority, Lead lead) {
  Queue& queue = queues_[static_cast<std::size_t>(kind)];
  queue.emplace(priority, std::make_shared<Lead>(std::move(lead)));
  if (queue.size() > kMostLeads) queue.erase(std::prev(queue.end()));
}

void Leads::add_case(const TestCase& test, bool has_new_code) {
  if (!is_followed(test) || !bindings_.contains(&test.op())) return;
  const std::lock_guard lock(mutex_);
  ++cases_;
  const double cases = ++cases_of_op_[&test.op()];
  if (!has_new_code || test.drawn.inputs.empty()) return;
  const auto draw = [this, &binding = test.binding(), structure = structure_of(test.drawn)](std::size_t turn,
                                                                                            Random& random) {
    const Hostility hostility = kStage[turn % kStage.size()];
    const std::vector<const Binding*>& all = bindings_.at(binding.op);
    // Only some of an op's APIs write to a tensor that has a layout of its own.
    const bool keeps_binding = hostility != Hostility::kLayouts || random.chance(0.5);
    return hostile_variant(generator_, keeps_binding ? binding : *all[random.next() % all.size()], structure,
                           hostility, random);
  };
  // Code that an op's first cases reach is reached again by chance. Code that took long to reach is not.
  push(Kind::kHostile, cases / std::sqrt(static_cast<double>(least_cost(test))),
       {draw, 2 * std::ssize(kStage), 0.9});
}

void Leads::add_comparisons(const TestCase& test, const std::vector<Compared>& comparisons) {
  if (!is_followed(test) || !bindings_.contains(&test.op())) return;
  std::map<Crossing, double> priorities;
  const std::lock_guard lock(mutex_);
  if (crossed_.size() > kMostCrossingsRemembered) crossed_.clear();
  for (const Compared& compared : comparisons) {
    const std::vector<Crossing> crossings = crossings_of(test.drawn, compared);
    for (const Crossing& each : crossings) {
      // Comparisons that give an op the same crossing in one dtype are most likely copies of one test.
      const std::string key = fmt::format("{} {} {} {} {}", test.op().name, name_of(test.drawn.dtype()),
                                          test.drawn.derivatives.size(), each.values, each.scalars);
      // Of many matches for one comparison, at most a few are real.
      if (crossed_.insert(std::hash<std::string>{}(key)).second)
        priorities.emplace(each, 1.0 / static_cast<double>(crossings.size()));
    }
  }
  if (priorities.empty()) return;
  const auto base = std::make_shared<const Structure>(structure_of(test.drawn));
  for (const auto& [crossing, priority] : priorities) {
    double elements = 1;
    for (const auto& [name, value] : crossing.values) elements *= static_cast<double>(std::abs(value) + 1);
    const auto draw = [this, &binding = test.binding(), base, crossing = crossing](std::size_t,
                                                                                   Random& random) {
      return in_proportion(replay_case(generator_, binding, crossed(*base, crossing), &random));
    };
    push(Kind::kThreshold, priority / std::sqrt(kLongestShort + elements), {draw});
  }
}

void Leads::add_overflow(const TestCase& shrunk) {
  if (!is_followed(shrunk) || !bindings_.contains(&shrunk.op()) || !is_half(shrunk.drawn.dtype())) return;
  const auto draw = [this, &binding = shrunk.binding(), structure = structure_of(shrunk.drawn)](
                        std::size_t, Random& random) {
    return hostile_variant(generator_, binding, structure, Hostility::kLongSum, random);
  };
  const std::lock_guard lock(mutex_);
  push(Kind::kSibling, 1, {draw, kTriesOfSibling, 0.9});
}

std::optional<TestCase> Leads::on_op(const Op* op, const TestCase& shrunk, bool is_literal,
                                     Random& random) const {
  return with_trigger_of(shrunk, is_literal, generator_, bindings_.at(op), random);
}

void Leads::add_finding(const std::shared_ptr<const TestCase>& shrunk,
                        const std::vector<const Op*>& sharers) {
  if (!is_followed(*shrunk)) return;
  std::vector<const Op*> others = siblings_.of(shrunk->binding(), kSiblingsOfFinding);
  for (const Op* op : sharers) {
    if (op != &shrunk->op() && bindings_.contains(op) && std::ranges::count(others, op) == 0)
      others.push_back(op);
  }
  const std::lock_guard lock(mutex_);
  for (const Op* op : others) {
    const auto draw = [this, op, shrunk](std::size_t turn, Random& random) {
      if (turn == 0 && op->name == shrunk->op().name) return in_other_library(generator_, *shrunk, random);
      return on_op(op, *shrunk, turn < kLiteralTries, random);
    };
    push(Kind::kSibling, 1, {draw, kTriesOfSibling, 0.8});
  }
  add_trigger(shrunk);
}

void Leads::add_trigger(const std::shared_ptr<const TestCase>& shrunk) {
  const TriggerClass trigger = trigger_class_of(*shrunk);
  if (ops_.empty() || trigger == TriggerClass{} || !swept_.insert(trigger).second) return;
  const auto draw = [this, shrunk, first = swept_.size()](std::size_t turn, Random& random) {
    return on_op(ops_[(first + turn) * kStride % ops_.size()], *shrunk, false, random);
  };
  // The priority halves with each sweep over the ops, so the classes take turns and a new one catches up.
  push(Kind::kTrigger, 1,
       {draw, kSweepsOfTrigger * std::ssize(ops_), std::exp2(-1.0 / static_cast<double>(ops_.size()))});
}

std::optional<Leads::Try> Leads::draw(Kind kind, Random& random) {
  Queue& queue = queues_[static_cast<std::size_t>(kind)];
  for (int misses = 0; misses < kMostMisses; ++misses) {
    std::unique_lock lock(mutex_);
    if (queue.empty()) break;
    Queue::node_type first = queue.extract(queue.begin());
    const std::shared_ptr<Lead> lead = first.mapped();
    const std::int64_t debt = std::exchange(lead->debt, 0);
    const std::int64_t used = std::max<std::int64_t>(debt, 1);
    first.key() *= std::pow(lead->fading, used);
    lead->tries_left -= used;
    if (lead->tries_left > 0) queue.insert(std::move(first));
    if (debt > 0) continue;
    const std::size_t turn = lead->tried++;
    lock.unlock();
    if (std::optional<TestCase> test = lead->draw(turn, random)) return Try{std::move(*test), lead};
  }
  return std::nullopt;
}

void Leads::charge(Lead& lead, Cost cost) {
  const std::lock_guard lock(mutex_);
  lead.debt += std::max<Cost>(cost, 0) / kCostOfTry;
}

}  // namespace ulpfuzz
