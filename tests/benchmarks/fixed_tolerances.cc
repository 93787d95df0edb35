// The same results judged twice: by derived bounds, and by the defaults of torch.testing.assert_close against
// the same true values. Prints JSON for baselines.py.
//
// Usage: build/bin/fixed_tolerances TARGET CASES SEED
#include <fmt/format.h>

#include <cmath>
#include <set>

#include "engine/cli/api_selection.h"
#include "engine/fuzz/op_source.h"
#include "oracles/oracle.h"

namespace ulpfuzz {
namespace {

struct Tolerance {
  Extended relative = 0;
  Extended absolute = 0;
};

Tolerance default_tolerance(DType dtype) {
  if (dtype == DType::kFloat16) return {1e-3, 1e-5};
  if (dtype == DType::kBFloat16) return {1.6e-2, 1e-5};
  if (dtype == DType::kFloat32 || dtype == DType::kComplex64) return {1.3e-6, 1e-5};
  return is_inexact(dtype) ? Tolerance{1e-7, 1e-7} : Tolerance{};
}

bool fails_fixed(const TestCase& test, const Returned& returned, const Profile& profile) {
  const Tolerance tolerance = default_tolerance(returned.outputs.front().dtype);
  ReferenceValues reference(test, Precision::kExtended);
  bool fails = false;
  // Where no value can be vouched for, the fixed tolerance is spared too.
  judge_each_element({test, library_policy(), reference, profile, returned},
                     [&](std::int64_t, const ElementOutcome& outcome, Number expected) {
                       const Extended allowed =
                           tolerance.absolute + tolerance.relative * std::hypot(expected.re, expected.im);
                       fails = fails || (outcome.outcome != Outcome::kUndecided && outcome.error > allowed);
                     });
  return fails;
}

struct Count {
  std::int64_t calls = 0;
  std::set<const Op*> ops;
};

void measure(const std::string& target, std::size_t cases, std::uint64_t seed) {
  const Library library = load_library({parse_target_spec(target)}, "", {}, {});
  const TargetPool pool = start_targets(library, {});
  const Generator generator{*library.catalog, 2048};
  const std::unique_ptr<Executor> executor = pool.make_executor(library_policy({OracleName::kReference}));
  OpSource source(generator, ApiSelection{library}.bindings(), seed);
  std::map<std::string, Count> counts;
  for (std::size_t i = 0; i < cases; ++i) {
    const TestCase test = source.draw().value().test;
    if (test.drawn.plan() != Plan::kPlain || test.formula.outputs.size() != 1) continue;
    if (!test.formula.outputs.front().reference) continue;
    const Evaluation evaluation = executor->execute_one(test);
    const auto* returned = std::get_if<Returned>(&evaluation.observations.front());
    if (returned == nullptr || returned->outputs.empty() || !evaluation.judgements.front().is_judged())
      continue;
    const bool is_fixed = fails_fixed(test, *returned, executor->infos().front()->profile);
    const bool is_suspect = !evaluation.fails() && !evaluation.judgements.front().verdicts.empty();
    const std::string derived = evaluation.fails() ? "fails" : (is_suspect ? "suspects" : "passes");
    Count& count = counts[fmt::format("derived {}, fixed {}", derived, is_fixed ? "fails" : "passes")];
    ++count.calls;
    count.ops.insert(&test.op());
  }
  std::vector<std::string> fields;
  fields.reserve(counts.size());
  for (const auto& [name, count] : counts)
    fields.push_back(fmt::format(R"("{}": {{"calls": {}, "ops": {}}})", name, count.calls, count.ops.size()));
  fmt::print("{{{}}}\n", fmt::join(fields, ", "));
}

}  // namespace
}  // namespace ulpfuzz

int main(int count, char** arguments) {
  try {
    if (count != 4) throw std::runtime_error("usage: fixed_tolerances TARGET CASES SEED");
    ulpfuzz::measure(arguments[1], std::stoul(arguments[2]), std::stoull(arguments[3]));
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 2;
  }
}
