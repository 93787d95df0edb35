// Decides which libraries a command is about, loads their descriptions, and starts their targets.
#pragma once

#include "engine/cli/host.h"
#include "engine/cli/options.h"
#include "engine/run/target_pool.h"

namespace ulpfuzz {

// The most preferred dialect comes first.
const std::vector<Dialect>& all_dialects();

// Each of these returns an empty name where no library fits. Where several do, the first name or glob
// decides, the most preferred import, or the first library that the host's Python has.
std::string library_of_apis(const std::vector<std::string>& apis);
std::string library_of_script(const std::string& source);
std::string first_installed(const std::vector<std::string>& libraries, const Host& host);

// Lists the libraries that run a model's file of this name, the most preferred first.
std::vector<std::string> runtimes_of_file(const std::string& file);

// Returns `named`, or else a target of `library`. Where that is empty too, the target is of the most
// preferred library that the host's Python has.
std::vector<TargetSpec> targets_or_default(std::vector<TargetSpec> named, const std::string& library,
                                           const Host& host);

// Returns a list for each library, in the order given. With no targets, there is one empty list.
std::vector<std::vector<TargetSpec>> targets_by_library(const std::vector<TargetSpec>& targets);

// Holds one library's descriptions, and says which of its targets to start.
struct Library {
  std::unique_ptr<Catalog> catalog;
  TargetRequest request;
  // This is set where the user named no target. It joins the pool if it works.
  std::optional<TargetSpec> default_gpu;
  // The command holds no call to a description, so a target's mode may choose the dtypes of calls.
  bool allows_casts = false;

  [[nodiscard]] const Dialect& dialect() const { return catalog->dialect(); }
};

// Maps a target's name to the Python that it ran in before a resume.
using Pythons = std::map<std::string, std::string>;

// Chooses targets as `targets_or_default` does. It starts none, so a bad option is reported at once. Throws
// UserError.
Library load_library(const std::vector<TargetSpec>& named, const std::string& library,
                     const LibraryOptions& options, const Host& host, const Pythons& pythons = {});

// Imports every target's library side by side, and tries each device. Where the user named no target, it says
// what it chose. Throws UserError or EnvironmentError.
TargetPool start_targets(const Library& library, const Host& host, bool warms_up = false);

// Says how the most demanding of a library's targets runs a call.
enum class Execution : std::uint8_t { kEager, kCompiled, kCompiledInBatches };
Execution execution_of(const Library& library);

// Throws UserError for a target whose mode casts operands, unless the library allows that.
void refuse_casts(const Library& library);

}  // namespace ulpfuzz
