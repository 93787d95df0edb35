#include "engine/learn/learner.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/learn/generalise.h"
#include "engine/learn/guesses.h"
#include "engine/learn/repair.h"

namespace ulpfuzz {
namespace {

constexpr std::size_t kMostForms = 3;
constexpr std::size_t kMostTriedExamples = 40;
constexpr std::size_t kMostRepairs = 3;

// The API's own come first. Among those of one form, the first with no size of 1, which would hide what it is
// tied to.
std::vector<Sketch> examples_for(const Surveyed& api) {
  std::vector<std::pair<std::array<std::int64_t, 3>, Sketch>> ranked;
  for (const Example& example : *api.examples) {
    Sketch sketch = example.sketch;
    const bool is_other = std::exchange(sketch.api, api.api) != api.api;
    const Sites sites = sites_of(sketch);
    const auto is_one = [](const Term* size) { return size->constant.integer() == 1; };
    const bool is_flat =
        std::any_of(sites.terms.begin(), sites.terms.begin() + std::int64_t(sites.size_count), is_one) ||
        sites.size_count == 0;
    const std::int64_t elements = elements_of(sketch);
    if (sketch.applied.empty() == api.applied.empty())
      ranked.emplace_back(std::array<std::int64_t, 3>{is_other, is_flat, elements}, std::move(sketch));
  }
  std::ranges::stable_sort(ranked, {}, [](const auto& each) { return each.first; });
  std::vector<Sketch> examples;
  std::map<std::string, int> seen;
  for (auto& [rank, sketch] : ranked) {
    if (examples.size() < kMostTriedExamples && seen[form_of(sketch)]++ < 3)
      examples.push_back(std::move(sketch));
  }
  return examples;
}

class Selection {
 public:
  explicit Selection(Lab& lab) : lab_(lab) {}

  void consider(Sketch sketch) {
    Outcome outcome = lab_.run(sketch);
    // The one fact about values that an example's range does not hold.
    if (SketchTensor* matrix = outcome ? nullptr : first_square(sketch)) {
      matrix->values = SketchTensor::Values::kDefinite;
      if (Outcome again = lab_.run(sketch)) outcome = std::move(again);
      if (!outcome) matrix->values = SketchTensor::Values::kAsInExample;
    }
    if (!outcome) return refused.push_back({std::move(sketch), outcome.message});
    news_[form_of(sketch)] += outcome.news;
    accepted.push_back(std::move(sketch));
  }

  // The first is the API's most ordinary call.
  [[nodiscard]] std::vector<Sketch> forms() const {
    std::vector<Sketch> forms;
    std::set<std::string> seen;
    for (const Sketch& each : accepted) {
      if (seen.insert(form_of(each)).second) forms.push_back(each);
    }
    if (forms.empty()) return forms;
    std::stable_sort(forms.begin() + 1, forms.end(), [&](const Sketch& a, const Sketch& b) {
      return std::pair(news_.at(form_of(a)), a.arguments.size()) >
             std::pair(news_.at(form_of(b)), b.arguments.size());
    });
    // Another rank alone is worth a form only where it took another path.
    seen.clear();
    std::erase_if(forms, [&](const Sketch& each) {
      return !seen.insert(form_of(each, false)).second && news_.at(form_of(each)) == 0;
    });
    forms.resize(std::min(forms.size(), kMostForms));
    return forms;
  }

  std::vector<Sketch> accepted;
  std::vector<std::pair<Sketch, std::string>> refused;

 private:
  static SketchTensor* first_square(Sketch& sketch) {
    for (SketchTensor* tensor : sketch.tensors()) {
      const std::vector<Term>& shape = tensor->shape;
      if (is_inexact(tensor->dtype) && shape.size() > 1 &&
          shape.back().constant == shape[shape.size() - 2].constant)
        return tensor;
    }
    return nullptr;
  }

  Lab& lab_;
  std::map<std::string, std::size_t> news_;
};

}  // namespace

Lesson learn_api(const Surveyed& api, Lab& lab) {
  Lesson lesson{{}, "has no signature or example that can be drawn"};
  Selection selection(lab);
  for (Sketch& example : examples_for(api)) selection.consider(std::move(example));
  if (selection.accepted.empty()) {
    // A call that was made up from a definition is as good a start for repairs as a guess.
    if (api.source() != "signature") selection.refused.clear();
    for (Sketch& guess : guesses_of(api)) {
      if (selection.accepted.size() < std::max<std::size_t>(api.signatures.size(), 1))
        selection.consider(std::move(guess));
    }
  }
  selection.refused.resize(std::min(selection.refused.size(), kMostRepairs));
  bool is_first = true;
  for (auto& [sketch, message] : std::vector(selection.refused)) {
    if (!selection.accepted.empty()) break;
    // Repairs wander, so the first complaint says the most.
    if (std::exchange(is_first, false)) lesson.refusal = message;
    if (std::optional<Sketch> mended = repaired(sketch, message, lab)) selection.consider(std::move(*mended));
  }
  if (selection.accepted.empty() && !api.applied.empty()) {
    // A layer whose input cannot be drawn can still be made.
    Surveyed making = api;
    making.applied.clear();
    lesson.descriptions = learn_api(making, lab).descriptions;
    return lesson;
  }
  std::string name = api.api.substr(api.api.find('.') + 1);
  std::ranges::replace(name, '.', '_');
  for (Sketch& form : selection.forms()) {
    generalise(form, api, selection.accepted, lab);
    lesson.descriptions.push_back(
        description_of(form, fmt::format("{}_form{}", name, lesson.descriptions.size() + 1), lab.dialect()));
  }
  return lesson;
}

}  // namespace ulpfuzz
