// The last calls that a worker made and survived, among which a crash may have its cause.
#pragma once

#include <deque>

#include "engine/generate/trial.h"

namespace ulpfuzz {

// From the oldest.
using History = std::vector<std::shared_ptr<const Trial>>;

class Recent {
 public:
  void add(Trial trial) { add(std::make_shared<const Trial>(std::move(trial)), {}); }

  // A refill, of which only the tensors are kept, so that the rest is freed while it is in the caches.
  void add(std::shared_ptr<const Trial> form, std::vector<SharedTensor> tensors) {
    const std::int64_t bytes = bytes_of(*form);
    if (bytes > kMostBytes / 2) return;
    bytes_ += bytes;
    calls_.push_back({std::move(form), std::move(tensors), bytes});
    for (; calls_.size() > kMostCalls || bytes_ > kMostBytes; calls_.pop_front())
      bytes_ -= calls_.front().bytes;
  }

  [[nodiscard]] History history() const {
    History trials;
    for (const Made& each : calls_) {
      trials.push_back(each.tensors.empty()
                           ? each.form
                           : std::make_shared<const Trial>(with_inputs(*each.form, each.tensors)));
    }
    return trials;
  }

 private:
  // Five batches. All of them in hexadecimal are within the limit of a saved case.
  static constexpr std::size_t kMostCalls = 240;
  static constexpr std::int64_t kMostBytes = std::int64_t{8} << 20U;

  struct Made {
    std::shared_ptr<const Trial> form;
    std::vector<SharedTensor> tensors;
    std::int64_t bytes = 0;
  };

  static std::int64_t bytes_of(const Trial& trial) {
    std::int64_t bytes = trial.call.made_bytes;
    for (const Buffer& buffer : trial.call.buffers) bytes += std::ssize(buffer.tensor->bytes);
    return bytes;
  }

  std::deque<Made> calls_;
  std::int64_t bytes_ = 0;
};

}  // namespace ulpfuzz
