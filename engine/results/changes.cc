#include "engine/results/changes.h"

#include <fmt/format.h>

#include <cmath>

#include "core/base/error.h"
#include "core/program/text.h"

namespace ulpfuzz {
namespace {

using ChangeKind = Change::Kind;

// Two sound results for one element can differ by this many bits of accuracy. For the mean over n elements,
// the figure is divided by sqrt(n).
constexpr double kLuckyBits = 6;
constexpr double kNotableBits = 1;
// The unit is a standard deviation of a fair coin. It takes 4 because thousands of ops and dtypes are tested.
constexpr double kClearLean = 4;
constexpr int kMostConfirmations = 3;

struct FormChange {
  ChangeKind kind;
  std::string what;
  bool operator==(const FormChange&) const = default;
};

bool is_refusal(const Observation& observation) {
  const auto* unsupported = std::get_if<Unsupported>(&observation);
  return std::holds_alternative<Raised>(observation) || (unsupported != nullptr && !unsupported->is_skipped);
}

// Strides of an empty tensor, or along an axis of one element, mean nothing.
bool are_laid_out_alike(const Shape& shape, const Strides& a, const Strides& b) {
  if (element_count(shape) == 0 || a.size() != shape.size() || b.size() != shape.size()) return true;
  for (std::size_t i = 0; i < shape.size(); ++i) {
    if (shape[i] > 1 && a[i] != b[i]) return false;
  }
  return true;
}

std::optional<FormChange> form_change(const Evaluation& evaluation) {
  const auto* before = std::get_if<Returned>(&evaluation.observations.front());
  const auto* after = std::get_if<Returned>(&evaluation.observations.back());
  if (after == nullptr) return std::nullopt;
  if (is_refusal(evaluation.observations.front()))
    return FormChange{ChangeKind::kNowAccepted,
                      "it " + one_line(ending_text(evaluation.observations.front()), 120)};
  if (before == nullptr || !before->unreadable.empty() || !after->unreadable.empty()) return std::nullopt;
  if (before->outputs.size() != after->outputs.size())
    return FormChange{ChangeKind::kShape,
                      fmt::format("{} results, now {}", before->outputs.size(), after->outputs.size())};
  for (std::size_t i = 0; i < before->outputs.size(); ++i) {
    const Tensor& a = before->outputs[i];
    const Tensor& b = after->outputs[i];
    if (a.dtype != b.dtype)
      return FormChange{ChangeKind::kDType, fmt::format("{}, now {}", name_of(a.dtype), name_of(b.dtype))};
    if (a.shape != b.shape)
      return FormChange{ChangeKind::kShape,
                        fmt::format("{}, now {}", tuple_text(a.shape), tuple_text(b.shape))};
    if (i < std::min(before->strides.size(), after->strides.size()) &&
        !are_laid_out_alike(a.shape, before->strides[i], after->strides[i])) {
      return FormChange{ChangeKind::kStrides,
                        fmt::format("{}, now {}, at shape {}", tuple_text(before->strides[i]),
                                    tuple_text(after->strides[i]), tuple_text(a.shape))};
    }
  }
  return std::nullopt;
}

Contrast by_accuracy(const Accuracy& before, const Accuracy& after) {
  const std::int64_t elements = std::min(before.elements, after.elements);
  const double lost = after.lost_bits - before.lost_bits;
  if (elements == 0 || std::fabs(lost) < kNotableBits + kLuckyBits / std::sqrt(static_cast<double>(elements)))
    return Contrast::kWithinBounds;
  return lost > 0 ? Contrast::kLessAccurate : Contrast::kMoreAccurate;
}

}  // namespace

Contrast contrast_of(const Evaluation& evaluation) {
  const Judgement& before = evaluation.judgements.front();
  const Judgement& after = evaluation.judgements.back();
  if (before.fails() && after.fails()) return Contrast::kWrongOnBoth;
  if (evaluation.is_unanimous() && !evaluation.fails()) return Contrast::kIdentical;
  const bool old_returned = std::holds_alternative<Returned>(evaluation.observations.front());
  const bool new_returned = std::holds_alternative<Returned>(evaluation.observations.back());
  if (after.fails() && old_returned) return Contrast::kRegressed;
  if (before.fails() && new_returned) return Contrast::kFixed;
  if (!old_returned || !new_returned || !before.is_judged() || !after.is_judged() ||
      evaluation.accuracies.empty())
    return Contrast::kNotJudged;
  return by_accuracy(evaluation.accuracies.front(), evaluation.accuracies.back());
}

void ChangeLog::add(const Key& key, std::string what, const TestCase& test, const Executor& executor,
                    const std::vector<std::string>& sources, bool is_certain) {
  Entry& entry = entries_[key];
  Change& change = entry.change;
  if (change.cases++ == 0 || test.drawn.elements() < entry.fewest_elements) {
    entry.fewest_elements = test.drawn.elements();
    std::tie(change.kind, change.op, std::ignore) = key;
    change.what = std::move(what);
    change.call = call_text(test.program, executor.infos().front()->dtype_prefix);
  }
  entry.is_certain = entry.is_certain || is_certain;
  change.apis.insert(test.binding().api);
  change.dtypes.insert(test.drawn.dtype());
  change.sources.insert(sources.begin(), sources.end());
}

void ChangeLog::consider(const TestCase& test, const Evaluation& evaluation, Executor& executor,
                         const std::vector<std::string>& sources) {
  if (evaluation.plan == Plan::kNearMiss) return;
  const Contrast contrast = contrast_of(evaluation);
  const bool is_plain = evaluation.plan == Plan::kPlain && !test.variation;
  // If the reference shows that a shape or dtype is wrong, the change is a finding and is not logged here.
  const std::optional<FormChange> form =
      is_plain && !evaluation.fails() ? form_change(evaluation) : std::nullopt;
  std::unique_lock lock(mutex_);
  ++contrasts_[static_cast<std::size_t>(contrast)];
  if ((contrast == Contrast::kLessAccurate || contrast == Contrast::kMoreAccurate) &&
      evaluation.plan != Plan::kChain) {
    const std::string of =
        fmt::format("{}{}", name_of(test.drawn.dtype()), test.drawn.derivatives.empty() ? "" : " derivative");
    add({contrast == Contrast::kLessAccurate ? ChangeKind::kAccuracyLost : ChangeKind::kAccuracyGained,
         test.op().name, of},
        fmt::format("{}: a mean of {:.1f} bits lost, now {:.1f}", of, evaluation.accuracies.front().lost_bits,
                    evaluation.accuracies.back().lost_bits),
        test, executor, sources, executor.policy().is_asked_about);
  }
  if (!form) return;
  // A learned API becomes several ops, so its changes are keyed by the API.
  const Key key{form->kind, !test.has_known_form() ? test.binding().api : test.op().name, ""};
  if (!entries_.contains(key) && form->kind != ChangeKind::kNowAccepted) {
    if (confirmations_[key]++ >= kMostConfirmations) return;
    lock.unlock();
    for (std::size_t i = 0; i < executor.infos().size(); ++i) executor.target(i).refresh();
    if (form_change(executor.execute_one(test)) != form) return;
    lock.lock();
  }
  // A call that corrupts its process can make a later one raise, so one refusal proves nothing.
  const bool is_certain = form->kind != ChangeKind::kNowAccepted ||
                          (entries_.contains(key) && entries_[key].change.cases >= kMostConfirmations);
  add(key, form->what, test, executor, sources, is_certain || executor.policy().is_asked_about);
}

ChangeLog::Memory ChangeLog::memory() const {
  const std::lock_guard lock(mutex_);
  return {contrasts_, entries_};
}

void ChangeLog::recall(const Memory& memory) {
  const std::lock_guard lock(mutex_);
  contrasts_ = memory.contrasts;
  entries_ = memory.entries;
}

ContrastCounts ChangeLog::contrasts() const {
  const std::lock_guard lock(mutex_);
  return contrasts_;
}

std::vector<Change> ChangeLog::changes() const {
  const std::lock_guard lock(mutex_);
  std::vector<Change> listed;
  for (const auto& [key, entry] : entries_) {
    const auto& [kind, op, of] = key;
    bool is_clear = entry.is_certain;
    if (!is_clear && kind <= ChangeKind::kAccuracyGained) {
      const auto other = entries_.find(
          {kind == ChangeKind::kAccuracyLost ? ChangeKind::kAccuracyGained : ChangeKind::kAccuracyLost, op,
           of});
      const auto against = static_cast<double>(other == entries_.end() ? 0 : other->second.change.cases);
      const auto in_favour = static_cast<double>(entry.change.cases);
      is_clear = in_favour - against >= kClearLean * std::sqrt(in_favour + against);
    }
    if (is_clear) listed.push_back(entry.change);
  }
  return listed;
}

}  // namespace ulpfuzz
