#include "engine/triage/name_words.h"

#include <algorithm>
#include <cctype>
#include <iterator>
#include <utility>

namespace ulpfuzz {

NameWords words_of_name(std::string_view name) {
  NameWords words;
  std::string word;
  for (const unsigned char letter : std::string(name) + '_') {
    if (letter == 'd' && !word.empty() && word.back() >= '1' && word.back() <= '3') {
      word.pop_back();
    } else if (letter != '_' && letter != '.' && letter != ':') {
      word += static_cast<char>(std::tolower(letter));
    } else if (!word.empty()) {
      words.insert(std::exchange(word, {}));
    }
  }
  return words;
}

std::string_view unqualified(std::string_view name) { return name.substr(name.find_last_of(".:") + 1); }

bool is_short_for(const NameWords& name, const NameWords& longer) {
  const auto is_derivative = [](const auto& words) {
    return words.contains("backward") || words.contains("grad");
  };
  return name.size() > (is_derivative(name) ? 2 : 1) && std::ranges::includes(longer, name) &&
         is_derivative(name) == is_derivative(longer);
}

bool share_stem(std::string_view a, std::string_view b) {
  // Shorter names, such as `sin` and `sinh`, resemble each other by chance.
  constexpr std::size_t kShortestStem = 4;
  constexpr std::size_t kLongestAffix = 3;
  if (a.size() > b.size()) std::swap(a, b);
  if (a.size() < kShortestStem || b.size() > a.size() + kLongestAffix) return false;
  return b.ends_with(a) || b.starts_with(a.substr(0, std::min(a.size(), b.size() - 1)));
}

bool spell_name(const NameWords& words, std::string_view name) {
  return std::ranges::all_of(words_of_name(name), [&](std::string rest) {
    for (const std::string& word : words) {
      if (const std::size_t at = rest.find(word); at != std::string::npos) rest.erase(at, word.size());
    }
    return rest.empty();
  });
}

NameWords common_words(const NameWords& a, const NameWords& b) {
  NameWords common;
  std::ranges::set_intersection(a, b, std::inserter(common, common.end()));
  return common;
}

}  // namespace ulpfuzz
