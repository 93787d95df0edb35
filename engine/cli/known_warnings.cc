#include "engine/cli/known_warnings.h"

#include <fmt/format.h>

#include <cmath>

#include "core/base/error.h"
#include "engine/cli/libraries.h"
#include "engine/triage/extent.h"

namespace ulpfuzz {
namespace {

// This limits each kind of warning. A suggestion is sought among all ops, so thousands of them would take
// long.
constexpr std::size_t kMostWarnings = 20;

std::vector<std::string> listed(const std::set<std::string>& names) { return {names.begin(), names.end()}; }

std::string target_mistake(const KnownEntry& entry, const std::vector<TargetInfo>& targets) {
  std::set<std::string> libraries;
  std::set<std::string> devices = {"cpu"};
  std::set<std::string> modes;
  for (const TargetInfo& target : targets) devices.insert(target.device.substr(0, target.device.find(':')));
  for (const Dialect& dialect : all_dialects()) {
    libraries.insert(dialect.library);
    for (const auto& [device, setup] : dialect.devices) devices.insert(device);
    if (!entry.library.empty() && entry.library != dialect.library) continue;
    for (const auto& [mode, setup] : dialect.modes) modes.insert(mode);
  }
  const auto unknown = [](const char* key, const std::string& name, const std::set<std::string>& names) {
    return fmt::format("there is no {} '{}'; {}", key, one_line(name, 60),
                       names.empty() ? "remove it" : suggestion(name, listed(names)));
  };
  if (!entry.library.empty() && !libraries.contains(entry.library))
    return unknown("library", entry.library, libraries);
  const auto mode =
      std::ranges::find_if(entry.modes, [&](const std::string& each) { return !modes.contains(each); });
  if (mode != entry.modes.end()) return unknown("mode", *mode, modes);
  const KnownEntry of_device{.device = entry.device.substr(0, entry.device.find(':'))};
  const auto is_meant = [&](const std::string& each) {
    return of_device.is_about({.device = trimmed_lower(each)});
  };
  // Libraries accept devices that no dialect names, so the nearest name may be the wrong one.
  return std::ranges::any_of(devices, is_meant)
             ? ""
             : fmt::format("no target or library here has the device '{}'; choose from {}",
                           one_line(entry.device, 60), fmt::join(devices, ", "));
}

std::string op_mistake(const std::string& op, const std::vector<std::string>& ops, const Catalog& catalog) {
  const auto has = [&](const std::string& name) { return std::ranges::count(ops, name) > 0; };
  // People write an API's name, or a finding's id, which starts with the end of an API's name.
  const std::string name = op.substr(0, op.find('-'));
  const auto is_its_api = [&](const Binding& each) {
    return ("." + trimmed_lower(each.api)).ends_with("." + name);
  };
  const auto binding = std::ranges::find_if(catalog.bindings(), is_its_api);
  const std::string meant =
      has(name) || binding == catalog.bindings().end() ? name.substr(name.rfind('.') + 1) : binding->op->name;
  return fmt::format("there is no op '{}'; {}", one_line(op, 60),
                     has(meant) ? fmt::format("did you mean '{}'?", meant)
                                : suggestion(meant, ops, "give a finding's 'op' from report.json"));
}

std::vector<KnownEntry> own_entries(const Results& results) {
  std::vector<KnownEntry> own;
  std::ranges::remove_copy_if(results.known, std::back_inserter(own), &KnownEntry::is_shipped);
  return own;
}

std::vector<std::string> name_mistakes(const Results& results,
                                       const std::vector<std::filesystem::path>& descriptions) {
  const std::vector<KnownEntry> own = own_entries(results);
  const KnownIndex index(own);
  std::set<std::string> ops;
  std::set<const KnownEntry*> with_op;
  const auto add_op = [&](const std::string& op) {
    if (!ops.insert(op).second) return;
    for (const KnownEntry* entry : index.about(op)) with_op.insert(entry);
  };
  for (const auto& [key, row] : results.cells) add_op(key.first);
  for (const Finding& finding : results.findings) add_op(finding.signature.op);
  std::optional<Catalog> catalog;
  if (with_op.size() < own.size()) {
    const bool has_dialect =
        !results.targets.empty() &&
        std::ranges::count(all_dialects(), results.targets.front().library, &Dialect::library) > 0;
    catalog.emplace(data_folder() / "configs",
                    has_dialect ? results.targets.front().library : all_dialects().front().library);
    for (const std::filesystem::path& file : descriptions) catalog->add_file(file);
    for (const Op& op : catalog->ops()) add_op(op.name);
  }
  std::vector<std::string> mistakes;
  for (const KnownEntry& entry : own) {
    if (mistakes.size() == kMostWarnings) break;
    // Only a run that learns an API has the ops of its forms.
    const bool has_op = with_op.contains(&entry) || entry.op.find("_form") != std::string::npos;
    const std::string mistake = has_op || !catalog ? target_mistake(entry, results.targets)
                                                   : op_mistake(entry.op, listed(ops), *catalog);
    if (!mistake.empty())
      mistakes.push_back(
          fmt::format("{}: this entry covers nothing, since {}", one_line(entry.where.text()), mistake));
  }
  return mistakes;
}

// Returns the entries whose ceiling looks like a limit, and would have admitted a result that is all wrong.
std::set<const KnownEntry*> lax_entries(const Results& results) {
  const KnownIndex index(results.known);
  std::set<const KnownEntry*> lax;
  for (const Finding& finding : results.findings) {
    if (!finding.known) continue;
    for (const KnownEntry* entry : index.about(finding.signature.op)) {
      const auto is_lax = [&](DType dtype) {
        const auto is_about = [&](const TargetInfo& each) { return entry->is_about(finding, dtype, each); };
        return is_total_loss(entry->ceiling, dtype) && std::ranges::any_of(results.targets, is_about);
      };
      if (!entry->is_shipped && std::isfinite(entry->ceiling) && std::isinf(entry->absolute) &&
          std::ranges::any_of(finding.dtypes, is_lax))
        lax.insert(entry);
    }
  }
  return lax;
}

}  // namespace

std::vector<std::string> known_warnings(const Results& results,
                                        const std::vector<std::filesystem::path>& descriptions) {
  std::vector<std::string> warnings = name_mistakes(results, descriptions);
  std::vector<std::string> places;
  for (const KnownEntry* entry : lax_entries(results)) {
    if (places.size() < kMostWarnings) places.push_back(one_line(entry->where.text()));
  }
  if (places.empty()) return warnings;
  warnings.push_back(fmt::format(
      "the ceiling admits a result that is all wrong, at {}; lower it, or add a limit in 'absolute'",
      fmt::join(places, ", ")));
  return warnings;
}

}  // namespace ulpfuzz
