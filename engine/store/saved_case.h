// A finding's case as a file, for `ulpfuzz replay`. It holds the arguments by name and the tensors'
// bytes, never choices or seeds, so it outlives changes to the generator. docs/findings.md has the format.
#pragma once

#include <filesystem>
#include <string>

#include "engine/generate/trial.h"
#include "engine/spec/catalog.h"

namespace ulpfuzz {

std::string case_json(const Trial& trial);

// Throws UserError for a file that is damaged or of a newer format, or names what the catalog lacks. A case
// may bring its own description, so it must pass an Admission before it runs.
Trial load_case(const std::filesystem::path& file, const Catalog& catalog);

// The same, where `file` only names the text in messages.
Trial parse_case(const std::string& text, const std::filesystem::path& file, const Catalog& catalog);

// The API that a case calls first, which tells its library. Empty for what is no case.
std::string first_api(const std::string& text);
std::string first_api_in(const std::filesystem::path& file);

}  // namespace ulpfuzz
