#include "engine/programs/shrink.h"

#include "core/base/time_limit.h"
#include "engine/triage/compiled_finding.h"

namespace ulpfuzz::programs {
namespace {

// A bisection of thirty steps from both ends takes ten tries, and most failures need under twenty in all.
constexpr int kMostTries = 48;
// A tensor of more elements is worth a compilation to make smaller.
constexpr std::int64_t kLongestReadable = 24;

// Returns the number that follows `start` in a place, as in "result[2]".
std::optional<std::size_t> number_in(const std::string& place, std::string_view start) {
  if (!place.starts_with(start)) return std::nullopt;
  return std::strtoul(place.c_str() + start.size(), nullptr, 10);
}

class Shrinker {
 public:
  Shrinker(Miscompilation failure, Runner& runner) : best_(std::move(failure)), runner_(runner) {}

  Shrunk run() {
    Listing with_own_steps;
    try {
      drop_settings();
      blame_stage();
      if (!isolate_first_wrong_step()) bisect();
      drop_steps();
      drop_results();
      drop_settings();
      if (best_.verdict.site.empty()) blame_stage();
      with_own_steps = listing();
      make_steps_plain();
      shrink_sizes();
      simplify_arguments();
    } catch (const Interrupted&) {
      tries_ = kMostTries;
    }
    if (with_own_steps.lines.empty()) with_own_steps = listing();
    return {std::move(best_), std::move(with_own_steps), tries_ < kMostTries};
  }

 private:
  [[nodiscard]] const Listing& listing() const { return best_.listing; }

  // Keeps the candidate if it is valid, and fails as the best does. `kept` are variables to prune nothing
  // from.
  bool accept(Listing candidate, const Stage* stage = nullptr, bool keeps_writes = true,
              const std::vector<Variable>& kept = {}) {
    if (is_short_of_time()) tries_ = kMostTries;
    const std::optional<Forms> forms =
        tries_ < kMostTries ? runner_.forms_of(candidate, candidate.calls.back()) : std::nullopt;
    if (!forms) return false;
    prune(candidate, *forms, keeps_writes, kept);
    if (stage == nullptr) stage = best_.stage;
    if (candidate.steps().empty() || !tried_.insert(key_of(candidate, *stage)).second) return false;
    ++tries_;
    const Trial trial = runner_.run(candidate, *stage);
    if (!trial.failing_call || !is_like(trial.failure, best_.verdict)) return false;
    candidate.calls.resize(*trial.failing_call + 1);
    best_ = {std::move(candidate), stage, trial.failure};
    return true;
  }

  static std::string key_of(const Listing& listing, const Stage& stage) {
    std::string key = stage.name + listing.context + listing.options + (listing.takes_gradients ? "g" : "");
    for (const Line& line : listing.lines) key += (line.is_inside ? ";" : ",") + line.text;
    for (const Variable each : listing.results) key += name_of_variable(each);
    for (const Source& each : listing.sources) key += each.literal ? "l" : "s";
    for (const Call& call : listing.calls) {
      key += std::to_string(call.salt + call.scalar_salt + call.changes.size());
      for (const auto& [from, to] : call.sizes) key += ':' + std::to_string(to);
    }
    return key;
  }

  bool accept_edit(const std::function<void(Listing&)>& edit) {
    Listing candidate = listing();
    edit(candidate);
    mend(candidate);
    return accept(std::move(candidate));
  }

  void blame_stage() {
    for (const Stage& stage : runner_.rules().stages) {
      if (&stage == best_.stage || accept(listing(), &stage)) return;
    }
  }

  void drop_settings() {
    const auto edit_if = [&](bool applies, const std::function<void(Listing&)>& edit) {
      Listing candidate = listing();
      if (applies) edit(candidate);
      return applies && accept(std::move(candidate));
    };
    edit_if(listing().calls.size() > 1, [](Listing& each) { each.calls = {each.calls.back()}; }) ||
        edit_if(listing().calls.size() > 2, [](Listing& each) {
          each.calls = {each.calls.front(), each.calls.back()};
        });
    edit_if(listing().takes_gradients && !best_.verdict.is_of_gradient,
            [](Listing& each) { each.takes_gradients = false; });
    // The rest are cheaper to try on a short program.
    if (listing().steps().size() > 6) return;
    const std::string& plainest = runner_.rules().options.front();
    edit_if(listing().options != plainest, [&](Listing& each) { each.options = plainest; });
    edit_if(!listing().context.empty(), [](Listing& each) { each.context.clear(); });
    edit_if(!listing().calls.back().changes.empty(),
            [](Listing& each) { each.calls.back().changes.clear(); });
  }

