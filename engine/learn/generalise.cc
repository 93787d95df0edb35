#include "engine/learn/generalise.h"

#include <algorithm>

#include "core/cases/random.h"
#include "engine/learn/listing.h"
#include "engine/learn/repair.h"

namespace ulpfuzz {
namespace {

using Values = CandidateTensor::Values;

constexpr std::size_t kMostOptions = 8;
// Options that work alone may fail together. That is tolerated while few draws are refused.
constexpr int kJointRounds = 4;
constexpr int kJointDraws = 8;
constexpr std::size_t kToleratedRefusals = 1;
// This exceeds every vector width. Larger sizes are risky, since an unknown API's cost may grow at any rate.
constexpr std::int64_t kLargestLearned = 140;
// A size that can grow by this much is taken to be free.
constexpr std::int64_t kFarStep = 11;
constexpr std::size_t kMostPairs = 5;

// The amount to add to each site.
using Move = std::vector<std::int64_t>;

// Finds which sizes can change, and how far. Each group of sizes that must change together becomes one
// variable, and each size a linear term in it.
class SizeLearner {
 public:
  SizeLearner(Candidate& candidate, Prober& prober) : candidate_(candidate), prober_(prober) {}

  void run() {
    // Sites that join a variable leave the list, so `next` advances only past sites that cannot change.
    for (std::size_t next = 0; next < (sites_ = sites_of(candidate_)).size_count;) {
      const std::int64_t size = value_at(next);
      std::optional<Move> move = find_move(next, 1);
      if (!move && size > 1) move = find_move(next, size);
      if (!move) {
        ++next;
        continue;
      }
      add_variable(next, *move);
      next = std::count(move->begin(), move->begin() + std::int64_t(next), 0);
    }
  }

 private:
  [[nodiscard]] std::int64_t value_at(std::size_t site) const {
    return sites_.terms[site]->constant.integer();
  }

  [[nodiscard]] Candidate moved(const Move& move) const {
    Candidate edited = candidate_;
    const Sites sites = sites_of(edited);
    for (std::size_t i = 0; i < move.size(); ++i) sites.terms[i]->constant = {value_at(i) + move[i]};
    return edited;
  }

  std::optional<Move> find_move(std::size_t site, std::int64_t step) {
    const std::int64_t size = value_at(site);
    Move alone(sites_.terms.size());
    alone[site] = step;
    const ProbeResult outcome = prober_.run(moved(alone));
    if (outcome) return alone;
    // Try pairs first, since removing one site at a time from a larger group cannot separate two pairs.
    for (std::size_t i = site + 1, tried = 0; i < sites_.size_count && tried < kMostPairs; ++i) {
      if (value_at(i) != size) continue;
      Move pair = alone;
      pair[i] = step;
      ++tried;
      if (prober_.run(moved(pair))) return pair;
    }
    Move last = alone;
    // Try the equal sizes together, then add equal integers, then add multiples, which may be earlier sites.
    for (int reach = 0; reach < 3; ++reach) {
      Move together = alone;
      for (std::size_t i = reach == 2 ? 0 : site; i < (reach == 0 ? sites_.size_count : together.size());
           ++i) {
        const bool is_multiple = reach == 2 && size > 1 && value_at(i) > 0 && value_at(i) % size == 0;
        if (value_at(i) == size || is_multiple) together[i] = step * value_at(i) / size;
      }
      if (together != std::exchange(last, together) && prober_.run(moved(together)))
        return least_of(together, site);
    }
    for (Candidate& suggestion : suggested_by(outcome.message, moved(alone), site)) {
      const Sites sites = sites_of(suggestion);
      Move move;
      for (std::size_t i = 0; i < sites.terms.size(); ++i)
        move.push_back(sites.terms[i]->constant.integer() - value_at(i));
      const bool grows = std::ranges::min(move) >= 0 &&
                         std::count(move.begin(), move.begin() + site, 0) == std::int64_t(site);
      if (grows && prober_.run(suggestion)) return move;
    }
    return std::nullopt;
  }

  Move least_of(Move move, std::size_t site) {
    for (std::size_t i = move.size(); i-- > 0;) {
      if (i == site || move[i] == 0 || std::ranges::count(move, 0) + 2 == std::ssize(move)) continue;
      const std::int64_t step = std::exchange(move[i], 0);
      if (!prober_.run(moved(move))) move[i] = step;
    }
    return move;
  }

