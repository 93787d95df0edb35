// Expressions: Python's, with `a..b` for a range.
#pragma once

#include "core/spec/lexer.h"

namespace ulpfuzz {

Expr parse_expression(Tokens& tokens);
// Parses an argument list, from just after its '(', as a call with no name.
Expr parse_arguments(Tokens& tokens);

// Parses a name that has no dots and is not a keyword. `purpose` completes "expected a name ...".
std::string parse_name(Tokens& tokens, std::string_view purpose);

}  // namespace ulpfuzz
