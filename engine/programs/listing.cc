#include "engine/programs/listing.h"

#include <algorithm>
#include <numeric>

namespace ulpfuzz::programs {
namespace {

// A longer tensor repeats its values, so that a reproducer writes it in one line.
constexpr std::int64_t kPeriod = 61;

bool is_in_name(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_';
}

Number scalar_value(DType dtype, Random& random) {
  if (is_inexact(dtype)) return {random.one_of({0.3, 0.7, 4.0, 1.0, 0.0, -1.5, 2.0, 0.1, -1.0, 2.5})};
  return {static_cast<Extended>(random.one_of({2, 3, 1, 0, -1, 5, -3, 4}))};
}

}  // namespace

std::string name_of_variable(Variable variable) { return "v" + std::to_string(variable); }

std::string renamed(std::string_view text, const std::function<std::string(Variable)>& name_for) {
  std::string result;
  while (!text.empty()) {
    const std::size_t length =
        std::max<std::size_t>(std::ranges::find_if_not(text, is_in_name) - text.begin(), 1);
    const std::string word(text.substr(0, length));
    const bool is_variable =
        length > 1 && word.front() == 'v' && word.find_first_not_of("0123456789", 1) == std::string::npos;
    result += is_variable ? name_for(std::stoi(word.substr(1))) : word;
    text.remove_prefix(length);
  }
  return result;
}

std::vector<Variable> variables_in(std::string_view text) {
  std::vector<Variable> variables;
  renamed(text, [&](Variable each) {
    if (std::ranges::count(variables, each) == 0) variables.push_back(each);
    return "";
  });
  return variables;
}

std::vector<Variable> Line::reads() const {
  std::vector<Variable> variables = variables_in(text);
  if (sets) std::erase(variables, *sets);
  return variables;
}

std::vector<std::size_t> Listing::steps() const {
  std::vector<std::size_t> positions;
  for (std::size_t i = 0; i < lines.size(); ++i) {
    if (lines[i].is_inside) positions.push_back(i);
  }
  return positions;
}

std::vector<std::string> Listing::step_names() const {
  std::vector<std::string> names;
  for (const std::size_t i : steps()) names.push_back(lines[i].name);
  return names;
}

std::vector<Variable> Listing::parameters() const {
  std::set<Variable> read(results.begin(), results.end());
  for (const std::size_t i : steps()) std::ranges::copy(lines[i].reads(), std::inserter(read, read.end()));
  for (const std::size_t i : steps()) read.erase(lines[i].sets.value_or(-1));
  return {read.begin(), read.end()};
}

std::vector<Variable> Listing::unread() const {
  std::vector<Variable> variables;
  for (const std::size_t i : steps()) {
    // The first operand of a write is its target, which is still worth returning.
    const std::vector<Variable> operands = lines[i].reads();
    for (std::size_t j = lines[i].sets ? 0 : 1; j < operands.size(); ++j) std::erase(variables, operands[j]);
    if (lines[i].sets) variables.push_back(*lines[i].sets);
  }
  return variables;
}

Tensor values_of(const Source& source, const Call& call) {
  if (source.literal) return *source.literal;
  const auto resized = [&](std::int64_t size) {
    return call.sizes.contains(size) ? call.sizes.at(size) : size;
  };
  Shape shape = source.shape;
  std::ranges::transform(shape, shape.begin(), resized);
  Random random(source.seed + (source.role == Source::Role::kScalar ? call.scalar_salt : call.salt));
  if (source.role == Source::Role::kScalar)
    return filled(source.dtype, {}, scalar_value(source.dtype, random));
  const std::int64_t bound = std::max<std::int64_t>(resized(source.bound), 1);
  if (source.role == Source::Role::kDistinctIndices) {
    std::vector<std::int64_t> order(bound);
    std::iota(order.begin(), order.end(), 0);
    for (std::int64_t i = bound - 1; i > 0; --i) std::swap(order[i], order[random.between(0, i)]);
    Tensor tensor = filled(source.dtype, {std::min(shape.front(), bound)}, {});
    for (std::int64_t i = 0; i < tensor.count(); ++i) tensor.set(i, {static_cast<Extended>(order[i])});
    return tensor;
  }
  const Random traits(source.seed);
  const auto part = [&] {
    const Extended value = draw_value(source.family, real_dtype(source.dtype), traits, random);
    // Two decimals are as good as seven, and easier to read.
    const bool is_tame = source.family == Family::kNormal || source.family == Family::kUnit;
    return is_tame && is_inexact(source.dtype) ? std::round(value * 100) / 100 : value;
  };
  Tensor period = filled(source.dtype, {kPeriod}, {});
  for (std::int64_t i = 0; i < kPeriod; ++i) {
    if (source.role == Source::Role::kIndices) {
      period.set(i, {static_cast<Extended>(random.between(0, bound - 1))});
    } else {
      period.set(i, {part(), kind_of(source.dtype) == Kind::kComplex ? part() : 0});
    }
  }
  return repeated(period, kPeriod, shape);
}

void mend(Listing& listing) {
  std::set<Variable> known;
  for (const Source& each : listing.sources) known.insert(each.variable);
  // Clang 14, which lints this file, cannot compile the ranges form against libstdc++ 12.
  std::stable_partition(listing.lines.begin(), listing.lines.end(),
                        [](const Line& each) { return !each.is_inside; });
  const auto is_unknown = [&](Variable each) { return !known.contains(each); };
  std::erase_if(listing.lines, [&](const Line& line) {
    const bool is_broken = std::ranges::any_of(line.reads(), is_unknown);
    if (!is_broken && line.sets) known.insert(*line.sets);
    return is_broken;
  });
  std::erase_if(listing.results, is_unknown);
  for (const Variable each : listing.unread()) {
    if (std::ranges::count(listing.results, each) == 0) listing.results.push_back(each);
  }
  for (Call& call : listing.calls)
    std::erase_if(call.changes, [&](const std::string& each) {
      return std::ranges::any_of(variables_in(each), is_unknown);
    });
}

void prune(Listing& listing, const Forms& forms, bool keeps_writes, const std::vector<Variable>& kept) {
  std::set<Variable> needed(listing.results.begin(), listing.results.end());
  needed.insert(kept.begin(), kept.end());
  const auto is_seen = [&](Variable written) {
    return std::ranges::any_of(needed, [&](Variable each) {
      return each == written || (forms.contains(each) && forms.contains(written) &&
                                 forms.at(each).storage == forms.at(written).storage);
    });
  };
  for (std::size_t i = listing.lines.size(); i-- > 0;) {
    const Line& line = listing.lines[i];
    const std::vector<Variable> reads = line.reads();
    const bool is_needed = line.sets
                               ? needed.contains(*line.sets)
                               : (keeps_writes && line.is_inside) || reads.empty() || is_seen(reads.front());
    if (is_needed) {
      needed.insert(reads.begin(), reads.end());
    } else {
      listing.lines.erase(listing.lines.begin() + static_cast<std::ptrdiff_t>(i));
    }
  }
  std::erase_if(listing.sources, [&](const Source& each) { return !needed.contains(each.variable); });
  const auto is_gone = [&](Variable each) { return !needed.contains(each); };
  for (Call& call : listing.calls)
    std::erase_if(call.changes,
                  [&](const std::string& each) { return std::ranges::any_of(variables_in(each), is_gone); });
}

}  // namespace ulpfuzz::programs
