// The commands. Each returns its exit status, or throws UserError or Unable.
#pragma once

#include <filesystem>
#include <string>

#include "engine/app/options.h"

namespace ulpfuzz {

inline constexpr int kExitClean = 0;
inline constexpr int kExitFindings = 1;
inline constexpr int kExitUsage = 2;
inline constexpr int kExitUnable = 3;

int fuzz_command(const Options& options);
// `what` is a campaign's folder, one of its findings' files, or a finding's id.
int replay_command(const Options& options, const std::string& what, bool sanitizes);
int sweep_command(Options options, const std::string& api);
int apis_command(const Options& options, bool as_json);
int describe_check_command(const Options& options, const std::filesystem::path& file);
int describe_infer_command(Options options, const std::string& api);
int doctor_command(const Options& options, bool wants_gpu);

inline int exit_status(const std::vector<Finding>& findings, const Options& options) {
  const auto fails = [&](const Finding& finding) { return options.fail_on.contains(finding.rank); };
  return std::any_of(findings.begin(), findings.end(), fails) ? kExitFindings : kExitClean;
}

}  // namespace ulpfuzz
