#include "engine/fuzz/source_mix.h"

#include "engine/fuzz/follower_source.h"
#include "engine/fuzz/large_source.h"
#include "engine/fuzz/lead_source.h"
#include "engine/fuzz/near_miss_source.h"
#include "engine/fuzz/program_source.h"
#include "engine/fuzz/resample_source.h"

namespace ulpfuzz {
namespace {

// The weights of groups, where that of the described ops, which alone have a reference, is 1.
constexpr double kMostUndescribedWeight = 0.6;
constexpr double kLargeWeight = 1;
// The leads share the group of the described ops, whose own source has 1. These follow Leads::Kind.
constexpr std::array<double, Leads::kKinds> kLeadWeights = {0.15, 0.25, 0.3, 0.5};
// Until every API has been learned, learning gets this many times the cost of fuzzing the learned ones.
constexpr double kLearningWeight = 4;
constexpr Cost kExperimentCost = 200;
// With no more APIs to learn than this, even a slow one is worth its time.
constexpr std::size_t kFewApis = 10;

// A row of resampled values costs about this much, and has at most this many runs.
constexpr Cost kRowCost = 40 * kDrawCost;
constexpr Cost kLongestRow = 24;
// The rounds of a graph then take about a tenth of the time that compiling it did.
constexpr int kRowsOfCompiled = 99;
// Fewer elements have too few sets of values to tell apart, and reach no vector code.
constexpr std::int64_t kFewestResampled = 16;
// Times the square of its op's saturation, this is the chance that a fresh case is resampled. That takes up
// to half of the op's time. With every case resampled, bugs that only feedback reaches took three to eight
// times as long to find.
constexpr double kResampleChance = 0.04;

// `cost` is that of the program's first run, which included drawing it.
Cost row_length(Cost cost) {
  return std::clamp<Cost>(kRowCost / std::max<Cost>(cost - kDrawCost, 1), 1, kLongestRow);
}

Strategy eager_strategy(const Feedback* feedback) {
  const auto row = [feedback](const SampledCase& sampled, const Evaluation& evaluation,
                              Random& random) -> Cost {
    const Case& drawn = sampled.test.drawn;
    if (feedback == nullptr || drawn.twin || drawn.elements() < kFewestResampled ||
        sampled.lineage.length == Length::kLong || sampled.lineage.kind != Lineage::Kind::kFresh ||
        !has_any_returned(evaluation) || evaluation.fails() || evaluation.is_undecided())
      return 0;
    const double saturation = feedback->saturation(sampled.test.op());
    return random.chance(saturation * saturation * kResampleChance) ? row_length(evaluation.cost) : 0;
  };
  return {.resample_weight = 2, .row_length = row};
}

Strategy per_program_strategy(Cost compile_cost) {
  // Dispatching a call takes such a library as long as drawing one takes the engine. A derivative or a twin
  // is also traced in Python at every call, for about a twenty-fifth of the cost of compiling it.
  const auto overhead = [compile_cost](const Evaluation& evaluation) {
    const bool is_traced = evaluation.plan == Plan::kDerivative || evaluation.plan == Plan::kRelation;
    return kDrawCost + (is_traced ? compile_cost / 25 : 0);
  };
  const auto row = [overhead](const SampledCase& sampled, const Evaluation& evaluation, Random&) -> Cost {
    // A mutant that seeks a larger error matters only for its own values.
    if (sampled.lineage.kind == Lineage::Kind::kErrorSeed || sampled.test.drawn.elements() == 0 ||
        !has_any_returned(evaluation))
      return 0;
    return row_length((evaluation.was_compiled ? least_cost(sampled.test) : evaluation.cost) +
                      overhead(evaluation));
  };
  // Four new programs keep a batch under a second. A short elementwise one gets hundreds of sets of values.
  return {
      .most_cases = 4,
      .most_cost = INT64_MAX,
      .setup_cost = [compile_cost](
                        const Program& each) { return cost_to_compile(each, {.per_program = compile_cost}); },
      .resample_weight = 0.8,
      .row_length = row,
      .most_rows = kRowsOfCompiled,
      .overhead = overhead};
}

Strategy whole_graph_strategy(Cost compile_cost) {
  // A compiler leaves a call with out= to the eager kernel, and a random one to a generator of its own.
  const auto is_compiled = [](const TestCase& test) {
    return test.binding().form != CallVariant::kOut && !test.op().is_random();
  };
  // Past twelve cases, a graph's time to compile grows as fast as its cases do.
  return {.most_cases = 12,
          .most_cost = INT64_MAX,
          .setup_cost = [compile_cost](const Program&) { return compile_cost; },
          .admits = is_compiled,
          .keeps_batch = true,
          .row_length = [](const auto&...) { return 1; },
          .most_rows = kRowsOfCompiled};
}

// Adds the sources of one library.
class Mixer {
 public:
  Mixer(SourceMix& mix, Search& search, int job)
      : mix_(mix),
        search_(search),
        valid_{search, add_workers(job, {})},
        invalid_{search, add_workers(job, scratch_folder())} {
    // A compiler is slow without any bug, but a user's kernel that does not finish must never pass.
    valid_.expects_quick_calls = compilation().is_free() || generator().preconditions.is_kernels();
    // Some learned APIs, such as the constructors of layers, take a hundred times what their tensors suggest.
    if (compilation().is_free() && !search.feedback.must_repeat()) invalid_.workers.search->mind_clock();
  }

