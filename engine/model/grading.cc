#include "engine/model/grading.h"

#include <fmt/format.h>

#include <fstream>

#include "core/base/error.h"
#include "core/base/file.h"
#include "core/base/interrupt.h"
#include "core/base/process.h"
#include "core/program/text.h"
#include "engine/model/model_finding.h"
#include "engine/results/outcome.h"

namespace ulpfuzz::model {
namespace {

constexpr std::size_t kGradingInputs = 4;
// A mutant changes a result if it moves an element by this share of the tensor's largest. Tests rightly
// overlook what rounding could do.
constexpr Extended kLeastChange = 0x1p-10L;
// Tests that take this many times as long as without a fault have noticed it, by hanging.
constexpr double kHangFactor = 10;
constexpr double kLeastTestSeconds = 60;
constexpr std::chrono::hours kLongestTests{24};

constexpr std::string_view kSurvivorScript = R"(# {id}
# Fails while the tests miss the fault, and exits 0 once they notice it.
# {summary}
import os
import pathlib
import subprocess
import tempfile

FILES = {{
{files}}}
with tempfile.TemporaryDirectory() as folder:
    for name, text in FILES.items():
        pathlib.Path(folder, name).write_text(text)
    path = os.pathsep.join(filter(None, [folder, os.environ.get("PYTHONPATH")]))
    tests = subprocess.run({command}, shell=True, cwd={folder}, env={{**os.environ, "PYTHONPATH": path}})
assert tests.returncode != 0, "the tests pass with the fault planted"
)";

bool is_changed(const Outputs& before, const Outputs& after) {
  if (after.ending.how != before.ending.how || before.tensors.size() != after.tensors.size()) return true;
  for (std::size_t i = 0; i < before.tensors.size(); ++i) {
    const Tensor& a = before.tensors[i].second;
    const Tensor& b = after.tensors[i].second;
    if (a.shape != b.shape) return true;
    Extended largest = 0;
    Extended moved = 0;
    for (std::int64_t flat = 0; flat < a.count(); ++flat) {
      const auto [x, y] = std::pair(a.at(flat), b.at(flat));
      if (identical(x, y)) continue;
      if (!is_finite(x) || !is_finite(y) || !is_inexact(a.dtype)) return true;
      moved = std::max(moved, magnitude({x.re - y.re, x.im - y.im}));
    }
    for (std::int64_t flat = 0; flat < a.count(); ++flat)
      largest = is_finite(a.at(flat)) ? std::max(largest, magnitude(a.at(flat))) : largest;
    if (moved > kLeastChange * largest) return true;
  }
  return false;
}

// Every module gets its first fault before any gets its second.
std::vector<Fault> in_turns(std::vector<Fault> faults, Random& random) {
  for (std::size_t i = faults.size(); i > 1; --i) std::swap(faults[i - 1], faults[random.next() % i]);
  std::map<std::string, int> turns;
  std::multimap<int, Fault> ordered;
  for (Fault& each : faults) {
    each.seed = static_cast<std::uint32_t>(random.next() >> 48U);
    ordered.emplace(turns[each.module]++, each);
  }
  faults.clear();
  for (auto& [turn, fault] : ordered) faults.push_back(std::move(fault));
  return faults;
}

class Grader {
 public:
  Grader(Session& session, const std::string& command) : session_(session), command_(command) {}

  void run(std::int64_t most_mutants) {
    if (!run_unchanged_model() || !pass_unchanged()) return;
    ModelSearchResults& model = *session_.results.model;
    for (const Fault& fault : in_turns(session_.facts.faults, session_.random)) {
      if (std::ssize(model.mutants) == most_mutants) break;
      if (session_.is_spent()) {
        session_.results.add_gap({"mutants", "the budget ended before every mutant was tried",
                                  most_mutants - std::ssize(model.mutants)});
        break;
      }
      if (!changes_results(fault)) {
        ++model.inert_mutants;
        continue;
      }
      const bool is_killed = run_tests({fault}) != 0;
      model.mutants.push_back({one_line(fault.module), fault.text(), is_killed});
      if (!is_killed) add_survivor(fault);
    }
    if (model.mutants.empty())
      session_.results.add_gap({kAllResults, "no mutant changed a result of the model"});
  }

