#include "core/cases/target_info.h"

#include <algorithm>
#include <charconv>

#include "tolerance/arithmetic.h"

namespace ulpfuzz {
namespace {

// These are in the order of PEP 440.
enum class Stage : std::uint8_t { kDevelopment, kAlpha, kBeta, kCandidate, kFinal, kPost };
constexpr std::pair<std::string_view, Stage> kStageNames[] = {{"dev", Stage::kDevelopment},
                                                              {"a", Stage::kAlpha},
                                                              {"b", Stage::kBeta},
                                                              {"rc", Stage::kCandidate},
                                                              {"post", Stage::kPost}};

// Reads what follows the release, up to a local part such as "+cpu". Every list ends with kFinal, so that
// comparing lists puts "rc1.dev2" before "rc1", and that before "rc1.post1".
std::vector<std::pair<Stage, std::uint64_t>> stages_of(std::string_view version) {
  std::vector<std::pair<Stage, std::uint64_t>> stages;
  const auto skip = [&](std::string_view letters) {
    version.remove_prefix(std::min(version.size(), version.find_first_not_of(letters)));
  };
  for (;;) {
    skip("0123456789.-_");
    const auto* named =
        std::ranges::find_if(kStageNames, [&](const auto& each) { return version.starts_with(each.first); });
    if (named == std::end(kStageNames)) break;
    skip("abcdefghijklmnopqrstuvwxyz");
    std::from_chars(version.begin(), version.end(), stages.emplace_back(named->second, 0).second);
  }
  stages.emplace_back(Stage::kFinal, 0);
  return stages;
}

}  // namespace

std::vector<int> release_of(std::string_view version) {
  std::vector<int> parts;
  const char* end = version.data() + version.size();
  for (const char* at = version.data(); at < end; ++at) {
    int part = 0;
    const std::from_chars_result read = std::from_chars(at, end, part);
    if (read.ec != std::errc{}) break;
    parts.push_back(part);
    at = read.ptr;
    if (at == end || *at != '.') break;
  }
  while (!parts.empty() && parts.back() == 0) parts.pop_back();
  return parts;
}

void TargetInfo::set_arithmetic(std::vector<std::string> found) {
  arithmetic = std::move(found);
  for (const auto& [flag, first] : setup.arithmetic_since) {
    if (release_of(version) >= release_of(first)) arithmetic.push_back(flag);
  }
  profile = profile_with(arithmetic);
}

bool is_older(const TargetInfo& a, const TargetInfo& b) {
  if (a.side != Side::kNone) return a.side < b.side;
  return a.library == b.library && a.device == b.device && a.modes == b.modes &&
         std::pair(release_of(a.version), stages_of(a.version)) <
             std::pair(release_of(b.version), stages_of(b.version));
}

}  // namespace ulpfuzz
