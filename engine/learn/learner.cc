#include "engine/learn/learner.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/learn/generalise.h"
#include "engine/learn/repair.h"

namespace ulpfuzz {
namespace {

constexpr std::size_t kMostForms = 3;
constexpr std::size_t kMostTriedExamples = 40;
constexpr std::size_t kMostRepairs = 3;
// Equal sizes satisfy most shape constraints. The learner then finds which equalities are needed.
constexpr std::int64_t kGuessedSize = 2;
constexpr std::size_t kMostSignatures = 4;

bool is_named_like(const Parameter& parameter, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(
      words, [&](std::string_view word) { return parameter.name.find(word) != std::string::npos; });
}

CandidateArgument guessed_tensor(const Parameter& parameter, std::int64_t rank) {
  CandidateTensor tensor{DType::kFloat32, std::vector(rank, Term{{kGuessedSize}}), 0.25, 0.75};
  if (is_named_like(parameter, {"index", "indices", "offset"})) tensor = {DType::kInt64, tensor.shape, 0, 1};
  if (is_named_like(parameter, {"mask", "condition"})) tensor = {DType::kBool, tensor.shape, 0, 1};
  return {.tensor = tensor};
}

CandidateArgument guessed_integer(const Parameter& parameter) {
  if (is_named_like(parameter, {"stride", "dilation", "kernel", "group", "step", "factor"}))
    return {.term = {{std::int64_t{1}}}};
  const bool is_size =
      is_named_like(parameter, {"size", "shape", "features", "channels", "length", "num", "_dim"});
  return {.term = {{is_size ? kGuessedSize : std::int64_t{0}}}};
}

// Returns nothing if the parameter's kind cannot be generated.
std::optional<CandidateArgument> guessed(const Parameter& parameter, std::int64_t rank) {
  const auto repeated = [&](const CandidateArgument& item, std::int64_t count) {
    return CandidateArgument{.items = std::vector(parameter.length > 0 ? parameter.length : count, item)};
  };
  const std::string& kind = parameter.kind;
  if (kind == "tensor") return guessed_tensor(parameter, rank);
  if (kind == "tensors") return repeated(guessed_tensor(parameter, rank), 2);
  if (kind == "integer") return guessed_integer(parameter);
  if (kind == "integers") {
    const bool is_whole =
        is_named_like(parameter, {"size", "shape"}) && !is_named_like(parameter, {"kernel"});
    return repeated(guessed_integer(parameter), is_whole ? rank : std::max<std::int64_t>(rank - 2, 1));
  }
  if (kind == "flags") return repeated({.term = {{true}}}, 2);
  if (kind == "flag") return CandidateArgument{.term = {{false}}};
  if (kind == "number") return CandidateArgument{.term = {{0.5}}};
  if (kind == "dtype") return CandidateArgument{.term = {{DType::kFloat32}}};
  if (kind == "device") return CandidateArgument{.term = {{TargetDevice{}}}};
  return std::nullopt;
}

std::vector<CandidateArgument> guessed_arguments(const std::vector<Parameter>& parameters,
                                                 std::int64_t rank) {
  std::vector<CandidateArgument> arguments;
  for (const Parameter& parameter : parameters) {
    if (parameter.is_optional) continue;
    // A parameter whose kind cannot be generated gets None, the only value that it might accept.
    arguments.push_back(guessed(parameter, rank).value_or(CandidateArgument{}));
    if (parameter.is_named) arguments.back().keyword = parameter.name;
  }
  return arguments;
}

// Each guess passes the parameters that have no default. The guesses try tensors of several ranks.
std::vector<Candidate> guesses_of(const Surveyed& api) {
  std::vector<Candidate> guesses;
  for (const std::int64_t rank : {2, 4, 3, 1, 5}) {
    for (std::size_t i = 0; i < std::min(api.signatures.size(), kMostSignatures); ++i)
      guesses.push_back(
          {api.api, guessed_arguments(api.signatures[i], rank), guessed_arguments(api.applied, rank)});
    for (std::size_t count = 1; api.signatures.empty() && count <= 2; ++count)
      guesses.push_back({api.api, std::vector(count, guessed_tensor({}, rank))});
  }
  return guesses;
}

// Tries each optional parameter as a keyword. The library refuses one that is already passed by position.
void add_keywords(Candidate& candidate, const Surveyed& api, Prober& prober) {
  std::set<std::string> tried;
  for (const CandidateArgument& each : candidate.arguments) tried.insert(each.keyword);
  const std::size_t by_position = std::ranges::count(candidate.arguments, "", &CandidateArgument::keyword);
  for (const std::vector<Parameter>& signature : api.signatures) {
    for (std::size_t i = by_position; i < signature.size(); ++i) {
      const Parameter& parameter = signature[i];
      if (!parameter.is_optional || !tried.insert(parameter.name).second) continue;
      const std::optional<CandidateArgument> argument = guessed(parameter, 1);
      // A tensor argument already decides the dtype and the device. Calls with `out` are separate forms.
      const bool is_implied =
          (parameter.kind == "dtype" || parameter.kind == "device") && !candidate.tensors().empty();
      if (!argument || is_implied || parameter.name == "out" || parameter.name == "pin_memory") continue;
      candidate.arguments.emplace_back(*argument).keyword = parameter.name;
      if (!prober.run(candidate)) candidate.arguments.pop_back();
    }
  }
}

// Picks a few examples of each form. It prefers the API's own examples, and those with no size of 1, which
// would hide which other sizes must match it.
std::vector<Candidate> examples_for(const Surveyed& api) {
  std::vector<std::pair<std::array<std::int64_t, 3>, Candidate>> ranked;
  for (const Example& example : *api.examples) {
    Candidate candidate = example.candidate;
    const bool is_other = std::exchange(candidate.api, api.api) != api.api;
    const Sites sites = sites_of(candidate);
    const auto is_one = [](const Term* size) { return size->constant.integer() == 1; };
    const bool is_flat =
        std::any_of(sites.terms.begin(), sites.terms.begin() + std::int64_t(sites.size_count), is_one) ||
        sites.size_count == 0;
    const std::int64_t elements = elements_of(candidate);
    if (candidate.applied.empty() == api.applied.empty())
      ranked.emplace_back(std::array<std::int64_t, 3>{is_other, is_flat, elements}, std::move(candidate));
  }
  std::ranges::stable_sort(ranked, {}, [](const auto& each) { return each.first; });
  std::vector<Candidate> examples;
  std::map<std::string, int> seen;
  for (auto& [rank, candidate] : ranked) {
    if (examples.size() < kMostTriedExamples && seen[form_of(candidate)]++ < 3)
      examples.push_back(std::move(candidate));
  }
  return examples;
}

class Selection {
 public:
  explicit Selection(Prober& prober) : prober_(prober) {}

