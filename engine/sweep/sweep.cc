#include "engine/sweep/sweep.h"

#include <atomic>
#include <chrono>
#include <future>

#include "core/base/error.h"
#include "core/base/interrupt.h"
#include "engine/generate/values.h"
#include "oracles/oracle.h"

namespace ulpfuzz {
namespace {

using namespace std::chrono_literals;
using Method = SweepResult::Method;

constexpr std::int64_t kDefaultSamples = std::int64_t{1} << 23;
// This many inputs fit the reference's budget, even for a long formula.
constexpr std::uint64_t kJudgedPiece = 1U << 14U;
// The host's piece stays in a core's cache, and the device's fills a GPU.
constexpr std::uint64_t kHostPiece = 1U << 17U;
constexpr std::uint64_t kDevicePiece = 1U << 26U;
// The float32 inputs of one cell of the map.
constexpr std::uint64_t kCellInputs = 1U << 16U;
constexpr std::size_t kMostRefined = 32;

double ulps_of(const ElementOutcome& outcome, Number expected, DType dtype) {
  return outcome.error == 0 ? 0
                            : static_cast<double>(outcome.error / ulp(format_of(dtype), magnitude(expected)));
}

// One job's share of the result.
struct Tallies {
  ErrorMap map;
  Histogram histogram{};
  std::int64_t inputs = 0;
};

class Sweeper {
 public:
  Sweeper(const Subject& subject, const SweepPlan& plan)
      : subject_(subject), plan_(plan), program_(program_of(subject)) {
    const bool can_enumerate = subject.has_one_axis() && size_of(subject.dtype()) <= sizeof(float);
    if (plan.samples || !can_enumerate) {
      method_ = Method::kSampled;
      total_ = plan.samples.value_or(kDefaultSamples);
      return;
    }
    total_ = plan.last - plan.first + 1;
    is_by_runs_ = subject.is_cast() && subject.dtype() == DType::kFloat32 &&
                  size_of(subject.model().formula.outputs.front().dtype) < sizeof(float);
    method_ = program_ && total_ > kCellInputs ? Method::kScreenedOnHost : Method::kEveryInput;
  }

  // Returns the reason if a GPU target has to be screened on the host, and otherwise an empty string.
  std::string move_screen_to_device(Target& target) {
    if (!target.info().is_cuda() || method_ != Method::kScreenedOnHost) return "";
    if (!std::filesystem::exists(plan_.device_screen)) return "this ulpfuzz was built without nvcc";
    if (!runs_on_device(*program_)) return "CUDA has no function for a step of the formula";
    try {
      screen_on_device(subject_, *program_, target, plan_.device_screen, plan_.first, screen::kBlock);
    } catch (const EnvironmentError& reason) {
      return reason.what();
    }
    method_ = Method::kScreenedOnDevice;
    return "";
  }

  [[nodiscard]] Method method() const { return method_; }
  [[nodiscard]] double share_done() const {
    return std::min(1.0, static_cast<double>(next_) / static_cast<double>(total_));
  }
  void stop() { next_ = total_; }

  Tallies work(Target& target) {
    const std::uint64_t piece =
        method_ == Method::kScreenedOnDevice
            ? kDevicePiece
            : (method_ == Method::kScreenedOnHost || is_by_runs_ ? kHostPiece : kJudgedPiece);
    Tallies tallies{ErrorMap(subject_)};
    for (std::uint64_t done = 0; !interrupted() && (done = next_.fetch_add(piece)) < total_;) {
      const std::uint64_t count = std::min(piece, total_ - done);
      tallies.inputs += static_cast<std::int64_t>(count);
      if (is_by_runs_) {
        judge_runs(target, plan_.first + done, count, tallies);
        continue;
      }
      if (piece != kJudgedPiece) {
        screen_piece(target, plan_.first + done, count, tallies);
        continue;
      }
      run_and_judge(
          target, method_ == Method::kSampled ? samples(done, count) : consecutive(plan_.first + done, count),
          [&](const Judged& judged, std::int64_t) {
            tallies.map.add(judged);
            ++tallies.histogram[screen::bin_of(judged.ulps)];
          });
    }
    return tallies;
  }

