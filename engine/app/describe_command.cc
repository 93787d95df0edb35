#include <fmt/format.h>

#include "engine/app/commands.h"
#include "engine/app/workbench.h"
#include "engine/call/error.h"
#include "engine/call/interrupt.h"
#include "engine/call/text.h"
#include "engine/report/terminal.h"
#include "engine/search/scheduler.h"
#include "engine/triage/explain.h"

namespace ulpfuzz {
namespace {

constexpr std::int64_t kDefaultTrials = 400;
constexpr std::size_t kSamples = 2;

// What a run of one op's cases says about its description.
struct Survey {
  Tally tally;
  std::vector<std::string> samples;
  Wide worst_ratio = 0;
  std::map<std::string, int> refusals;
  std::map<std::string, bool> was_accepted_by_api;
  std::int64_t failures = 0;
  // The failure with the fewest elements.
  std::string failure;
  std::int64_t failure_elements = std::numeric_limits<std::int64_t>::max();

  void take(const Trial& trial, const Exam& exam, const Dialect& dialect) {
    const std::int64_t valid_before = tally.valid;
    tally.count(exam, false);
    was_accepted_by_api[trial.binding().api] |= tally.valid > valid_before;
    failures += exam.fails() ? 1 : 0;
    if (samples.size() < kSamples) samples.push_back(call_text(trial.call, dialect.dtype_prefix));
    for (std::size_t i = 0; i < exam.judgements.size(); ++i) {
      if (const auto* raised = std::get_if<Raised>(&exam.observations[i])) ++refusals[raised->message];
      if (const auto* unsupported = std::get_if<Unsupported>(&exam.observations[i]))
        ++refusals[unsupported->message];
      worst_ratio = std::max(worst_ratio, exam.judgements[i].worst_ratio);
      for (const Verdict& verdict : exam.judgements[i].verdicts) {
        if (verdict.fit != Fit::kFail || trial.drawn.elements() >= failure_elements) continue;
        failure = fmt::format("{}, in {}", fault_words(trial, verdict),
                              call_text(trial.call, dialect.dtype_prefix));
        failure_elements = trial.drawn.elements();
      }
    }
  }

  void print(const Op& op) const {
    fmt::print("{}: {} calls, {} accepted, {} judged, worst error over bound {:.3g}\n", op.name, tally.calls,
               share_text(tally.valid, tally.calls), share_text(tally.judged, tally.judged + tally.undecided),
               static_cast<double>(worst_ratio));
    for (const std::string& sample : samples) fmt::print("  sample   {}\n", sample);
    const auto commonest = std::max_element(refusals.begin(), refusals.end(),
                                            [](const auto& a, const auto& b) { return a.second < b.second; });
    if (commonest != refusals.end())
      fmt::print("  refused  {} times: {}\n", commonest->second, commonest->first);
    for (const auto& [api, was_accepted] : was_accepted_by_api) {
      if (!was_accepted) fmt::print("  no call  of {} was accepted\n", api);
    }
    if (!failure.empty()) fmt::print("  FAILS    {}\n  failed   {} times\n", failure, failures);
    std::fflush(stdout);
  }
};

// The ops that the file describes or binds, each with the bindings to try.
std::vector<std::pair<const Op*, std::vector<const Binding*>>> ops_of(const std::string& file,
                                                                      const Workbench& workbench,
                                                                      const Catalog& catalog) {
  const std::vector<const Binding*> selected = workbench.bindings();
  std::vector<std::pair<const Op*, std::vector<const Binding*>>> ops;
  for (const Op& op : catalog.ops()) {
    const bool is_own = *op.where.file == file;
    std::vector<const Binding*> bindings;
    std::copy_if(selected.begin(), selected.end(), std::back_inserter(bindings), [&](const Binding* each) {
      return each->op == &op && (is_own || *each->spelling->where.file == file);
    });
    const bool is_bound = std::any_of(catalog.bindings().begin(), catalog.bindings().end(),
                                      [&](const Binding& each) { return each.op == &op; });
    if (!bindings.empty() || (is_own && !is_bound)) ops.emplace_back(&op, std::move(bindings));
  }
  return ops;
}

// Finds the mistakes that need no library, before one is started.
void draw_formulas(const Op& op, const Generator& generator, std::uint64_t seed) {
  Random random(seed);
  for (int i = 0; i < 100; ++i) {
    if (const std::optional<Case> drawn = generator.fresh(op, Length::kShort, random))
      build_formula(drawn->steps, drawn->tensors(), generator.dialect());
  }
}

}  // namespace

int describe_check_command(const Options& options, const std::filesystem::path& file) {
  if (std::error_code missing; std::filesystem::is_directory(file, missing))
    throw UserError(fmt::format("'{}' is a folder; name one description file", one_line(file.string())));
  Workbench workbench(options);
  const auto ops = ops_of(workbench.catalog().add_file(file), workbench, workbench.catalog());
  if (ops.empty())
    throw UserError(fmt::format("{} has no op or binding to try; add an 'op' or a 'library {}' block",
                                file.string(), workbench.catalog().dialect().library));
  const std::uint64_t seed = options.seed.value_or(1);
  for (const auto& [op, bindings] : ops) draw_formulas(*op, workbench.generator(), seed);
  if (std::any_of(ops.begin(), ops.end(), [](const auto& each) { return !each.second.empty(); }))
    workbench.start_targets();

  const std::unique_ptr<Examiner> examiner = workbench.make_examiner();
  bool has_failure = false;
  std::vector<std::string> untried;
  std::vector<std::string> unjudged;
  for (const auto& [op, bindings] : ops) {
    Scheduler scheduler(workbench.generator(), bindings, seed);
    Survey survey;
    for (std::optional<Scheduler::Ticket> ticket;
         survey.tally.calls < options.calls.value_or(kDefaultTrials) && (ticket = scheduler.next());) {
      if (interrupted()) throw Interrupted{};
      const Exam exam = examiner->examine_one(ticket->trial);
      scheduler.settle(*ticket, exam);
      survey.take(ticket->trial, exam, workbench.catalog().dialect());
      if (std::holds_alternative<TimedOut>(exam.observations.front())) break;
    }
    if (bindings.empty()) fmt::print("{}: its formula builds, but no library block binds it\n", op->name);
    if (!bindings.empty()) survey.print(*op);
    if (survey.tally.valid == 0) untried.push_back(op->name);
    if (survey.tally.judged == 0 && op->has_reference()) unjudged.push_back(op->name);
    has_failure = has_failure || !survey.failure.empty();
  }
  if (has_failure) {
    fmt::print(
        "Where a call fails, the library or the description is wrong; 'ulpfuzz fuzz --api NAME' shrinks "
        "it.\n");
    return kExitFindings;
  }
  if (!untried.empty())
    throw Unable(fmt::format("no call of {} returned; add a binding that the library accepts",
                             fmt::join(untried, ", ")));
  if (!unjudged.empty())
    throw Unable(fmt::format("nothing was judged of {}: its formula is too costly, or decides no element",
                             fmt::join(unjudged, ", ")));
  return kExitClean;
}

}  // namespace ulpfuzz