 private:
  bool run_unchanged_model() {
    for (std::size_t i = 0; i < kGradingInputs; ++i) {
      const std::vector<Input>& examples = session_.space.examples();
      Trial trial{i < examples.size() ? examples[i]
                                      : uniform_input(session_.space.forms().front(), session_.random)};
      Outputs outputs = session_.workers.front().outputs(trial);
      session_.count(0, trial.input, outputs.ending);
      if (outputs.ending.has_results()) unchanged_.emplace_back(std::move(trial), std::move(outputs));
    }
    return !unchanged_.empty();
  }

  bool changes_results(const Fault& fault) {
    return std::ranges::any_of(unchanged_, [&](const auto& each) {
      return is_changed(each.second, session_.workers.front().outputs({each.first.input, {fault}}));
    });
  }

  bool pass_unchanged() {
    const auto start = std::chrono::steady_clock::now();
    const int status = run_tests({});
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    timeout_ = std::chrono::seconds(std::llround(std::max(kHangFactor * taken.count(), kLeastTestSeconds)));
    std::error_code missing;
    if (status == 0 && std::filesystem::exists(scratch_.path() / "planted", missing)) return true;
    std::ifstream log(scratch_.path() / "log");
    std::string last;
    for (std::string line; std::getline(log, line);) last = line.empty() ? last : line;
    session_.results.add_gap(
        {kAllResults,
         status != 0 ? fmt::format("the tests fail with no fault planted (exit status {}: {})", status,
                                   one_line(last))
                     : "the tests never call a model with these modules, in a Python that reads PYTHONPATH"});
    return false;
  }

  int run_tests(const std::vector<Fault>& faults) {
    files_["plan.json"] = planting_plan(session_.facts, faults);
    for (const auto& [name, text] : files_) write_text(scratch_.path() / name, text);
    const std::string others = variable("PYTHONPATH");
    return run_to_end({.words = {"sh", "-c", command_},
                       .output = scratch_.path() / "log",
                       .keeps_errors = true,
                       .environment = {{"PYTHONPATH",
                                        scratch_.path().string() + (others.empty() ? "" : ":") + others}},
                       .timeout = timeout_})
        .value_or(-1);
  }

  void add_survivor(const Fault& fault) {
    Finding finding = finding_for("survivor", OracleName::kReference, Symptom::kCheck,
                                  session_.plan.model.api() + ' ' + fault.module);
    if (std::ranges::count(session_.results.findings, finding.id, &Finding::id) > 0) return;
    finding.rank = Rank::kWrong;
    finding.failing = {session_.results.targets.front().name};
    finding.dtype = dtype_of(unchanged_.front().first.input);
    finding.add_module(one_line(fault.module));
    finding.behaviour =
        fmt::format("the tests pass with a fault in {}: {}",
                    fault.module.empty() ? "the model" : one_line(fault.module), fault.text());
    finding.call = one_line(command_);
    std::string files;
    for (const auto& [name, text] : files_)
      files += fmt::format("    {}: {},\n", ulpfuzz::quoted(name), ulpfuzz::quoted(text));
    finding.reproducer =
        fmt::format(kSurvivorScript, fmt::arg("id", finding.id), fmt::arg("summary", finding.behaviour),
                    fmt::arg("files", files), fmt::arg("command", ulpfuzz::quoted(command_)),
                    fmt::arg("folder", ulpfuzz::quoted(std::filesystem::current_path().string())));
    session_.add(std::move(finding));
  }

  Session& session_;
  const std::string& command_;
  ScratchFolder scratch_;
  std::map<std::string, std::string> files_ = session_.workers.front().planter();
  std::vector<std::pair<Trial, Outputs>> unchanged_;
  std::chrono::seconds timeout_ = kLongestTests;
};

}  // namespace

void grade_tests(Session& session, const std::string& command, std::int64_t most_mutants) {
  session.subject.gradients_of.clear();
  session.start_clock();
  try {
    Grader(session, command).run(most_mutants);
    (void)session.is_spent();
  } catch (const Interrupted&) {
    session.results.was_interrupted = true;
  }
}

}  // namespace ulpfuzz::model
