// Resolves the names in a declaration to slots and functions, and checks how they are used.
// Every failure is a UserError with the file, the line and a remedy.
#pragma once

#include <map>
#include <string>

#include "engine/spec/interpreter.h"
#include "engine/spec/op.h"

namespace ulpfuzz {

// Only what is declared earlier is in here, so nothing is recursive.
using Functions = std::map<std::string, const Function*, std::less<>>;

// Parameters take the first slots.
void check_def(Declaration& def, const Functions& functions);
// The slots are the primitive's operands and attributes, then `result` and `grad`. A rule's slot is its
// operand's.
void check_derivative(Declaration& derivative, const Signature& signature, const Functions& functions);
void check_op(Op& op, const Functions& functions);
// The op's arguments take the first slots.
void check_spelling(Spelling& spelling, const Op& op, const Functions& functions);

// So do they here. `find_op` gives null for a name that is no op's.
Law check_law(const Statement& law, const Op& op, const Functions& functions,
              const std::function<const Op*(const std::string&)>& find_op);

}  // namespace ulpfuzz
