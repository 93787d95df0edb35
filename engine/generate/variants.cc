#include "engine/generate/variants.h"

#include "engine/generate/plan.h"
#include "engine/generate/values.h"

namespace ulpfuzz {
namespace {

using Role = Choice::Role;
using Form = LayoutChoice::Form;

// Fresh values are mostly smaller than this.
constexpr Extended kLargeValue = 10;

void set_choice(Choices& choices, const std::string& name, auto value, Role role) {
  choices.values[name] = {static_cast<std::int64_t>(value), {}, role};
}

bool draws(const Generator& generator, Plan plan) {
  const auto index = static_cast<std::size_t>(plan);
  return index < generator.plan_weights.size() && generator.plan_weights[index] > 0;
}

Form any_other_form(Random& random) {
  return static_cast<Form>(random.between(1, static_cast<std::int64_t>(Form::kExpanded)));
}

void set_layout(Choices& choices, const std::string& tensor, Form form) {
  set_choice(choices, tensor + ".layout", form, Role::kLayout);
  choices.values.erase(tensor + ".layout_variant");
}

// Only distinct, moderate values show an element that is read or written in the wrong place.
void set_telling_values(Choices& choices, const std::string& tensor) {
  set_choice(choices, tensor + ".fill", Family::kNormal, Role::kRecipe);
  set_choice(choices, tensor + ".mixed", 0, Role::kRecipe);
  set_choice(choices, tensor + ".anywhere", 0, Role::kRecipe);
}

bool is_seed(const std::string& tensor) {
  return tensor.starts_with("grad") || tensor.starts_with("tangent");
}

void set_dtype(Choices& choices, DType from, DType to) {
  for (auto& [name, choice] : choices.values) {
    if (choice.role == Role::kDType && choice.value == static_cast<std::int64_t>(from))
      choice.value = static_cast<std::int64_t>(to);
  }
}

// Returns false if no size can take the value.
bool set_any_size(Choices& choices, std::int64_t value, Random& random) {
  std::vector<std::string> sizes;
  for (const auto& [name, choice] : choices.values) {
    if (choice.role == Role::kSize && choice.range.low <= value && choice.range.high >= value)
      sizes.push_back(name);
  }
  if (sizes.empty()) return false;
  const std::string& name = sizes[random.next() % sizes.size()];
  choices.values[name].value = value;
  lower_other_sizes(choices, {name});
  return true;
}

void set_hostile_values(Structure& structure, Random& random) {
  const auto family = random.between(static_cast<int>(Family::kModerate), static_cast<int>(Family::kSpecial));
  for (const std::string& tensor : structure.tensors) {
    if (random.chance(0.7)) set_choice(structure.choices, tensor + ".fill", family, Role::kRecipe);
  }
  if (random.chance(0.5)) structure.choices.data.clear();
}

void set_other_layouts(Structure& structure, Random& random) {
  const Form shared = any_other_form(random);
  for (const std::string& tensor : structure.tensors) {
    set_layout(structure.choices, tensor,
               random.one_of({shared, shared, any_other_form(random), Form::kContiguous}));
    set_telling_values(structure.choices, tensor);
  }
  set_layout(structure.choices, "out", any_other_form(random));
}

void set_new_derivative(Structure& structure, const Generator& generator, const Op& op, Random& random) {
  structure.choices.values.erase_if(
      [](const auto& each) { return each.second.role == Role::kPlan || is_seed(each.first); });
  const bool is_long = std::ranges::any_of(structure.choices.values, [](const auto& each) {
    return each.second.role == Role::kSize && each.second.value > kLongestShort;
  });
  propose(Plan::kDerivative, op, is_long ? Length::kLong : Length::kShort, generator, structure.choices,
          random);
}

bool set_long_sum(Structure& structure, Random& random) {
  for (const std::string& tensor : structure.tensors) {
    set_choice(structure.choices, tensor + ".fill", random.one_of({Family::kUnit, Family::kIntegers}),
               Role::kRecipe);
    set_choice(structure.choices, tensor + ".constant", 1, Role::kRecipe);
  }
  // These are several times what a half type counts to, and just past what float16 holds.
  return set_any_size(structure.choices, random.one_of({8200, 8200, 70'000}), random);
}

void take_layouts(Choices& choices, const Case& base, const Case& shrunk, Random& random) {
  const auto near = [&](LayoutChoice layout) {
    return random.chance(0.5) ? layout.form : any_other_form(random);
  };
  const auto own = base.own_inputs();
  for (std::size_t i = 0; i < shrunk.inputs.size(); ++i) {
    const Input& input = shrunk.inputs[i];
    if (input.layout.form == Form::kContiguous) continue;
    if (i >= shrunk.own_inputs().size()) {
      set_layout(choices, input.name, near(input.layout));
    } else if (!own.empty()) {
      set_layout(choices, own[random.next() % own.size()].name, near(input.layout));
    }
  }
  if (shrunk.out_layout.form != Form::kContiguous) set_layout(choices, "out", near(shrunk.out_layout));
}

void take_values(Choices& choices, const Case& base, const Case& shrunk) {
  const auto from = shrunk.own_inputs();
  const auto onto = base.own_inputs();
  for (std::size_t i = 0; i < std::min(from.size(), onto.size()); ++i) {
    if (is_inexact(from[i].tensor->dtype) == is_inexact(onto[i].request->dtype))
      choices.data[onto[i].name] = from[i].tensor;
  }
}

void take_namesakes(Choices& choices, const Case& shrunk) {
  for (const auto& [name, choice] : shrunk.choices.values) {
    if (choice.role < Role::kRecipe) choices.values[name] = choice;
  }
  for (const auto& [name, literal] : shrunk.choices.data) choices.data[name] = literal;
}

}  // namespace

void lower_other_sizes(Choices& choices, const std::set<std::string>& pinned) {
  std::int64_t fixed = 1;
  for (const std::string& name : pinned) fixed *= std::max<std::int64_t>(choices.values.at(name).value, 1);
  std::int64_t budget = fixed > kLargestUnrepeated ? 1 : std::max<std::int64_t>(8 * kLongestShort / fixed, 4);
  for (auto& [name, choice] : choices.values) {
    if (choice.role != Role::kSize || pinned.contains(name)) continue;
    choice.value = std::max(std::min(choice.value, budget), choice.simplest());
    budget = std::max<std::int64_t>(budget / std::max<std::int64_t>(choice.value, 1), 1);
  }
}

Structure structure_of(const Case& drawn) {
  Structure structure{drawn.choices};
  for (const Input& input : drawn.inputs)
    structure.choices.data.erase(structure.tensors.emplace_back(input.name));
  structure.choices.values.erase_if([](const auto& each) { return each.second.role == Role::kRecipe; });
  return structure;
}

std::optional<TestCase> hostile_variant(const Generator& generator, const Binding& binding,
                                        Structure structure, Hostility hostility, Random& random) {
  switch (hostility) {
    case Hostility::kValues:
      set_hostile_values(structure, random);
      break;
    case Hostility::kLayouts:
      set_other_layouts(structure, random);
      break;
    case Hostility::kDerivative:
      if (!draws(generator, Plan::kDerivative) || !binding.op->is_differentiable()) return std::nullopt;
      set_new_derivative(structure, generator, *binding.op, random);
      break;
    case Hostility::kLongSum:
      if (!set_long_sum(structure, random)) return std::nullopt;
      break;
  }
  return in_proportion(replay_case(generator, binding, structure.choices, &random));
}

TriggerClass trigger_class_of(const TestCase& shrunk) {
  const Case& drawn = shrunk.drawn;
  TriggerClass trigger{.is_long = drawn.elements() > kLongestShort / 4};
  if (drawn.dtype() != DType::kFloat32) trigger.dtype = drawn.dtype();
  if (shrunk.binding().form >= CallVariant::kInplace) trigger.form = shrunk.binding().form;
  trigger.has_out_layout = trigger.form == CallVariant::kOut && drawn.out_layout.form != Form::kContiguous;
  for (std::size_t i = 0; i < drawn.inputs.size(); ++i) {
    const Tensor& tensor = *drawn.inputs[i].tensor;
    const bool is_own = i < drawn.own_inputs().size();
    (is_own ? trigger.has_input_layout : trigger.has_seed_layout) |=
        drawn.inputs[i].layout.form != Form::kContiguous;
    trigger.is_empty |= tensor.count() == 0;
    for (std::int64_t at = 0; is_own && at < std::min(tensor.count(), kLongestShort); ++at)
      trigger.has_large_values |= magnitude(tensor.at(at)) > kLargeValue;
  }
  for (const std::string& name : {kOrderChoice, kRelationChoice, mode_choice(1), mode_choice(2)}) {
    if (drawn.choices.values.contains(name)) trigger.plan[name] = drawn.choices.values.at(name).value;
  }
  return trigger;
}

std::optional<TestCase> with_trigger_of(const TestCase& shrunk, bool is_literal, const Generator& generator,
                                        const std::vector<const Binding*>& bindings, Random& random) {
  const TriggerClass trigger = trigger_class_of(shrunk);
  std::vector<const Binding*> fitting;
  std::ranges::copy_if(bindings, std::back_inserter(fitting), [&](const Binding* each) {
    return trigger.form ? each->form == trigger.form : each->form < CallVariant::kInplace;
  });
  if (fitting.empty() || !draws(generator, shrunk.drawn.plan())) return std::nullopt;
  const Binding& binding = *fitting[random.next() % fitting.size()];
  const std::optional<Case> base = generator.fresh(*binding.op, Length::kShort, random);
  if (!base) return std::nullopt;
  Choices choices = structure_of(*base).choices;
  // A scalar was drawn within the range of the dtype that is about to change.
  choices.data.clear();
  set_dtype(choices, base->dtype(), shrunk.drawn.dtype());
  for (const auto& [name, value] : trigger.plan) set_choice(choices, name, value, Role::kPlan);
  if (trigger.is_long)
    set_any_size(
        choices,
        std::min(shrunk.drawn.elements(), kLargestUnrepeated) * random.one_of({1, 2}) + random.between(0, 3),
        random);
  if (trigger.is_empty) set_any_size(choices, 0, random);
  take_layouts(choices, *base, shrunk.drawn, random);
  if (is_literal) take_namesakes(choices, shrunk.drawn);
  if (is_literal || ((trigger.has_large_values || trigger.is_long) && random.chance(0.5))) {
    take_values(choices, *base, shrunk.drawn);
  } else if (trigger.has_input_layout || trigger.has_out_layout || trigger.has_seed_layout) {
    for (const Input& input : base->inputs) set_telling_values(choices, input.name);
  }
  std::optional<TestCase> test = in_proportion(replay_case(generator, binding, choices, &random));
  // The op may not take the dtype, and the generator then chooses another.
  return test && (!trigger.dtype || test->drawn.dtype() == trigger.dtype) ? test : std::nullopt;
}

}  // namespace ulpfuzz
