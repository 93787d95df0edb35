#include "engine/feedback/siblings.h"

#include <cctype>
#include <utility>

namespace ulpfuzz {
namespace {

// Ops that share only traits which dozens of ops have are no siblings.
constexpr double kLeastCloseness = 0.05;

// A rank such as "2d" is dropped, so that an op's siblings include those of other ranks. Siblings also
// often share the start or the end of a word, as `tril` and `triu`, or `median` and `nanmedian` do.
void add_words(std::string_view name, std::set<std::string>& traits) {
  std::string word;
  for (const unsigned char letter : std::string(name) + '_') {
    if (std::isalpha(letter) != 0) {
      word += static_cast<char>(std::tolower(letter));
    } else if (std::string ended = std::exchange(word, {}); ended.size() > 2) {
      traits.insert({"word " + ended, "start " + ended.substr(0, 3),
                     "end " + ended.substr(std::max<std::size_t>(ended.size(), 4) - 4)});
    }
  }
}

void add_traits(const Binding& binding, std::set<std::string>& traits) {
  const Op& op = *binding.op;
  add_words(op.name, traits);
  add_words(std::string_view(binding.api).substr(binding.api.rfind('.') + 1), traits);
  // The lines of a family are in each of its ops.
  for (const Statement& line : op.body) {
    if (line.form == Statement::Form::kArg) traits.insert("argument " + line.name);
    if (line.form == Statement::Form::kOut && line.where.file) traits.insert("family " + line.where.text());
  }
}

}  // namespace

Siblings::Siblings(const std::vector<const Binding*>& bindings) {
  std::map<const Op*, std::size_t> places;
  for (const Binding* binding : bindings) {
    const auto [place, is_new] = places.try_emplace(binding->op, ops_.size());
    if (is_new) ops_.emplace_back(binding->op, std::set<std::string>{});
    add_traits(*binding, ops_[place->second].second);
  }
  for (const auto& [op, traits] : ops_) {
    for (const std::string& trait : traits) ++ops_with_trait_[trait];
  }
}

std::vector<const Op*> Siblings::of(const Binding& binding, std::size_t most) const {
  std::set<std::string> own;
  add_traits(binding, own);
  std::vector<std::pair<double, const Op*>> close;
  for (const auto& [op, traits] : ops_) {
    double closeness = 0;
    for (const std::string& trait : own)
      closeness += traits.contains(trait) ? 1.0 / ops_with_trait_.at(trait) : 0;
    if (op != binding.op && closeness >= kLeastCloseness) close.emplace_back(closeness, op);
  }
  std::ranges::stable_sort(close, std::greater{}, [](const auto& each) { return each.first; });
  std::vector<const Op*> siblings;
  for (std::size_t i = 0; i < std::min(most, close.size()); ++i) siblings.push_back(close[i].second);
  return siblings;
}

}  // namespace ulpfuzz