  // A screen shows the ends of a range only to within a block, so every input near them is judged.
  void refine(Target& target, ErrorMap& map) const {
    if (method_ != Method::kScreenedOnHost && method_ != Method::kScreenedOnDevice) return;
    std::vector<ErrorRange> ranges = map.ranges(Outcome::kFail);
    ranges.resize(std::min(ranges.size(), kMostRefined));
    for (const ErrorRange& range : ranges) {
      for (const double end : {range.low[0], range.high[0]}) {
        const std::uint64_t place = std::clamp(place_of(DType::kFloat32, end), plan_.first, plan_.last);
        const std::uint64_t first = place - std::min(place - plan_.first, kJudgedPiece / 2);
        run_and_judge(target, consecutive(first, std::min(kJudgedPiece, plan_.last - first + 1)),
                      [&](const Judged& judged, std::int64_t) { map.add(judged); });
      }
    }
  }

  // Calls `visit` with each element that is decided, and its position.
  template <class Visit>
  void judge(const TestCase& test, Tensor observed, const TargetInfo& target, Precision precision,
             Visit visit) const {
    ReferenceValues reference(test, precision);
    const Observation returned = Returned{{std::move(observed)}};
    const Tensor& output = std::get<Returned>(returned).outputs.front();
    judge_each_element(
        {test, library_policy(), reference, target.profile, returned},
        [&](std::int64_t at, const ElementOutcome& outcome, Number expected) {
          if (outcome.outcome == Outcome::kUndecided) return;
          Judged judged{
              {}, output.at(at), expected, ulps_of(outcome, expected, output.dtype), outcome.outcome};
          for (std::size_t i = 0; i < subject_.arity(); ++i)
            judged.point[i] = test.drawn.inputs[i].tensor->at(at);
          visit(judged, at);
        });
  }

  template <class Visit>
  void judge_again(const std::vector<Judged>& earlier, const TargetInfo& target, Precision precision,
                   Visit visit) const {
    std::vector<Point> points;
    Tensor observed = filled(subject_.model().formula.outputs.front().dtype, {std::ssize(earlier)}, {});
    for (const Judged& each : earlier) {
      observed.set(std::ssize(points), each.observed);
      points.push_back(each.point);
    }
    if (!points.empty()) judge(subject_.at(points), std::move(observed), target, precision, visit);
  }

 private:
  template <class Visit>
  void run_and_judge(Target& target, const std::vector<Point>& points, Visit visit) const {
    const TestCase test = subject_.at(points);
    judge(test, result_of(target, test), target.info(), Precision::kExtended, visit);
  }

  // A run's errors are largest at an end, and all its inputs are counted in that end's bin.
  void judge_runs(Target& target, std::uint64_t first, std::uint64_t count, Tallies& tallies) const {
    const std::vector<EqualRun> runs = runs_of_cast(subject_, target, first, count);
    std::vector<double> worst(runs.size(), -1);
    for (std::size_t start = 0; start < runs.size(); start += kJudgedPiece / 2) {
      std::vector<Judged> ends;
      for (std::size_t i = start; i < std::min(runs.size(), start + kJudgedPiece / 2); ++i) {
        for (const float end : {runs[i].first, runs[i].last})
          ends.push_back({{Number{end}}, runs[i].observed});
      }
      judge_again(ends, target.info(), Precision::kExtended, [&](const Judged& each, std::int64_t at) {
        tallies.map.add(each);
        worst[start + at / 2] = std::max(worst[start + at / 2], each.ulps);
      });
    }
    for (std::size_t i = 0; i < runs.size(); ++i) {
      if (worst[i] >= 0) tallies.histogram[screen::bin_of(worst[i])] += runs[i].length;
    }
  }

