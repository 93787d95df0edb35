#include "engine/report/model_search_text.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/report/terminal.h"

namespace ulpfuzz {
namespace {

std::string grades_text(const ModelSearchResults& model) {
  std::vector<std::vector<std::string>> rows = {{"RESULT", "MODULE", "PLANTED FAULT"}};
  for (const GradedMutant& each : model.mutants)
    rows.push_back(
        {each.is_killed ? "killed" : "survives", each.module.empty() ? "-" : each.module, each.change});
  return fmt::format("{}\nThe tests kill {} of {} mutants. {} more changed no result, and were left out.\n\n",
                     table_text(rows), std::ranges::count(model.mutants, true, &GradedMutant::is_killed),
                     model.mutants.size(), model.inert_mutants);
}

std::string model_effort_text(const Results& results) {
  const ModelSearchResults& model = *results.model;
  if (results.totals.judged == 0) return "";
  std::string text = fmt::format(
      "Ran {} {} times in {:.0f} s with seed {}, and {} of the runs returned. Judged its results{}.\n",
      model.name, count_text(results.totals.calls), results.seconds, results.seed,
      share_text(results.totals.valid, results.totals.calls),
      model.gradients_of.empty()
          ? ", and no gradient"
          : fmt::format(" and the gradients of {}", fmt::join(model.gradients_of, ", ")));
  if (model.comparisons > 0) {
    const std::string mutants = model.compared_mutants > 0 ? fmt::format(", {} of them on mutants",
                                                                         count_text(model.compared_mutants))
                                                           : "";
    text += fmt::format(
        "Made {} comparisons of targets{}. The worst error that did not fail is {:.2g} times its bound.\n",
        count_text(model.comparisons), mutants, model.worst_ratio);
  }
  if (model.neurons > 0) {
    text += fmt::format("Neuron coverage: {} of {} ({}).\n", count_text(model.covered_neurons),
                        count_text(model.neurons), share_text(model.covered_neurons, model.neurons));
  }
  return text;
}

}  // namespace

std::string model_search_text(const Results& results, const std::string& folder) {
  const ModelSearchResults& model = *results.model;
  std::string text = (model.mutants.empty() ? "" : grades_text(model)) + findings_text(results) +
                     known_text(results) + targets_text(results);
  text += fmt::format("Inputs: {}.\n", fmt::join(model.inputs, "; "));
  if (model.mutants.empty()) text += model_effort_text(results);
  for (const Finding& each : results.findings) {
    if (each.rank == Rank::kSuspect) text += fmt::format("Suspect {}: {}.\n", each.id, each.summary());
  }
  for (const std::string& note : model.notes) text += fmt::format("Note: {}.\n", note);
  return text + folder_text(folder);
}

}  // namespace ulpfuzz
