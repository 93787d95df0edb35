// A finding's case as a file, for `ulpfuzz replay`. It holds the arguments by name and the tensors'
// bytes, never choices or seeds, so it outlives changes to the generator. docs/findings.md has the format.
#pragma once

#include <filesystem>
#include <string>

#include "core/spec/catalog.h"
#include "engine/generate/prepare.h"

namespace ulpfuzz {

std::string case_json(const TestCase& test);

// Throws UserError for a file that is damaged or of a newer format, or names what the catalog lacks. A case
// may bring its own description, so it must pass an Admission before it runs.
TestCase load_case(const std::filesystem::path& file, const Catalog& catalog);

// Works like load_case on text. `file` only names the text in messages.
TestCase parse_case(const std::string& text, const std::filesystem::path& file, const Catalog& catalog);

// Returns the API that a case calls first, which identifies its library, or nothing if the text is no case.
std::string first_api(const std::string& text);
std::string first_api_in(const std::filesystem::path& file);

}  // namespace ulpfuzz
