#include "engine/trace/trail.h"

#include <fmt/format.h>

#include <algorithm>
#include <fstream>

#include "core/base/error.h"
#include "engine/trace/bounded_json.h"
#include "oracles/nearness.h"

namespace ulpfuzz {
namespace {

constexpr std::size_t kLongestTrailText = 240;

// Returns null after the last call.
OrderedJson next_entry(std::istream& trail) {
  std::string line;
  return std::getline(trail, line) ? parse_json(line) : OrderedJson();
}

bool entries_agree(const OrderedJson& a, const OrderedJson& b) {
  if (a.is_number() && b.is_number() && (a.is_number_float() || b.is_number_float()))
    return closeness({a.get<double>()}, {b.get<double>()}, 0, DType::kFloat32) == Closeness::kNear;
  if (!a.is_structured() || a.type() != b.type() || a.size() != b.size()) return a == b;
  if (a.is_array()) return std::ranges::equal(a, b, entries_agree);
  for (const auto& [key, value] : a.items()) {
    if (!b.contains(key) || !entries_agree(value, b[key])) return false;
  }
  return true;
}

std::string argument_words(const OrderedJson& value);

std::vector<std::string> item_words(const OrderedJson& list) {
  std::vector<std::string> words;
  for (const OrderedJson& each : list) words.push_back(argument_words(each));
  return words;
}

std::string argument_words(const OrderedJson& value) {
  if (value.is_array()) return fmt::format("[{}]", fmt::join(item_words(value), ", "));
  return value.is_object() ? value.at("text").get<std::string>() : value.dump();
}

std::string entry_words(const OrderedJson& entry) {
  if (entry.is_null()) return "ends";
  std::vector<std::string> arguments = item_words(entry.at("arguments"));
  for (const auto& [name, value] : entry.at("keywords").items())
    arguments.push_back(fmt::format("{}={}", name, argument_words(value)));
  std::string text =
      one_line(fmt::format("calls {}({})", entry.at("api").get<std::string>(), fmt::join(arguments, ", ")),
               kLongestTrailText);
  if (!entry.at("modes").empty()) text += " under " + one_line(argument_words(entry["modes"]));
  const OrderedJson& results = entry.at("results");
  if (results.is_null()) return text + ", which raises";
  if (results.empty()) return text;
  return text + " -> " + one_line(fmt::to_string(fmt::join(item_words(results), ", ")), kLongestTrailText);
}

}  // namespace

std::optional<Divergence> first_divergence(const std::filesystem::path& first_trail,
                                           const std::filesystem::path& second_trail) {
  std::ifstream first(first_trail);
  std::ifstream second(second_trail);
  if (!first || !second)
    throw EnvironmentError(fmt::format("cannot read {}", (first ? second_trail : first_trail).string()));
  while (true) {
    OrderedJson a = next_entry(first);
    OrderedJson b = next_entry(second);
    if (a.is_null() && b.is_null()) return std::nullopt;
    const std::string source = (b.is_null() ? a : b).at("source");
    // Ignore source lines, since a package's lines move between its releases.
    if (!a.is_null() && !b.is_null()) a["source"] = source;
    if (!entries_agree(a, b)) return Divergence{one_line(source), entry_words(a), entry_words(b)};
  }
}

}  // namespace ulpfuzz
