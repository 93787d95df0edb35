// Resolves the names in a declaration to slots and functions, and checks how they are used.
// Every failure is a UserError with the file, the line and a remedy.
#pragma once

#include <map>
#include <string>

#include "core/spec/interpreter.h"
#include "core/spec/op.h"

namespace ulpfuzz {

// Holds only the functions that were declared earlier, which rules out recursion.
using Functions = std::map<std::string, const Function*, std::less<>>;

// Parameters take the first slots.
void check_def(Declaration& def, const Functions& functions);
// The frame holds the primitive's operands and attributes, then `result` and `grad`. Each rule gets the slot
// of the operand whose gradient it gives.
void check_derivative(Declaration& derivative, const PrimitiveSignature& signature,
                      const Functions& functions);
void check_op(Op& op, const Functions& functions);
// The op's arguments take the first slots.
void check_rule(BindingRule& rule, const Op& op, const Functions& functions);

// Returns null for a name that is not an op.
using FindOp = std::function<const Op*(const std::string&)>;
// The op's arguments take the first slots.
Law check_law(const Statement& line, const Op& op, const Functions& functions, const FindOp& find_op);

}  // namespace ulpfuzz