  void add_variable(std::size_t site, const Move& move) {
    const std::int64_t start = value_at(site) / move[site];
    const int index = static_cast<int>(candidate_.variables.size());
    for (std::size_t i = 0; i < move.size(); ++i) {
      if (move[i] != 0) *sites_.terms[i] = {{value_at(i) - move[i] * start}, index, move[i]};
    }
    Variable& variable =
        candidate_.variables.emplace_back(Variable{{{start}, {start + 1}}, Range{start, start + 1}});
    Range range{start, start + 1};
    const auto accepts = [&](std::int64_t value) {
      Setting setting = candidate_.example();
      setting.variables[index] = {value};
      const bool is_accepted = bool(prober_.run(candidate_, setting));
      if (is_accepted) variable.options.push_back({value});
      return is_accepted;
    };
    for (std::int64_t low = 1; low < std::min<std::int64_t>(range.low, 4); ++low) {
      if (accepts(low)) range.low = low;
    }
    if (range.low == 1 && accepts(0)) range.low = 0;
    if (accepts(start + kFarStep))
      range.high = std::max(kLargestLearned / std::ranges::max(move), start + kFarStep);
    variable.sizes = range;
  }

  Candidate& candidate_;
  Prober& prober_;
  Sites sites_;
};

class Generaliser {
 public:
  Generaliser(Candidate& candidate, Prober& prober) : candidate_(candidate), prober_(prober) {}

  void run(const std::vector<Candidate>& siblings) {
    learn_dtypes();
    learn_values();
    SizeLearner(candidate_, prober_).run();
    learn_batch();
    learn_options(siblings);
    for (int round = 0; round < kJointRounds && !holds_together();) ++round;
    learn_result();
  }

 private:
  void learn_dtypes() {
    std::vector<DType> present;
    for (const CandidateArgument* each : candidate_.leaves()) {
      if (each->tensor) present.push_back(each->tensor->dtype);
      if (each->term.constant.is<DType>()) present.push_back(each->term.constant.as<DType>());
    }
    if (present.empty()) return;
    // If the call has float tensors, its integer tensors are assumed to be indices.
    const auto inexact = std::ranges::find_if(present, [](DType each) { return is_inexact(each); });
    const DType own = inexact == present.end() ? present.front() : *inexact;
    for (CandidateArgument* each : candidate_.leaves()) {
      each->follows_dtype = each->term.constant == Value{own};
      if (each->tensor) each->tensor->follows_dtype = each->tensor->dtype == own;
    }
    candidate_.dtypes = {own};
    Setting setting = candidate_.example();
    for (const DType dtype : standard_dtypes()) {
      setting.dtype = dtype;
      if (dtype != own && prober_.dialect().has(dtype) && run_noting(setting))
        candidate_.dtypes.push_back(dtype);
    }
  }

  void learn_values() {
    for (CandidateTensor* tensor : candidate_.tensors()) {
      // Indices keep the example's range, since an unchecked index would be accepted and read any memory.
      if (!tensor->follows_dtype || tensor->values == Values::kDefinite) continue;
      tensor->values = Values::kAny;
      if (!prober_.run(candidate_)) tensor->values = Values::kAsInExample;
    }
  }

  // Finds the tensors that take more leading axes.
  void learn_batch() {
    const std::vector<CandidateTensor*> tensors = candidate_.tensors();
    std::size_t rank = 0;
    for (const CandidateTensor* tensor : tensors) rank = std::max(rank, tensor->shape.size());
    if (tensors.empty() || rank > 3) return;
    Setting setting = candidate_.example();
    for (const bool is_for_all : {true, false}) {
      for (CandidateTensor* tensor : tensors) tensor->has_batch = is_for_all || tensor->shape.size() == rank;
      for (const Shape& batch : {Shape{7}, Shape{1, 2}}) {
        setting.batch = batch;
        if (!prober_.run(candidate_, setting)) break;
        candidate_.batch_rank = std::ssize(batch);
      }
      if (candidate_.batch_rank > 0) return;
    }
    for (CandidateTensor* tensor : tensors) tensor->has_batch = false;
  }

  static Value::List neighbours_of(const Value& value) {
    if (value.is<bool>()) return {{!value.as<bool>()}};
    if (value.is<double>()) return {{0.5}, {2.5}, {0.0}, {-1.5}};
    if (value.is<DType>()) return {{DType::kFloat64}, {DType::kBFloat16}, {DType::kInt32}};
    if (!value.is<std::int64_t>()) return {};
    const std::int64_t number = value.integer();
    return {{number + 1}, {number - 1}, {number + 2}, {std::int64_t{-1}}};
  }

