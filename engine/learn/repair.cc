#include "engine/learn/repair.h"

#include <algorithm>
#include <charconv>

namespace ulpfuzz {
namespace {

constexpr std::size_t kMostSuggestions = 6;
constexpr int kMostNamesakes = 3;
constexpr std::int64_t kLargestSuggested = 256;
constexpr int kRepairExperiments = 60;

// The 32 of "float32" and the 2 of "2D" are no sizes.
std::vector<std::int64_t> numbers_in(const std::string& message) {
  std::vector<std::int64_t> numbers;
  const char* end = message.data() + message.size();
  for (const char* at = message.data(); at < end; ++at) {
    if (std::isdigit(static_cast<unsigned char>(*at)) == 0) continue;
    std::int64_t number = 0;
    const char* after = std::from_chars(at, end, number).ptr;
    const bool is_in_word =
        (at > message.data() && std::isalpha(static_cast<unsigned char>(at[-1])) != 0 && at[-1] != 'x') ||
        (after < end && std::toupper(static_cast<unsigned char>(*after)) == 'D');
    if (!is_in_word && number > 0 && number <= kLargestSuggested && std::ranges::count(numbers, number) == 0)
      numbers.push_back(number);
    at = after - 1;
  }
  return numbers;
}

std::string complaint_in(std::string message) {
  std::erase_if(message, [](unsigned char letter) { return std::isalpha(letter) == 0; });
  return message;
}

std::vector<Sketch> edits_of(const Sketch& sketch) {
  std::vector<Sketch> edits;
  const auto add = [&](std::size_t which, const std::function<void(SketchTensor&)>& edit) {
    edit(*edits.emplace_back(sketch).tensors()[which]);
  };
  Sketch copy = sketch;
  const std::vector<SketchTensor*> tensors = copy.tensors();
  // Later tensors are the ones that must fit the first.
  for (std::size_t i = tensors.size(); i-- > 0;) {
    const std::size_t rank = tensors[i]->shape.size();
    if (rank > 1) add(i, [](SketchTensor& each) { each.shape.resize(1); });
    if (is_inexact(tensors[i]->dtype))
      add(i, [](SketchTensor& each) { each = {DType::kInt64, each.shape, 1, 1}; });
    if (rank > 2) add(i, [](SketchTensor& each) { each.shape.pop_back(); });
    if (rank > 0) add(i, [](SketchTensor& each) { each.shape.clear(); });
    if (i == 0 && is_inexact(tensors[i]->dtype)) {
      add(i, [](SketchTensor& each) { each.dtype = DType::kComplex64; });
      add(i, [](SketchTensor& each) { each = {DType::kUInt8, each.shape, 1, 1}; });
    }
  }
  Sketch& all_integers = edits.emplace_back(sketch);
  for (SketchTensor* each : all_integers.tensors()) *each = {DType::kInt64, each->shape, 1, 2};
  const Sites sites = sites_of(copy);
  for (std::size_t i = sites.size_count; i < sites.terms.size(); ++i) {
    if (sites.terms[i]->constant.integer() == 0)
      sites_of(edits.emplace_back(sketch)).terms[i]->constant = {std::int64_t{1}};
  }
  return edits;
}

}  // namespace

Sites sites_of(Sketch& sketch) {
  Sites sites;
  for (SketchTensor* tensor : sketch.tensors()) {
    for (Term& size : tensor->shape) {
      if (size.variable < 0) sites.terms.push_back(&size);
    }
  }
  sites.size_count = sites.terms.size();
  for (Argument* each : sketch.leaves()) {
    if (each->term.variable < 0 && each->term.constant.is<std::int64_t>()) sites.terms.push_back(&each->term);
  }
  return sites;
}

std::vector<Sketch> suggested_by(const std::string& message, const Sketch& sketch,
                                 std::optional<std::size_t> kept) {
  std::vector<Sketch> suggestions;
  const std::vector<std::int64_t> numbers = numbers_in(message);
  // The last such sizes come first, since later arguments are the ones that must fit.
  for (int passed_over = 0; passed_over < kMostNamesakes; ++passed_over) {
    for (const std::int64_t from : numbers) {
      for (const std::int64_t to : numbers) {
        if (from == to || suggestions.size() == kMostSuggestions) continue;
        Sketch edited = sketch;
        const Sites sites = sites_of(edited);
        int left = passed_over;
        for (std::size_t i = sites.size_count; i-- > 0;) {
          if (i == kept || sites.terms[i]->constant.integer() != from || left-- > 0) continue;
          sites.terms[i]->constant = {to};
          suggestions.push_back(std::move(edited));
          break;
        }
      }
    }
  }
  return suggestions;
}

std::optional<Sketch> repaired(Sketch sketch, std::string message, Lab& lab) {
  std::set<std::string> heard = {complaint_in(message)};
  int left = kRepairExperiments;
  for (bool has_moved = true; has_moved;) {
    has_moved = false;
    std::vector<Sketch> candidates = suggested_by(message, sketch, std::nullopt);
    for (Sketch& edit : edits_of(sketch)) candidates.push_back(std::move(edit));
    std::optional<std::pair<Sketch, std::string>> next;
    for (Sketch& candidate : candidates) {
      if (left-- <= 0) return std::nullopt;
      const Outcome outcome = lab.run(candidate);
      if (outcome) return std::move(candidate);
      if (!next && heard.insert(complaint_in(outcome.message)).second)
        next = {std::move(candidate), outcome.message};
    }
    if (next) {
      std::tie(sketch, message) = std::move(*next);
      has_moved = true;
    }
  }
  return std::nullopt;
}

}  // namespace ulpfuzz