  [[nodiscard]] const Compilation& compilation() const { return valid_.workers.search->compilation(); }

  Source& add_follower() {
    mix_.scheduler.add_group(std::numeric_limits<double>::infinity());
    return add<FollowerSource>(valid_, 1, generator());
  }

  void add_described(const Compilation& slowest, const std::vector<Source*>& followers, std::uint64_t seed) {
    // Resampling saves time and not calls. Where only the calls are limited, a new case is worth more.
    const bool is_timed = search_.plan.seconds || !search_.plan.calls;
    const Strategy strategy = strategy_for(slowest, is_timed ? &search_.feedback : nullptr);
    mix_.scheduler.add_group(1);
    auto& described = add<OpSource>(valid_.as(Approach::kDescribed), 1, generator(), search_.plan.bindings,
                                    seed, strategy.keeps_batch ? nullptr : &search_.feedback, strategy);
    described.observers = followers;
    auto& resampled =
        add<ResampleSource>(valid_.as(Approach::kDescribed), strategy.resample_weight, described, seed + 1);
    resampled.observers = followers;
    unspoiled_ = {&described, &resampled};
    if (strategy.keeps_batch || search_.plan.steering.empty()) return;
    for (std::size_t kind = 0; kind < Leads::kKinds; ++kind) {
      unspoiled_.push_back(&add<LeadSource>(valid_.as(static_cast<Approach>(kind)), kLeadWeights[kind],
                                            search_.follow_up.leads, static_cast<Leads::Kind>(kind),
                                            described, seed + 8 + kind));
      unspoiled_.back()->observers = followers;
    }
  }

  void add_undescribed(std::uint64_t seed) {
    LearningQueue& queue = search_.learning_queue;
    if (queue.apis().empty()) return;
    std::set<const Op*> ops;
    for (const Binding* binding : search_.plan.bindings) ops.insert(binding->op);
    const double weight =
        0.5 * static_cast<double>(queue.apis().size()) / static_cast<double>(ops.size() + 1);
    // These calls are never resampled, so each pays for compiling its own program.
    mix_.scheduler.add_group(std::min(weight, kMostUndescribedWeight) /
                             (compilation().per_program > 0 ? 4 : 1));

    Executor& executor = *invalid_.workers.search;
    const Prober prober(executor.target(search_.harness.pool.newest_target()), generator().dialect(),
                        !search_.feedback.must_repeat() && queue.apis().size() > kFewApis);
    const LearningSource::Costs costs{kExperimentCost + compilation().per_program / 2, executor.start_cost()};
    add<LearningSource>({search_, invalid_.workers, false, true}, kLearningWeight, queue, prober, costs,
                        search_.feedback, search_.counters);
    // Only a twin or another target can judge the values of a learned op.
    Generator twins = generator();
    twins.plan_weights = {0.4, 0,
                          is_chosen(OracleName::kMetamorphic, search_.harness.policy.oracles) ? 0.6 : 0, 0};
    unspoiled_.push_back(
        &add<LearnedSource>(invalid_.as(Approach::kUndescribed), 1, twins, queue, seed, &search_.feedback));
  }

