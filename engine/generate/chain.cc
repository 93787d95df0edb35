// The later steps of a chain. Each is drawn from its op's own description, with the last result in the
// place of its first tensor.
#include <algorithm>
#include <map>

#include "engine/generate/plan.h"

namespace ulpfuzz {
namespace {

using Role = Choice::Role;

constexpr int kTries = 12;
// Most ops are functions of one tensor, and a chain of those soon leaves their domains.
constexpr double kChanceOfKeepingAFunction = 0.25;

bool has_only_formulas(const Op& op) {
  return op.has_line(Statement::Form::kOut) && !op.has_line(Statement::Form::kOutShape) &&
         !op.has_line(Statement::Form::kCheck);
}

// Whether a library may compute this node as a view of a source that `is_shared` marks.
bool may_alias(const Graph& graph, NodeId id, const std::vector<bool>& is_shared) {
  using enum Primitive;
  const Node& node = graph[id];
  if (node.operands.empty()) return node.primitive == kInput && is_shared[node.attribute(0)];
  const NodeId first = node.operands.front();
  const bool reduces_nothing =
      is_reduction(node.primitive) && element_count(node.shape) == element_count(graph[first].shape);
  const bool copies =
      reduces_nothing || primitive_signature(node.primitive).group == Group::kMovement ||
      std::ranges::count(std::array{kCast, kReal, kImag, kConj, kDetached, kHandedOn, kEither},
                         node.primitive) > 0;
  return copies && may_alias(graph, first, is_shared);
}

class Chain {
 public:
  explicit Chain(Draft& draft) : draft_(draft), made_(draft.made), chooser_(draft.chooser) {}

  bool run() {
    if (!has_only_formulas(*made_.steps.front().op) || !take_result(1)) return false;
    for (int step = 2; step <= kLongestChain; ++step) {
      const std::int64_t planned = draft_.planned(step_choice(step));
      if (planned != 0 && !(planned == kAnyBinding ? add_any(step) : add(step, planned))) return false;
    }
    return true;
  }

 private:
  // A tensor that a later step may read again.
  struct Earlier {
    Value value;
    Lead form;
  };

  struct Result {
    Lead form;
    // Whether the chain allocated the result's memory, and so may overwrite it.
    bool is_owned = false;
  };

  [[nodiscard]] const Result& last() const { return results_[made_.steps.size() - 1]; }

  bool add_any(int step) {
    Random* random = chooser_.random();
    const std::vector<const Binding*>& bindings = draft_.generator.bindings;
    const std::size_t steps = made_.steps.size();
    const std::size_t inputs = made_.inputs.size();
    const auto state = std::tuple(chooser_.made(), earlier_);
    for (int i = 0; i < kTries && random != nullptr && !bindings.empty(); ++i) {
      if (add(step, random->between(1, std::ssize(bindings))) &&
          (!is_function_ || 2 * i >= kTries || random->chance(kChanceOfKeepingAFunction)))
        return true;
      made_.steps.resize(steps);
      made_.followers.resize(steps - 1);
      made_.inputs.resize(inputs);
      std::tie(chooser_.made(), earlier_) = state;
    }
    return false;
  }

