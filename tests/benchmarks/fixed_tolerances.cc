// The same results judged twice: by derived bounds, and by the defaults of torch.testing.assert_close against
// the same true values. Prints JSON for baselines.py.
//
// Usage: build/bin/fixed_tolerances TARGET CASES SEED
#include <fmt/format.h>

#include <cmath>
#include <set>

#include "engine/app/workbench.h"
#include "engine/search/scheduler.h"

namespace ulpfuzz {
namespace {

struct Tolerance {
  Wide relative = 0;
  Wide absolute = 0;
};

Tolerance default_tolerance(DType dtype) {
  if (dtype == DType::kFloat16) return {1e-3, 1e-5};
  if (dtype == DType::kBFloat16) return {1.6e-2, 1e-5};
  if (dtype == DType::kFloat32 || dtype == DType::kComplex64) return {1.3e-6, 1e-5};
  return is_inexact(dtype) ? Tolerance{1e-7, 1e-7} : Tolerance{};
}

bool fails_fixed(const Trial& trial, const Returned& returned, const Profile& profile) {
  const Tolerance tolerance = default_tolerance(returned.outputs.front().dtype);
  Truth truth(trial, Depth::kWide);
  bool fails = false;
  // Where no value can be vouched for, the fixed tolerance is spared too.
  judge_each_element(
      trial, returned, profile, truth, [&](std::int64_t, const ElementFit& fit, Number expected) {
        const Wide allowed = tolerance.absolute + tolerance.relative * std::hypot(expected.re, expected.im);
        fails = fails || (fit.fit != Fit::kUndecided && fit.error > allowed);
      });
  return fails;
}

struct Count {
  std::int64_t calls = 0;
  std::set<const Op*> ops;
};

void measure(const std::string& target, std::size_t cases, std::uint64_t seed) {
  Options options;
  options.targets = {target};
  options.max_elements = 2048;
  options.oracles = {OracleName::kReference};
  Workbench workbench(options);
  workbench.start_targets();
  const std::unique_ptr<Examiner> examiner = workbench.make_examiner();
  Scheduler scheduler(workbench.generator(), workbench.bindings(), seed);
  std::map<std::string, Count> counts;
  for (std::size_t i = 0; i < cases; ++i) {
    const Trial trial = scheduler.next().value().trial;
    if (trial.drawn.plan() != Plan::kPlain || trial.formula.outputs.size() != 1) continue;
    if (!trial.formula.outputs.front().truth) continue;
    const Exam exam = examiner->examine_one(trial);
    const auto* returned = std::get_if<Returned>(&exam.observations.front());
    if (returned == nullptr || returned->outputs.empty() || !exam.judgements.front().is_judged()) continue;
    const bool is_fixed = fails_fixed(trial, *returned, examiner->infos().front()->profile);
    const bool is_suspect = !exam.fails() && !exam.judgements.front().verdicts.empty();
    const std::string derived = exam.fails() ? "fails" : (is_suspect ? "suspects" : "passes");
    Count& count = counts[fmt::format("derived {}, fixed {}", derived, is_fixed ? "fails" : "passes")];
    ++count.calls;
    count.ops.insert(&trial.op());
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
