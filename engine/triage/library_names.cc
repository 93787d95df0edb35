#include "engine/triage/library_names.h"

#include "core/base/error.h"
#include "core/program/text.h"
#include "core/spec/inner_call.h"

namespace ulpfuzz {
namespace {

std::string last_name_of(const std::string& api) { return api.substr(api.rfind('.') + 1); }

// The rule's own function names its methods, aliases and in-place variants too.
std::string function_name_of(const Binding& binding) {
  return last_name_of(api_call(binding.rule->call)->name);
}

std::vector<const Binding*> bindings_for(const Op& op, const Trigger& trigger) {
  std::vector<const Binding*> fitting;
  std::ranges::copy_if(op.shipped_bindings, std::back_inserter(fitting), [&](const Binding* each) {
    return (!trigger.has_out || each->form == CallVariant::kOut) &&
           (!trigger.is_inplace || each->form == CallVariant::kInplace);
  });
  return fitting.empty() ? op.shipped_bindings : fitting;
}

std::string shared_name_of(const std::vector<const Binding*>& bindings) {
  const auto general = std::ranges::find_if(bindings, [](const Binding* each) { return !each->rule->when; });
  if (general != bindings.end()) return function_name_of(**general);
  // The arguments choose the function, so a name must be part of all their names, as "Adam" is of "AdamW".
  const auto is_in_all = [&](const Binding* binding) {
    const auto plain = [](const Binding* each) {
      std::string name = trimmed_lower(function_name_of(*each));
      std::erase(name, '_');
      return name;
    };
    return std::ranges::all_of(
        bindings, [&](const Binding* each) { return plain(each).find(plain(binding)) != std::string::npos; });
  };
  const auto shared = std::ranges::find_if(bindings, is_in_all);
  return shared == bindings.end() ? "" : function_name_of(**shared);
}

// Counts the calls that the rule makes on the API's result, as in `Normal(a, b).cdf(x)`.
int calls_on_result(const BindingRule& rule) {
  int count = rule.applied ? 1 : 0;
  for (const Expr* call = &rule.call; is_member_call(*call); call = &call->children.front()) ++count;
  return count;
}

bool is_method_of(const Step& step, int slot) {
  const Slot* object = step.is_method ? std::get_if<Slot>(&step.arguments.front().value) : nullptr;
  return object != nullptr && object->index == slot;
}

bool says_nothing(const std::pair<std::string, Argument>& keyword) {
  return std::holds_alternative<std::monostate>(keyword.second.value) ||
         std::holds_alternative<TargetDevice>(keyword.second.value);
}

bool reads_name(const Expr& expr, const std::string& name) {
  return (expr.form == Expr::Form::kName && expr.name == name) ||
         std::ranges::any_of(expr.children, [&](const Expr& child) { return reads_name(child, name); });
}

}  // namespace

bool is_in_library_call(const Binding& binding, const std::string& argument) {
  const BindingRule* rule = binding.rule;
  return rule == nullptr || !is_harness_call(rule->call) || !reads_name(rule->call, argument) ||
         reads_name(*api_call(rule->call), argument);
}

std::string library_name_of(const TestCase& test, const std::optional<Trigger>& trigger) {
  const Op& op = test.blamed_op();
  if (!op.learned_text.empty())
    return last_name_of((test.history.empty() ? test : *test.history.front()).binding().api);
  const auto has_its_name = [&](const Binding* each) {
    return trimmed_lower(last_name_of(each->api)) == trimmed_lower(op.name);
  };
  if (std::ranges::any_of(op.shipped_bindings, has_its_name)) return "";
  return shared_name_of(bindings_for(op, trigger.value_or(Trigger{})));
}

std::string library_call_of(const TestCase& test) {
  constexpr std::size_t kLongestCall = 200;
  const Binding& binding = test.binding();
  Program program = without_transforms(test.program);
  std::optional<int> last;
  int left = binding.rule == nullptr ? 0 : calls_on_result(*binding.rule);
  for (int i = 0; i < std::ssize(program.steps); ++i) {
    Step& step = program.steps[i];
    std::erase_if(step.keywords, says_nothing);
    // Later steps write this step's name where they read its result, which nests the calls.
    step.name = one_line(step_text(program, step, ""), kLongestCall);
    if (!last && (step.callee == binding.callee || step.callee == binding.api)) {
      last = i;
    } else if (last && left > 0 && is_method_of(step, static_cast<int>(program.operands.size()) + *last)) {
      last = i;
      --left;
    }
  }
  return last ? program.steps[*last].name : "";
}

}  // namespace ulpfuzz
