#include "engine/report/model_text.h"

#include <fmt/format.h>

#include <numeric>

#include "engine/report/outcome_text.h"
#include "engine/report/terminal.h"
#include "engine/store/json_fields.h"

namespace ulpfuzz {
namespace {

constexpr std::size_t kMostShownPlaces = 8;
// A tensor that is further from overflow, in doublings, is not worth a line.
constexpr double kNearOverflow = 8;

std::string place_text(const ModelPlace& place) {
  return fmt::format("{}{}{}{}{}", place.is_backward ? "the backward pass of " : "", place.api,
                     place.module.empty() ? "" : " in " + place.module, place.source.empty() ? "" : ", at ",
                     place.source);
}

OrderedJson place_json(const ModelPlace& place) {
  return {{"module", place.module},
          {"source", place.source},
          {"api", place.api},
          {"pass", place.is_backward ? "backward" : "forward"}};
}

OrderedJson place_json(const PlaceErrors& errors) {
  OrderedJson json = place_json(errors.place);
  json.update({{"added", errors.added},
               {"inherited", errors.inherited},
               {"own", errors.own},
               {"step", errors.step},
               {"dtype", errors.dtype},
               {"headroom", finite_or_null(errors.headroom)}});
  return json;
}

// Returns indices into the places, with the one that adds most error first.
std::vector<std::size_t> by_added_error(const Explanation& explanation) {
  std::vector<std::size_t> order(explanation.places.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](std::size_t a, std::size_t b) {
    return explanation.places[a].added > explanation.places[b].added;
  });
  return order;
}

std::string nonfinite_text(const NonFiniteValue& value) {
  std::string text =
      fmt::format("The first {} is made by {}.\n    In run {} of that place, {} {}.\n", value.kind,
                  place_text(value.at.place), value.run, value.at.step, value.cause);
  for (const std::string& input : value.inputs) text += fmt::format("    input  {}\n", input);
  return text;
}

std::string places_text(const Explanation& explanation) {
  std::vector<std::vector<std::string>> rows = {{"ADDED", "OWN", "INHERITED", "MODULE", "PASS", "CALL"}};
  for (const std::size_t i : by_added_error(explanation)) {
    const PlaceErrors& each = explanation.places[i];
    if (rows.size() > kMostShownPlaces || each.added == 0) break;
    rows.push_back({fmt::format("{:.1e}", each.added), fmt::format("{:.1e}", each.own),
                    fmt::format("{:.1e}", each.inherited),
                    each.place.module.empty() ? "-" : each.place.module,
                    each.place.is_backward ? "backward" : "forward",
                    fmt::format("{} ({}) at {}", each.place.api, each.step, each.place.source)});
  }
  std::string text = rows.size() == 1
                         ? ""
                         : fmt::format("Relative errors against float64, at the worst of {} places:\n{}\n",
                                       count_text(std::ssize(explanation.places)), table_text(rows));
  const auto fullest = std::ranges::min_element(explanation.places, {}, &PlaceErrors::headroom);
  if (fullest != explanation.places.end() && fullest->headroom > 0 && fullest->headroom < kNearOverflow)
    text += fmt::format("Nearest to overflow: {}, at {:.3g}% of the largest {}.\n",
                        place_text(fullest->place), 100 * std::exp2(-fullest->headroom), fullest->dtype);
  return text;
}

std::string explanation_verdict(const Results& results, const Gate& gate) {
  const Explanation& explanation = results.script->explanation.value();
  if (explanation.first_nonfinite) return nonfinite_text(*explanation.first_nonfinite);
  if (outcome_of(results, gate) == RunOutcome::kIncomplete) return incomplete_text(results, gate) + '\n';
  const std::vector<std::size_t> order = by_added_error(explanation);
  if (order.empty() || explanation.places[order.front()].added == 0)
    return "Every result is finite and exact.\n";
  const PlaceErrors& worst = explanation.places[order.front()];
  return fmt::format(
      "Every result is finite. Most error, {:.2g} of a tensor's norm, is added by {}, in {}.\n", worst.added,
      worst.step, place_text(worst.place));
}

OrderedJson parting_json(const std::optional<Parting>& parting) {
  if (!parting) return {};
  OrderedJson json = place_json(parting->place);
  json.update({{"difference", finite_or_null(parting->difference)},
               {"by_rounding", finite_or_null(parting->by_rounding)}});
  return json;
}

}  // namespace

std::string explanation_text(const Results& results, const Gate& gate, const std::string& folder) {
  return fmt::format(
      "Verdict: {}\n{}{}{}{}", explanation_verdict(results, gate),
      places_text(results.script->explanation.value()), notes_text(*results.script), targets_text(results),
      folder.empty()
          ? ""
          : fmt::format("The plots and all places are in {0}/report.html and {0}/report.json.\n", folder));
}

OrderedJson explanation_json(const Explanation& explanation) {
  OrderedJson json = {{"first_nonfinite", nullptr}, {"places", OrderedJson::array()}};
  if (const auto& first = explanation.first_nonfinite) {
    json["first_nonfinite"] = place_json(first->at);
    json["first_nonfinite"].update(
        {{"kind", first->kind}, {"run", first->run}, {"cause", first->cause}, {"inputs", first->inputs}});
  }
  for (const std::size_t i : by_added_error(explanation))
    json["places"].emplace_back(place_json(explanation.places[i]))["order"] = i;
  return json;
}

std::string runs_text(const RunComparison& runs) {
  if (!runs.first)
    return fmt::format("The script succeeds on both sides, and all {} tensors are identical.\n",
                       count_text(runs.tensors));
  std::string text = fmt::format("The script succeeds on both sides. Its runs first part at {}.\n",
                                 place_text(runs.first->place));
  if (runs.unexplained) {
    text += fmt::format(
        "Rounding does not explain {}: the sides differ by {:.2g} of its norm, and rounding moves it by "
        "{:.2g}.\n",
        place_text(runs.unexplained->place), runs.unexplained->difference, runs.unexplained->by_rounding);
  } else if (runs.choice) {
    text += fmt::format(
        "Rounding explains any difference before {}. That call draws or chooses, so later values are only "
        "measured.\n",
        place_text(runs.choice->place));
  } else {
    text += "Rounding explains every difference.\n";
  }
  if (runs.outputs)
    text += fmt::format("The values that it reads, such as its loss, differ by up to {:.2g} of their norm.\n",
                        *runs.outputs);
  if (runs.weights)
    text += fmt::format("Its final weights differ by up to {:.2g} of their norm.\n", *runs.weights);
  return text;
}

OrderedJson runs_json(const RunComparison& runs) {
  return {{"tensors", runs.tensors},
          {"first", parting_json(runs.first)},
          {"unexplained", parting_json(runs.unexplained)},
          {"choice", parting_json(runs.choice)},
          {"outputs", finite_or_null(runs.outputs.value_or(kNan))},
          {"weights", finite_or_null(runs.weights.value_or(kNan))}};
}

}  // namespace ulpfuzz
