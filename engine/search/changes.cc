#include "engine/search/changes.h"

#include <fmt/format.h>

#include <cmath>

#include "engine/call/error.h"
#include "engine/call/text.h"

namespace ulpfuzz {
namespace {

using ChangeKind = Change::Kind;

// Two sound roundings of one element can be this many bits apart, and their mean over n elements 1/sqrt(n) of
// it.
constexpr double kLuckyBits = 6;
constexpr double kNotableBits = 1;
// In standard deviations of a fair coin. Thousands of ops and dtypes are each given the chance.
constexpr double kClearLean = 4;
constexpr int kMostDoubts = 3;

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

std::optional<FormChange> form_change(const Exam& exam) {
  const auto* before = std::get_if<Returned>(&exam.observations.front());
  const auto* after = std::get_if<Returned>(&exam.observations.back());
  if (after == nullptr) return std::nullopt;
  if (is_refusal(exam.observations.front()))
    return FormChange{ChangeKind::kNowAccepted,
                      "it " + one_line(ending_text(exam.observations.front()), 120)};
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

Contrast contrast_of(const Exam& exam) {
  const Judgement& before = exam.judgements.front();
  const Judgement& after = exam.judgements.back();
  if (before.fails() && after.fails()) return Contrast::kWrongOnBoth;
  if (exam.is_unanimous() && !exam.fails()) return Contrast::kIdentical;
  const bool old_returned = std::holds_alternative<Returned>(exam.observations.front());
  const bool new_returned = std::holds_alternative<Returned>(exam.observations.back());
  if (after.fails() && old_returned) return Contrast::kRegressed;
  if (before.fails() && new_returned) return Contrast::kFixed;
  if (!old_returned || !new_returned || !before.is_judged() || !after.is_judged() || exam.accuracies.empty())
    return Contrast::kNotJudged;
  return by_accuracy(exam.accuracies.front(), exam.accuracies.back());
}

void ChangeLog::add(const Key& key, std::string what, const Trial& trial, const Examiner& examiner,
                    const std::vector<std::string>& sources, bool is_certain) {
  Entry& entry = entries_[key];
  Change& change = entry.change;
  if (change.cases++ == 0 || trial.drawn.elements() < entry.fewest_elements) {
    entry.fewest_elements = trial.drawn.elements();
    std::tie(change.kind, change.op, std::ignore) = key;
    change.what = std::move(what);
    change.call = call_text(trial.call, examiner.infos().front()->dtype_prefix);
  }
  entry.is_certain = entry.is_certain || is_certain;
  change.apis.insert(trial.binding().api);
  change.dtypes.insert(trial.drawn.dtype());
  change.sources.insert(sources.begin(), sources.end());
}

void ChangeLog::consider(const Trial& trial, const Exam& exam, Examiner& examiner,
                         const std::vector<std::string>& sources) {
  if (exam.plan == Plan::kNearMiss) return;
  const Contrast contrast = contrast_of(exam);
  const bool is_plain = exam.plan == Plan::kPlain && !trial.drawn.tiling;
  // Where the reference has said which form is wrong, that is a finding.
  const std::optional<FormChange> form = is_plain && !exam.fails() ? form_change(exam) : std::nullopt;
  std::unique_lock lock(mutex_);
  ++contrasts_[static_cast<std::size_t>(contrast)];
  if ((contrast == Contrast::kLessAccurate || contrast == Contrast::kMoreAccurate) &&
      exam.plan != Plan::kChain) {
    const std::string of = fmt::format("{}{}", name_of(trial.drawn.dtype()),
                                       trial.drawn.derivatives.empty() ? "" : " derivative");
    add({contrast == Contrast::kLessAccurate ? ChangeKind::kAccuracyLost : ChangeKind::kAccuracyGained,
         trial.op().name, of},
        fmt::format("{}: a mean of {:.1f} bits lost, now {:.1f}", of, exam.accuracies.front().lost_bits,
                    exam.accuracies.back().lost_bits),
        trial, examiner, sources, trial.is_recorded);
  }
  if (!form) return;
  // One API that was learned is several ops.
  const Key key{form->kind, trial.op().is_opaque() ? trial.binding().api : trial.op().name, ""};
  if (!entries_.contains(key) && form->kind != ChangeKind::kNowAccepted) {
    if (doubts_[key]++ >= kMostDoubts) return;
    lock.unlock();
    for (std::size_t i = 0; i < examiner.infos().size(); ++i) examiner.target(i).refresh();
    if (form_change(examiner.examine_one(trial)) != form) return;
    lock.lock();
  }
  // A call that corrupts its process can make a later one raise, so one refusal proves nothing.
  const bool is_certain = form->kind != ChangeKind::kNowAccepted ||
                          (entries_.contains(key) && entries_[key].change.cases >= kMostDoubts);
  add(key, form->what, trial, examiner, sources, is_certain || trial.is_recorded);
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
