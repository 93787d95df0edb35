#include "backends/fork_server.h"

#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <charconv>
#include <csignal>
#include <cstring>
#include <thread>

#include "core/base/error.h"
#include "core/base/interrupt.h"

namespace ulpfuzz {
namespace {

using namespace std::chrono_literals;

// The descriptor on which main.py expects its control socket.
constexpr int kControlDescriptor = 3;
// The loader splits LD_PRELOAD at spaces and colons, which a folder's name may hold.
constexpr int kPreloadDescriptor = 4;
// A cold import of a CUDA build from a network disk can take minutes.
constexpr auto kImportTimeout = 300s;
// worker/main.py gives this answer to "reap" for a worker that has not ended yet. No exit status is as large.
constexpr std::int64_t kStillDying = 256;
// A process that is stuck in a driver may never end.
constexpr auto kExitTimeout = 60s;

// LLVM's OpenMP runtime registers each process in /dev/shm, and cleans up only at an orderly exit.
void remove_openmp_registration(pid_t process) {
  shm_unlink(fmt::format("/__KMP_REGISTERED_LIB_{}_{}", process, getuid()).c_str());
  shm_unlink(fmt::format("/__KMP_REGISTERED_LIB_{}", process).c_str());
}

// A warm-up that sees a GPU starts the driver or autograd's GPU thread, and neither survives a fork. A user's
// kernel may move CPU tensors to a GPU itself, so its target still sees the GPUs if it needs no warm-up.
bool hides_gpus(const TargetInfo& target) {
  return target.is_on_cpu() && (!target.setup.warm_up.empty() || target.setup.modules.empty());
}

std::vector<std::string> environment_for(const TargetInfo& target, const std::filesystem::path& temporary,
                                         bool has_preload) {
  const Setup& setup = target.setup;
  // Each worker gets one thread, since jobs share the cores and a sum's order must be the same in every run.
  std::map<std::string, std::string> added = {
      {"OMP_NUM_THREADS", "1"}, {"MKL_NUM_THREADS", "1"}, {"OPENBLAS_NUM_THREADS", "1"}};
  // The order of Python's sets affects coverage, which must depend on the campaign's seed alone.
  added["PYTHONHASHSEED"] = "0";
  // Threads that a case asked for must not spin on afterwards.
  added["OMP_WAIT_POLICY"] = "PASSIVE";
  // oneDNN searches its whole cache of kernels to drop one, and few cases share a kernel. This size still
  // holds those of the calls that are run again before a crash.
  added["ONEDNN_PRIMITIVE_CACHE_CAPACITY"] = "128";
  added["TMPDIR"] = std::filesystem::absolute(temporary);
  for (const std::string& name : setup.caches) {
    if (!target.cache_folder.empty() && variable(name.c_str()).empty())
      added[name] = target.cache_folder / trimmed_lower(name);
  }
  if (hides_gpus(target)) added["CUDA_VISIBLE_DEVICES"] = "";
  if (has_preload) {
    // A sanitizer's runtime must stay the first.
    const char* others = std::getenv("LD_PRELOAD");
    added["LD_PRELOAD"] =
        fmt::format("{}:/proc/self/fd/{}", others == nullptr ? "" : others, kPreloadDescriptor);
  }
  for (const auto& [name, value] : setup.environment) added[name] = value;
  return environment_with(added, setup.unset);
}

}  // namespace

ForkServer::ForkServer(TargetInfo info, std::filesystem::path data_folder)
    : info_(std::move(info)), data_folder_(std::move(data_folder)), probes_(info_.setup.objects) {
  start();
}

ForkServer::~ForkServer() { stop(); }

void ForkServer::start() {
  const auto [socket, errors] = channel_.emplace().take_far_ends();
  std::vector<Redirection> streams = {{.descriptor = STDERR_FILENO, .source = errors.number()},
                                      {.descriptor = kControlDescriptor, .source = socket.number()},
                                      {STDOUT_FILENO, "/dev/null", O_WRONLY}};
  const std::filesystem::path preload = data_folder_ / "probe" / "libulpfuzz_preload.so";
  const bool has_preload = access(preload.c_str(), R_OK) == 0;
  if (has_preload) streams.push_back({kPreloadDescriptor, preload});
  // With -B, Python writes nothing into the user's environment.
  const std::vector<std::string> words = {info_.python, "-B", data_folder_ / "worker" / "main.py"};
  process_.emplace(words, environment_for(info_, temporary_.path(), has_preload), streams);
  if (process_->failure() != 0)
    throw EnvironmentError(fmt::format("target '{}': cannot run {}: {}", one_line(info_.name), info_.python,
                                       std::strerror(process_->failure())));
  channel_->send(encode_setup(info_, data_folder_ / "probe"));
}

void ForkServer::stop() {
  if (!process_ || process_->failure() != 0) return;
  kill(-process_->id(), SIGKILL);
  while (waitpid(process_->id(), nullptr, 0) < 0 && errno == EINTR) {
  }
  for (const pid_t worker : std::exchange(workers_, {})) remove_openmp_registration(worker);
  remove_openmp_registration(process_->id());
  process_.reset();
}

Greeting ForkServer::read_greeting() {
  std::optional<std::string> line;
  for (auto waited = 0ms; !line && !channel_->is_closed() && waited < kImportTimeout; waited += 100ms) {
    if (interrupted()) throw Interrupted{};
    line = channel_->receive(100ms);
  }
  Greeting greeting = decode_greeting(line.value_or(""));
  if (!greeting.version.empty()) return greeting;
  std::string reason = greeting.error.empty() ? channel_->stderr_tail() : greeting.error;
  if (reason.empty()) reason = "it gave no answer";
  throw EnvironmentError(fmt::format(
      "target '{}': {} cannot import {} ({}); install it there, or name another environment with {}@ENV",
      one_line(info_.name), info_.python, info_.library, reason, info_.library));
}

void ForkServer::await_import() {
  const std::lock_guard lock(mutex_);
  Greeting greeting = read_greeting();
  info_.version = std::move(greeting.version);
  info_.internal_errors = std::move(greeting.internal_errors);
}

std::optional<std::int64_t> ForkServer::ask(const std::string& request, const std::vector<int>& descriptors) {
  channel_->send(request, descriptors);
  const std::string line = channel_->receive(60s).value_or("");
  std::int64_t number = 0;
  if (std::from_chars(line.data(), line.data() + line.size(), number).ec != std::errc{}) return std::nullopt;
  return number;
}

void ForkServer::take_survey(const Greeting& greeting) {
  const std::lock_guard lock(mutex_);
  if (std::exchange(is_surveyed_, true)) return;
  info_.set_arithmetic(greeting.arithmetic);
  info_.hardware = greeting.hardware;
  info_.device_count = greeting.device_count;
}

pid_t ForkServer::fork_worker(Channel& channel, const WorkerRole& role,
                              const std::map<std::string, int>& memories, bool is_spare) {
  const std::lock_guard lock(mutex_);
  const auto [socket, errors] = channel.take_far_ends();
  std::vector<int> descriptors = {socket.number(), errors.number()};
  std::vector<std::string> names;
  for (const auto& [name, descriptor] : memories) {
    names.push_back(name);
    descriptors.push_back(descriptor);
  }
  const std::string request = encode_fork(role, names, !is_surveyed_, is_spare);
  std::optional<std::int64_t> worker = ask(request, descriptors);
  // The server itself may have been killed, by the kernel for memory or by a person.
  if (!worker) {
    stop();
    start();
    read_greeting();
    worker = ask(request, descriptors);
  }
  if (!worker)
    throw EnvironmentError(
        fmt::format("target '{}': cannot start a worker: {}", one_line(info_.name), channel_->stderr_tail()));
  return *workers_.insert(static_cast<pid_t>(*worker)).first;
}

std::string ForkServer::reap(pid_t worker) {
  std::int64_t code = kStillDying;
  // The lock is released between two requests, so that other jobs can fork meanwhile.
  for (auto pause = 250us, waited = 0us; code == kStillDying && waited < kExitTimeout; waited += pause) {
    if (waited > 0us) std::this_thread::sleep_for(pause = std::max(pause, waited / 8));
    const std::lock_guard lock(mutex_);
    code = ask(fmt::format("reap {}", worker), {}).value_or(-SIGKILL);
  }
  discard(worker);
  if (code == kStillDying) code = -SIGKILL;
  return code >= 0 ? fmt::format("exit status {}", code) : signal_name(static_cast<int>(-code));
}

void ForkServer::discard(pid_t worker) {
  const std::lock_guard lock(mutex_);
  ask(fmt::format("discard {}", worker), {});
  if (workers_.erase(worker) > 0) remove_openmp_registration(worker);
}

}  // namespace ulpfuzz
