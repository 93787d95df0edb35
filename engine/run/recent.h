// Remembers the last calls that a worker survived, since one of them may cause a later crash.
#pragma once

#include <deque>

#include "engine/generate/prepare.h"

namespace ulpfuzz {

// The oldest call comes first.
using History = std::vector<std::shared_ptr<const TestCase>>;

class Recent {
 public:
  void add(TestCase test) { add(std::make_shared<const TestCase>(std::move(test)), {}); }

  // Adds `base` with resampled tensors. Only those are kept, so the rest is freed while it is still cached.
  void add(std::shared_ptr<const TestCase> base, std::vector<SharedTensor> tensors) {
    const std::int64_t bytes = bytes_of(*base);
    if (bytes > kMostBytes / 2) return;
    bytes_ += bytes;
    calls_.push_back({std::move(base), std::move(tensors), bytes});
    for (; calls_.size() > kMostCalls || bytes_ > kMostBytes; calls_.pop_front())
      bytes_ -= calls_.front().bytes;
  }

  [[nodiscard]] History history() const {
    History tests;
    for (const Entry& each : calls_) {
      tests.push_back(each.tensors.empty()
                          ? each.base
                          : std::make_shared<const TestCase>(with_inputs(*each.base, each.tensors)));
    }
    return tests;
  }

 private:
  // These limits allow five batches, which still fit in a saved case when written in hexadecimal.
  static constexpr std::size_t kMostCalls = 240;
  static constexpr std::int64_t kMostBytes = std::int64_t{8} << 20U;

  struct Entry {
    std::shared_ptr<const TestCase> base;
    std::vector<SharedTensor> tensors;
    std::int64_t bytes = 0;
  };

  static std::int64_t bytes_of(const TestCase& test) {
    std::int64_t bytes = test.program.made_bytes;
    for (const Operand& operand : test.program.operands) bytes += std::ssize(operand.tensor->bytes);
    return bytes;
  }

  std::deque<Entry> calls_;
  std::int64_t bytes_ = 0;
};

}  // namespace ulpfuzz