  [[nodiscard]] std::optional<Variable> wrong_result() const {
    const auto number =
        number_in(best_.verdict.place, listing().takes_gradients ? "result['outputs'][" : "result[");
    return number && *number < listing().results.size() ? std::optional(listing().results[*number])
                                                        : std::nullopt;
  }

  // Keeps only what leads to the wrong result or argument.
  void slice() {
    Listing candidate = listing();
    const std::optional<std::size_t> argument = number_in(best_.verdict.place, "args[");
    if (const std::optional<Variable> result = wrong_result();
        result && best_.verdict.symptom != Symptom::kAliasing) {
      candidate.results = {*result};
      accept(std::move(candidate), nullptr, false);
    } else if (argument) {
      candidate.results.clear();
      accept(std::move(candidate), nullptr, false, {listing().parameters().at(*argument)});
    }
  }

  // Most faults are in one step. Returning every value shows which, and then it is tried alone.
  bool isolate_first_wrong_step() {
    if (!wrong_result()) slice();
    if (!wrong_result()) return false;
    const Miscompilation whole = best_;
    Listing exposed = listing();
    exposed.results.clear();
    for (const std::size_t i : exposed.steps()) {
      if (exposed.lines[i].sets) exposed.results.push_back(*exposed.lines[i].sets);
    }
    if (accept(std::move(exposed)) && wrong_result()) {
      const Variable first = *wrong_result();
      Listing alone = listing();
      const auto step = std::ranges::find(alone.lines, first, &Line::sets);
      alone.lines.erase(step + 1, alone.lines.end());
      for (Line& line : alone.lines) line.is_inside = line.sets == first;
      alone.results = {first};
      if (accept(std::move(alone))) return true;
    } else {
      best_ = whole;
    }
    slice();
    return false;
  }

  // Cuts off the longest tail, and then runs the longest head uncompiled.
  void bisect() {
    for (std::size_t low = 1, high = listing().steps().size(); low < high && high > 3;) {
      const std::size_t middle = (low + high) / 2;
      if (accept_edit([&](Listing& each) { each.lines.resize(each.steps()[middle]); })) {
        high = std::min(middle, listing().steps().size());
      } else {
        low = middle + 1;
      }
    }
    const auto hoist_head = [&](std::size_t count) {
      return accept_edit([&](Listing& each) { hoist(each, 0, count); });
    };
    if (listing().steps().size() < 2 || hoist_head(listing().steps().size() - 1)) return;
    for (std::size_t most = listing().steps().size() - 2; most > 0 && listing().steps().size() > 3;) {
      const std::size_t count = (most + 1) / 2;
      most = hoist_head(count) ? most - count : count - 1;
      most = std::min(most, listing().steps().size() - 1);
    }
  }

  // Moves `count` steps out of the function. They are then no results.
  static void hoist(Listing& listing, std::size_t first, std::size_t count) {
    const std::vector<std::size_t> steps = listing.steps();
    for (const std::size_t i : std::span(steps).subspan(first, count)) {
      listing.lines[i].is_inside = false;
      if (listing.lines[i].sets) std::erase(listing.results, *listing.lines[i].sets);
    }
  }

  bool drop_step(std::size_t step) {
    const std::size_t at = listing().steps()[step];
    const Line line = listing().lines[at];
    const std::vector<Variable> reads = line.reads();
    const auto erase = [&](Listing& each) {
      each.lines.erase(each.lines.begin() + static_cast<std::ptrdiff_t>(at));
    };
    const bool is_read = line.sets && std::ranges::count(listing().unread(), *line.sets) == 0;
    if (!is_read) return accept_edit(erase);
    const std::vector<Variable> parameters = listing().parameters();
    if (std::ranges::all_of(reads, [&](Variable each) { return std::ranges::count(parameters, each) > 0; }))
      return accept_edit([&](Listing& each) { hoist(each, step, 1); });
    // The step's readers take its first operand instead.
    return accept_edit([&](Listing& each) {
      erase(each);
      for (Line& later : each.lines)
        later.text = renamed(later.text, [&](Variable old) {
          return name_of_variable(old == line.sets ? reads.front() : old);
        });
    });
  }

