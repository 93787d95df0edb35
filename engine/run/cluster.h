// Talks to a Dask cluster through backends/worker/cluster.py. Failures throw EnvironmentError.
#pragma once

#include <functional>

#include "core/base/file.h"

namespace ulpfuzz {

class Cluster {
 public:
  // `python` runs the client unless ULPFUZZ_CLUSTER_PYTHON is set. Empty means the one on the PATH.
  Cluster(std::string address, const std::string& python, bool needs_gpu);

  // Waits for a first worker, and returns how many leases can run at once: one for each GPU, or else thread.
  std::int64_t slots();

  // A lease is one slice of a campaign, as a database. These say where it is put, and where it comes back.
  [[nodiscard]] std::filesystem::path lease_file(std::int64_t number) const;
  [[nodiscard]] std::filesystem::path result_file(std::int64_t number) const;

  // Runs leases 1 to `count`, and passes on the number of each as it comes back. A lease whose node is lost,
  // or cannot run it, goes to another. Throws Interrupted after Ctrl-C.
  void run(std::int64_t count, const std::function<void(std::int64_t)>& take);

 private:
  void ask(const std::vector<std::string>& words, const std::function<void()>& meanwhile);

  std::string address_;
  std::string python_;
  bool needs_gpu_;
  ScratchFolder scratch_;
};

}  // namespace ulpfuzz
