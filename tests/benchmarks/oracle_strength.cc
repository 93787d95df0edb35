// Corrupts the right results of every op, in every dtype, and counts what each policy makes of them and which
// relaxation admits those that do not fail. Prints JSON. With a last argument, it also lists each right
// result that fails and each gross corruption that does not.
//
// Usage: build/bin/oracle_strength ROUNDS SEED [list]
#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <set>

#include "core/program/text.h"
#include "engine/generate/prepare.h"
#include "engine/run/data_folder.h"
#include "tests/oracles/corruptions.h"

namespace ulpfuzz {
namespace {

constexpr std::int64_t kMostInputElements = 1 << 14;

// Inputs of the sizes that programs hold. Any others may overflow or underflow on the way.
bool has_moderate_values(const TestCase& test) {
  return std::ranges::all_of(test.drawn.inputs, [](const Input& input) {
    Extended largest = 0;
    for (std::int64_t i = 0; i < input.tensor->count(); ++i) {
      if (!(magnitude(input.tensor->at(i)) <= 16)) return false;
      largest = std::max(largest, magnitude(input.tensor->at(i)));
    }
    return largest >= 0x1p-4L;
  });
}

class Benchmark {
 public:
  Benchmark(std::uint64_t seed, bool lists) : random_(seed), lists_(lists) {}

  void run_round() {
    std::set<const Op*> ops;
    for (const Binding& binding : catalog_.bindings()) {
      if (binding.op->is_random() || !ops.insert(binding.op).second) continue;
      for (const DType dtype : standard_dtypes()) {
        const Generator generator{catalog_, kMostInputElements, {dtype}};
        for (const auto& [length, plan] :
             {std::pair(Length::kShort, Plan::kPlain), std::pair(Length::kLong, Plan::kPlain),
              std::pair(Length::kShort, Plan::kDerivative)}) {
          const std::optional<TestCase> test = draw_case(generator, binding, length, random_, plan);
          if (!test && length == Length::kShort && plan == Plan::kPlain) break;
          if (test && !test->drawn.twin) take(*test);
        }
      }
    }
  }

  nlohmann::json counts;

 private:
  void take(const TestCase& test) {
    const Output& output = test.formula.outputs.front();
    if (test.formula.outputs.size() != 1 || !output.reference || element_count(output.shape) == 0) return;
    const std::optional<Truth> truth = truth_of(test, test.drawn.tensors());
    if (!truth) return;
    const std::string inputs = has_moderate_values(test) ? "moderate inputs" : "hostile inputs";
    const auto count = [&](const std::string& size, std::string_view corruption, const Tensor& result) {
      for (const auto& [name, policy] : policies_) {
        const Fate fate = fate_of(test, result, policy);
        const std::string outcome(fate.outcome);
        for (const std::string& group : {std::string("all"), inputs, std::string(name),
                                         std::string(corruption), std::string(name_of(output.dtype))})
          add(counts[size][group][outcome]);
        if (!fate.relaxation.empty()) add(counts[size]["admitted by"][fate.relaxation]);
        if (lists_ && size != "slight" && (size == "right") == (outcome == "fails"))
          fmt::print(stderr, "{}\t{}\t{}\t{}\t{}\t{}\t{}\t{}\t{}\n", size, outcome, fate.relaxation, inputs,
                     name, corruption, test.op().name + (test.drawn.derivatives.empty() ? "" : "'"),
                     name_of(output.dtype), call_text(test.program, "").substr(0, 200));
      }
    };
    count("right", "none", truth->right);
    for (const ResultCorruption& corruption : kEveryCorruption) {
      const std::optional<Tensor> wrong = corruption.apply(test, *truth, random_);
      if (wrong && *wrong != truth->right)
        count(is_gross(test, *wrong, *truth) ? "gross" : "slight", corruption.name, *wrong);
    }
  }

  static void add(nlohmann::json& count) { count = count.is_null() ? 1 : count.get<int>() + 1; }

  Catalog catalog_{data_folder() / "configs", "torch"};
  std::array<std::pair<std::string_view, Policy>, 3> policies_ = {
      {{"fuzz", library_policy()}, {"judge", for_own_calls(library_policy())}, {"check", kernel_policy()}}};
  Random random_;
  bool lists_;
};

}  // namespace
}  // namespace ulpfuzz

int main(int count, char** arguments) {
  try {
    if (count != 3 && count != 4) throw std::runtime_error("usage: oracle_strength ROUNDS SEED [list]");
    ulpfuzz::Benchmark benchmark(std::stoull(arguments[2]), count == 4);
    for (int round = 0; round < std::stoi(arguments[1]); ++round) benchmark.run_round();
    fmt::print("{}\n", benchmark.counts.dump(1));
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 2;
  }
}
