#include <fmt/format.h>

#include "engine/app/commands.h"
#include "engine/app/workbench.h"
#include "engine/call/error.h"
#include "engine/report/api_list.h"

namespace ulpfuzz {
namespace {

// With no --target, a host that lacks the library can still list what is described.
std::vector<Surveyed> undescribed_if_installed(Workbench& workbench, const Options& options) {
  try {
    if (workbench.wants_discovery()) workbench.start_targets();
    return workbench.undescribed();
  } catch (const Unable& reason) {
    if (!options.targets.empty()) throw;
    workbench.refuse_unmatched({});
    fmt::print(stderr, "Listing only described APIs: {}\n", reason.what());
    return {};
  }
}

}  // namespace

int apis_command(const Options& options, bool as_json) {
  Workbench workbench(options);
  const std::vector<Surveyed> undescribed = undescribed_if_installed(workbench, options);
  const std::vector<ApiRow> rows = api_rows(workbench.selected(), undescribed, workbench.catalog().dialect());
  fmt::print("{}", as_json ? apis_json(rows) : apis_text(rows));
  return kExitClean;
}

}  // namespace ulpfuzz
