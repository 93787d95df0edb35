#include "backends/installer.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>

#include <algorithm>
#include <fstream>
#include <sstream>
#include <thread>

#include "backends/channel.h"
#include "core/base/error.h"
#include "core/base/file.h"
#include "core/base/glob.h"
#include "core/base/interrupt.h"
#include "core/base/process.h"

namespace ulpfuzz {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using Words = std::vector<std::string>;

constexpr auto kBetweenSigns = 5s;
// A CUDA build is several gigabytes.
constexpr auto kInstallTimeout = 2h;
// Error texts of micromamba, uv and pip. Check kNoNetwork first, since an offline host also finds no version.
const Words kNoNetwork = {"Could not resolve",  "Couldn't resolve",      "Couldn't connect",
                          "Could not connect",  "Failed to connect",     "NewConnectionError",
                          "ProxyError",         "error sending request", "Download error",
                          "Timeout was reached"};
const Words kNoVersion = {"does not exist", "nothing provides", "No matching distribution",
                          "No solution found"};

std::string contents_of(const fs::path& file) {
  std::ostringstream text;
  text << std::ifstream(file).rdbuf();
  return text.str();
}

std::string last_line(std::string text) {
  text.erase(text.find_last_not_of(" \r\n") + 1);
  text.erase(0, text.find_last_of("\r\n") + 1);
  return one_line(text.erase(0, text.find_first_not_of(' ')), 120);
}

bool says_any(const std::string& log, const Words& phrases) {
  return std::ranges::any_of(phrases,
                             [&](const std::string& each) { return log.find(each) != std::string::npos; });
}

// The newest CUDA version that the driver supports, such as "12.4". Empty if there is no driver.
std::string drivers_cuda() {
  const ScratchFolder scratch;
  if (run_to_end({{"nvidia-smi"}, scratch.path() / "said"}) != 0) return "";
  const std::string said = contents_of(scratch.path() / "said");
  const std::size_t start = said.find_first_of("0123456789", said.find("CUDA Version"));
  return start == std::string::npos
             ? ""
             : said.substr(start, said.find_first_not_of("0123456789.", start) - start);
}

class Installation {
 public:
  // `cuda` is empty for a CPU build.
  Installation(const Dialect& dialect, std::string version, std::string cuda, fs::path link)
      : dialect_(dialect), version_(std::move(version)), cuda_(std::move(cuda)), link_(std::move(link)) {}

