#include "core/base/error.h"

#include <fmt/format.h>

#include <algorithm>
#include <boost/locale/utf.hpp>
#include <cctype>
#include <numeric>

namespace ulpfuzz {
namespace {

// Counts the edits that turn one word into the other. Swapping two neighbours is one edit; case is ignored.
std::size_t edit_distance(std::string_view a, std::string_view b) {
  const auto same = [](unsigned char x, unsigned char y) { return std::tolower(x) == std::tolower(y); };
  std::vector<std::size_t> before(b.size() + 1);
  std::vector<std::size_t> last(b.size() + 1);
  std::iota(last.begin(), last.end(), 0);
  for (std::size_t i = 1; i <= a.size(); ++i) {
    std::vector<std::size_t> row(b.size() + 1, i);
    for (std::size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({last[j] + 1, row[j - 1] + 1, last[j - 1] + (same(a[i - 1], b[j - 1]) ? 0 : 1)});
      if (i > 1 && j > 1 && same(a[i - 1], b[j - 2]) && same(a[i - 2], b[j - 1])) {
        row[j] = std::min(row[j], before[j - 2] + 1);
      }
    }
    before = std::move(last);
    last = std::move(row);
  }
  return last.back();
}

// Returns the length of the printable UTF-8 character at the front of `text`, or 0 if there is none.
std::size_t printable_length(std::string_view text) {
  auto end = text.begin();
  const std::uint32_t code = boost::locale::utf::utf_traits<char>::decode(end, text.end());
  // XML has no U+FFFE or U+FFFF, and the decoder reports broken UTF-8 as a larger code still.
  return (code >= 0x20 && code < 0x7f) || (code >= 0xa0 && code < 0xfffe) ? end - text.begin() : 0;
}

}  // namespace

std::string suggestion(std::string_view word, const std::vector<std::string>& known,
                       std::string_view otherwise) {
  constexpr std::size_t kLongestWord = 200;
  const std::string* nearest = nullptr;
  std::size_t least = std::min<std::size_t>(word.size() / 3, 3) + 2;
  for (const std::string& candidate : known) {
    const std::size_t distance = edit_distance(word.substr(0, kLongestWord), candidate);
    if (distance < least && distance < word.size()) {
      least = distance;
      nearest = &candidate;
    }
  }
  return nearest == nullptr ? std::string(otherwise) : fmt::format("did you mean '{}'?", *nearest);
}

std::string suggestion(std::string_view word, const std::vector<std::string>& known) {
  return suggestion(word, known, fmt::format("choose from {}", fmt::join(known, ", ")));
}

std::string one_line(std::string_view text, std::size_t limit) {
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(" \r\n")));
  text = text.substr(0, text.find_first_of("\r\n"));
  std::string line;
  while (!text.empty() && line.size() < limit) {
    const std::size_t length = printable_length(text);
    line += length == 0 ? "?" : text.substr(0, length);
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return text.empty() ? line : line + "...";
}

std::string trimmed_lower(std::string_view text) {
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(" \t")));
  std::string word(text.substr(0, text.find_last_not_of(" \t") + 1));
  std::transform(word.begin(), word.end(), word.begin(),
                 [](unsigned char letter) { return std::tolower(letter); });
  return word;
}

std::string reason_of(const std::exception& error) {
  const std::string_view text = error.what();
  return one_line(text.starts_with("[json.") ? text.substr(text.find(' ') + 1) : text);
}

}  // namespace ulpfuzz
