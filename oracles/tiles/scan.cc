#include "oracles/tiles/vectors.h"

#include <map>
#include <mutex>

#include "oracles/nearness.h"
#include "oracles/reference/array.h"
#include "oracles/tiles/scan.h"

namespace ulpfuzz::tiles {
namespace {

// A result that is too large for the scalar steps keeps this many doubts of each sort.
constexpr std::size_t kMostKeptDoubts = 256;
constexpr std::int64_t kSampleCount = 2048;
// The baseline is sharp if its deviation is under this share of the values, so that zeros are far past it.
constexpr double kSharpShare = 1.0 / 8;
// On float32 and narrower inputs, a value's own error is under 2^-14 of its bound, and so is the bound's.
constexpr double kOwnErrorShare = 0x1p-12;

// The output's own rounding, as in Rounding.
struct Output {
  double of_power = 0;
  double least = 0;
  double variance_of_power = 0;
  double least_variance = 0;
  // The variance is at least this times the squared bound.
  double variance_of_bound = 0;
};

Output output_of(const Tile& truth, const Walk& walk, const ScanOptions& options) {
  const DType dtype = options.observed.dtype;
  Output output{.least_variance = 1e-300, .variance_of_bound = options.trusts_bound ? 1.0 : 0.0};
  if (!is_inexact(dtype) || is_quantized(dtype)) return output;
  const Profile& profile = walk.model.profile;
  const Format& format = format_of(profile.held_as(dtype));
  Rounding rounding;
  if (!truth.traits.fits(format)) rounding.store_in(format);
  output.variance_of_power = rounding.variance_of_power;
  // Results near the accumulator's smallest number are lost in ways that only the bound knows.
  const auto tiny = static_cast<double>(0x1p16L * format_of(profile.accumulator_of(dtype)).min_normal);
  output.least_variance += rounding.least_variance + tiny * tiny;
  if (truth.traits.is_rounded || !(truth.traits.fits(format) || truth.traits.is_whole)) {
    output.of_power = walk.model.of(profile.output_ulps * (2 * format.unit_roundoff));
    output.least = walk.model.of(profile.output_ulps * format.min_subnormal);
  }
  return output;
}

// A run of true values, with all that a result may err by.
struct Allowed {
  const double* values;
  double bounds[kRun];
  double variances[kRun];
  // The mean size of the finite values.
  double scale;
};

ULPFUZZ_FOR_EACH_WIDTH void set_allowed(Run truth, int count, Output output, Allowed& allowed) {
  double sizes = 0;
#pragma omp simd reduction(+ : sizes)
  for (int i = 0; i < count; ++i) {
    const double size = std::fabs(truth.values[i]) < kEndless ? std::fabs(truth.values[i]) : 0;
    const double power = leading_power(size);
    const double bound = truth.bounds[i] + greater(output.of_power * power, output.least);
    const double variance =
        truth.variances[i] + output.variance_of_power * power * power + output.least_variance;
    allowed.bounds[i] = bound;
    allowed.variances[i] = greater(variance, output.variance_of_bound * bound * bound);
    sizes += size;
  }
  allowed.values = truth.values;
  allowed.scale = sizes / count;
}

ULPFUZZ_FOR_EACH_WIDTH void admit_formula(const Allowed& other, int count, Allowed& allowed) {
#pragma omp simd
  for (int i = 0; i < count; ++i) {
    const double apart =
        other.values[i] == allowed.values[i] ? 0 : std::fabs(other.values[i] - allowed.values[i]);
    allowed.bounds[i] = wider(allowed.bounds[i], other.bounds[i] + apart);
    allowed.variances[i] = wider(allowed.variances[i], other.variances[i] + apart * apart);
  }
}

// Another order of the same roundings puts its errors elsewhere, so the whole run is raised to the level of
// the sound result's.
ULPFUZZ_FOR_EACH_WIDTH void admit_result(const double* sound, int count, Allowed& allowed) {
  double scores = 0;
#pragma omp simd reduction(+ : scores)
  for (int i = 0; i < count; ++i) {
    const double error = sound[i] - allowed.values[i];
    const double score = error * error / allowed.variances[i];
    scores += score < kEndless ? score : 0;
  }
  const double level = greater(scores / count, 1);
#pragma omp simd
  for (int i = 0; i < count; ++i) {
    const double error = sound[i] - allowed.values[i];
    allowed.variances[i] = greater(allowed.variances[i] * level, error * error);
  }
}

[[gnu::always_inline]] inline bool is_sharp(const Allowed& allowed, int i) {
  const double size = kSharpShare * greater(allowed.scale, std::fabs(allowed.values[i]));
  return allowed.variances[i] < size * size;
}

// Neither a wide bound nor the baseline vouches for an element that has lost half of its size and the
// result's.
[[gnu::always_inline]] inline bool is_lost(const Allowed& allowed, int i, double error) {
  return 2 * error > greater(allowed.scale, std::fabs(allowed.values[i]));
}

// Sets the ratio of an element that does not plainly pass to NaN, and returns whether there is one.
ULPFUZZ_FOR_EACH_WIDTH bool compare(const double* observed, const Allowed& allowed, int count,
                                    double* __restrict scores, double* __restrict ratios, double& top_ratio) {
  std::int64_t has_doubt = 0;
  double top = 0;
#pragma omp simd reduction(| : has_doubt) reduction(max : top)
  for (int i = 0; i < count; ++i) {
    const bool is_equal = observed[i] == allowed.values[i];
    const double error = is_equal ? 0 : std::fabs(observed[i] - allowed.values[i]);
    const double score = error * error / allowed.variances[i];
    const double ratio = is_equal ? 0 : greater(error / allowed.bounds[i], 1e-300);
    const bool is_decided = is_sharp(allowed, i) | (allowed.bounds[i] <= std::fabs(allowed.values[i]));
    const bool passes = is_equal | ((ratio <= 1 - kOwnErrorShare) & is_decided & !is_lost(allowed, i, error));
    scores[i] = (error < kEndless) & (allowed.variances[i] < kEndless) ? lesser(score, 1e200) : -1;
    ratios[i] = passes ? ratio : kUnknown;
    has_doubt |= passes ? 0 : 1;
    top = greater(top, passes ? ratio : 0);
  }
  top_ratio = top;
  return has_doubt != 0;
}

bool is_more_doubtful(const Doubt& a, const Doubt& b) {
  return std::tuple(a.is_gross && !a.is_sharp, a.ratio, b.place) >
         std::tuple(b.is_gross && !b.is_sharp, b.ratio, a.place);
}

// Keeps the worst doubts of each sort: sharp, open, and of another class than the true value.
void keep_worst(std::vector<Doubt>& doubts) {
  if (doubts.size() <= 3 * kMostKeptDoubts) return;
  const auto first_open = std::partition(doubts.begin(), doubts.end(), std::mem_fn(&Doubt::is_sharp));
  const auto first_infinite =
      std::partition(first_open, doubts.end(), [](const Doubt& each) { return each.ratio < kEndless; });
  std::vector<Doubt> kept;
  for (const auto& [first, end] :
       {std::pair(doubts.begin(), first_open), std::pair(first_open, first_infinite),
        std::pair(first_infinite, doubts.end())}) {
    const auto last = first + std::min<std::ptrdiff_t>(end - first, kMostKeptDoubts);
    std::nth_element(first, last, end, is_more_doubtful);
    kept.insert(kept.end(), first, last);
  }
  doubts = std::move(kept);
}

class TileScanner {
 public:
  TileScanner(const Walk& walk, const ScanOptions& options, const Box& box)
      : walk_(walk), options_(options), box_(box), strides_(contiguous_strides(options.observed.shape)) {}

