#include <fmt/format.h>

#include "core/base/error.h"
#include "engine/cli/api_selection.h"
#include "engine/cli/commands.h"
#include "engine/report/api_list.h"

namespace ulpfuzz {
namespace {

const Flag kJsonFlag("json", "", kCommandLine, parse_switch, "Print JSON");

struct ApisOptions {
  OptionReader read;
  std::vector<TargetSpec> targets = read(kTargetFlag);
  std::vector<std::string> apis = read(kApiFlag);
  bool described_only = read(kDescribedOnlyFlag);
  LibraryOptions library{.descriptions = read(kDescriptionsFlag), .modules = read(kImportFlag)};
  bool as_json = read(kJsonFlag);
};

// With no --target, a host that lacks the library can still list what is described.
std::vector<Surveyed> surveyed_if_installed(const ApiSelection& apis, const ApisOptions& options,
                                            const Host& host) {
  try {
    if (apis.wants_discovery()) return apis.surveyed(start_targets(apis.library, host));
    apis.refuse_unmatched();
  } catch (const EnvironmentError& reason) {
    if (!options.targets.empty()) throw;
    apis.refuse_unmatched();
    fmt::print(stderr, "Listing only described APIs: {}\n", reason.what());
  }
  return {};
}

int run_apis(Invocation& invocation) {
  const ApisOptions options{invocation.reader()};
  const Library library =
      load_library(options.targets, library_of_apis(options.apis), options.library, invocation.host);
  const ApiSelection apis{library, options.apis,
                          options.described_only ? Discovery::kNone : Discovery::kListedOrNamed};
  const std::vector<Surveyed> surveyed = surveyed_if_installed(apis, options, invocation.host);
  const std::vector<ApiRow> rows = api_rows(apis.bindings(), surveyed, library.dialect());
  fmt::print("{}", options.as_json ? apis_json(rows) : apis_text(rows));
  return kExitClean;
}

}  // namespace

Subcommand apis_command() {
  return subcommand<ApisOptions>("apis", run_apis, "What can be tested, and how strictly?");
}

}  // namespace ulpfuzz
