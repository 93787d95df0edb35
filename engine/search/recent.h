// The last calls that a worker made and survived, among which a crash may have its cause.
#pragma once

#include <deque>

#include "engine/generate/trial.h"

namespace ulpfuzz {

// From the oldest.
using History = std::vector<std::shared_ptr<const Trial>>;

class Recent {
 public:
  void add(Trial trial) {
    if (bytes_of(trial) > kMostBytes / 2) return;
    bytes_ += bytes_of(trial);
    trials_.push_back(std::make_shared<const Trial>(std::move(trial)));
    for (; trials_.size() > kMostCalls || bytes_ > kMostBytes; trials_.pop_front())
      bytes_ -= bytes_of(*trials_.front());
  }

  [[nodiscard]] History history() const { return {trials_.begin(), trials_.end()}; }

 private:
  // Five batches. All of them in hexadecimal are within the limit of a saved case.
  static constexpr std::size_t kMostCalls = 240;
  static constexpr std::int64_t kMostBytes = std::int64_t{8} << 20U;

  static std::int64_t bytes_of(const Trial& trial) {
    std::int64_t bytes = trial.call.made_bytes;
    for (const Buffer& buffer : trial.call.buffers) bytes += std::ssize(buffer.tensor->bytes);
    return bytes;
  }

  std::deque<std::shared_ptr<const Trial>> trials_;
  std::int64_t bytes_ = 0;
};

}  // namespace ulpfuzz
