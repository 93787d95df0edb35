// Holds one fork server for each target of a command, and makes workers and executors from them.
#pragma once

#include "backends/target_spec.h"
#include "backends/worker_target.h"
#include "engine/generate/generator.h"
#include "engine/run/data_folder.h"
#include "engine/run/executor.h"

namespace ulpfuzz {

// Says which targets to start, and what each of their workers loads.
struct TargetRequest {
  const Dialect& dialect;
  std::vector<TargetSpec> specs;
  std::chrono::milliseconds timeout;
  // The user's modules, the folders that hold them, and the real name of each module that has an alias.
  std::vector<std::string> modules;
  std::vector<std::string> folders;
  std::map<std::string, std::string> aliases;
  // Without this, the native probe watches only the code that `modules` load.
  bool watches_library = true;
  // If set, the server preloads what derivatives and relations need, so that no worker pays to load it.
  bool warms_up = false;
  // The two targets are the old and the new side of a `diff`.
  bool are_sides = false;
};

class TargetPool {
 public:
  // Starts every target's import side by side, and returns at once. Throws UserError or EnvironmentError.
  explicit TargetPool(TargetRequest request);

  // Waits for the imports, and tries each device. This and `add` throw EnvironmentError.
  void await_targets();
  // Starts one more target, which joins the pool only if it works.
  void add(const TargetSpec& spec);

  [[nodiscard]] std::vector<TargetInfo> targets() const;
  [[nodiscard]] const std::vector<std::shared_ptr<ForkServer>>& servers() const { return servers_; }
  [[nodiscard]] std::size_t newest_target() const;
  // Lists what probes could not watch, each with its target's name.
  [[nodiscard]] std::vector<std::string> probe_notes() const;

  // The target gets a worker of its own, in this role.
  [[nodiscard]] std::unique_ptr<WorkerTarget> make_target(std::size_t which, const WorkerRole& role) const;
  [[nodiscard]] std::unique_ptr<Executor> make_executor(const Policy& policy,
                                                        const WorkerRole& role = {}) const;
  // Makes an executor whose targets also have `modes`, and are on `device` unless that is empty. Starts any
  // server that they need, and throws EnvironmentError.
  [[nodiscard]] std::unique_ptr<Executor> make_variant(const std::string& device,
                                                       const std::vector<std::string>& modes,
                                                       const Policy& policy, const WorkerRole& role) const;

 private:
  [[nodiscard]] TargetInfo resolved(const TargetSpec& spec, std::size_t which) const;
  void await(const std::shared_ptr<ForkServer>& server) const;

  TargetRequest request_;
  std::vector<std::shared_ptr<ForkServer>> servers_;
};

// Bundles what it takes to draw, run and judge the cases of one library. The targets are started.
struct Harness {
  const TargetPool& pool;
  const Generator& generator;
  Policy policy;

  [[nodiscard]] std::unique_ptr<Executor> make_executor(const WorkerRole& role = {}) const {
    return pool.make_executor(policy, role);
  }
};

}  // namespace ulpfuzz
