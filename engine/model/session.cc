#include "engine/model/session.h"

#include <fmt/format.h>

#include "core/base/error.h"
#include "core/base/interrupt.h"
#include "engine/results/outcome.h"

namespace ulpfuzz::model {
namespace {

// A form that has raised this often, and never returned, is taken to be refused.
constexpr std::int64_t kTriesOfForm = 24;

std::string refusal_text(const Ending& ending) {
  if (ending.how == Ending::How::kKilled) return "ended its worker with " + ending.message;
  return ending.how == Ending::How::kHung
             ? ending.message
             : "raised " + ending.message.substr(0, ending.message.find_last_not_of('.') + 1);
}

}  // namespace

InputSpace space_of(const ModelPlan& plan) {
  Random random(plan.seed);
  InputSpace space(plan.arguments, plan.ranges, plan.images, random);
  std::vector<std::string> known = {kWeights, "none"};
  for (const Slot& slot : space.forms().front().slots) {
    if (!slot.is_whole()) known.push_back(slot.name);
  }
  for (const std::string& name : plan.gradients_of.value_or(std::vector<std::string>{})) {
    if (std::ranges::count(known, name) == 0)
      throw UserError(fmt::format("--grad-of: --args has no float tensor '{}'; {}", one_line(name, 60),
                                  suggestion(name, known)));
  }
  return space;
}

DType dtype_of(const Input& input) {
  const std::vector<Slot>& slots = input.form->slots;
  const auto real = std::ranges::find(slots, false, &Slot::is_whole);
  return (real == slots.end() ? slots.front() : *real).dtype;
}

Session::Session(const ModelPlan& plan, const TargetPool& pool, const Dialect& dialect, Watcher watch)
    : plan(plan), pool(pool), dialect(dialect), results{plan.seed, pool.targets()}, watch_(std::move(watch)) {
  for (std::size_t i = 0; i < results.targets.size(); ++i) workers.emplace_back(pool, i, subject);
  facts = workers.front().facts();
  // Weights that no seed decides differ even in a new worker of the first target, so a copy is kept.
  if (workers.size() > 1) subject.weights = workers.front().weights();
  subject.digest = workers.size() > 1 ? facts.digest : "";
  if (plan.examples) {
    const std::vector<Tensor> tensors = workers.front().examples(*plan.examples);
    const std::size_t each = space.forms().front().slots.size();
    if (tensors.empty()) throw UserError("--examples: there is no example; give a list of inputs");
    for (std::size_t i = 0; i + each <= tensors.size(); i += each)
      space.add_example(std::span(tensors).subspan(i, each));
  }
  choose_gradients();
  ModelSearchResults& model = results.model.emplace();
  model = {plan.model.function, space.descriptions()};
  for (const Steer each : plan.steering)
    model.feedback.emplace_back(kSteerNames[static_cast<std::size_t>(each)]);
}

void Session::choose_gradients() {
  subject.gradients_of = plan.gradients_of.value_or(std::vector<std::string>{kWeights});
  std::erase(subject.gradients_of, "none");
  const auto is_of_weight = [](const Fault& each) { return !each.weight.empty(); };
  if (plan.gradients_of || std::ranges::any_of(facts.faults, is_of_weight)) return;
  guesses_gradients = true;
  for (const Slot& slot : space.forms().front().slots) {
    if (!slot.is_whole()) subject.gradients_of.push_back(slot.name);
  }
  // A function that leaves the library, as for NumPy, takes no input that needs a gradient.
  const auto returns = [&](const Form& form) {
    return workers.front().run({uniform_input(form, random)}).how == Ending::How::kReturned;
  };
  if (std::ranges::none_of(space.forms(), returns)) subject.gradients_of = {kWeights};
}

bool Session::is_spent() {
  results.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  results.was_interrupted = interrupted();
  watch_(results, false);
  return results.was_interrupted || (plan.seconds && results.seconds >= *plan.seconds) ||
         (plan.calls && results.totals.calls >= *plan.calls) || has_enough_findings();
}

bool Session::has_enough_findings() const {
  const auto is_serious = [](const Finding& each) { return each.rank != Rank::kSuspect; };
  return plan.most_findings && std::ranges::count_if(results.findings, is_serious) >= *plan.most_findings;
}

void Session::count(std::size_t target, const Input& input, const Ending& ending) {
  const int is_valid = ending.has_results() ? 1 : 0;
  const int is_judged = ending.floats > 0 ? is_valid : 0;
  const Tally one{
      .calls = 1, .valid = is_valid, .judged = is_judged, .derivatives = ending.gradients > 0 ? 1 : 0};
  results.totals += one;
  ApiTally& api = results.apis[plan.model.api()];
  api.tally += one;
  api.source = "model";
  std::vector<Cell>& cells = results.cells[{plan.model.function, dtype_of(input)}];
  cells.resize(results.targets.size());
  const std::string refusal = ending.how == Ending::How::kReturned ? "" : refusal_text(ending);
  cells[target] += {1, is_valid, is_judged, ending.is_finite() ? 0 : 1, 0, refusal};
  if (api.refusal == kNotReached && is_valid == 0) api.refusal = refusal;
  FormCounts& counts = forms_[{target, input.form}];
  ++counts.runs;
  counts.forward += is_valid;
  counts.whole += ending.how == Ending::How::kReturned ? 1 : 0;
  if (counts.refusal.empty()) counts.refusal = refusal;
}

bool Session::has_returned(std::size_t target, const Form* form, bool with_backward) const {
  const auto counts = forms_.find({target, form});
  return counts != forms_.end() && (with_backward ? counts->second.whole : counts->second.forward) > 0;
}

const Form& Session::draw_form(std::size_t target) {
  std::vector<double> weights;
  for (const Form& form : space.forms()) {
    const FormCounts& counts = forms_[{target, &form}];
    weights.push_back(counts.forward > 0 || counts.runs < kTriesOfForm ? 1 : 1e-6);
  }
  return space.forms()[random.weighted(weights)];
}

void Session::add(Finding finding) {
  finding.found_at = std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  finding.apis = {plan.model.api()};
  finding.dtypes = {finding.dtype};
  std::erase_if(results.findings, [&](const Finding& each) { return each.id == finding.id; });
  results.findings.push_back(std::move(finding));
  watch_(results, true);
}

void Session::add_unconfirmed(const std::string& name, const Finding& finding) {
  ++results.unconfirmed;
  results.add_gap({name, finding.behaviour + ", but not again in a fresh process; the model may keep state, "
                                             "or draw weights that no seed decides"});
}

void Session::add_gaps_of(std::size_t target) {
  const std::string where = workers.size() > 1 ? fmt::format(" on target #{}", target + 1) : "";
  FormCounts all;
  std::vector<const Form*> refused;
  for (const Form& form : space.forms()) {
    const FormCounts& counts = forms_[{target, &form}];
    if (counts.runs > 0 && counts.forward == 0) refused.push_back(&form);
    if (counts.forward == 0) continue;
    all = {all.runs + counts.runs, all.forward + counts.forward, all.whole + counts.whole,
           all.refusal.empty() ? counts.refusal : all.refusal};
  }
  // The run as a whole has a gap for a target on which nothing returned.
  if (all.runs == 0) return;
  if (!refused.empty()) {
    const Form& form = *refused.front();
    const std::string text =
        fmt::format("no run returned{} for {} of {} choices of sizes and dtype; with {} {} the model {}",
                    where, refused.size(), space.forms().size(), sizes_text(form), name_of(dtype_of({&form})),
                    forms_[{target, &form}].refusal);
    if (2 * refused.size() <= space.forms().size()) results.model->notes.push_back(text);
    if (2 * refused.size() > space.forms().size())
      results.add_gap({"sizes", text + "; state its limits with --args or --size", std::ssize(refused)});
  }
  if (2 * all.forward < all.runs)
    results.add_gap(
        {plan.model.function,
         fmt::format("most runs{} did not return, and the first {}; narrow the inputs with --range", where,
                     all.refusal),
         all.runs - all.forward});
  if (2 * all.whole < all.forward)
    results.add_gap(
        {"gradient",
         fmt::format("the backward pass{} {}; mend it, or give --grad-of none", where, all.refusal),
         all.forward - all.whole});
}

void Session::close() {
  for (std::size_t i = 0; i < workers.size(); ++i) add_gaps_of(i);
  if (results.totals.derivatives > 0) results.model->gradients_of = subject.gradients_of;
  if (guesses_gradients && results.model->gradients_of.size() > 1)
    std::erase(results.model->gradients_of, kWeights);
  if (results.totals.valid == 0) return;
  if (plan.gradients_of && !subject.gradients_of.empty() && results.totals.derivatives == 0)
    results.add_gap({"gradient", "no gradient that --grad-of names reached the model's results"});
  if (results.totals.judged == 0)
    results.add_gap(
        {kAllResults, "the model returns no float, so a NaN in it cannot show; return its scores too"});
}

}  // namespace ulpfuzz::model
