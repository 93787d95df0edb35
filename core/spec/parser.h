// Declarations and statements. docs/descriptions.md has the grammar.
#pragma once

#include <string>
#include <string_view>

#include "core/spec/syntax.h"

namespace ulpfuzz {

// Throws UserError with `file`, the line and a remedy.
DescriptionFile parse_descriptions(std::string_view source, const std::string& file);

}  // namespace ulpfuzz
