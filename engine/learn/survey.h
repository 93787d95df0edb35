// The APIs of an installed library, with what it shows of how to call them.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <set>

#include "backends/target.h"
#include "engine/learn/listing.h"
#include "engine/learn/sketch.h"

namespace ulpfuzz {

struct Parameter {
  std::string name;
  // "tensor", "tensors", "integer", "integers", "number", "flag", "flags", "text", "dtype", "device" or
  // "other".
  std::string kind;
  // Of a list, or 0 where it is free.
  std::int64_t length = 0;
  bool is_optional = false;
  bool is_named = false;
};

struct Example {
  // Its `api` is the one that was recorded.
  Sketch sketch;
  // "samples", "docs", or "signature" for one that was only made up from a definition.
  std::string_view source;
};

struct Surveyed {
  std::string api;
  std::vector<std::vector<Parameter>> signatures;
  // For a layer: the parameters of its call.
  std::vector<Parameter> applied;
  // Those of every API of its kin, which mostly take the same arguments. Never null.
  std::shared_ptr<const std::vector<Example>> examples;

  // "samples", "docs" or "signature": the best that the learner has to start from.
  [[nodiscard]] std::string_view source() const;
};

// ulpfuzz's own folder under $XDG_CACHE_HOME or ~/.cache, or the temporary files. It exists.
std::filesystem::path cache_folder();

// Everything in the dialect's namespaces, and those of `named` that exist outside them. The first survey of
// an install takes up to a minute, and is kept in the cache. Throws Unable.
std::vector<Surveyed> survey_library(const TargetInfo& target, const std::vector<std::string>& named,
                                     const Dialect& dialect, const std::filesystem::path& worker_folder);

// Only the names, which takes a few seconds. Throws Unable.
std::set<std::string> list_apis(const TargetInfo& target, const Dialect& dialect,
                                const std::filesystem::path& worker_folder);

}  // namespace ulpfuzz
