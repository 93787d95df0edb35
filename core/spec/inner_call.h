// An argument of a binding may be a call of the library, such as one that packs a weight.
#pragma once

#include "core/spec/syntax.h"

namespace ulpfuzz {

inline bool is_inner_call(const Expr& argument) {
  return argument.form == Expr::Form::kCall && argument.name.find('.') != std::string::npos;
}

// Whether the binding's program is a single call, which a recorded call can then be matched with.
inline bool is_one_call(const BindingRule& rule) {
  return !rule.applied && std::ranges::none_of(rule.call.children, is_inner_call);
}

}  // namespace ulpfuzz
