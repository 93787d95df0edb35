#include "engine/generate/generator.h"

#include <algorithm>

#include "engine/generate/near_miss.h"
#include "engine/generate/plan.h"
#include "engine/generate/relations.h"
#include "engine/generate/tiling.h"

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
  if (random.chance(0.02)) return random.between(kMostElements / 4, kMostElements);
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

// Makes one size long, or two middling, and cuts the others until their product is within `budget`. The
// first is at least `least`, if that fits.
void stretch(Choices& choices, Length length, std::int64_t least, std::int64_t budget, Random& random) {
  SmallVector<ChoiceMap::Entry*, 16> sizes;
  for (ChoiceMap::Entry& each : choices.values) {
    if (each.second.role == Choice::Role::kSize) sizes.push_back(&each);
  }
  for (std::size_t i = sizes.size(); i > 1; --i) std::swap(sizes[i - 1], sizes[random.next() % i]);
  // Errors add up along the axis that is reduced or scanned.
  if (random.chance(0.5)) {
    std::stable_partition(sizes.begin(), sizes.end(), [&](const ChoiceMap::Entry* size) {
      return is_worked_along(size->first, choices);
    });
  }
  std::size_t stretched = length == Length::kLong || random.chance(0.7) ? 1 : 0;
  if (random.chance(0.2)) ++stretched;
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    Choice& size = sizes[i]->second;
    if (i < stretched)
      size.value = length == Length::kLong && stretched == 1 ? long_length(dtype_in(choices), random)
                                                             : short_length(random);
    if (i == 0) size.value = std::max(size.value, least);
    size.value =
        std::clamp(std::min(size.value, std::max<std::int64_t>(budget, 1)), size.range.low, size.range.high);
    budget /= std::max<std::int64_t>(size.value, 1);
    // A long axis gains nothing from many copies of itself.
    if (size.value >= kLongestShort)
      budget = std::min<std::int64_t>(budget, size.value > kLargestVaried ? 1 : 4);
  }
}

// Returns false if a size was past its cap.
bool cap_sizes(Choices& choices, const Preconditions& preconditions) {
  bool was_within = true;
  for (auto& [name, choice] : choices.values) {
    if (preconditions.size_caps.empty() || choice.role != Choice::Role::kSize) continue;
    const auto cap = preconditions.size_caps.find(size_key(name, choices));
    if (cap == preconditions.size_caps.end() || choice.value <= cap->second) continue;
    choice.value = cap->second - choice.value % (cap->second / 2);
    was_within = false;
  }
  return was_within;
}

std::int64_t largest_tensor(const Outline& outline) {
  std::int64_t most = 0;
  for (const FillRequest& tensor : outline.tensors) most = std::max(most, element_count(tensor.shape));
  return most;
}

bool fits_in_memory(const Outline& outline) {
  std::size_t bytes = 0;
  for (const FillRequest& tensor : outline.tensors)
    bytes += element_count(tensor.shape) * size_of(tensor.dtype);
  return bytes <= kMostElements * sizeof(float);
}

// A derivative is defined only at finite points, and some relations hold only for moderate values.
std::optional<Constraint> constraint_of_plan(const Draft& draft) {
  if (draft.planned_relation().has(RelationKind::kNeedsModerateValues))
    return Constraint{Constraint::Rule::kModerate};
  if (draft.planned(kOrderChoice) != 0) return Constraint{Constraint::Rule::kFinite};
  return std::nullopt;
}

std::optional<Case> complete(const Generator& generator, const Op& op, const Choices& choices,
                             std::int64_t limit, Random* random) {
  Chooser chooser(choices, random);
  Swarm swarm = random == nullptr ? Swarm{} : draw_swarm(*random, 0);
  std::optional<Outline> outline = draw_outline(op, generator.dialect(), generator.dtypes, swarm, chooser);
  if (!outline || largest_tensor(*outline) > limit || !fits_in_memory(*outline)) return std::nullopt;
  if (!cap_sizes(chooser.made(), generator.preconditions)) return std::nullopt;
  Draft draft{generator, chooser, swarm, limit, {{std::move(outline->step)}}};
  if (random != nullptr)
    swarm = generator.swarm_for(largest_tensor(*outline), draft.planned(kOrderChoice) != 0, *random);
  const std::optional<Constraint> planned = constraint_of_plan(draft);
  draft.made.inputs.reserve(outline->tensors.size());
  for (FillRequest request : outline->tensors) {
    if (planned && is_inexact(request.dtype))
      request.constraints.insert(request.constraints.begin(), *planned);
    const auto& ranges = generator.preconditions.ranges;
    const auto range =
        ranges.find(ranges.contains(request.name) || !is_inexact(request.dtype) ? request.name : "");
    if (range != ranges.end()) request.constraints.push_back(range->second);
    draft.add_input(std::move(request));
  }
  if (largest_tensor(*outline) <= kLargestVaried)
    draft.made.out_layout = choose_layout(chooser, "out", false);
  if (!add_derivatives(draft, outline->tensors) || !add_twin(draft, outline->tensors) || !add_steps(draft))
    return std::nullopt;
  add_near_miss(draft);
  draft.made.choices = std::move(chooser.made());
  return std::move(draft.made);
}

}  // namespace

std::string size_key(const std::string& name, const Choices& choices) {
  const auto is_size = [](const auto& each) { return each.second.role == Choice::Role::kSize; };
  return name + " of " + std::to_string(std::ranges::count_if(choices.values, is_size));
}

std::int64_t short_length(Random& random) {
  if (random.chance(0.35)) return random.between(5, 72);
  const std::int64_t width = random.one_of({8, 8, 16, 16, 32, 32, 64, 64, 128, 256});
  return width + random.one_of({-1, 0, 0, 1, 1, 3});
}

Swarm Generator::swarm_for(std::int64_t elements, bool is_derivative, Random& random) const {
  // A derivative's formula is several times as long, so its long tensors are more often constant.
  const std::int64_t weight = is_derivative ? 4 : 1;
  // A whole campaign on one kernel can afford more varied tensors, and only those show a wrong index.
  const std::int64_t most_weighed = preconditions.is_kernels() ? 10'000 : kMostElements;
  return draw_swarm(random, weight * std::min(elements, most_weighed));
}

std::optional<Case> Generator::fresh(const Op& op, Length length, Random& random, Plan plan) const {
  const Choices none;
  Chooser chooser(none, &random);
  if (!draw_outline(op, dialect(), dtypes, draw_swarm(random, 0), chooser)) return std::nullopt;
  Choices choices{std::move(chooser.made().values)};
  const std::int64_t limit = most_elements(length);
  const bool needs_samples = op.is_random() && limit >= kFewestSamples && random.chance(0.9);
  stretch(choices, length, needs_samples ? kFewestSamples : 0, limit / preconditions.grain, random);
  cap_sizes(choices, preconditions);
  propose(plan, op, length, *this, choices, random);
  return complete(*this, op, choices, limit, &random);
}

std::optional<Case> Generator::replay(const Op& op, const Choices& choices, Random* random) const {
  std::optional<Case> drawn = complete(*this, op, choices, max_elements, random);
  if (drawn && !add_repeats(*drawn, choices, *this)) return std::nullopt;
  return drawn;
}

}  // namespace ulpfuzz
