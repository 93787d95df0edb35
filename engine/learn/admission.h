// Decides which calls a saved case, a corpus or a recording may make. These files may come from anyone.
#pragma once

#include <filesystem>
#include <map>
#include <memory>

#include "backends/worker_target.h"
#include "engine/generate/prepare.h"

namespace ulpfuzz {

// Admits described APIs, and the names that a survey would list. The targets are asked once about each
// undescribed name, so described calls cost nothing. Not thread-safe. The methods throw EnvironmentError if a
// target cannot answer.
class Admission {
 public:
  // The servers must already have imported their library.
  Admission(const Catalog& catalog, std::vector<std::shared_ptr<ForkServer>> servers,
            std::filesystem::path worker_folder)
      : catalog_(catalog), servers_(std::move(servers)), worker_folder_(std::move(worker_folder)) {}

  // Throws UserError, which names `file`, unless the saved case and its history may run.
  void require(const TestCase& test, const std::string& file);

  // Returns false for a call that a script may make but a replay must skip. Throws UserError for a call that
  // no recorder would write.
  bool may_replay(const std::string& api, const Step& step);

 private:
  // The highest standing on any target counts, since a release may stop listing a function that it still has.
  enum class Standing : std::uint8_t { kMissing, kUnlisted, kFunction, kLayer };
  Standing standing_of(const std::string& api);
  Standing ask(Target& target, const std::string& api) const;

  const Catalog& catalog_;
  std::vector<std::shared_ptr<ForkServer>> servers_;
  std::filesystem::path worker_folder_;
  std::vector<std::unique_ptr<WorkerTarget>> workers_;
  std::map<std::string, Standing> standings_;
};

}  // namespace ulpfuzz
