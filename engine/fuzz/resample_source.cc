#include "engine/fuzz/resample_source.h"

namespace ulpfuzz {

void ResampleSource::observe(const Batch& batch, const std::vector<Evaluation>& evaluations) {
  queue_.clear();
  if (origin_.strategy.keeps_batch && std::ranges::any_of(evaluations, &Evaluation::ended_worker)) return;
  for (std::size_t i = 0; i < batch.size(); ++i) {
    const Cost row_length =
        evaluations[i].ended_worker() ? 0 : origin_.strategy.row_length(batch[i], evaluations[i], random_);
    if (row_length == 0) continue;
    queue_.push_back({std::make_shared<const TestCase>(batch[i].test), batch[i].lineage.length, row_length,
                      origin_.strategy.most_rows});
  }
}

bool ResampleSource::add_row(const Queued& queued, Batch& batch) {
  for (Cost i = 0; i < queued.row_length; ++i) {
    std::optional<TestCase> test = with_new_values(origin_.generator, *queued.test, random_);
    if (!test && !origin_.strategy.keeps_batch) return false;
    if (!test) test = *queued.test;
    const bool is_repeat = origin_.is_repeat(*test);
    batch.push_back({std::move(*test), {.length = queued.length}, is_repeat, queued.test});
    origin_.charge(batch.back(), least_cost(batch.back().test));
  }
  return true;
}

std::optional<Batch> ResampleSource::next() {
  Batch batch;
  batch.reserve(2 * kBatchCases);
  for (std::size_t left = queue_.size(); left > 0 && batch.size() < kBatchCases; --left) {
    Queued queued = std::move(queue_.front());
    queue_.pop_front();
    if (add_row(queued, batch) && --queued.rows_left > 0) queue_.push_back(std::move(queued));
  }
  return batch.empty() ? std::nullopt : std::optional(std::move(batch));
}

Cost ResampleSource::settle(const Batch& batch, const std::vector<Evaluation>& evaluations) {
  Cost cost = 0;
  for (std::size_t i = 0; i < batch.size(); ++i) {
    origin_.settle_case(batch[i], evaluations[i]);
    cost += evaluations[i].cost + origin_.strategy.overhead(evaluations[i]);
    if (evaluations[i].ended_worker())
      std::erase_if(queue_, [&](const Queued& each) {
        return origin_.strategy.keeps_batch || each.test == batch[i].original;
      });
  }
  return cost;
}

}  // namespace ulpfuzz