  void consider(Candidate candidate) {
    ProbeResult outcome = prober_.run(candidate);
    // A matrix may have to be positive definite, which the example's range of values does not show.
    if (CandidateTensor* matrix = outcome ? nullptr : first_square(candidate)) {
      matrix->values = CandidateTensor::Values::kDefinite;
      if (ProbeResult again = prober_.run(candidate)) outcome = std::move(again);
      if (!outcome) matrix->values = CandidateTensor::Values::kAsInExample;
    }
    if (!outcome) return refused.push_back({std::move(candidate), outcome.message});
    new_features_[form_of(candidate)] += outcome.new_features;
    accepted.push_back(std::move(candidate));
  }

  // The first form returned is the API's most ordinary call.
  [[nodiscard]] std::vector<Candidate> forms() const {
    std::vector<Candidate> forms;
    std::set<std::string> seen;
    for (const Candidate& each : accepted) {
      if (seen.insert(form_of(each)).second) forms.push_back(each);
    }
    if (forms.empty()) return forms;
    std::stable_sort(forms.begin() + 1, forms.end(), [&](const Candidate& a, const Candidate& b) {
      return std::pair(new_features_.at(form_of(a)), a.arguments.size()) >
             std::pair(new_features_.at(form_of(b)), b.arguments.size());
    });
    // A form that differs only in rank is kept only if it reached new code.
    seen.clear();
    std::erase_if(forms, [&](const Candidate& each) {
      return !seen.insert(form_of(each, false)).second && new_features_.at(form_of(each)) == 0;
    });
    forms.resize(std::min(forms.size(), kMostForms));
    return forms;
  }

  std::vector<Candidate> accepted;
  std::vector<std::pair<Candidate, std::string>> refused;

 private:
  static CandidateTensor* first_square(Candidate& candidate) {
    for (CandidateTensor* tensor : candidate.tensors()) {
      const std::vector<Term>& shape = tensor->shape;
      if (is_inexact(tensor->dtype) && shape.size() > 1 &&
          shape.back().constant == shape[shape.size() - 2].constant)
        return tensor;
    }
    return nullptr;
  }

  Prober& prober_;
  std::map<std::string, std::size_t> new_features_;
};

}  // namespace

Inference learn_api(const Surveyed& api, Prober& prober) {
  Inference inference{{}, "has no signature or example that can be drawn"};
  Selection selection(prober);
  for (Candidate& example : examples_for(api)) selection.consider(std::move(example));
  if (selection.accepted.empty()) {
    // Of the refused examples, only those that were generated from a definition are repaired, like guesses.
    if (api.source() != "signature") selection.refused.clear();
    for (Candidate& guess : guesses_of(api)) {
      if (selection.accepted.size() < std::max<std::size_t>(api.signatures.size(), 1))
        selection.consider(std::move(guess));
    }
  }
  selection.refused.resize(std::min(selection.refused.size(), kMostRepairs));
  // Repairs drift from the original call, so the first error message is the most informative.
  if (selection.accepted.empty() && !selection.refused.empty())
    inference.refusal = selection.refused[0].second;
  for (auto& [candidate, message] : std::vector(selection.refused)) {
    if (!selection.accepted.empty()) break;
    if (std::optional<Candidate> fixed = repaired(candidate, message, prober))
      selection.consider(std::move(*fixed));
  }
  if (selection.accepted.empty() && !api.applied.empty()) {
    // A layer whose input cannot be drawn can still be constructed.
    Surveyed making = api;
    making.applied.clear();
    inference.descriptions = learn_api(making, prober).descriptions;
    return inference;
  }
  std::string name = api.api.substr(api.api.find('.') + 1);
  std::ranges::replace(name, '.', '_');
  for (Candidate& form : selection.forms()) {
    add_keywords(form, api, prober);
    generalise(form, selection.accepted, prober);
    inference.descriptions.push_back(description_of(
        form, fmt::format("{}_form{}", name, inference.descriptions.size() + 1), prober.dialect()));
  }
  return inference;
}

}  // namespace ulpfuzz
