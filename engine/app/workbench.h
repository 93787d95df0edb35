// What the options name, loaded and checked: descriptions, APIs and targets.
#pragma once

#include <filesystem>
#include <memory>

#include "backends/target_spec.h"
#include "backends/worker_target.h"
#include "engine/app/options.h"
#include "engine/search/examiner.h"
#include "engine/spec/catalog.h"

namespace ulpfuzz {

// The folder that holds configs/, worker/ and probe/: share/ulpfuzz beside the program's bin/. Throws Unable.
std::filesystem::path data_folder();

// The build of cuda/screen.cu, if there is one.
inline std::filesystem::path device_screen() { return data_folder() / "probe" / "libulpfuzz_screen.so"; }

class Workbench {
 public:
  // Starts no process, so a bad option is reported at once. Throws UserError.
  explicit Workbench(const Options& options);

  Catalog& catalog() { return *catalog_; }
  [[nodiscard]] const Generator& generator() const { return generator_; }
  // What one large call may take, or 0 without --large.
  [[nodiscard]] std::int64_t large_memory() const { return large_memory_; }
  // Those that --api selects. Throws UserError for a glob that matches none.
  [[nodiscard]] std::vector<const Binding*> bindings() const;

  // Lets the generator draw derivatives, twins and chains, as the options ask. Before the targets start.
  void plan_campaign();
  // Imports every target's library side by side, and tries each device. With no --target, it says
  // what it chose. Throws Unable.
  void start_targets();
  [[nodiscard]] std::vector<TargetInfo> targets() const;
  [[nodiscard]] const std::vector<std::shared_ptr<ForkServer>>& servers() const { return servers_; }
  // What probes could not watch, each with its target's name.
  [[nodiscard]] std::vector<std::string> probe_notes() const;

  // With a worker of its own, in this role.
  [[nodiscard]] std::unique_ptr<WorkerTarget> make_target(std::size_t which, const WorkerRole& role) const;
  // The same on every target.
  [[nodiscard]] std::unique_ptr<Examiner> make_examiner(const WorkerRole& role = {}) const;

 private:
  void add_default_gpu();

  const Options& options_;
  std::vector<TargetSpec> specs_;
  std::unique_ptr<Catalog> catalog_;
  std::int64_t large_memory_;
  Generator generator_;
  bool needs_warm_up_ = false;
  std::vector<std::shared_ptr<ForkServer>> servers_;
};

}  // namespace ulpfuzz
