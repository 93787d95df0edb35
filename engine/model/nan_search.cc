#include "engine/model/nan_search.h"

#include <fmt/format.h>

#include <algorithm>

namespace ulpfuzz::model {
namespace {

// The search opens with this many uniform inputs of each form, which show what ordinary runs do.
constexpr std::size_t kUniformOpenings = 2;
// Boundaries get this many runs for each new input, once this many new inputs have shown where they are.
constexpr std::int64_t kPursuedPerExplored = 2;
constexpr std::int64_t kFirstExplored = 32;
// A boundary's first attempts are short, so that all get one soon. Later ones wait longer for progress.
constexpr int kFirstPatience = 5;
constexpr int kMostPatience = 30;
// Every goal starts as if it had had this many runs, so that its weight decides the order of first attempts.
constexpr double kEntryCost = 10;
constexpr double kConstantShare = 0.05;
constexpr std::size_t kMostKeptInputs = 512;
constexpr std::size_t kMostKeptElements = std::size_t{1} << 24U;
// One run in this many is repeated with gradients turned off.
constexpr std::int64_t kInferenceEvery = 4;

// Magnitudes within a factor of two share a class near 1, and wider bands further from it.
int class_of(double value) {
  if (value == 0) return 0;
  const int exponent = std::ilogb(value);
  return (value > 0 ? 1 : -1) * (2000 + (std::abs(exponent) <= 16 ? exponent : exponent / 8 * 8));
}

}  // namespace

Input NanSearch::any_input() {
  Random& random = session_.random;
  const std::vector<Input>& examples = session_.space.examples();
  const std::int64_t source =
      random.weighted({2, 0.5, corpus_.empty() ? 0.0 : 2.5, examples.empty() ? 0.0 : 2.5});
  if (source == 0) return session_.mutator.draw(session_.draw_form(target_));
  if (source == 1) return uniform_input(session_.draw_form(target_), random);
  return source == 2 ? *corpus_[random.next() % corpus_.size()] : examples[random.next() % examples.size()];
}

Input NanSearch::telling_input() {
  Random& random = session_.random;
  if (goals_.empty() || random.chance(0.7)) return any_input();
  return *std::next(goals_.begin(), random.between(0, std::ssize(goals_) - 1))->second.nearest;
}

void NanSearch::step() {
  const InputSpace& space = session_.space;
  const std::size_t uniform = kUniformOpenings * space.forms().size();
  if (const std::size_t i = openings_; i < uniform + space.examples().size()) {
    ++openings_;
    return survey(i < uniform ? uniform_input(space.forms()[i % space.forms().size()], session_.random)
                              : space.examples()[i - uniform]);
  }
  if (pursued_ < kPursuedPerExplored * (explored_ - kFirstExplored)) {
    const auto cost = [&](const auto& entry) {
      const Goal& goal = entry.second;
      return (kEntryCost + goal.spent) / (goal.weight * (goal.varies ? 1 : kConstantShare));
    };
    std::erase_if(goals_, [&](const auto& entry) { return triage_.is_blamed(entry.first); });
    if (const auto next = std::ranges::min_element(goals_, {}, cost); next != goals_.end())
      return pursue(next->first, next->second);
  }
  ++explored_;
  const bool is_fresh = session_.random.chance(0.3);
  Input input = is_fresh ? session_.mutator.draw(session_.draw_form(target_)) : any_input();
  if (!is_fresh) session_.mutator.mutate(input);
  survey(std::move(input));
}

bool NanSearch::is_usable(const Input& input, const Ending& watched) {
  ModelWorker& worker = session_.workers[target_];
  const bool compiles = worker.info().compiles();
  // A watched run is uncompiled, so on a target that compiles it only steers.
  const Ending ending = compiles ? worker.run({input}) : watched;
  session_.count(target_, input, ending);
  const bool is_fine = triage_.examine(target_, {input}, ending);
  if (!compiles && ending.is_clean() && session_.random.next() % kInferenceEvery == 0) {
    const Trial inference{input, {}, true};
    // A model that takes gradients in its forward pass cannot run without them, and is not meant to.
    if (const Ending own = worker.run(inference); own.has_results()) triage_.examine(target_, inference, own);
  }
  return is_fine;
}

void NanSearch::survey(Input input) {
  const bool wants_margins = session_.steers_by(Steer::kMargins) || session_.steers_by(Steer::kGradients);
  const Survey seen = session_.workers[target_].survey(input, wants_margins);
  if (!is_usable(input, seen.ending)) return;
  const Kept kept = std::make_shared<const Input>(std::move(input));
  const bool has_new_side = note_margins(seen.margins, kept) && session_.steers_by(Steer::kMargins);
  const bool has_new_range = note_layers(seen.layers) && session_.steers_by(Steer::kActivations);
  if (has_new_side || has_new_range) keep(kept);
  for (const double each : seen.landmarks) session_.mutator.learn(each);
}

void NanSearch::keep(const Kept& input) {
  std::size_t elements = 1;
  for (const Values& each : input->values) elements += each.size();
  if (corpus_.size() < std::clamp<std::size_t>(kMostKeptElements / elements, 4, kMostKeptInputs))
    return corpus_.push_back(input);
  corpus_[session_.random.next() % corpus_.size()] = input;
}

// Returns whether the input reached a new op, or took a new share of an op's elements past a boundary.
bool NanSearch::note_margins(const std::vector<Margin>& margins, const Kept& input) {
  bool is_new = false;
  for (const Margin& each : margins) {
    is_new = features_.emplace(each.key, static_cast<int>(std::ceil(each.past * 3))).second || is_new;
    if (triage_.is_blamed(each.key)) continue;
    Goal& goal = goals_.try_emplace(each.key, Goal{each.weight, each.least, input}).first->second;
    goal.varies = goal.varies || each.least != goal.least;
    if (each.least > goal.least) continue;
    goal.least = each.least;
    goal.nearest = input;
  }
  return is_new;
}

// Returns whether a layer's least or greatest value is of a new magnitude.
bool NanSearch::note_layers(const std::vector<LayerActivity>& layers) {
  const std::size_t before = features_.size();
  for (const LayerActivity& each : layers) {
    features_.emplace(each.key + " low", class_of(each.low));
    features_.emplace(each.key + " high", class_of(each.high));
    std::string& covered = neurons_[each.key];
    covered.resize(std::max(covered.size(), each.covered.size()), '0');
    for (std::size_t i = 0; i < each.covered.size(); ++i) covered[i] = std::max(covered[i], each.covered[i]);
  }
  return features_.size() > before;
}

// Mutation needs no gradient, so it gets through integers, comparisons and flat stretches.
Descent NanSearch::climb(Descent from, const Measure& measure, int patience) {
  for (int idle = 0, runs = 0; idle < patience && runs < kMostPatience * patience && from.margin > 0;
       ++runs) {
    Input input = from.input;
    session_.mutator.mutate(input);
    const Reading reading = measure(input);
    if (reading.ends_descent) break;
    idle = reading.margin && *reading.margin < *from.margin * 0.996 ? 0 : idle + 1;
    if (reading.margin && *reading.margin <= *from.margin) from = {std::move(input), reading.margin};
  }
  return from;
}

// The nearest input is often a degenerate one with no slope, or sits at a floor that an epsilon sets. So most
// attempts start elsewhere.
Input NanSearch::start_for(const Goal& goal) {
  Random& random = session_.random;
  Input input = uniform_input(*goal.nearest->form, random);
  if (goal.attempts == 0) return input;
  const std::int64_t kind =
      random.weighted({goal.attempts == 1 ? 6.0 : 3.0, 2, 2, goal.was_nearly_reached ? 8.0 : 1.0});
  if (kind == 0) return *goal.nearest;
  if (kind == 1) return any_input();
  // Large terms round too coarsely to cancel a small bias exactly, and saturate the model's activations.
  const double factor = kind == 2 ? 1 : std::exp2(random.uniform(-10, -2));
  for (std::size_t i = 0; i < input.values.size(); ++i) {
    const Slot& slot = input.form->slots[i];
    const double centre = slot.held(0);
    for (double& each : input.values[i]) each = slot.is_whole() ? each : centre + factor * (each - centre);
  }
  return input;
}

void NanSearch::pursue(const std::string& key, Goal& goal) {
  Random& random = session_.random;
  const Input start = start_for(goal);
  const int attempt = goal.attempts++;
  const std::int64_t before = pursued_;
  Aim aim{key, attempt < 2
                   ? Aim::kNearest
                   : random.one_of({Aim::kNearest, Aim::kNearest, Aim::kEvery, random.between(0, 1 << 24)})};
  bool wants_slopes = session_.steers_by(Steer::kGradients);
  bool has_ended = false;
  const Measure measure = [&](const Input& input) {
    ++pursued_;
    auto [ending, reading] = session_.workers[target_].read(input, aim, wants_slopes);
    has_ended =
        (!is_usable(input, ending) && (!ending.is_finite() || triage_.is_blamed(key))) || session_.is_spent();
    reading.ends_descent = has_ended;
    return reading;
  };
  const int patience = std::min(kFirstPatience + attempt, kMostPatience);
  Descent reached = descend(start, static_cast<Method>(attempt % kMethodCount), patience, measure, random);
  goal.was_nearly_reached = goal.was_nearly_reached || reached.is_nearly_there;
  const bool has_whole = std::ranges::any_of(start.form->slots, &Slot::is_whole);
  if (!has_ended && session_.steers_by(Steer::kMargins) &&
      (!reached.had_slope || (has_whole && attempt >= 2))) {
    wants_slopes = false;
    reached = climb(std::move(reached), measure, 3 * patience);
  }
  const double least = goal.least;
  if (!has_ended && reached.margin) survey(std::move(reached.input));
  goal.spent += static_cast<double>(pursued_ - before + 1) * (goal.least < least / 2 ? 0.25 : 1);
}

void NanSearch::add_figures() const {
  ModelSearchResults& model = *session_.results.model;
  std::int64_t neurons = 0;
  std::int64_t covered = 0;
  for (const auto& [key, digits] : neurons_) {
    neurons += std::ssize(digits);
    covered += std::ranges::count(digits, '1');
  }
  if (covered >= model.covered_neurons)
    std::tie(model.neurons, model.covered_neurons) = std::pair(neurons, covered);
  model.boundaries = std::max(model.boundaries, std::ssize(goals_));
  const auto untried = std::ranges::count(goals_, 0, [](const auto& entry) { return entry.second.attempts; });
  if (target_ == 0 && 2 * untried > std::ssize(goals_) && session_.results.findings.empty())
    model.notes.push_back(
        fmt::format("the budget ended before {} of {} boundaries of ops were tried; give more --time",
                    untried, goals_.size()));
  session_.results.coverage.summary.corpus += std::ssize(corpus_);
}

}  // namespace ulpfuzz::model
