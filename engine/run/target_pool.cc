#include "engine/run/target_pool.h"

#include <fmt/format.h>
#include "core/base/error.h"
#include "engine/learn/survey.h"

namespace ulpfuzz {

TargetPool::TargetPool(TargetRequest request) : request_(std::move(request)) {
  // Every target is resolved first, so that a bad one is reported before any process starts.
  std::vector<TargetInfo> infos;
  for (std::size_t i = 0; i < request_.specs.size(); ++i) infos.push_back(resolved(request_.specs[i], i));
  for (TargetInfo& info : infos)
    servers_.push_back(std::make_shared<ForkServer>(std::move(info), data_folder()));
}

TargetInfo TargetPool::resolved(const TargetSpec& spec, std::size_t which) const {
  TargetInfo info = resolve_target(spec, request_.dialect);
  if (!request_.warms_up && !info.compiles()) {
    info.setup.warm_up.clear();
    info.setup.preload.clear();
  }
  if (!info.setup.caches.empty()) info.cache_folder = cache_folder();
  info.setup.modules = request_.modules;
  info.setup.folders = request_.folders;
  info.setup.aliases = request_.aliases;
  if (!request_.watches_library) info.setup.objects.clear();
  if (!request_.are_sides) return info;
  info.side = which == 0 ? Side::kOld : Side::kNew;
  if (request_.specs.front().text == request_.specs.back().text)
    info.name += which == 0 ? " (old)" : " (new)";
  return info;
}

void TargetPool::await(const std::shared_ptr<ForkServer>& server) const {
  server->await_import();
  WorkerTarget(server, request_.timeout).ensure_worker();
}

void TargetPool::await_targets() {
  for (const auto& server : servers_) await(server);
}

void TargetPool::add(const TargetSpec& spec) {
  auto server = std::make_shared<ForkServer>(resolved(spec, 0), data_folder());
  await(server);
  servers_.push_back(std::move(server));
}

std::vector<TargetInfo> TargetPool::targets() const {
  std::vector<TargetInfo> infos;
  infos.reserve(servers_.size());
  for (const auto& server : servers_) infos.push_back(server->info());
  return infos;
}

std::size_t TargetPool::newest_target() const {
  std::size_t newest = 0;
  for (std::size_t i = 1; i < servers_.size(); ++i)
    newest = is_older(servers_[newest]->info(), servers_[i]->info()) ? i : newest;
  return newest;
}

std::vector<std::string> TargetPool::probe_notes() const {
  std::vector<std::string> notes;
  for (const auto& server : servers_) {
    for (const std::string& note : server->probes().notes())
      notes.push_back(fmt::format("{}: {}", one_line(server->info().name), note));
  }
  return notes;
}

std::unique_ptr<WorkerTarget> TargetPool::make_target(std::size_t which, const WorkerRole& role) const {
  return std::make_unique<WorkerTarget>(servers_[which], request_.timeout, role);
}

std::unique_ptr<Executor> TargetPool::make_executor(const Policy& policy, const WorkerRole& role) const {
  std::vector<std::unique_ptr<Target>> targets;
  targets.reserve(servers_.size());
  for (std::size_t i = 0; i < servers_.size(); ++i) targets.push_back(make_target(i, role));
  return std::make_unique<Executor>(std::move(targets), policy);
}

std::unique_ptr<Executor> TargetPool::make_variant(const std::string& device,
                                                   const std::vector<std::string>& modes,
                                                   const Policy& policy, const WorkerRole& role) const {
  std::vector<std::shared_ptr<ForkServer>> servers;
  for (std::size_t i = 0; i < request_.specs.size(); ++i) {
    TargetSpec spec = request_.specs[i];
    if (!device.empty() && !spec.device.starts_with(device)) spec.device = device;
    std::set<std::string> all(spec.modes.begin(), spec.modes.end());
    all.insert(modes.begin(), modes.end());
    spec.modes.assign(all.begin(), all.end());
    const bool is_same = spec.device == request_.specs[i].device && spec.modes == request_.specs[i].modes;
    servers.push_back(is_same ? servers_[i] : std::make_shared<ForkServer>(resolved(spec, i), data_folder()));
  }
  std::vector<std::unique_ptr<Target>> targets;
  for (std::size_t i = 0; i < servers.size(); ++i) {
    if (servers[i] != servers_[i]) servers[i]->await_import();
    auto target = std::make_unique<WorkerTarget>(servers[i], request_.timeout, role);
    target->ensure_worker();
    targets.push_back(std::move(target));
  }
  return std::make_unique<Executor>(std::move(targets), policy);
}

}  // namespace ulpfuzz
