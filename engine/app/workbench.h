// What the options name, loaded and checked: descriptions, APIs and targets.
#pragma once

#include <filesystem>
#include <memory>

#include "backends/target_spec.h"
#include "backends/worker_target.h"
#include "engine/app/options.h"
#include "engine/learn/survey.h"
#include "engine/search/examiner.h"
#include "engine/spec/catalog.h"
#include "engine/triage/known.h"

namespace ulpfuzz {

// The folder that holds configs/, worker/ and probe/: share/ulpfuzz beside the program's bin/. Throws Unable.
std::filesystem::path data_folder();

// The build of cuda/screen.cu, if there is one.
inline std::filesystem::path device_screen() { return data_folder() / "probe" / "libulpfuzz_screen.so"; }

class Workbench {
 public:
  // Starts no target, so a bad option is reported at once. Throws UserError.
  explicit Workbench(const Options& options);

  Catalog& catalog() { return *catalog_; }
  [[nodiscard]] const Generator& generator() const { return generator_; }
  // What one large call may take, or 0 without --large.
  [[nodiscard]] std::int64_t large_memory() const { return large_memory_; }
  // Those that --api selects. Throws UserError for a glob that matches none.
  [[nodiscard]] std::vector<const Binding*> bindings() const;
  // The same, for a command that also looks for undescribed APIs.
  [[nodiscard]] std::vector<const Binding*> selected() const;
  // Whether --api may select an API that only the installed library knows.
  [[nodiscard]] bool wants_discovery() const;
  // Every API that the newest target has. The targets are started. Throws Unable.
  [[nodiscard]] std::vector<Surveyed> survey() const;
  // Those of them that are wanted. Throws UserError for a glob that matches no API at all.
  [[nodiscard]] std::vector<Surveyed> undescribed() const;
  // Each throws UserError, with the nearest name among the described APIs and `others`.
  [[noreturn]] void refuse_glob(const std::string& glob, const std::vector<Surveyed>& others) const;
  void refuse_unmatched(const std::vector<Surveyed>& others) const;

  [[nodiscard]] bool selects(const std::string& api) const;
  [[nodiscard]] const std::vector<KnownEntry>& known() const { return known_; }
  [[nodiscard]] bool uses(OracleName oracle) const { return is_chosen(oracle, options_.oracles); }
  // Once the targets are started.
  [[nodiscard]] bool takes_near_misses(const Binding& binding) const;
  [[nodiscard]] std::int64_t job_count() const;
  [[nodiscard]] std::size_t newest_target() const;
  [[nodiscard]] bool builds_graphs() const;

  // Lets the generator draw derivatives, twins and chains, as the options ask. Before the targets start.
  void plan_campaign();
  // The same for a user's kernel, once it is bound.
  void plan_check(Promise promise);
  // Imports every target's library side by side, and tries each device. With no --target, it says
  // what it chose. Throws Unable.
  void start_targets();
  // The first half of that, which returns at once.
  void launch_targets();
  // Plans a campaign and starts its targets. Returns its undescribed APIs. Throws UserError where it has
  // nothing to draw.
  std::vector<Surveyed> start_campaign();
  [[nodiscard]] std::vector<TargetInfo> targets() const;
  [[nodiscard]] const std::vector<std::shared_ptr<ForkServer>>& servers() const { return servers_; }
  // What probes could not watch, each with its target's name.
  [[nodiscard]] std::vector<std::string> probe_notes() const;

  // With a worker of its own, in this role.
  [[nodiscard]] std::unique_ptr<WorkerTarget> make_target(std::size_t which, const WorkerRole& role) const;
  // The same on every target.
  [[nodiscard]] std::unique_ptr<Examiner> make_examiner(const WorkerRole& role = {}) const;

  // The same with more modes, and on `device` unless that is empty. It starts what it needs. Throws Unable.
  [[nodiscard]] std::unique_ptr<Examiner> make_variant(const std::string& device,
                                                       const std::vector<std::string>& modes,
                                                       const WorkerRole& role) const;

 private:
  [[nodiscard]] TargetInfo resolved(TargetSpec spec, std::size_t which) const;
  void add_default_gpu();
  [[nodiscard]] bool has_mode(bool (*is_wanted)(const Setup&)) const;
  [[nodiscard]] bool compiles() const;

  const Options& options_;
  std::vector<TargetSpec> specs_;
  std::unique_ptr<Catalog> catalog_;
  std::int64_t large_memory_;
  Generator generator_;
  std::vector<KnownEntry> known_;
  bool needs_warm_up_ = false;
  std::vector<std::shared_ptr<ForkServer>> servers_;
};

}  // namespace ulpfuzz
