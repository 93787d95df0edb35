#include "engine/cli/search_plan.h"

#include "core/base/error.h"
#include "engine/fuzz/op_source.h"

namespace ulpfuzz {
namespace {

// A case that is compiled in a batch is judged a hundred times over, so it stays small.
constexpr std::int64_t kLongestCompiled = 2100;
// Past this, a program takes longer to compile and to shrink than two of half its length.
constexpr std::int64_t kLongestProgram = 30;

// Returns the shares of plain calls, derivatives, relations and chains, in the order of Plan.
std::vector<double> campaign_weights(const Library& library, const std::vector<OracleName>& oracles,
                                     std::int64_t max_steps) {
  const auto uses = [&](OracleName oracle) { return is_chosen(oracle, oracles); };
  const bool has_chains = max_steps > 1 && uses(OracleName::kReference);
  const Execution execution = execution_of(library);
  if (execution == Execution::kCompiledInBatches) return {1, 0, 0, has_chains ? 3.0 : 0};
  const bool has_derivatives = uses(OracleName::kGradient) && library.dialect().transforms.has("gradient_of");
  const bool has_relations = uses(OracleName::kMetamorphic);
  if (!has_derivatives && !has_relations && !has_chains) return {1};
  // A compiler adds fusion, which only chains reach.
  const double chains = execution == Execution::kCompiled || library.dialect().is_runtime() ? 0.5 : 0.04;
  // The other plans cost several plain calls each, so these weights give plain calls about half of the time.
  const bool judges_plain = uses(OracleName::kReference) || uses(OracleName::kDifferential);
  return {judges_plain ? 0.68 : 0.02, has_derivatives ? 0.18 : 0, has_relations ? 0.1 : 0,
          has_chains ? chains : 0};
}

void refuse_undrawable(const Generator& generator) {
  if (OpSource(generator, generator.bindings, 0).draw()) return;
  throw UserError(
      "no selected API has a case within --dtype and --max-elements; widen one of them, or --api");
}

// Where no target starts, a misspelled API is the likelier mistake.
TargetPool start_targets_for(const ApiSelection& apis, const Generator& generator, const Host& host) {
  try {
    return start_targets(apis.library, host, needs_warm_up(generator));
  } catch (const EnvironmentError& error) {
    try {
      apis.refuse_unmatched();
    } catch (const UserError& unmatched) {
      throw UserError(fmt::format("{} (other APIs need a target: {})", unmatched.what(), error.what()));
    }
    throw;
  }
}

}  // namespace

std::int64_t large_memory_for(const Library& library, const LargeTierOptions& options) {
  if (options.memory && !options.is_on) throw UserError("--memory limits the large tier; add --large");
  if (!options.is_on) return 0;
  if (library.dialect().tile_method.empty())
    throw UserError(fmt::format("{} has no large tier; leave --large out", library.dialect().library));
  return options.memory.value_or(
      default_large_memory(std::ranges::count(library.request.specs, "cpu", &TargetSpec::device)));
}

Generator plain_generator(const Library& library, const SearchOptions& options, std::int64_t large_memory) {
  // The last third of the memory is for the library's temporaries.
  return {*library.catalog, options.max_elements, options.dtypes, large_memory / 3 * 2};
}

Generator campaign_generator(const ApiSelection& apis, const SearchOptions& options, std::int64_t max_steps,
                             std::int64_t large_memory) {
  Generator generator = plain_generator(apis.library, options, large_memory);
  generator.bindings = apis.bindings();
  generator.max_steps = max_steps;
  generator.plan_weights = campaign_weights(apis.library, options.oracles, max_steps);
  if (execution_of(apis.library) == Execution::kCompiledInBatches)
    generator.max_elements = std::min(generator.max_elements, kLongestCompiled);
  return generator;
}

bool needs_warm_up(const Generator& generator) {
  const auto weight = [&](Plan plan) { return generator.plan_weights.at(static_cast<std::size_t>(plan)); };
  return generator.plan_weights.size() > 1 && weight(Plan::kDerivative) + weight(Plan::kRelation) > 0;
}

CampaignPlan campaign_plan(const ApiSelection& apis, const TargetPool& pool, const SearchOptions& options,
                           const Signals& coverage) {
  CampaignPlan plan{.bindings = apis.bindings(),
                    .seed = options.seed,
                    .jobs = options.jobs ? *options.jobs : default_jobs(pool.targets()),
                    .seconds = options.seconds,
                    .calls = options.calls,
                    .steering = options.feedback,
                    .measured = coverage,
                    .has_chosen_apis = !apis.globs.empty()};
  plan.measured.insert(options.feedback.begin(), options.feedback.end());
  // The probe of blocks is what sees comparisons.
  if (plan.measured.contains(Signal::kComparisons)) plan.measured.insert(Signal::kBlocks);
  // A GPU refuses many near misses by ending the process.
  plan.has_near_misses = is_chosen(OracleName::kCrash, options.oracles) &&
                         execution_of(apis.library) == Execution::kEager &&
                         std::ranges::none_of(pool.targets(), &TargetInfo::is_cuda);
  return plan;
}

LibrarySearch start_search(const ApiSelection& apis, const SelectionOptions& selection,
                           const SearchOptions& options, const Host& host, const LargeTierOptions& large,
                           const Signals& coverage) {
  const std::int64_t large_memory = large_memory_for(apis.library, large);
  Generator generator = campaign_generator(apis, options, selection.max_steps, large_memory);
  if (!apis.wants_discovery()) {
    apis.refuse_unmatched();
    refuse_undrawable(generator);
  }
  TargetPool pool = start_targets_for(apis, generator, host);
  CampaignPlan plan = campaign_plan(apis, pool, options, coverage);
  plan.surveyed = apis.surveyed(pool);
  plan.shard = selection.shard;
  if (apis.globs.empty() && selection.max_steps > 1 && is_chosen(OracleName::kDifferential, options.oracles))
    plan.program_steps = selection.max_steps < kLongestChain ? selection.max_steps : kLongestProgram;
  plan.large_memory = large_memory;
  if (plan.surveyed.empty()) refuse_undrawable(generator);
  return {std::move(generator), std::move(pool), library_policy(options.oracles), std::move(plan)};
}

}  // namespace ulpfuzz
