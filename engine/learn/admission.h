// Which calls a saved case, a corpus or a recording may make. Those files are data, and may be someone
// else's.
#pragma once

#include <filesystem>
#include <map>
#include <memory>

#include "backends/worker_target.h"
#include "engine/generate/trial.h"

namespace ulpfuzz {

// Admits described APIs, and the names that a survey would list. It asks the targets about each other name
// once, and so costs nothing where all calls are described. For one thread. Its methods throw Unable where a
// target cannot answer.
class Admission {
 public:
  // The servers have imported their library.
  Admission(const Catalog& catalog, std::vector<std::shared_ptr<ForkServer>> servers,
            std::filesystem::path worker_folder)
      : catalog_(catalog), servers_(std::move(servers)), worker_folder_(std::move(worker_folder)) {}

  // Throws UserError, which names `file`, unless the saved case and its history may run.
  void require(const Trial& trial, const std::string& file);

  // False for a call that a script may make and a replay must leave out. Throws UserError for one that no
  // recorder writes.
  bool may_replay(const std::string& api, const Step& step);

 private:
  // Of several targets the greatest counts, since a release may stop listing a function that it still has.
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
