#include "engine/cli/campaign_file.h"

#include <fmt/format.h>

#include "engine/call/error.h"
#include "engine/spec/toml_file.h"

namespace ulpfuzz {

std::vector<std::string> read_campaign_file(const std::filesystem::path& file, const CommandOptions& command,
                                            const CommandOptions& campaign, Options& options) {
  std::map<std::string, int> lines;
  std::vector<std::string> warnings;
  Options left_out;
  for (const TomlEntry& entry : read_toml(file)) {
    std::string key = trimmed_lower(fmt::format("{}", fmt::join(entry.path, ".")));
    std::ranges::replace(key, '_', '-');
    const auto kind = std::ranges::find(option_kinds(), key, &OptionKind::name);
    if (kind == option_kinds().end())
      entry.where.fail(fmt::format("'{}' is no option; {}", one_line(key, 60),
                                   suggestion(key, {command.options.begin(), command.options.end()})));
    if (const auto [first, is_new] = lines.emplace(key, entry.where.line); !is_new)
      entry.where.fail(fmt::format("'{}' is given on line {} too; remove one", key, first->second));
    const bool is_taken = command.options.contains(key);
    const std::string lack = fmt::format("{} has no option '{}'", command.name, key);
    if (!is_taken && !campaign.options.contains(key)) entry.where.fail(lack + "; remove it");
    if (!is_taken)
      warnings.push_back(fmt::format("{}: {}, so it is left out", one_line(entry.where.text()), lack));
    const std::vector<std::string> values = kind->repeats ? entry.values : std::vector{entry.single()};
    try {
      give(is_taken ? options : left_out, *kind, values);
    } catch (const UserError& error) {
      entry.where.fail(fmt::format("{}: {}", key, error.what()));
    }
  }
  return warnings;
}

}  // namespace ulpfuzz
