// Which APIs --api selects, described or not.
#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>

#include "engine/app/workbench.h"
#include "engine/call/error.h"

namespace ulpfuzz {
namespace {

bool matches(const std::string& glob, const std::string& api) {
  return fnmatch(glob.c_str(), api.c_str(), 0) == 0;
}

bool is_described(const std::string& api, const Catalog& catalog) {
  return std::ranges::count(catalog.bindings(), api, &Binding::api) > 0;
}

std::string before_wildcards(const std::string& glob) { return glob.substr(0, glob.find_first_of("*?[")); }

std::vector<std::string> api_names(const Catalog& catalog, const std::vector<Surveyed>& others) {
  std::vector<std::string> apis;
  for (const Binding& binding : catalog.bindings()) apis.push_back(binding.api);
  for (const Surveyed& each : others) apis.push_back(each.api);
  return apis;
}

}  // namespace

bool Workbench::selects(const std::string& api) const {
  return options_.apis.empty() ||
         std::ranges::any_of(options_.apis, [&](const std::string& glob) { return matches(glob, api); });
}

void Workbench::refuse_glob(const std::string& glob, const std::vector<Surveyed>& others) const {
  const std::vector<std::string> apis = api_names(*catalog_, others);
  const std::string last_part = "*." + glob.substr(glob.rfind('.') + 1);
  const auto namesake = std::find_if(apis.begin(), apis.end(), [&](const std::string& api) {
    return last_part != "*.*" && matches(last_part, api);
  });
  const std::string remedy = namesake != apis.end() ? fmt::format("did you mean '{}'?", *namesake)
                                                    : suggestion(glob, apis, "'ulpfuzz apis' lists them");
  throw UserError(fmt::format("--api '{}' matches no {}API; {}", one_line(glob),
                              others.empty() ? "described " : "", remedy));
}

void Workbench::refuse_unmatched(const std::vector<Surveyed>& others) const {
  const std::vector<std::string> apis = api_names(*catalog_, others);
  for (const std::string& glob : options_.apis) {
    if (std::ranges::none_of(apis, [&](const std::string& api) { return matches(glob, api); }))
      refuse_glob(glob, others);
  }
}

std::vector<const Binding*> Workbench::bindings() const {
  refuse_unmatched({});
  return selected();
}

std::vector<const Binding*> Workbench::selected() const {
  std::vector<const Binding*> selected;
  for (const Binding& binding : catalog_->bindings()) {
    if (selects(binding.api)) selected.push_back(&binding);
  }
  return selected;
}

bool Workbench::wants_discovery() const {
  if (options_.described_only || compiles() || catalog_->dialect().discovery.empty()) return false;
  const std::string& prefix = catalog_->dialect().api_prefix;
  return options_.apis.empty() || std::ranges::any_of(options_.apis, [&](const std::string& glob) {
           const std::string start = before_wildcards(glob);
           return (start.starts_with(prefix) || (start != glob && prefix.starts_with(start))) &&
                  !is_described(glob, *catalog_);
         });
}

std::vector<Surveyed> Workbench::survey() const {
  const Dialect& dialect = catalog_->dialect();
  std::vector<std::string> named;
  for (const std::string& glob : options_.apis) {
    if (before_wildcards(glob) != glob || !glob.starts_with(dialect.api_prefix)) continue;
    if (is_listed(glob, "denied", dialect) && !is_described(glob, *catalog_)) {
      throw UserError(
          fmt::format("'{}' may touch files, processes or global state, so discovery leaves it out; "
                      "describe it to fuzz it",
                      one_line(glob)));
    }
    if (!may_discover(glob, dialect) || !is_described(glob, *catalog_)) named.push_back(glob);
  }
  if (!options_.has_foreign_apis)
    return survey_library(servers_[newest_target()]->info(), named, dialect, data_folder() / "worker");
  std::vector<Surveyed> apis =
      survey_library(servers_[newest_target()]->info(), {}, dialect, data_folder() / "worker");
  for (const std::string& api : named) {
    if (!is_described(api, *catalog_) && std::ranges::count(apis, api, &Surveyed::api) == 0)
      throw UserError(
          fmt::format("the campaign names {}, which discovery does not list; repeat its --api if you mean "
                      "it, or add --trust",
                      one_line(api)));
  }
  return apis;
}

std::vector<Surveyed> Workbench::undescribed() const {
  std::vector<Surveyed> apis = wants_discovery() ? survey() : std::vector<Surveyed>{};
  refuse_unmatched(apis);
  std::set<std::string> described;
  for (const Binding& binding : catalog_->bindings()) described.insert(binding.api);
  std::erase_if(apis,
                [&](const Surveyed& each) { return described.contains(each.api) || !selects(each.api); });
  return apis;
}

}  // namespace ulpfuzz
