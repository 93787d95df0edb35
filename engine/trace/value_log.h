// Samples of the tensors that one run of a script made, as backends/worker/value_log.py writes them.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace ulpfuzz {

struct LoggedValue {
  enum class Role : std::uint8_t { kResult, kGradient, kOutput, kWeight };

  Role role = Role::kResult;
  std::string api;
  std::string module;
  std::string source;
  // Two runs have the same bytes here if their digests are equal.
  std::string digest;
  std::vector<double> sample;
  // It is 0 for integers.
  double unit_roundoff = 0;
  bool is_finite = true;
  // The call has several right answers, as a random draw or an eigenvector has.
  bool is_free = false;
  // Where the run was explained: the tensor's relative error against the wider run.
  double error = 0;
};

struct ValueLog {
  // They are in the order of the run. Each key names the same tensor in any run of the script.
  std::vector<std::string> keys;
  std::map<std::string, LoggedValue> values;

  // Returns null if the run made no such tensor.
  [[nodiscard]] const LoggedValue* find(const std::string& key) const;
};

// A line that a crash has cut short is left out, and a missing file is an empty log.
ValueLog read_value_log(const std::filesystem::path& file);

// The distance between two samples, relative to the larger norm. It is infinite if only one tensor is finite.
double relative_difference(const LoggedValue& a, const LoggedValue& b);

}  // namespace ulpfuzz
