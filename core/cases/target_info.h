// Describes a target: one library, on one device, in one environment.
#pragma once

#include <filesystem>
#include <string>
#include <vector>
#include "core/spec/dialect.h"
#include "tolerance/profile.h"

namespace ulpfuzz {

// A target's part in a comparison of two.
enum class Side : std::uint8_t { kNone, kOld, kNew };

struct TargetInfo {
  // The name is as the user wrote it.
  std::string name;
  std::string library;
  std::string version;
  std::string device = "cpu";
  std::vector<std::string> modes;
  std::string python;
  // What comes before a dtype's name in the library's Python.
  std::string dtype_prefix;
  // What the names of its own APIs start with.
  std::string api_prefix;
  // The setup combines that of the device with those of the modes.
  Setup setup;
  // The first worker reports the fields below. The profile follows from the flags in `arithmetic`.
  std::vector<std::string> arithmetic;
  Profile profile;
  // For a GPU: its model, and how many of them the workers spread over.
  std::string hardware;
  int device_count = 1;
  Side side = Side::kNone;
  // An exception whose class or text has one of these words is a bug in the library itself.
  std::vector<std::string> internal_errors;
  // Workers keep the caches that `setup` names here, or among their temporary files if this is empty.
  std::filesystem::path cache_folder;

  // Sets `arithmetic` and `profile` from the flags that a worker found, and those that `setup` gives
  // `version`.
  void set_arithmetic(std::vector<std::string> found);
  // Whether the target is the old or the new side of a `diff`.
  [[nodiscard]] bool is_side() const { return side != Side::kNone; }
  [[nodiscard]] bool is_on_cpu() const { return device.starts_with("cpu"); }
  [[nodiscard]] bool is_cuda() const { return device.starts_with("cuda"); }
  [[nodiscard]] bool compiles() const { return !setup.compiler.empty(); }
};

// Returns the release numbers without trailing zeros: 2, 5, 1 for "2.5.1+cu121", and 2, 5 for "2.5.0rc1".
std::vector<int> release_of(std::string_view version);
// Whether `a` is the old side of a comparison, or differs from `b` only by an earlier version (PEP 440).
bool is_older(const TargetInfo& a, const TargetInfo& b);

}  // namespace ulpfuzz
