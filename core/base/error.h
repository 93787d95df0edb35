// The two ways a command fails. A target's crash is data, and a broken invariant aborts.
#pragma once

#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace ulpfuzz {

// Bad usage or configuration: exit status 2. The message is one line, with the cause and a remedy.
class UserError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// A formula is past the engine's limits. A sound description can get there, as in a long chain, so a search
// skips the case.
class TooManySteps : public UserError {
 public:
  using UserError::UserError;
};

// The request was sound, but this host cannot carry it out: exit status 3.
class EnvironmentError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Returns "did you mean 'x'?" for the nearest of `known`, or `otherwise` when none is near.
std::string suggestion(std::string_view word, const std::vector<std::string>& known,
                       std::string_view otherwise);

// This overload lists all of `known` when none is near.
std::string suggestion(std::string_view word, const std::vector<std::string>& known);

// Makes outside text safe to show: its first line, cut to `limit` bytes, with control characters and
// broken UTF-8 replaced by '?'.
std::string one_line(std::string_view text, std::size_t limit = 200);

// Normalises a word that a person typed.
std::string trimmed_lower(std::string_view text);

// Returns the error's message as one line, without the JSON library's own number for it.
std::string reason_of(const std::exception& error);

}  // namespace ulpfuzz
