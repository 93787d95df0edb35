#include "engine/app/workbench.h"

#include <dlfcn.h>
#include <fmt/format.h>
#include <link.h>

#include <algorithm>
#include <cmath>

#include "engine/app/host_limits.h"
#include "engine/app/libraries.h"
#include "engine/call/error.h"
#include "engine/call/process.h"
#include "engine/report/terminal.h"
#include "engine/search/scheduler.h"

namespace ulpfuzz {
namespace {

namespace fs = std::filesystem;

// A compiled case is judged a hundred times over.
constexpr std::int64_t kLongestCompiled = 2100;

std::vector<TargetSpec> specs_in(const Options& options) {
  std::vector<TargetSpec> specs = check_targets(options);
  if (specs.empty()) {
    const std::string library = default_library(options);
    specs.push_back(parse_target(library, {library}));
  }
  for (const TargetSpec& spec : specs) {
    if (spec.library == specs.front().library) continue;
    throw UserError(
        fmt::format("the targets are of {} and {}; give those of one library, or compare the two with 'fuzz'",
                    specs.front().library, spec.library));
  }
  return specs;
}

std::int64_t large_memory_for(const Options& options, const std::vector<TargetSpec>& specs) {
  if (options.memory && !options.large) throw UserError("--memory limits the large tier; add --large");
  const auto on_cpu = std::ranges::count(specs, "cpu", &TargetSpec::device);
  return options.large ? options.memory.value_or(default_large_memory(on_cpu)) : 0;
}

std::chrono::milliseconds patience_of(const Options& options) {
  return std::chrono::milliseconds(std::llround(1000 * options.timeout_seconds));
}

}  // namespace

fs::path data_folder() {
  std::error_code error;
  // The Python package's module lies in a folder beside bin/.
  Dl_info own{};
  link_map* object = nullptr;
  dladdr1(&kLongestCompiled, &own, reinterpret_cast<void**>(&object), RTLD_DL_LINKMAP);
  const bool is_module = object != nullptr && *object->l_name != '\0';
  fs::path folder =
      fs::canonical(is_module ? object->l_name : "/proc/self/exe", error).parent_path().parent_path() /
      "share" / "ulpfuzz";
  if (!fs::exists(folder / "configs" / "prelude.ulp", error) ||
      !fs::exists(folder / "worker" / "main.py", error)) {
    throw Unable(fmt::format(
        "{} lacks configs/ or worker/; keep the program in its bin/ beside share/, or build again",
        folder.string()));
  }
  return folder;
}

Workbench::Workbench(const Options& options)
    : options_(options),
      specs_(specs_in(options)),
      catalog_(std::make_unique<Catalog>(data_folder() / "configs", specs_.front().library)),
      large_memory_(large_memory_for(options, specs_)),
      // The rest is for the library's temporaries.
      generator_{*catalog_, options.max_elements, options.dtypes, large_memory_ / 3 * 2} {
  if (options.large && catalog_->dialect().tile_method.empty())
    throw UserError(fmt::format("{} has no large tier; leave --large out", specs_.front().library));
  for (const fs::path& file : options.descriptions) catalog_->add_file(file);
  for (const fs::path& file : options.known) {
    for (KnownEntry& entry : read_known(file)) known_.push_back(std::move(entry));
  }
}

bool Workbench::has_mode(bool (*is_wanted)(const Setup&)) const {
  return std::ranges::any_of(specs_, [&](const TargetSpec& spec) {
    return std::ranges::any_of(spec.modes, [&](const std::string& mode) {
      const auto setup = catalog_->dialect().modes.find(mode);
      return setup != catalog_->dialect().modes.end() && is_wanted(setup->second);
    });
  });
}

bool Workbench::compiles() const {
  return has_mode([](const Setup& setup) { return !setup.compiler.empty(); });
}

bool Workbench::builds_graphs() const {
  return has_mode([](const Setup& setup) { return setup.builds_graphs; });
}

bool Workbench::takes_near_misses(const Binding& binding) const {
  // A GPU refuses many by ending the process, and a user's kernel has promised nothing about them.
  return !options_.is_around_script && uses(OracleName::kCrash) &&
         binding.api.starts_with(catalog_->dialect().api_prefix) && !compiles() &&
         std::ranges::none_of(servers_, [](const auto& server) { return server->info().is_cuda(); });
}

std::int64_t Workbench::job_count() const { return options_.jobs ? *options_.jobs : default_jobs(targets()); }

std::size_t Workbench::newest_target() const {
  std::size_t newest = 0;
  for (std::size_t i = 1; i < servers_.size(); ++i)
    newest = is_older(servers_[newest]->info(), servers_[i]->info()) ? i : newest;
  return newest;
}

void Workbench::plan_campaign() {
  const bool has_chains = options_.max_steps > 1 && uses(OracleName::kReference);
  generator_.bindings = selected();
  generator_.dtypes = options_.dtypes;
  generator_.only_backward = options_.is_around_script;
  generator_.max_steps = options_.max_steps;
  // Fusion is what a compiler adds.
  const double chain_odds = compiles() ? 0.5 : 0.04;
  if (builds_graphs()) {
    generator_.max_elements = std::min(generator_.max_elements, kLongestCompiled);
    generator_.plan_odds = {1, 0, 0, has_chains ? 3.0 : 0};
    return;
  }
  // The others cost several plain calls each, so these odds give plain calls about half of the time.
  const bool judges_plain = uses(OracleName::kReference) || uses(OracleName::kDifferential);
  const bool has_derivatives =
      uses(OracleName::kGradient) && catalog_->dialect().templates.contains("reverse");
  const std::vector<double> odds = {judges_plain ? 0.68 : 0.02, has_derivatives ? 0.18 : 0,
                                    uses(OracleName::kMetamorphic) ? 0.1 : 0, has_chains ? chain_odds : 0};
  needs_warm_up_ = odds[1] + odds[2] > 0;
  if (needs_warm_up_ || has_chains) generator_.plan_odds = odds;
}

void Workbench::plan_check(Promise promise) {
  generator_.bindings = selected();
  generator_.dtypes = options_.dtypes;
  generator_.only_backward = true;
  generator_.max_steps = 1;
  const bool has_twins = promise.model == nullptr && uses(OracleName::kMetamorphic);
  generator_.plan_odds = {0.7, options_.kernel.has_gradients ? 0.3 : 0, has_twins ? 0.1 : 0, 0};
  generator_.promise = std::move(promise);
}

TargetInfo Workbench::resolved(TargetSpec spec, std::size_t which) const {
  if (spec.environment.empty()) spec.environment = options_.host.python;
  if (const auto python = options_.pythons.find(spec.text);
      python != options_.pythons.end() && is_program(python->second))
    spec.environment = python->second;
  TargetInfo info = resolve_target(spec, catalog_->dialect());
  if (!needs_warm_up_ && !info.compiles()) {
    info.setup.warm_up.clear();
    info.setup.preload.clear();
  }
  if (!info.setup.caches.empty()) info.cache_folder = cache_folder();
  info.setup.modules = options_.modules;
  info.setup.folders = options_.folders;
  info.setup.aliases = options_.aliases;
  if (!options_.watches_library) info.setup.objects.clear();
  if (!options_.compares) return info;
  info.side = which == 0 ? Side::kOld : Side::kNew;
  if (specs_.front().text == specs_.back().text) info.name += which == 0 ? " (old)" : " (new)";
  return info;
}

void Workbench::launch_targets() {
  if (!servers_.empty()) return;
  std::vector<TargetInfo> infos;
  for (std::size_t i = 0; i < specs_.size(); ++i) infos.push_back(resolved(specs_[i], i));
  for (TargetInfo& info : infos)
    servers_.push_back(std::make_shared<ForkServer>(std::move(info), data_folder()));
}

std::vector<Surveyed> Workbench::start_campaign() {
  const auto refuse_undrawable = [&] {
    if (Scheduler(generator_, selected(), 0).next()) return;
    throw UserError(
        "no selected API has a case within --dtype and --max-elements; widen one of them, or --api");
  };
  if (!wants_discovery()) {
    refuse_unmatched({});
    refuse_undrawable();
  }
  plan_campaign();
  try {
    start_targets();
  } catch (const Unable& error) {
    // A misspelled name is the nearer mistake.
    try {
      refuse_unmatched({});
    } catch (const UserError& unmatched) {
      throw UserError(fmt::format("{} (other APIs need a target: {})", unmatched.what(), error.what()));
    }
    throw;
  }
  std::vector<Surveyed> apis = undescribed();
  if (apis.empty()) refuse_undrawable();
  return apis;
}

void Workbench::start_targets() {
  launch_targets();
  for (const auto& server : servers_) {
    server->await_import();
    WorkerTarget(server, patience_of(options_)).ensure_worker();
  }
  if (!options_.targets.empty()) return;
  add_default_gpu();
  if (options_.host.transcript != nullptr) return;
  for (const auto& server : servers_)
    fmt::print(stderr, "No --target given: using {}\n", target_text(server->info()));
}

void Workbench::add_default_gpu() {
  std::error_code missing;
  // Without a driver there is no need to import the library a second time.
  if (!fs::exists("/dev/nvidiactl", missing) && !fs::exists("/dev/dxg", missing)) return;
  if (!catalog_->dialect().devices.contains("cuda") || servers_.front()->info().is_cuda()) return;
  const std::string& library = specs_.front().library;
  auto server =
      std::make_shared<ForkServer>(resolved(parse_target(library + ":cuda", {library}), 0), data_folder());
  try {
    server->await_import();
    WorkerTarget(server, patience_of(options_)).ensure_worker();
    servers_.push_back(server);
  } catch (const Unable& reason) {
    fmt::print(stderr, "Not using CUDA: {}\n", reason.what());
  }
}

std::vector<TargetInfo> Workbench::targets() const {
  std::vector<TargetInfo> infos;
  infos.reserve(servers_.size());
  for (const auto& server : servers_) infos.push_back(server->info());
  return infos;
}

std::vector<std::string> Workbench::probe_notes() const {
  std::vector<std::string> notes;
  for (const auto& server : servers_) {
    for (const std::string& note : server->probes().notes())
      notes.push_back(fmt::format("{}: {}", one_line(server->info().name), note));
  }
  return notes;
}

std::unique_ptr<WorkerTarget> Workbench::make_target(std::size_t which, const WorkerRole& role) const {
  return std::make_unique<WorkerTarget>(servers_[which], patience_of(options_), role);
}

std::unique_ptr<Examiner> Workbench::make_examiner(const WorkerRole& role) const {
  std::vector<std::unique_ptr<Target>> targets;
  targets.reserve(servers_.size());
  for (std::size_t i = 0; i < servers_.size(); ++i) targets.push_back(make_target(i, role));
  return std::make_unique<Examiner>(std::move(targets), options_.oracles);
}

std::unique_ptr<Examiner> Workbench::make_variant(const std::string& device,
                                                  const std::vector<std::string>& modes,
                                                  const WorkerRole& role) const {
  std::vector<std::shared_ptr<ForkServer>> servers;
  for (std::size_t i = 0; i < specs_.size(); ++i) {
    TargetSpec spec = specs_[i];
    if (!device.empty() && !spec.device.starts_with(device)) spec.device = device;
    std::set<std::string> all(spec.modes.begin(), spec.modes.end());
    all.insert(modes.begin(), modes.end());
    spec.modes.assign(all.begin(), all.end());
    const bool is_same = spec.device == specs_[i].device && spec.modes == specs_[i].modes;
    servers.push_back(is_same ? servers_[i] : std::make_shared<ForkServer>(resolved(spec, i), data_folder()));
  }
  std::vector<std::unique_ptr<Target>> targets;
  for (std::size_t i = 0; i < servers.size(); ++i) {
    if (servers[i] != servers_[i]) servers[i]->await_import();
    auto target = std::make_unique<WorkerTarget>(servers[i], patience_of(options_), role);
    target->ensure_worker();
    targets.push_back(std::move(target));
  }
  return std::make_unique<Examiner>(std::move(targets), options_.oracles);
}

}  // namespace ulpfuzz