  void drop_steps() {
    for (bool has_dropped = true; has_dropped;) {
      has_dropped = false;
      for (std::size_t step = 0; step < listing().steps().size() && listing().steps().size() > 1;) {
        if (drop_step(step)) {
          has_dropped = step > 0 || has_dropped;
        } else {
          ++step;
        }
      }
    }
  }

  void drop_results() {
    if (listing().results.size() > 1) slice();
    for (std::size_t i = listing().results.size(); i-- > 0 && listing().results.size() > 1;) {
      Listing candidate = listing();
      if (i >= candidate.results.size() || candidate.results[i] == wrong_result()) continue;
      candidate.results.erase(candidate.results.begin() + static_cast<std::ptrdiff_t>(i));
      accept(std::move(candidate));
    }
  }

  // Where any view or any write would do, the plainest stands for all, so that one cause has one name.
  void make_steps_plain() {
    if (listing().steps().size() < 2 || !best_.verdict.site.empty()) return;
    for (std::size_t step = 0; step < listing().steps().size(); ++step) {
      const Line& line = listing().lines[listing().steps()[step]];
      const std::string kind = !line.sets ? "write" : (line.group == "view" ? "view" : "step");
      if (line.reads().empty()) continue;
      const std::string text =
          runner_.rules().spell("plain-" + kind, {{"x", name_of_variable(line.reads().front())}});
      Listing candidate = listing();
      Line& plain = candidate.lines[candidate.steps()[step]];
      plain.name = kind;
      plain.text = (line.sets ? name_of_variable(*line.sets) + " = " : "") + text;
      if (!text.empty()) accept(std::move(candidate));
    }
  }

  // Sizes that were equal stay equal, and the others stay apart and in order.
  void shrink_sizes() {
    if (listing().calls.size() > 1) return;
    std::set<std::int64_t> sizes;
    std::int64_t largest = 0;
    for (const Source& each : listing().sources) {
      if (!each.literal) sizes.insert(each.shape.begin(), each.shape.end());
      if (!each.literal) largest = std::max(largest, element_count(each.shape));
    }
    Listing candidate = listing();
    std::int64_t next = 2;
    for (const std::int64_t size : sizes) candidate.calls.back().sizes[size] = size > 1 ? next++ : size;
    if (largest > kLongestReadable) accept(std::move(candidate));
  }

  // Replaces the lines that make the arguments by their values.
  void simplify_arguments() {
    if (listing().calls.size() > 1 || listing().lines.size() == listing().steps().size()) return;
    const std::map<Variable, Tensor> arguments = runner_.arguments_of(listing(), listing().calls.back());
    const auto as_literals = [&](std::optional<Variable> only) {
      Listing candidate = listing();
      for (const auto& [variable, tensor] : arguments) {
        if (only.value_or(variable) != variable) continue;
        const auto sets_it = [&, wanted = variable](const Line& line) {
          return !line.is_inside && line.sets == wanted;
        };
        if (std::erase_if(candidate.lines, sets_it) == 0) continue;
        candidate.sources.push_back({.variable = variable,
                                     .dtype = tensor.dtype,
                                     .shape = tensor.shape,
                                     .needs_gradient = kind_of(tensor.dtype) == Kind::kReal,
                                     .literal = std::make_shared<const Tensor>(tensor)});
      }
      if (!only)
        std::erase_if(candidate.lines, [](const Line& line) { return !line.is_inside && !line.sets; });
      return candidate.sources.size() > listing().sources.size() && accept(std::move(candidate));
    };
    if (as_literals(std::nullopt) || listing().lines.size() < listing().steps().size() + 4) return;
    for (const auto& [variable, tensor] : arguments) as_literals(variable);
  }

  Miscompilation best_;
  Runner& runner_;
  int tries_ = 0;
  std::set<std::string> tried_;
};

}  // namespace

Shrunk shrink(Miscompilation failure, Runner& runner) { return Shrinker(std::move(failure), runner).run(); }

}  // namespace ulpfuzz::programs
