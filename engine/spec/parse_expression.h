// Expressions: Python's, with `a..b` for a range.
#pragma once

#include "engine/spec/lexer.h"

namespace ulpfuzz {

Expr parse_expression(Tokens& tokens);
// A call with no name, from just after its '('.
Expr parse_arguments(Tokens& tokens);

// A name with no dots that is no keyword. `purpose` completes "expected a name ...".
std::string parse_name(Tokens& tokens, std::string_view purpose);

}  // namespace ulpfuzz
