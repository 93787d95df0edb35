#include "engine/run/cluster.h"

#include <fmt/format.h>

#include "core/base/error.h"
#include "core/base/process.h"
#include "engine/run/data_folder.h"

namespace ulpfuzz {
namespace {

constexpr std::uintmax_t kLongestAnswer = 1U << 20U;

std::string python_with_dask(const std::string& python) {
  if (std::string named = variable("ULPFUZZ_CLUSTER_PYTHON"); !named.empty()) return named;
  if (!python.empty()) return python;
  return on_path({"python3", "python"}).value_or("python3");
}

}  // namespace

Cluster::Cluster(std::string address, const std::string& python, bool needs_gpu)
    : address_(std::move(address)), python_(python_with_dask(python)), needs_gpu_(needs_gpu) {}

std::filesystem::path Cluster::lease_file(std::int64_t number) const {
  return scratch_.path() / fmt::format("lease-{}", number);
}

std::filesystem::path Cluster::result_file(std::int64_t number) const {
  return scratch_.path() / fmt::format("result-{}", number);
}

void Cluster::ask(const std::vector<std::string>& words, const std::function<void()>& meanwhile) {
  Command command{{python_, "-B", data_folder() / "worker" / "cluster.py", address_, scratch_.path(),
                   needs_gpu_ ? "gpu" : "cpu"}};
  command.words.insert(command.words.end(), words.begin(), words.end());
  // A batch system may keep its workers waiting for days.
  command.timeout = std::chrono::years(1);
  command.meanwhile = meanwhile;
  const std::optional<int> status = run_to_end(command);
  if (!status)
    throw EnvironmentError(
        fmt::format("--cluster: cannot run {}; name a Python that has Dask in ULPFUZZ_CLUSTER_PYTHON",
                    one_line(python_)));
  if (*status == 0) return;
  const std::filesystem::path reason = scratch_.path() / "error";
  throw EnvironmentError("--cluster: " + (exists(reason)
                                              ? one_line(read_text(reason, kLongestAnswer), 600)
                                              : fmt::format("Dask's client ended with status {}", *status)));
}

std::int64_t Cluster::slots() {
  ask({"slots"}, {});
  return std::stoll(read_text(scratch_.path() / "slots", kLongestAnswer));
}

void Cluster::run(std::int64_t count, const std::function<void(std::int64_t)>& take) {
  std::int64_t next = 0;
  // This looks at one lease only, since it is called every few milliseconds.
  const auto look = [&] {
    const std::int64_t number = next++ % count + 1;
    if (!exists(result_file(number))) return;
    take(number);
    remove(result_file(number));
  };
  const auto take_the_rest = [&] {
    for (std::int64_t i = 0; i < count; ++i) {
      look();
      remove(lease_file(i + 1));
    }
  };
  try {
    ask({"run", std::to_string(count), data_folder().parent_path().parent_path() / "bin" / "ulpfuzz"}, look);
  } catch (...) {
    take_the_rest();
    throw;
  }
  take_the_rest();
}

}  // namespace ulpfuzz
