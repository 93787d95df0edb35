#include "engine/generate/generator.h"

#include <algorithm>

#include "engine/generate/near_miss.h"
#include "engine/generate/plan.h"
#include "engine/generate/relations.h"
#include "engine/generate/sizes.h"
#include "engine/generate/tiling.h"

namespace ulpfuzz {
namespace {

// The shares of long cases that have real sizes. A library's many ops each get too little time for more.
constexpr double kRealSizeShare = 0.03;
constexpr double kRealSizeShareOfKernel = 0.3;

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
  return bytes <= kMostCaseBytes;
}

// A derivative is defined only at finite points, and some relations hold only for moderate values.
std::optional<Constraint> constraint_of_plan(const Draft& draft) {
  if (draft.planned_relation().has(RelationKind::kNeedsModerateValues))
    return Constraint{Constraint::Rule::kModerate};
  if (draft.planned(kOrderChoice) != 0) return Constraint{Constraint::Rule::kFinite};
  return std::nullopt;
}

std::optional<Case> complete(const Generator& generator, const Op& op, const Choices& choices,
                             std::int64_t limit, Random* random, bool has_real_sizes = false) {
  Chooser chooser(choices, random);
  Swarm swarm = random == nullptr ? Swarm{} : draw_swarm(*random, 0);
  std::optional<Outline> outline = draw_outline(op, generator.dialect(), generator.dtypes, swarm, chooser);
  if (!outline || largest_tensor(*outline) > limit || !fits_in_memory(*outline)) return std::nullopt;
  if (!cap_sizes(chooser.made(), generator.preconditions)) return std::nullopt;
  Draft draft{generator, chooser, swarm, limit, {{std::move(outline->step)}}};
  if (random != nullptr)
    swarm = generator.swarm_for(has_real_sizes ? 0 : largest_tensor(*outline),
                                draft.planned(kOrderChoice) != 0, *random);
  // Sizes are what such a case tests, and hostile values would leave much of it undecided.
  if (has_real_sizes && random->chance(0.7)) swarm = {};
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
  if (largest_tensor(*outline) <= kLongestLong) draft.made.out_layout = choose_layout(chooser, "out", false);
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

Swarm Generator::swarm_for(std::int64_t elements, bool is_derivative, Random& random) const {
  // A derivative's formula is several times as long, so its long tensors are more often constant.
  const std::int64_t weight = is_derivative ? 4 : 1;
  // A whole campaign on one kernel can afford more varied tensors, and only those show a wrong index.
  const std::int64_t most_weighed = preconditions.is_kernels() ? 4000 : kMostElements;
  return draw_swarm(random, weight * std::min(elements, most_weighed));
}

std::optional<Case> Generator::fresh(const Op& op, Length length, Random& random, Plan plan) const {
  const Choices none;
  Chooser chooser(none, &random);
  if (!draw_outline(op, dialect(), dtypes, draw_swarm(random, 0), chooser)) return std::nullopt;
  Choices choices{std::move(chooser.made().values)};
  const std::int64_t limit = most_elements(length);
  if (length == Length::kLong && plan <= Plan::kDerivative && op.is_differentiable() &&
      random.chance(preconditions.is_kernels() ? kRealSizeShareOfKernel : kRealSizeShare)) {
    const auto largest_input = [&](const Choices& grown) {
      Chooser again(grown, nullptr);
      const std::optional<Outline> outline = draw_outline(op, dialect(), dtypes, {}, again);
      return outline ? largest_tensor(*outline) : 0;
    };
    set_real_sizes(choices, max_elements, largest_input, random);
    cap_sizes(choices, preconditions);
    propose(plan, op, length, *this, choices, random);
    return complete(*this, op, choices, max_elements, &random, true);
  }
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
