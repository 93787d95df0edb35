#include "engine/learn/repair.h"

#include <algorithm>
#include <charconv>
#include <functional>
#include <set>

namespace ulpfuzz {
namespace {

constexpr std::size_t kMostSuggestions = 6;
constexpr int kMostNamesakes = 3;
constexpr std::int64_t kLargestSuggested = 256;
constexpr int kRepairExperiments = 60;

// Skips digits inside words, since the 32 of "float32" and the 2 of "2D" are not sizes.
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

std::vector<Candidate> edits_of(const Candidate& candidate) {
  std::vector<Candidate> edits;
  const auto add = [&](std::size_t which, const std::function<void(CandidateTensor&)>& edit) {
    edit(*edits.emplace_back(candidate).tensors()[which]);
  };
  Candidate copy = candidate;
  const std::vector<CandidateTensor*> tensors = copy.tensors();
  // Edit later tensors first, since they usually have to fit the first tensor.
  for (std::size_t i = tensors.size(); i-- > 0;) {
    const std::size_t rank = tensors[i]->shape.size();
    if (rank > 1) add(i, [](CandidateTensor& each) { each.shape.resize(1); });
    if (is_inexact(tensors[i]->dtype))
      add(i, [](CandidateTensor& each) { each = {DType::kInt64, each.shape, 1, 1}; });
    if (rank > 2) add(i, [](CandidateTensor& each) { each.shape.pop_back(); });
    if (rank > 0) add(i, [](CandidateTensor& each) { each.shape.clear(); });
    if (i == 0 && is_inexact(tensors[i]->dtype)) {
      add(i, [](CandidateTensor& each) { each.dtype = DType::kComplex64; });
      add(i, [](CandidateTensor& each) { each = {DType::kUInt8, each.shape, 1, 1}; });
    }
  }
  Candidate& all_integers = edits.emplace_back(candidate);
  for (CandidateTensor* each : all_integers.tensors()) *each = {DType::kInt64, each->shape, 1, 2};
  const Sites sites = sites_of(copy);
  for (std::size_t i = sites.size_count; i < sites.terms.size(); ++i) {
    if (sites.terms[i]->constant.integer() == 0)
      sites_of(edits.emplace_back(candidate)).terms[i]->constant = {std::int64_t{1}};
  }
  return edits;
}

}  // namespace

Sites sites_of(Candidate& candidate) {
  Sites sites;
  for (CandidateTensor* tensor : candidate.tensors()) {
    for (Term& size : tensor->shape) {
      if (size.variable < 0) sites.terms.push_back(&size);
    }
  }
  sites.size_count = sites.terms.size();
  for (CandidateArgument* each : candidate.leaves()) {
    if (each->term.variable < 0 && each->term.constant.is<std::int64_t>()) sites.terms.push_back(&each->term);
  }
  return sites;
}

std::vector<Candidate> suggested_by(const std::string& message, const Candidate& candidate,
                                    std::optional<std::size_t> kept) {
  std::vector<Candidate> suggestions;
  const std::vector<std::int64_t> numbers = numbers_in(message);
  // Change the last matching size first, since later arguments usually have to fit earlier ones.
  for (int passed_over = 0; passed_over < kMostNamesakes; ++passed_over) {
    for (const std::int64_t from : numbers) {
      for (const std::int64_t to : numbers) {
        if (from == to || suggestions.size() == kMostSuggestions) continue;
        Candidate edited = candidate;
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

std::optional<Candidate> repaired(Candidate candidate, std::string message, Prober& prober) {
  std::set<std::string> heard = {complaint_in(message)};
  int left = kRepairExperiments;
  while (true) {
    std::vector<Candidate> candidates = suggested_by(message, candidate, std::nullopt);
    for (Candidate& edit : edits_of(candidate)) candidates.push_back(std::move(edit));
    std::optional<std::pair<Candidate, std::string>> next;
    for (Candidate& edit : candidates) {
      if (left-- <= 0) return std::nullopt;
      const ProbeResult outcome = prober.run(edit);
      if (outcome) return std::move(edit);
      if (!next && heard.insert(complaint_in(outcome.message)).second)
        next = {std::move(edit), outcome.message};
    }
    if (!next) return std::nullopt;
    std::tie(candidate, message) = std::move(*next);
  }
}

}  // namespace ulpfuzz
