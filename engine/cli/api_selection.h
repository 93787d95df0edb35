// Decides which APIs --api selects, whether they are described or not.
#pragma once

#include "engine/cli/libraries.h"
#include "engine/learn/survey.h"

namespace ulpfuzz {

// Says which APIs without a description may be selected.
enum class Discovery : std::uint8_t {
  kNone,
  kListed,  // Only those that a survey lists, since the globs come from a folder that is not trusted.
  kListedOrNamed,
};

struct ApiSelection {
  const Library& library;
  // With no globs, every API is selected.
  std::vector<std::string> globs;
  Discovery discovery = Discovery::kListedOrNamed;

  [[nodiscard]] bool selects(const std::string& api) const;
  [[nodiscard]] std::vector<const Binding*> bindings() const;
  // Returns whether the globs may select an API that only the installed library knows.
  [[nodiscard]] bool wants_discovery() const;
  // Returns every API that the newest target has. Throws EnvironmentError.
  [[nodiscard]] std::vector<Surveyed> survey(const TargetPool& pool) const;
  // Returns the selected APIs that the survey lists, described or not. Throws UserError for a glob that
  // matches no API.
  [[nodiscard]] std::vector<Surveyed> surveyed(const TargetPool& pool) const;

  // Each of these throws UserError, with the nearest name among the described APIs and `others`.
  [[noreturn]] void refuse_glob(const std::string& glob, const std::vector<Surveyed>& others = {}) const;
  void refuse_unmatched(const std::vector<Surveyed>& others = {}) const;
};

// For a campaign over several libraries: gives each library its own APIs for the ops that the globs select in
// any of them. An API with no description has no meaning that two libraries share. Throws UserError.
std::vector<ApiSelection> share_out_apis(const std::vector<std::string>& globs,
                                         const std::vector<Library>& libraries);

}  // namespace ulpfuzz