  Scan run(const std::vector<Tile>& roots) {
    const std::int64_t total = element_count(box_.shape);
    const Tile observed = tile_of(options_.observed, box_);
    std::vector<Tile> sound;
    for (const Tensor* each : options_.sound_results) sound.push_back(tile_of(*each, box_));
    std::vector<Reader> readers(roots.begin(), roots.end());
    const Buffer scores = new_buffer(total);
    const Buffer truths = new_buffer(total);
    const std::int64_t sample_step = options_.observed.count() / kSampleCount | 1;
    std::int64_t next_sample = box_.offset(strides_) % sample_step % total;
    std::vector<Output> outputs;
    for (const Tile& root : roots) outputs.push_back(output_of(root, walk_, options_));
    for_each_run(total, [&](std::int64_t first, int count) {
      set_allowed(readers[0].next(count), count, outputs[0], allowed_);
      for (std::size_t i = 1; i < roots.size(); ++i) {
        set_allowed(readers[i].next(count), count, outputs[i], other_);
        admit_formula(other_, count, allowed_);
      }
      for (const Tile& each : sound) admit_result(&each.values[first], count, allowed_);
      std::copy_n(allowed_.values, count, &truths[first]);
      take_run(first, count, &observed.values[first], &scores[first]);
      for (; next_sample < first + count; next_sample += sample_step) {
        const double value = allowed_.values[next_sample - first];
        found_.samples.emplace_back(value, std::fabs(observed.values[next_sample] - value));
      }
    });
    found_.regions.take(box_, scores.get(), truths.get());
    found_.closest_truth = truths[found_.closest.place];
    if (is_large()) keep_worst(found_.doubts);
    for (Doubt& each : found_.doubts) each.place = place_of(each.place);
    found_.closest.place = place_of(found_.closest.place);
    return std::move(found_);
  }