  void learn_options(std::vector<Candidate> siblings) {
    const std::vector<CandidateArgument*> leaves = candidate_.leaves();
    for (std::size_t i = 0; i < leaves.size(); ++i) {
      CandidateArgument& leaf = *leaves[i];
      if (leaf.tensor || leaf.follows_dtype || leaf.term.variable >= 0) continue;
      const Value own = leaf.term.constant;
      Value::List candidates = neighbours_of(own);
      for (Candidate& sibling : siblings) {
        const std::vector<CandidateArgument*> others = sibling.leaves();
        for (std::size_t j = 0; j < others.size(); ++j) {
          const bool is_same_place = others[j]->keyword == leaf.keyword && (i == j || !leaf.keyword.empty());
          const Value& other = others[j]->term.constant;
          // A sibling's integers are not tried, since they depend on that sibling's sizes.
          if (is_same_place && !others[j]->tensor && !own.is<Named>() &&
              other.held.index() == own.held.index() && !own.is<std::int64_t>())
            candidates.push_back(other);
        }
      }
      leaf.term.variable = static_cast<int>(candidate_.variables.size());
      Value::List& options = candidate_.variables.emplace_back(Variable{{own}}).options;
      Value::List tried = {own};
      Setting setting = candidate_.example();
      for (const Value& neighbour : candidates) {
        if (std::ranges::count(tried, neighbour) > 0 || tried.size() == kMostOptions) continue;
        tried.push_back(setting.variables.back() = neighbour);
        if (run_noting(setting)) options.push_back(neighbour);
      }
    }
  }

  // Runs the candidate, and marks the tensors that the call wrote to.
  ProbeResult run_noting(const Setting& setting) {
    ProbeResult outcome = prober_.run(candidate_, setting);
    if (!outcome.returned) return outcome;
    for (const Damage& damage : outcome.returned->damage)
      candidate_.tensors()[damage.operand]->is_written = true;
    return outcome;
  }

  Setting drawn() {
    const auto any = [&](const auto& options) { return options[random_.next() % options.size()]; };
    Setting setting{{}, any(candidate_.dtypes), Shape(random_.between(0, candidate_.batch_rank), 2)};
    for (const Variable& variable : candidate_.variables) {
      // Sizes are drawn as in a campaign: mostly small, and seldom 0.
      const Range sizes = variable.sizes.value_or(Range{});
      setting.variables.push_back(
          variable.sizes
              ? Value{std::min(std::max<std::int64_t>(sizes.low, 1) + random_.between(0, 3), sizes.high)}
              : any(variable.options));
    }
    return setting;
  }

  bool holds_together() {
    std::vector<Setting> refused;
    for (int i = 0; i < kJointDraws; ++i) {
      const Setting setting = drawn();
      const ProbeResult first = run_noting(setting);
      if (!first) refused.push_back(setting);
      if (!first.returned || i % 2 == 1 || candidate_.is_arbitrary) continue;
      const ProbeResult again = prober_.run(candidate_, setting);
      candidate_.is_arbitrary = again.returned && again.returned->outputs != first.returned->outputs;
    }
    if (refused.size() <= kToleratedRefusals) return true;
    refused.resize(std::min<std::size_t>(refused.size(), 3));
    for (const Setting& setting : refused) narrow(setting);
    return false;
  }

  // Resets variables to the example's values until the call is accepted, and rules out the last value reset.
  void narrow(Setting setting) {
    const Setting example = candidate_.example();
    for (std::size_t i = setting.variables.size(); i-- > 0;) {
      const Value value = std::exchange(setting.variables[i], example.variables[i]);
      if (value == example.variables[i] || !prober_.run(candidate_, setting)) continue;
      Variable& variable = candidate_.variables[i];
      const std::int64_t start = variable.sizes ? example.variables[i].integer() : 0;
      if (!variable.sizes) std::erase(variable.options, value);
      if (variable.sizes) (value.integer() < start ? variable.sizes->low : variable.sizes->high) = start;
      return;
    }
    if (!std::exchange(setting.batch, {}).empty() && prober_.run(candidate_, setting)) {
      candidate_.batch_rank = 0;
    } else if (setting.dtype != example.dtype) {
      std::erase(candidate_.dtypes, setting.dtype);
    }
  }

  void learn_result() {
    const ProbeResult outcome = run_noting(candidate_.example());
    std::optional<Program> program = call_of(candidate_, candidate_.example(), prober_.dialect());
    const bool has_tensors = outcome.returned && !outcome.returned->outputs.empty();
    candidate_.is_arbitrary =
        candidate_.is_arbitrary || !has_tensors || is_listed(candidate_.api, "arbitrary", prober_.dialect());
    if (!has_tensors || !program) return;
    candidate_.returns_tuple = outcome.returned->outputs.size() > 1;
    if (prober_.dialect().place_method.empty()) return;
    // A tuple of one tensor is observed as that tensor, but lacks its methods.
    program->steps.push_back(
        {prober_.dialect().place_method, true, {{Slot{program->results.front()}}, {TargetDevice{}}}});
    candidate_.returns_tuple = !prober_.run(*program);
  }

  Candidate& candidate_;
  Prober& prober_;
  Random random_{1};
};

}  // namespace

void generalise(Candidate& candidate, const std::vector<Candidate>& siblings, Prober& prober) {
  Generaliser(candidate, prober).run(siblings);
}

}  // namespace ulpfuzz
