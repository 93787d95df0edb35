#include "engine/trace/value_log.h"

#include <fmt/format.h>

#include <cmath>
#include <fstream>
#include <limits>

#include "core/base/error.h"
#include "engine/trace/bounded_json.h"

namespace ulpfuzz {

const LoggedValue* ValueLog::find(const std::string& key) const {
  const auto found = values.find(key);
  return found == values.end() ? nullptr : &found->second;
}

ValueLog read_value_log(const std::filesystem::path& file) {
  ValueLog log;
  std::map<std::string, int> runs;
  std::ifstream lines(file);
  for (std::string line; std::getline(lines, line) && !lines.eof();) {
    const OrderedJson json = parse_json(line);
    LoggedValue value{.role = json.at("role"),
                      .api = one_line(json.at("api").get<std::string>()),
                      .module = one_line(json.at("module").get<std::string>()),
                      .source = one_line(json.at("source").get<std::string>()),
                      .digest = json.at("digest"),
                      .sample = json.at("sample"),
                      .unit_roundoff = json.at("unit"),
                      .is_finite = json.at("is_finite"),
                      .is_free = json.at("is_free"),
                      .error = json.at("error")};
    // A package's lines move between its releases, so only the script's own line is part of the key.
    const std::string place =
        fmt::format("{} {} {} {} {}", json["role"].dump(), value.api, value.module,
                    value.source.substr(value.source.rfind(' ') + 1), json.at("shape").dump());
    log.values[log.keys.emplace_back(fmt::format("{} {}", place, runs[place]++))] = std::move(value);
  }
  return log;
}

double relative_difference(const LoggedValue& a, const LoggedValue& b) {
  if (a.is_finite != b.is_finite) return std::numeric_limits<double>::infinity();
  double apart = 0;
  double norm_of_a = 0;
  double norm_of_b = 0;
  for (std::size_t i = 0; i < std::min(a.sample.size(), b.sample.size()); ++i) {
    apart = std::hypot(apart, a.sample[i] - b.sample[i]);
    norm_of_a = std::hypot(norm_of_a, a.sample[i]);
    norm_of_b = std::hypot(norm_of_b, b.sample[i]);
  }
  return apart == 0 ? 0 : apart / std::max(norm_of_a, norm_of_b);
}

}  // namespace ulpfuzz
