// The one format in which each file is written. migration.h upgrades what was written in older ones.
#pragma once

#include <fmt/format.h>

#include "core/base/error.h"

namespace ulpfuzz {

inline constexpr int kCaseFormat = 5;
inline constexpr int kCorpusFormat = 1;
inline constexpr int kDatabaseFormat = 2;
inline constexpr int kReportFormat = 1;

inline void refuse_newer_format(std::string_view file, std::int64_t format, int current) {
  if (format > current)
    throw UserError(fmt::format("{} is of the newer format {}, and this ulpfuzz reads up to {}; upgrade it",
                                one_line(file, file.size()), format, current));
}

}  // namespace ulpfuzz