  // An environment cannot be moved, so it is built in its own folder and linked only once it works.
  void run() {
    std::error_code error;
    fs::create_directories(folder_.parent_path(), error);
    if (error)
      refuse(fmt::format("{}: {}; set ULPFUZZ_ENVS to a folder that you can write to",
                         link_.parent_path().string(), error.message()));
    const Descriptor lock(open((folder_.string() + ".lock").c_str(), O_CREAT | O_RDWR | O_CLOEXEC, 0644),
                          "a lock on the cache");
    for (int waits = 0; flock(lock.number(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK; ++waits) {
      if (waits == 0) fmt::print(stderr, "Waiting for another process that installs {}\n", link_.string());
      if (interrupted()) throw Interrupted{};
      std::this_thread::sleep_for(100ms);
    }
    if (is_program(link_ / "bin" / "python")) return;
    if (fs::exists(link_, error) && !fs::is_symlink(link_, error))
      refuse(fmt::format("{} holds no Python, and ulpfuzz did not make it; fix it or remove it",
                         link_.string()));
    fs::remove(link_, error);
    fs::remove(log_, error);
    try {
      try_installers();
    } catch (...) {
      fs::remove_all(folder_, error);
      throw;
    }
    fs::create_directory_symlink(fs::path(".store") / link_.filename(), link_, error);
    if (error) refuse(error.message());
  }

 private:
  [[noreturn]] void refuse(std::string_view reason) const {
    throw EnvironmentError(fmt::format("cannot install {} {}: {}", dialect_.library, version_, reason));
  }

  // The list `key` of the dialect's [install], and those named "KEY GLOB" whose glob matches the version.
  [[nodiscard]] Words packages(const std::string& key, Words command) const {
    for (const auto& [name, list] : dialect_.install) {
      if (name != key && !(name.starts_with(key + ' ') && matches_glob(&name[key.size() + 1], version_)))
        continue;
      for (const std::string& each : list)
        command.push_back(filled_template(
            each,
            {{"version", version_}, {"cuda", cuda_}, {"cuda_major", cuda_.substr(0, cuda_.find('.'))}}));
    }
    return command;
  }

  // The commands of each installer that the host has.
  [[nodiscard]] std::vector<std::pair<std::string, std::vector<Words>>> recipes() const {
    const std::string build = cuda_.empty() ? "cpu" : "cuda";
    const std::string folder = folder_.string();
    const std::string python = folder_ / "bin" / "python";
    std::vector<std::pair<std::string, std::vector<Words>>> found;
    const auto is_for_conda = [](const auto& each) { return each.first.starts_with("conda"); };
    if (on_path({"micromamba"}) && std::ranges::any_of(dialect_.install, is_for_conda)) {
      found.push_back(
          {"micromamba",
           {packages("conda_" + build, packages("conda", {"micromamba", "create", "-y", "-p", folder,
                                                          "--override-channels", "-c", "conda-forge"}))}});
    }
    const auto from_index = [&](Words command) {
      return packages("pip_" + build, packages("pip", std::move(command)));
    };
    if (on_path({"uv"})) {
      found.push_back({"uv",
                       {packages("uv_venv", {"uv", "venv", "--no-project", folder}),
                        from_index(packages("uv_" + build, {"uv", "pip", "install", "--compile-bytecode",
                                                            "--python", python}))}});
    } else if (const auto own = on_path({"python3"})) {
      found.push_back({"pip",
                       {{*own, "-m", "venv", folder},
                        from_index({python, "-m", "pip", "install", "--disable-pip-version-check"})}});
    }
    return found;
  }

  // Runs a command, and appends its output to `said`.
  bool succeeds(Words words, std::string& said) const {
    const auto start = std::chrono::steady_clock::now();
    auto shown = start;
    const auto show_progress = [&] {
      if (std::chrono::steady_clock::now() - shown < kBetweenSigns) return;
      shown += kBetweenSigns;
      fmt::print(stderr, "  {} s: {}\n", (shown - start) / 1s, last_line(contents_of(log_)));
    };
    const bool is_done = run_to_end({std::move(words), log_, true, dialect_.setup.environment,
                                     kInstallTimeout, show_progress}) == 0;
    said += contents_of(log_);
    return is_done;
  }

  void try_installers() const {
    std::string said;
    std::string tried;
    for (auto& [installer, commands] : recipes()) {
      fmt::print(stderr, "Installing {} {}{} with {} into {}\n", dialect_.library, version_,
                 cuda_.empty() ? "" : " for CUDA " + cuda_, installer, link_.string());
      tried += (tried.empty() ? "" : " or ") + installer;
      std::error_code absent;
      fs::remove_all(folder_, absent);
      commands.push_back(
          {folder_ / "bin" / "python", "-c", fmt::format("{}", fmt::join(dialect_.setup.imports, "\n"))});
      if (std::ranges::all_of(commands, [&](const Words& each) { return succeeds(each, said); })) return;
    }
    if (tried.empty()) refuse("the PATH has no micromamba, uv or python3; install one of them");
    write_text(log_, said);
    std::string reason = fmt::format("{} failed with '{}'", tried, last_line(said));
    if (says_any(said, kNoVersion))
      reason = fmt::format("{} has no such version for this host; check the number", tried);
    if (says_any(said, kNoNetwork))
      reason = fmt::format(
          "{} cannot reach its packages; check the network, or name an environment after '@'", tried);
    refuse(fmt::format("{} (the log is {})", reason, log_.string()));
  }

  const Dialect& dialect_;
  std::string version_;
  std::string cuda_;
  fs::path link_;
  fs::path folder_ = link_.parent_path() / ".store" / link_.filename();
  fs::path log_ = folder_.string() + ".log";
};

}  // namespace

fs::path installed_python(const Dialect& dialect, const std::string& version, bool for_cuda) {
  const std::string chosen = variable("ULPFUZZ_ENVS");
  const fs::path cache = fs::absolute(chosen.empty() ? fs::path(variable("HOME")) / ".cache" / "ulpfuzz-envs"
                                                     : fs::path(chosen));
  const fs::path plain = cache / fmt::format("{}-{}", dialect.library, version);
  const fs::path link = for_cuda ? fs::path(plain.string() + "-cuda") : plain;
  if (is_program(link / "bin" / "python")) return link / "bin" / "python";
  const std::string cuda = for_cuda ? drivers_cuda() : "";
  if (for_cuda && cuda.empty()) {
    // The plain install may be a wheel that includes CUDA. If not, the library reports what is missing.
    if (is_program(plain / "bin" / "python")) return plain / "bin" / "python";
    throw EnvironmentError(
        fmt::format("cannot install {} {} for CUDA: nvidia-smi finds no driver; install one, or use the CPU",
                    dialect.library, version));
  }
  Installation(dialect, version, cuda, link).run();
  return link / "bin" / "python";
}

}  // namespace ulpfuzz