  bool add(int step, std::int64_t number) {
    const Generator& generator = draft_.generator;
    if (number > std::ssize(generator.bindings)) return false;
    const Binding& binding = *generator.bindings[number - 1];
    const bool writes = binding.form == CallVariant::kInplace;
    if (binding.form == CallVariant::kOut || !has_only_formulas(*binding.op) || (writes && !last().is_owned))
      return false;
    const Lead lead = last().form;
    std::optional<Outline> outline =
        draw_follower(*binding.op, generator.dialect(), lead, step_suffix(step), draft_.swarm, chooser_);
    const auto is_list_of_tensors = [](const Value& each) {
      return each.is<Value::List>() && !tensors_within(each).empty();
    };
    if (!outline || std::ranges::any_of(outline->step.arguments, is_list_of_tensors)) return false;
    chooser_.made().values[step_choice(step)] = {number, {0, std::ssize(generator.bindings)}, Role::kPlan};
    // The overwritten tensor may be a view of any earlier result, so none of those may be read again.
    if (writes) earlier_.clear();
    Value::List tensors = {{Link{static_cast<int>(made_.steps.size()) - 1, 0}}};
    chooser_.made().data.erase(outline->tensors.front().name);
    for (std::size_t i = 1; i < outline->tensors.size(); ++i) {
      if (element_count(outline->tensors[i].shape) > draft_.limit) return false;
      tensors.push_back(source_of(outline->tensors[i]));
    }
    for (Value& argument : outline->step.arguments) {
      if (argument.is<NodeId>()) argument = tensors[argument.as<NodeId>().index];
    }
    made_.steps.push_back(std::move(outline->step));
    made_.followers.push_back(&binding);
    if (!take_result(step)) return false;
    is_function_ = is_function_ && tensors.size() == 1;
    return !writes || last().form == lead;
  }

  // A new input, or an earlier result: fused kernels go wrong where one value has two readers.
  Value source_of(const FillRequest& request) {
    const auto fits = [&](const auto& each) {
      return request.constraints.empty() && each.second.form == Lead{request.dtype, request.shape};
    };
    const std::int64_t step =
        chooser_.choose(request.name + ".source", {0, kLongestChain}, Role::kOption, [&](Random& random) {
          std::int64_t picked = 0;
          for (const auto& each : earlier_) picked = fits(each) && random.chance(0.4) ? each.first : picked;
          return picked;
        });
    const auto found = earlier_.find(step);
    if (found == earlier_.end() || !fits(*found)) return {NodeId{draft_.add_input(request)}};
    chooser_.made().data.erase(request.name);
    return found->second.value;
  }

  // Builds the formula of the last step alone, because rebuilding the whole chain would take quadratic time.
  bool take_result(int step) {
    Graph sources;
    std::vector<bool> is_shared;
    const auto add_source = [&](DType dtype, const Shape& shape, bool is_owned) {
      is_shared.push_back(!is_owned);
      return sources.source(Primitive::kInput, sources.size(), dtype, shape);
    };
    for (const Input& input : made_.inputs) add_source(input.tensor->dtype, input.tensor->shape, false);
    Application alone = made_.steps.back();
    for (Value& each : alone.arguments) {
      if (!each.is<Link>()) continue;
      const Result& linked = results_[each.as<Link>().step];
      each = {add_source(linked.form.dtype, linked.form.shape, linked.is_owned)};
    }
    const Formula formula = bare_formula(alone, std::move(sources), draft_.generator.dialect());
    const Output& output = formula.outputs.front();
    results_.resize(made_.steps.size());
    results_.back() = {{output.dtype, output.shape}, !may_alias(formula.graph, output.reference, is_shared)};
    earlier_[step] = {{Link{static_cast<int>(made_.steps.size()) - 1, 0}}, last().form};
    const Value& argument = formula.arguments.back().front();
    is_function_ = argument.is<NodeId>() && formula.graph[argument.as<NodeId>()].shape == output.shape &&
                   std::ranges::none_of(made_.steps.back().arguments, &Value::is<std::int64_t>);
    return formula.outputs.size() == 1 && output.item < 0 && kind_of(output.dtype) != Kind::kComplex &&
           element_count(output.shape) <= draft_.limit;
  }

  Draft& draft_;
  Case& made_;
  Chooser& chooser_;
  std::map<std::int64_t, Earlier> earlier_;
  // The result of each step, and perhaps of one more step that was rejected.
  std::vector<Result> results_;
  bool is_function_ = false;
};

}  // namespace

bool add_steps(Draft& draft) {
  const auto& values = draft.chooser.previous().values;
  const auto first = values.lower_bound(step_choice(2));
  const auto last = values.lower_bound(step_choice(kLongestChain + 1));
  const auto is_planned = [](const auto& each) { return each.second.value != 0; };
  return std::none_of(first, last, is_planned) || Chain(draft).run();
}

}  // namespace ulpfuzz
