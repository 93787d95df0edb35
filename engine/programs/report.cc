#include "engine/programs/report.h"

#include <fmt/format.h>

#include "engine/triage/compiled_finding.h"

namespace ulpfuzz::programs {
namespace {

bool has_extreme_source(const Listing& listing) {
  return std::ranges::any_of(listing.sources, [&](const Source& source) {
    const Tensor tensor = values_of(source, listing.calls.back());
    for (std::int64_t i = 0; i < tensor.count() && is_inexact(tensor.dtype); ++i) {
      if (!is_ordinary(format_of(tensor.dtype), magnitude(tensor.at(i)))) return true;
    }
    return false;
  });
}

std::vector<std::string> trigger_for(const Shrunk& shrunk, const Rules& rules) {
  const Listing& listing = shrunk.smallest.listing;
  const std::vector<std::string> names = listing.step_names();
  std::vector<std::string> words = {fmt::format("{}", fmt::join(names, ", then "))};
  if (listing.lines.size() > names.size() || !listing.calls.back().changes.empty())
    words.emplace_back("on strided or shared arguments");
  if (listing.calls.size() > 1) words.push_back(fmt::format("in call {}", listing.calls.size()));
  if (listing.takes_gradients) words.emplace_back("with gradients");
  if (!listing.context.empty()) words.push_back("under " + listing.context);
  if (listing.options != rules.options.front())
    words.push_back(listing.options.empty() ? "with the default options"
                                            : "with" + listing.options.substr(1));
  if (rules.stages.size() > 1) words.push_back("first in " + shrunk.smallest.stage->name);
  if (!shrunk.is_finished) words.emplace_back("though shrinking did not finish");
  return words;
}

std::string header_for(const Finding& finding, const TargetInfo& target) {
  // Python looks for an encoding in the first two lines, so outside text starts on the third.
  return fmt::format(
      "# {}\n# Fails while the bug is present, and exits 0 once it is fixed.\n# It {}\n# Seen with {} {} on "
      "{}.\n",
      finding.id, one_line(finding.summary(), 400), target.library, one_line(target.version),
      one_line(target.device));
}

}  // namespace

std::string shared_cause_of(const Miscompilation& failure, Runner& runner) {
  const auto& [listing, stage, verdict] = failure;
  const Forms forms = runner.forms_of(listing, listing.calls.back()).value_or(Forms{});
  const std::vector<Variable> parameters = listing.parameters();
  const auto arguments_under = [&](Variable tensor) {
    return std::ranges::count_if(parameters, [&](Variable each) {
      return forms.contains(each) && forms.contains(tensor) &&
             forms.at(each).storage == forms.at(tensor).storage;
    });
  };
  // A compiler merges arguments that share memory into one base, and must rebuild their views from it.
  if (listing.calls.size() == 1 &&
      std::ranges::any_of(listing.results, [&](Variable each) { return arguments_under(each) > 1; }))
    return stage->name + ": a result is a view of arguments that share memory";
  const std::vector<std::size_t> steps = listing.steps();
  if (steps.size() > 1 || listing.lines[steps.front()].sets || !verdict.element ||
      listing.lines[steps.front()].reads().empty())
    return "";
  const std::map<Variable, Tensor> before = runner.arguments_of(listing, listing.calls.back());
  const auto target = before.find(listing.lines[steps.front()].reads().front());
  const bool is_lost = target != before.end() && target->second.shape.empty() &&
                       identical(target->second.at(0), verdict.element->observed);
  return is_lost ? fmt::format("{}: a write to one {} is lost", stage->name, name_of(target->second.dtype))
                 : "";
}

Finding describe(const Shrunk& shrunk, TargetRunner& runner) {
  const auto& [listing, stage, verdict] = shrunk.smallest;
  Finding finding = compiled_finding(verdict, listing.step_names(), stage->name);
  finding.apis = {runner.rules().spell("api")};
  finding.trigger = trigger_for(shrunk, runner.rules());
  finding.has_settled_trigger = shrunk.is_finished;
  finding.call = one_line(runner.writer().summary(listing), 1000);
  finding.arithmetic = runner.info().arithmetic;
  if (!verdict.element) finding.dtype = listing.lines[listing.steps().front()].dtype;
  finding.dtypes = {finding.dtype};
  if (std::ranges::any_of(listing.lines, [](const Line& each) { return each.is_inside && !each.sets; }))
    finding.conditions.insert("inplace");
  if (verdict.element && has_extreme_source(listing)) finding.rank = std::max(finding.rank, Rank::kEdge);
  if (finding.rank == Rank::kEdge) finding.conditions.insert("extreme");
  return finding;
}

bool add_reproducer(Finding& finding, const Miscompilation& failure, TargetRunner& runner) {
  const auto script_for = [&](const Stage& stage, const CompiledVerdict& verdict) {
    return header_for(finding, runner.info()) + runner.writer().reproducer(failure.listing, stage, verdict);
  };
  finding.reproducer = script_for(*failure.stage, failure.verdict);
  const Stage& whole = runner.rules().stages.back();
  if (failure.stage != &whole) {
    const Trial trial = runner.run(failure.listing, whole);
    if (trial.failing_call == failure.listing.calls.size() - 1 && is_like(trial.failure, failure.verdict))
      finding.reproducer = script_for(whole, trial.failure);
  }
  return runner.fails(finding.reproducer);
}

}  // namespace ulpfuzz::programs
