// Keeps outside text from being read as markup.
#pragma once

#include <string>
#include <string_view>

namespace ulpfuzz {

// For XML and HTML, in text or in an attribute. Control characters but the line end, and broken UTF-8, become
// '?'.
std::string escaped(std::string_view text);

// As a Markdown code block, or inline, whatever backticks it holds.
std::string code_block(std::string_view text, std::string_view language);
std::string code_span(std::string_view text);

}  // namespace ulpfuzz
