// The commands. Each returns its exit status, or throws UserError or Unable.
#pragma once

#include <filesystem>
#include <string>

#include "engine/app/options.h"
#include "engine/record/script.h"

namespace ulpfuzz {

inline constexpr int kExitClean = 0;
inline constexpr int kExitFindings = 1;
inline constexpr int kExitUsage = 2;
inline constexpr int kExitUnable = 3;

// A command that can be resumed adds the stored settings to `options`, so that its caller knows which JUnit
// file an error must replace.
int fuzz_command(Options& options);
// `what` is a campaign's folder, one of its findings' files, a finding's id, or a corpus.
int replay_command(Options options, const std::string& what, bool sanitizes);
int sweep_command(Options options, const std::string& api);
int apis_command(const Options& options, bool as_json);
int describe_check_command(const Options& options, const std::filesystem::path& file);
int describe_infer_command(Options options, const std::string& api);
int doctor_command(const Options& options, bool wants_gpu);

// `kernel` is FILE.py:FUNC.
int check_command(Options& options, const std::string& kernel);

int judge_command(Options options, const UserScript& script);

struct DiffRequest {
  std::string old_side;
  std::string new_side;
  std::optional<UserScript> script;
  std::string recording;
  std::string record_on;
  bool keeps_values = false;
  bool records_only = false;
};
int diff_command(Options& options, const DiffRequest& request);

struct ReportRequest {
  std::vector<std::string> folders;
  std::string issue;
  std::string known_file;
};
int report_command(const Options& options, const ReportRequest& request);

}  // namespace ulpfuzz
