#include "engine/cli/api_selection.h"

#include <fmt/format.h>

#include "core/base/error.h"
#include "core/base/glob.h"
#include "core/program/program.h"
#include "core/spec/inner_call.h"

namespace ulpfuzz {
namespace {

// The API with the method or attribute that the binding goes on to, as in "torch.distributions.Normal.cdf".
std::string member_name(const Binding& binding) {
  const Expr& call = binding.rule->call;
  if (!is_member_call(call)) return binding.api;
  const bool is_attribute = call.name.substr(1) == kReadAttribute;
  return binding.api + (is_attribute ? '.' + call.children.back().literal.as<std::string>() : call.name);
}

bool is_described(const std::string& api, const Catalog& catalog) {
  return std::ranges::any_of(
      catalog.bindings(), [&](const Binding& each) { return each.api == api || member_name(each) == api; });
}

std::string before_wildcards(const std::string& glob) { return glob.substr(0, glob.find_first_of("*?[")); }

std::vector<std::string> api_names(const Catalog& catalog, const std::vector<Surveyed>& others) {
  std::vector<std::string> apis;
  for (const Binding& binding : catalog.bindings())
    apis.insert(apis.end(), {binding.api, member_name(binding)});
  for (const Surveyed& each : others) apis.push_back(each.api);
  return apis;
}

}  // namespace

bool ApiSelection::selects(const std::string& api) const {
  return globs.empty() ||
         std::ranges::any_of(globs, [&](const std::string& glob) { return matches_glob(glob, api); });
}

void ApiSelection::refuse_glob(const std::string& glob, const std::vector<Surveyed>& others) const {
  const std::vector<std::string> apis = api_names(*library.catalog, others);
  const std::string last_part = "*." + glob.substr(glob.rfind('.') + 1);
  const auto namesake = std::find_if(apis.begin(), apis.end(), [&](const std::string& api) {
    return last_part != "*.*" && matches_glob(last_part, api);
  });
  const std::string remedy = namesake != apis.end() ? fmt::format("did you mean '{}'?", *namesake)
                                                    : suggestion(glob, apis, "'ulpfuzz apis' lists them");
  throw UserError(fmt::format("--api '{}' matches no {}API; {}", one_line(glob),
                              others.empty() ? "described " : "", remedy));
}

void ApiSelection::refuse_unmatched(const std::vector<Surveyed>& others) const {
  const std::vector<std::string> apis = api_names(*library.catalog, others);
  for (const std::string& glob : globs) {
    if (std::ranges::none_of(apis, [&](const std::string& api) { return matches_glob(glob, api); }))
      refuse_glob(glob, others);
  }
}

std::vector<const Binding*> ApiSelection::bindings() const {
  std::vector<const Binding*> selected;
  for (const Binding& binding : library.catalog->bindings()) {
    if (selects(binding.api) || selects(member_name(binding))) selected.push_back(&binding);
  }
  return selected;
}

bool ApiSelection::wants_discovery() const {
  if (discovery == Discovery::kNone || execution_of(library) != Execution::kEager ||
      library.dialect().discovery.empty())
    return false;
  const std::string& prefix = library.dialect().api_prefix;
  return globs.empty() || std::ranges::any_of(globs, [&](const std::string& glob) {
           const std::string start = before_wildcards(glob);
           return (start.starts_with(prefix) || (start != glob && prefix.starts_with(start))) &&
                  !is_described(glob, *library.catalog);
         });
}

std::vector<Surveyed> ApiSelection::survey(const TargetPool& pool) const {
  const Dialect& dialect = library.dialect();
  std::vector<std::string> named;
  for (const std::string& glob : globs) {
    if (before_wildcards(glob) != glob || !glob.starts_with(dialect.api_prefix)) continue;
    if (is_listed(glob, "denied", dialect) && !is_described(glob, *library.catalog)) {
      throw UserError(
          fmt::format("'{}' may touch files, processes or global state, so discovery leaves it out; "
                      "describe it to fuzz it",
                      one_line(glob)));
    }
    if (!may_discover(glob, dialect) || !is_described(glob, *library.catalog)) named.push_back(glob);
  }
  const TargetInfo newest = pool.targets()[pool.newest_target()];
  if (discovery != Discovery::kListed)
    return survey_library(newest, named, dialect, data_folder() / "worker");
  std::vector<Surveyed> apis = survey_library(newest, {}, dialect, data_folder() / "worker");
  for (const std::string& api : named) {
    if (!is_described(api, *library.catalog) && std::ranges::count(apis, api, &Surveyed::api) == 0)
      throw UserError(
          fmt::format("the campaign names {}, which discovery does not list; repeat its --api if you mean "
                      "it, or add --trust",
                      one_line(api)));
  }
  return apis;
}

std::vector<Surveyed> ApiSelection::surveyed(const TargetPool& pool) const {
  std::vector<Surveyed> apis = wants_discovery() ? survey(pool) : std::vector<Surveyed>{};
  refuse_unmatched(apis);
  std::erase_if(apis, [&](const Surveyed& each) { return !selects(each.api); });
  return apis;
}

std::vector<ApiSelection> share_out_apis(const std::vector<std::string>& globs,
                                         const std::vector<Library>& libraries) {
  std::set<std::string> ops;
  for (const std::string& glob : globs) {
    std::vector<const Binding*> matched;
    const Library* own = &libraries.front();
    for (const Library& library : libraries) {
      std::ranges::copy(ApiSelection{library, {glob}}.bindings(), std::back_inserter(matched));
      if (glob.starts_with(library.dialect().api_prefix)) own = &library;
    }
    if (matched.empty()) ApiSelection{*own}.refuse_glob(glob);
    for (const Binding* binding : matched) ops.insert(binding->op->name);
  }
  std::vector<ApiSelection> selections;
  for (const Library& library : libraries) {
    selections.push_back({library, globs, Discovery::kNone});
    if (globs.empty()) continue;
    std::set<std::string> named;
    std::set<std::string> alike;
    for (const Binding& binding : library.catalog->bindings()) {
      if (selections.back().selects(binding.api)) named.insert(binding.api);
      if (ops.contains(binding.op->name)) alike.insert(binding.api);
    }
    if (alike.empty()) {
      throw UserError(
          fmt::format("{} has no described API for what --api selects; widen --api, or leave it out",
                      library.dialect().library));
    }
    const std::set<std::string>& chosen = named.empty() ? alike : named;
    selections.back().globs.assign(chosen.begin(), chosen.end());
  }
  return selections;
}

}  // namespace ulpfuzz
