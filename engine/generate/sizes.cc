#include "engine/generate/sizes.h"

#include <algorithm>

namespace ulpfuzz {
namespace {

// If the choices hold several dtypes, this is the first by name.
DType dtype_in(const Choices& choices) {
  for (const auto& [name, choice] : choices.values) {
    if (choice.role == Choice::Role::kDType) return static_cast<DType>(choice.value);
  }
  return DType::kFloat32;
}

// Just past a common block size, the reach of 16-bit indices, or what a half type can count to or hold.
std::int64_t long_length(DType dtype, Random& random) {
  std::int64_t threshold = random.one_of({256, 512, 1024, 1024, 2048, 4096, 4096, 32768, 65536});
  if (dtype == DType::kFloat16 && random.chance(0.6)) threshold = random.one_of({2048, 65504, 65536});
  if (dtype == DType::kBFloat16 && random.chance(0.3)) threshold = 256;
  if (random.chance(0.02)) return random.between(kLongestLong / 4, kLongestLong);
  return threshold + (random.chance(0.5) ? random.between(-1, 2) : random.between(1, threshold));
}

// Whether a size, named like "s[2]", is that of an axis that the op works along.
bool is_worked_along(const std::string& size_name, const Choices& choices) {
  const std::size_t bracket = size_name.rfind('[');
  if (bracket == std::string::npos) return false;
  const int axis = std::stoi(size_name.substr(bracket + 1));
  return std::any_of(choices.values.begin(), choices.values.end(), [&](const auto& entry) {
    const Choice& choice = entry.second;
    return (choice.role == Choice::Role::kAxis && choice.value == axis) ||
           (choice.role == Choice::Role::kAxisSet && ((choice.value >> axis) & 1) != 0);
  });
}

// Batches and heads; head widths and image sides; then channels, hidden sizes, sequences and vocabularies.
std::int64_t real_length(Random& random) {
  if (random.chance(0.15)) return random.one_of({2, 3, 4, 8, 12, 32});
  if (random.chance(0.3)) return random.one_of({14, 28, 56, 64, 64, 80, 96, 128, 128, 224});
  if (random.chance(0.6))
    return random.one_of({256, 512, 768, 1024, 2048, 3072, 4096, 4096, 11008, 32000, 50257});
  return random.one_of({32, 64, 128, 256}) * random.between(2, 16) + random.one_of({-1, 1, 1, 8});
}

}  // namespace

std::int64_t short_length(Random& random) {
  if (random.chance(0.35)) return random.between(5, 72);
  const std::int64_t width = random.one_of({8, 8, 16, 16, 32, 32, 64, 64, 128, 256});
  return width + random.one_of({-1, 0, 0, 1, 1, 3});
}

void stretch(Choices& choices, Length length, std::int64_t least, std::int64_t budget, Random& random) {
  std::vector<std::string> sizes;
  for (const auto& [name, choice] : choices.values) {
    if (choice.role == Choice::Role::kSize) sizes.push_back(name);
  }
  for (std::size_t i = sizes.size(); i > 1; --i) std::swap(sizes[i - 1], sizes[random.next() % i]);
  // Errors add up along the axis that is reduced or scanned.
  if (random.chance(0.5)) {
    std::stable_partition(sizes.begin(), sizes.end(),
                          [&](const std::string& name) { return is_worked_along(name, choices); });
  }
  std::size_t stretched = length == Length::kLong || random.chance(0.7) ? 1 : 0;
  if (random.chance(0.2)) ++stretched;
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    Choice& size = choices.values[sizes[i]];
    if (i < stretched)
      size.value = length == Length::kLong && stretched == 1 ? long_length(dtype_in(choices), random)
                                                             : short_length(random);
    if (i == 0) size.value = std::max(size.value, least);
    size.value =
        std::clamp(std::min(size.value, std::max<std::int64_t>(budget, 1)), size.range.low, size.range.high);
    budget /= std::max<std::int64_t>(size.value, 1);
    // A long axis gains nothing from many copies of itself.
    if (size.value >= kLongestShort)
      budget = std::min<std::int64_t>(budget, size.value > kLargestUnrepeated ? 1 : 4);
  }
}

// The budget of elements is drawn so that each doubling of it takes the same share of the time.
void set_real_sizes(Choices& choices, std::int64_t most_elements,
                    const std::function<std::int64_t(const Choices&)>& largest_input, Random& random) {
  constexpr double kLeastBudget = 1 << 15;
  // A matrix product takes about this many terms in the time that one element takes to make and judge.
  constexpr double kTermsOfElement = 256;
  const double budget = std::min(kLeastBudget / (1 - random.unit()), static_cast<double>(most_elements));
  std::vector<Choice*> sizes;
  for (auto& [name, choice] : choices.values) {
    if (choice.role != Choice::Role::kSize) continue;
    choice.value = std::clamp(real_length(random), choice.range.low, choice.range.high);
    sizes.push_back(&choice);
  }
  while (true) {
    std::erase_if(sizes, [](const Choice* each) { return each->value <= each->simplest(); });
    if (sizes.empty()) return;
    double product = 1;
    std::vector<double> weights;
    for (const Choice* each : sizes) product *= weights.emplace_back(static_cast<double>(each->value));
    if (product <= kTermsOfElement * budget && static_cast<double>(largest_input(choices)) <= budget) return;
    // Halving leaves a size beside the edge of a block if it was.
    std::ranges::transform(weights, weights.begin(), [](double size) { return std::sqrt(size); });
    Choice& size = *sizes[random.weighted(weights)];
    size.value = std::max(size.value % 4 == 1 ? size.value / 2 + 1 : size.value / 2, size.simplest());
  }
}

}  // namespace ulpfuzz
