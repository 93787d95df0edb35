#include "engine/trace/parameters.h"

#include <algorithm>

namespace ulpfuzz {
namespace {

// `view(2, 3)` is `view((2, 3))`.
GivenArguments with_sizes_packed(GivenArguments given, const Parameters& parameters) {
  const auto positional = std::ranges::count(parameters, false, &RecordedParameter::is_named);
  const auto end = std::ranges::find_if(given, [](const auto& each) { return !each.first.empty(); });
  if (positional == 0 || end - given.begin() <= positional || parameters[positional - 1].kind != "integers")
    return given;
  Value::List sizes;
  for (auto each = given.begin() + positional - 1; each != end; ++each) sizes.push_back(each->second);
  given[positional - 1].second = {std::move(sizes)};
  given.erase(given.begin() + positional, end);
  return given;
}

// The kinds of the arguments tell overloads apart.
bool is_of_kind(const Value& value, const std::string& kind) {
  if (value.is_none()) return true;
  if (kind == "tensor") return value.is<NodeId>() || value.is_number();
  if (kind == "integer" || kind == "integers")
    return value.is<std::int64_t>() || (kind == "integers" && value.is<Value::List>());
  if (kind == "flag") return value.is<bool>();
  if (kind == "number") return value.is_number() || value.is<Value::List>();
  return kind != "text" || value.is<std::string>();
}

Value completed(const Value& value, const RecordedParameter& parameter, const Parameters& parameters,
                const Value::List& earlier) {
  if (parameter.kind == "integers" && value.is<std::int64_t>())
    return {Value::List(std::max<std::int64_t>(parameter.length, 1), value)};
  // PyTorch repeats a list of one size too, but not a list of one axis.
  if (parameter.kind == "integers" && parameter.length > 1 && parameter.name != "dim" &&
      value.is<Value::List>() && value.as<Value::List>().size() == 1)
    return {Value::List(parameter.length, value.as<Value::List>().front())};
  if (!value.is_none() && value != list_of({})) return value;
  const auto other =
      std::ranges::find(parameters, parameter.same_as, &RecordedParameter::name) - parameters.begin();
  if (other < std::ssize(earlier)) return earlier[other];
  return parameter.for_none.is_none() ? value : parameter.for_none;
}

std::optional<Correspondence> correspond(GivenArguments given, const Expr& binding_call,
                                         const Parameters& parameters, const Dialect& dialect) {
  given = with_sizes_packed(std::move(given), parameters);
  std::vector<std::string> keywords;
  for (const auto& [keyword, value] : given) keywords.push_back(keyword);
  const auto given_at = places_of(keywords, parameters, dialect);
  keywords.clear();
  for (const Expr& argument : binding_call.children) keywords.push_back(argument.keyword);
  const auto passed_at = places_of(keywords, parameters, dialect);
  if (!given_at || !passed_at) return std::nullopt;
  const std::string function = binding_call.name.substr(binding_call.name.rfind('.') + 1);
  Correspondence pairs;
  Value::List values;
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    const RecordedParameter& parameter = parameters[i];
    const bool is_ignored = is_neutral(parameter.name, dialect) &&
                            !has_role(function + ' ' + parameter.name, "not_neutral", dialect);
    const bool is_given = (*given_at)[i] >= 0;
    const bool is_passed = (*passed_at)[i] >= 0;
    if (!parameter.default_value && !(is_given && is_passed) && !is_ignored) return std::nullopt;
    const Value usual = parameter.default_value.value_or(Value{});
    const Value& value = is_given ? given[(*given_at)[i]].second : usual;
    if (is_given && !is_ignored && !is_of_kind(value, parameter.kind)) return std::nullopt;
    const Value by_default = completed(usual, parameter, parameters, values);
    values.push_back(completed(value, parameter, parameters, values));
    if (is_ignored) continue;
    if (is_passed) pairs.emplace_back(&binding_call.children[(*passed_at)[i]], values.back());
    if (!is_passed && !are_alike(values.back(), by_default)) return std::nullopt;
  }
  return pairs;
}

}  // namespace

bool has_role(const std::string& word, const char* role, const Dialect& dialect) {
  const auto words = dialect.recording.find(role);
  return words != dialect.recording.end() && std::ranges::count(words->second, word) > 0;
}

std::optional<std::vector<int>> places_of(const std::vector<std::string>& keywords,
                                          const Parameters& parameters, const Dialect& dialect) {
  std::vector<int> places(parameters.size(), -1);
  for (std::size_t i = 0; i < keywords.size(); ++i) {
    std::size_t place = i;
    if (!keywords[i].empty()) {
      const auto named = [&](const std::string& name) {
        return std::ranges::find(parameters, name, &RecordedParameter::name) - parameters.begin();
      };
      place = named(keywords[i]);
      if (place == parameters.size()) place = named(meaning_of(keywords[i], dialect));
      if (place == parameters.size() && is_neutral(keywords[i], dialect)) continue;
    }
    if (place >= parameters.size() || places[place] >= 0 ||
        (keywords[i].empty() && parameters[place].is_named))
      return std::nullopt;
    places[place] = static_cast<int>(i);
  }
  return places;
}

std::string meaning_of(const std::string& word, const Dialect& dialect) {
  const auto synonyms = dialect.recording.find("synonyms");
  if (synonyms == dialect.recording.end()) return word;
  const auto found = std::ranges::find_if(
      synonyms->second, [&](const std::string& each) { return each.starts_with(word + ' '); });
  return found == synonyms->second.end() ? word : found->substr(word.size() + 1);
}

std::vector<Correspondence> correspondences(const GivenArguments& given, const Expr& binding_call,
                                            const RecordedApi& api, const Dialect& dialect) {
  std::vector<Correspondence> found;
  for (const Parameters& parameters : api.signatures) {
    if (std::optional<Correspondence> pairs = correspond(given, binding_call, parameters, dialect))
      found.push_back(std::move(*pairs));
  }
  if (!found.empty()) return found;
  // With no known signature, the call and the binding must pass the same arguments in the same way.
  Parameters as_given;
  for (const auto& [keyword, value] : given)
    as_given.push_back({keyword.empty() ? "#" : keyword, "", 0, !keyword.empty()});
  if (std::optional<Correspondence> pairs = correspond(given, binding_call, as_given, dialect))
    found.push_back(std::move(*pairs));
  return found;
}

}  // namespace ulpfuzz
