// A binding may be more than one call. An argument may be a call too, such as one that packs a weight. The
// API's result may go on to one of its own methods, or to a function of the dialect's harness.
#pragma once

#include <algorithm>

#include "core/spec/syntax.h"

namespace ulpfuzz {

inline constexpr std::string_view kHarnessPrefix = "harness.";

inline bool is_inner_call(const Expr& argument) {
  return argument.form == Expr::Form::kCall && argument.name.find('.') != std::string::npos;
}

// A call of a method is named ".method", and has its object as the first argument.
inline bool is_member_call(const Expr& call) { return call.name.starts_with('.'); }
inline bool is_harness_call(const Expr& call) { return call.name.starts_with(kHarnessPrefix); }

// The outermost call of the library, which names the binding's API. It is null if there is none.
inline const Expr* api_call(const Expr& call) {
  if (!is_member_call(call) && !is_harness_call(call)) return &call;
  const auto inner = std::ranges::find_if(call.children, is_inner_call);
  return inner == call.children.end() ? nullptr : api_call(*inner);
}

// Whether the binding's program is a single call, which a recorded call can then be matched with.
inline bool is_one_call(const BindingRule& rule) {
  return !rule.applied && std::ranges::none_of(rule.call.children, is_inner_call);
}

}  // namespace ulpfuzz
