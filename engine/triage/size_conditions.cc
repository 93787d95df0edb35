#include "engine/triage/size_conditions.h"

#include <fmt/format.h>

#include <set>

#include "engine/generate/generator.h"

namespace ulpfuzz {
namespace {

// Each size costs some thirty calls, and a rule about more sizes than this is hard to read.
constexpr std::size_t kMostSizes = 4;
constexpr std::int64_t kWidestBlock = 4096;

std::set<std::int64_t> sizes_to_try(const Choice& size) {
  std::set<std::int64_t> sizes = {1, 2, 3, size.value - 1, size.value, size.value + 1, 2 * size.value};
  for (std::int64_t block = 4; block <= kWidestBlock; block *= 2)
    sizes.insert({block - 1, block, block + 1, 3 * block});
  std::erase_if(sizes, [&](std::int64_t each) {
    return each < std::max<std::int64_t>(size.range.low, 1) || each > size.range.high;
  });
  return sizes;
}

// Returns an empty string if every size fails, or if no rule fits.
std::string rule_for(const std::map<std::int64_t, bool>& failed) {
  std::int64_t least = 0;
  for (const auto& [size, fails] : failed) least = least == 0 && fails ? size : least;
  const auto fits = [&](const auto& predicts) {
    return std::ranges::all_of(failed, [&](const auto& each) { return predicts(each.first) == each.second; });
  };
  if (least == 0 || fits([](std::int64_t) { return true; })) return "";
  // A size is known to be the smallest that fails only if the size below it was tried.
  const bool has_edge = failed.contains(least - 1);
  if (has_edge && fits([&](std::int64_t size) { return size >= least; }))
    return fmt::format("over {}", least - 1);
  for (std::int64_t block = 2; block <= kWidestBlock; block *= 2) {
    if (fits([&](std::int64_t size) { return size % block != 0; }))
      return fmt::format("no multiple of {}", block);
    if (fits([&](std::int64_t size) { return size % block == 0; }))
      return fmt::format("a multiple of {}", block);
    if (has_edge && fits([&](std::int64_t size) { return size >= least && size % block != 0; }))
      return fmt::format("over {} and no multiple of {}", least - 1, block);
  }
  return "";
}

std::int64_t product_of_sizes(const Choices& choices) {
  std::int64_t product = 1;
  for (const auto& [name, choice] : choices.values) {
    if (choice.role == Choice::Role::kSize) product = std::min(product * choice.value, kLongestLong);
  }
  return product;
}

}  // namespace

std::vector<std::string> size_conditions(const Choices& choices,
                                         const std::function<std::optional<bool>(const Choices&)>& fails) {
  constexpr std::int64_t kCostliestTried = 1 << 17;
  std::vector<std::string> phrases;
  std::size_t tried = 0;
  for (const auto& [name, choice] : choices.values) {
    // A name that ends in an underscore counts blocks, and is not a size itself.
    if (choice.role != Choice::Role::kSize || name.ends_with('_') || ++tried > kMostSizes) continue;
    std::map<std::int64_t, bool> failed;
    for (const std::int64_t size : sizes_to_try(choice)) {
      Choices edited = choices;
      edited.values[name].value = size;
      if (product_of_sizes(edited) > kCostliestTried) continue;
      if (const std::optional<bool> has_failed = fails(edited)) failed[size] = *has_failed;
    }
    const std::size_t bracket = name.find('[');
    const std::string subject = bracket == std::string::npos
                                    ? name
                                    : "axis " + name.substr(bracket + 1, name.find(']') - bracket - 1);
    if (const std::string rule = rule_for(failed); !rule.empty())
      phrases.push_back(fmt::format("only when {} is {}", subject, rule));
  }
  return phrases;
}

}  // namespace ulpfuzz