  void add_near_misses(std::uint64_t seed) {
    if (!search_.plan.has_near_misses) return;
    // NearMissSource keeps its own limit, which is usually tighter than this weight.
    mix_.scheduler.add_group(1);
    Source& misses =
        add<NearMissSource>(invalid_, 1, generator(), search_.plan.bindings, search_.learning_queue, seed);
    for (Source* each : unspoiled_) each->observers.push_back(&misses);
  }

  void add_programs(int job, std::uint64_t seed) {
    if (search_.plan.program_steps == 0) return;
    for (std::size_t i = 0; i < search_.targets.size(); ++i) {
      if (!search_.targets[i].compiles() || !programs::has_rules(search_.targets[i])) continue;
      mix_.scheduler.add_group(programs::load_rules(search_.targets[i]).weight);
      // Shards share one seed.
      const auto shard = static_cast<std::uint64_t>(search_.plan.shard.value_or(Shard{}).number);
      add<ProgramSource>({search_, valid_.workers, false, true}, 1, search_, i, job,
                         seed + (shard << 32U) + (i << 48U));
    }
  }

  // Long extents and huge tensors have shares of their own, since one huge call costs as much as a thousand
  // long.
  void add_large(std::uint64_t seed) {
    if (search_.plan.large_memory == 0) return;
    for (const bool is_huge : {false, true}) {
      mix_.scheduler.add_group(kLargeWeight / 2);
      add<LargeSource>({search_, valid_.workers, false, true}, 1, generator(), search_.plan.bindings, is_huge,
                       seed++);
    }
  }

 private:
  [[nodiscard]] const Generator& generator() const { return search_.harness.generator; }

  // An undescribed API may write files where it runs.
  [[nodiscard]] std::filesystem::path scratch_folder() const {
    if (search_.plan.surveyed.empty()) return {};
    std::error_code shown_by_the_worker;
    std::filesystem::create_directory(cache_folder() / "scratch", shown_by_the_worker);
    return cache_folder() / "scratch";
  }

  Workers& add_workers(int job, const std::filesystem::path& folder) {
    return mix_.workers.emplace_back(
        Workers{search_.harness.make_executor({search_.plan.measured, job, folder}),
                search_.harness.make_executor({{}, job, folder})});
  }

  template <class Kind, class... Arguments>
  Kind& add(const Route& route, double weight, Arguments&&... arguments) {
    auto source = std::make_unique<Kind>(std::forward<Arguments>(arguments)...);
    Kind& added = *source;
    mix_.routes.emplace(&added, route);
    mix_.scheduler.add(std::move(source), weight);
    return added;
  }

  SourceMix& mix_;
  Search& search_;
  Route valid_;
  // A call that may be invalid may corrupt its process, so such calls have workers of their own.
  Route invalid_;
  // The sources whose calls the near misses are counted against.
  std::vector<Source*> unspoiled_;
};

}  // namespace

Strategy strategy_for(const Compilation& compilation, const Feedback* feedback) {
  if (compilation.is_batched()) return whole_graph_strategy(compilation.per_batch_member);
  return compilation.is_free() ? eager_strategy(feedback) : per_program_strategy(compilation.per_program);
}

SourceMix mix_sources(std::deque<Search>& searches, int job, std::uint64_t seed) {
  SourceMix mix;
  std::deque<Mixer> mixers;
  std::vector<Source*> followers;
  // Every library runs the others' cases, so the slowest compiler sets the pace for all.
  Compilation slowest;
  for (Search& search : searches) {
    slowest.include(mixers.emplace_back(mix, search, job).compilation());
    followers.push_back(&mixers.back().add_follower());
  }
  for (std::size_t i = 0; i < mixers.size(); ++i, seed += 16) {
    std::vector<Source*> others = followers;
    std::erase(others, followers[i]);
    mixers[i].add_described(slowest, others, seed);
    mixers[i].add_undescribed(seed + 2);
    mixers[i].add_near_misses(seed + 3);
    mixers[i].add_programs(job, seed + 4);
    // One job alone makes large calls, so that one budget of memory holds.
    if (job == 0) mixers[i].add_large(~seed);
  }
  // A compiled program is resampled right after its first run, before the next batch takes its place.
  for (auto& [source, route] : mix.routes) route.runs_alone = route.runs_alone || !slowest.is_free();
  return mix;
}

}  // namespace ulpfuzz
