// The APIs of an installed library, with their signatures and example calls.
#pragma once

#include <filesystem>
#include <memory>
#include <set>

#include "backends/target.h"
#include "engine/learn/candidate.h"
#include "engine/learn/listing.h"

namespace ulpfuzz {

struct Parameter {
  std::string name;
  // "tensor", "tensors", "integer", "integers", "number", "flag", "flags", "text", "dtype", "device" or
  // "other".
  std::string kind;
  // The length of a list, or 0 if any length is allowed.
  std::int64_t length = 0;
  bool is_optional = false;
  bool is_named = false;
};

struct Example {
  // The candidate's `api` is the API that was recorded, which may be a related one.
  Candidate candidate;
  // "samples", "docs", or "signature" for an example that was generated from a definition.
  std::string_view source;
};

struct Surveyed {
  std::string api;
  std::vector<std::vector<Parameter>> signatures;
  // For a layer: the parameters of its call.
  std::vector<Parameter> applied;
  // The examples of this API and of related APIs, which mostly take the same arguments. Never null.
  std::shared_ptr<const std::vector<Example>> examples;

  // The best source of examples that the learner has: "samples", "docs" or "signature".
  [[nodiscard]] std::string_view source() const;
};

// Creates and returns ulpfuzz's folder under $XDG_CACHE_HOME, ~/.cache or the temporary folder.
std::filesystem::path cache_folder();

// Surveys the dialect's namespaces, and any APIs in `named` that exist outside them. The first survey of an
// install takes up to a minute, and is cached. Throws EnvironmentError.
std::vector<Surveyed> survey_library(const TargetInfo& target, const std::vector<std::string>& named,
                                     const Dialect& dialect, const std::filesystem::path& worker_folder);

// Lists only the APIs' names, which takes a few seconds. Throws EnvironmentError.
std::set<std::string> list_apis(const TargetInfo& target, const Dialect& dialect,
                                const std::filesystem::path& worker_folder);

}  // namespace ulpfuzz