  void screen_piece(Target& target, std::uint64_t first, std::uint64_t count, Tallies& tallies) const {
    const Screened screened =
        method_ == Method::kScreenedOnDevice
            ? screen_on_device(subject_, *program_, target, plan_.device_screen, first, count)
            : screen_on_host(subject_, *program_, target, first, count);
    for (int bin = 0; bin < screen::kBins; ++bin) tallies.histogram[bin] += screened.histogram[bin];
    std::vector<Judged> doubtful;
    for (const screen::Worst& worst : screened.blocks) {
      const Judged judged{{Number{worst.input}}, {worst.observed}, {worst.observed}, worst.ulps};
      // A correctly rounded result passes under any bound.
      if (worst.ulps < 0.5F) tallies.map.add(judged);
      if (worst.ulps >= 0.5F) doubtful.push_back(judged);
      if (doubtful.size() < kJudgedPiece && &worst != &screened.blocks.back()) continue;
      judge_again(std::exchange(doubtful, {}), target.info(), Precision::kExtended,
                  [&](const Judged& each, std::int64_t) { tallies.map.add(each); });
    }
  }

  [[nodiscard]] std::vector<Point> consecutive(std::uint64_t first, std::uint64_t count) const {
    std::vector<Point> points(count);
    for (std::uint64_t i = 0; i < count; ++i) points[i][0].re = value_at_place(subject_.dtype(), first + i);
    return points;
  }

  // Uniform bits alone would leave few samples at the sizes that programs use.
  [[nodiscard]] Extended sample(Random& random) const {
    const DType dtype = real_dtype(subject_.dtype());
    const std::uint64_t span = plan_.last - plan_.first + 1;
    if (random.chance(0.6)) {
      const Family family = random.one_of({Family::kModerate, Family::kModerate, Family::kTails,
                                           Family::kTiny, Family::kThresholds, Family::kExactPoints});
      const Extended value = draw_value(family, dtype, Random(random.next()), random);
      if (place_of(dtype, value) >= plan_.first && place_of(dtype, value) <= plan_.last) return value;
    }
    return value_at_place(dtype, plan_.first + (span == 0 ? random.next() : random.next() % span));
  }

  [[nodiscard]] std::vector<Point> samples(std::uint64_t done, std::uint64_t count) const {
    Random random(Random(plan_.seed + done).next());
    std::vector<Point> points(count);
    for (Point& point : points) {
      for (std::size_t i = 0; i < subject_.arity(); ++i)
        point[i] = {sample(random), kind_of(subject_.dtype()) == Kind::kComplex ? sample(random) : 0};
    }
    return points;
  }

  const Subject& subject_;
  const SweepPlan& plan_;
  std::optional<screen::Program> program_;
  Method method_;
  // Every input of a cast from float32 to a narrower format is judged by the ends of its run.
  bool is_by_runs_ = false;
  std::uint64_t total_;
  std::atomic<std::uint64_t> next_ = 0;
};

}  // namespace

SweepResult sweep(const Subject& subject, const SweepPlan& plan,
                  const std::vector<std::unique_ptr<Target>>& workers,
                  const std::function<void(double)>& watch) {
  const auto start = std::chrono::steady_clock::now();
  Target& first = *workers.front();
  SweepResult result{first.info(), ErrorMap(subject)};
  Sweeper sweeper(subject, plan);
  if (const std::string reason = sweeper.move_screen_to_device(first); !reason.empty())
    result.notes.push_back("the results were screened on the host: " + reason);
  result.method = sweeper.method();

  std::vector<std::future<Tallies>> jobs;
  for (const auto& worker : workers) {
    jobs.push_back(std::async(std::launch::async, [&sweeper, &target = *worker] {
      try {
        return sweeper.work(target);
      } catch (...) {
        sweeper.stop();
        throw;
      }
    }));
  }
  for (std::future<Tallies>& job : jobs) {
    while (job.wait_for(200ms) != std::future_status::ready) watch(sweeper.share_done());
    const Tallies tallies = job.get();
    result.map.add(tallies.map);
    result.inputs += tallies.inputs;
    for (int bin = 0; bin < screen::kBins; ++bin) result.histogram[bin] += tallies.histogram[bin];
  }
  result.was_interrupted = interrupted();
  if (!result.was_interrupted) sweeper.refine(first, result.map);
  if (result.map.worst())
    sweeper.judge_again({*result.map.worst()}, result.target, Precision::kMultiprecision,
                        [&](const Judged& each, std::int64_t) { result.worst = each; });
  result.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  return result;
}

}  // namespace ulpfuzz