 private:
  [[nodiscard]] bool is_large() const { return options_.observed.count() > Budget::kLargestArray; }
  [[nodiscard]] std::int64_t place_of(std::int64_t flat) const {
    return box_.offset(strides_) + element_box(unflatten(flat, box_.shape)).offset(strides_);
  }

  void take_run(std::int64_t first, int count, const double* observed, double* scores) {
    double ratios[kRun];
    double top = 0;
    const bool has_doubt = compare(observed, allowed_, count, scores, ratios, top);
    if (top > found_.closest.ratio)
      found_.closest = {first + (std::find(ratios, ratios + count, top) - ratios), top};
    found_.is_exact = found_.is_exact && top == 0;
    for (int i = 0; i < count && has_doubt; ++i) {
      if (std::isnan(ratios[i])) take_doubt(first + i, i, observed[i]);
    }
    if (is_large() && found_.doubts.size() > 16 * kMostKeptDoubts) keep_worst(found_.doubts);
  }

  void take_doubt(std::int64_t flat, int i, double observed) {
    const double value = allowed_.values[i];
    if (std::isnan(observed) && std::isnan(value)) return;
    found_.is_exact = false;
    const DType dtype = options_.observed.dtype;
    if (std::isinf(observed) && round_to(format_of(dtype), value) == observed) return;
    const double error = std::fabs(observed - value);
    const bool is_finite = error < kEndless;
    if (options_.decides_cancelled && error <= allowed_.bounds[i] && allowed_.bounds[i] < kEndless &&
        allowed_.variances[i] < kEndless)
      return;
    const Closeness how = closeness({observed}, {value}, allowed_.scale, dtype);
    const bool is_sharp =
        is_finite && is_inexact(dtype) && !is_lost(allowed_, i, error) &&
        (tiles::is_sharp(allowed_, i) || (how == Closeness::kNear && allowed_.variances[i] < kEndless));
    // The baseline decides an element that has no bound.
    if (is_sharp && !(error > (1 - kOwnErrorShare) * allowed_.bounds[i])) return;
    const double ratio = error / allowed_.bounds[i];
    const bool is_gross = how == Closeness::kGross;
    found_.doubts.push_back({flat,
                             !is_finite          ? kEndless
                             : std::isnan(ratio) ? 0
                                                 : std::min(ratio, 1e300),
                             is_sharp, is_gross});
    ++(is_sharp ? found_.sharp_doubts : found_.open_doubts);
    if (is_gross && !is_sharp) ++found_.gross_open_doubts;
  }

  const Walk& walk_;
  const ScanOptions& options_;
  const Box& box_;
  Strides strides_;
  Scan found_{Regions(options_.observed.shape)};
  Allowed allowed_;
  Allowed other_;
};

}  // namespace

void Scan::merge(Scan other) {
  regions.merge(other.regions);
  doubts.insert(doubts.end(), other.doubts.begin(), other.doubts.end());
  sharp_doubts += other.sharp_doubts;
  open_doubts += other.open_doubts;
  gross_open_doubts += other.gross_open_doubts;
  if (other.closest.ratio > closest.ratio || samples.empty()) {
    closest = other.closest;
    closest_truth = other.closest_truth;
  }
  is_exact = is_exact && other.is_exact;
  samples.insert(samples.end(), other.samples.begin(), other.samples.end());
}

// The tiles are merged in their own order, so the threads' timing changes nothing.
Scan scan(const Walk& walk, const ScanOptions& options) {
  std::map<std::int64_t, Scan> parts;
  std::mutex mutex;
  Scan whole{Regions(options.observed.shape)};
  whole.cost = for_each_tile(walk, [&](std::int64_t which, const Box& box, const std::vector<Tile>& roots) {
    Scan part = TileScanner(walk, options, box).run(roots);
    const std::lock_guard lock(mutex);
    parts.emplace(which, std::move(part));
  });
  for (auto& [which, part] : parts) {
    whole.merge(std::move(part));
    if (options.observed.count() > Budget::kLargestArray) keep_worst(whole.doubts);
  }
  whole.trusts_bound = options.trusts_bound;
  std::ranges::sort(whole.doubts, is_more_doubtful);
  return whole;
}

}  // namespace ulpfuzz::tiles
