#include "core/cases/bound_methods.h"

#include <algorithm>
#include <cctype>
#include <map>

namespace ulpfuzz {
namespace {

bool is_unbound_method(const Step& step, const std::string& api_prefix) {
  if (step.is_method || !step.callee.starts_with(api_prefix) || step.arguments.empty()) return false;
  const std::string_view name = std::string_view(step.callee).substr(api_prefix.size());
  return std::ranges::count(name, '.') == 1 && std::isupper(static_cast<unsigned char>(name.front())) != 0 &&
         std::holds_alternative<Slot>(step.arguments.front().value);
}

// Steps that shared a body must still do so, or its function would be defined twice.
void bind_methods(std::vector<Step>& steps, const std::string& api_prefix,
                  std::map<SharedBody, SharedBody>& bound) {
  for (Step& step : steps) {
    if (step.body) {
      SharedBody& made = bound[step.body];
      if (!made) {
        Body body = *step.body;
        bind_methods(body.steps, api_prefix, bound);
        made = std::make_shared<const Body>(std::move(body));
      }
      step.body = made;
    } else if (is_unbound_method(step, api_prefix)) {
      step.callee.erase(0, step.callee.rfind('.') + 1);
      step.is_method = true;
    }
  }
}

}  // namespace

bool may_override_methods(const TargetInfo& target) { return !target.is_on_cpu() && !target.is_cuda(); }

Program with_bound_methods(Program program, const TargetInfo& target) {
  std::map<SharedBody, SharedBody> bound;
  if (may_override_methods(target)) bind_methods(program.steps, target.api_prefix, bound);
  return program;
}

}  // namespace ulpfuzz
