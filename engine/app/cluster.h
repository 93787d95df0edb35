// A Dask cluster, through backends/worker/cluster.py. Failures throw Unable.
#pragma once

#include <functional>

#include "engine/app/options.h"
#include "engine/call/file.h"

namespace ulpfuzz {

class Cluster {
 public:
  Cluster(const Options& options, bool needs_gpu);

  // How many leases it can run at once: its GPU resources, or else its threads. Waits for a first worker.
  std::int64_t slots();

  // Where the database of a lease is to be put, and where it is once it has come back.
  [[nodiscard]] std::filesystem::path lease_file(std::int64_t number) const;
  [[nodiscard]] std::filesystem::path result_file(std::int64_t number) const;

  // Runs leases 1 to `count`, and passes on the number of each as it comes back. One whose node is lost, or
  // cannot run it, goes to another. Throws Interrupted after Ctrl-C.
  void run(std::int64_t count, const std::function<void(std::int64_t)>& take);

 private:
  void ask(const std::vector<std::string>& words, const std::function<void()>& meanwhile);

  std::string address_;
  std::string python_;
  bool needs_gpu_;
  ScratchFolder scratch_;
};

}  // namespace ulpfuzz
