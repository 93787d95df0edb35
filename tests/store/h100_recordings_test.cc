// Judges what an H100 returned, under the profile that it reported. tests/fixtures/h100 holds both.
#include <gtest/gtest.h>

#include <nlohmann/json.hpp>
#include <set>
#include <sstream>

#include "backends/launches.h"
#include "core/base/file.h"
#include "engine/store/saved_case.h"
#include "tests/oracles/formula_case.h"
#include "tests/oracles/judgement.h"
#include "tolerance/arithmetic.h"

namespace ulpfuzz {
namespace {

std::string h100_file(const std::string& name) {
  return read_text(ULPFUZZ_SOURCE_DIR "/tests/fixtures/h100/" + name, 1U << 20U);
}

Profile h100_profile() {
  return profile_with(nlohmann::json::parse(h100_file("gpu.json"))["targets"][0]["arithmetic"]);
}

Tensor h100_output(const Output& output, const std::string& hexadecimal) {
  Tensor tensor = filled(output.dtype, output.shape, {});
  EXPECT_EQ(hexadecimal.size(), 2 * tensor.bytes.size());
  for (std::size_t i = 0; i < tensor.bytes.size(); ++i)
    tensor.bytes[i] = static_cast<std::byte>(std::stoi(hexadecimal.substr(2 * i, 2), nullptr, 16));
  return tensor;
}

TEST(H100Recordings, EachResultGetsItsVerdict) {
  std::istringstream lines(h100_file("results.jsonl"));
  int rows = 0;
  for (std::string line; std::getline(lines, line); ++rows) {
    const auto row = nlohmann::ordered_json::parse(line);
    const TestCase test = parse_case(row["case"].dump(), "results.jsonl", shipped_catalog());
    const Returned returned{{h100_output(test.formula.outputs.front(), row["output"])}};
    const Judgement judgement = judged(test, returned, Precision::kExtended, h100_profile());
    const std::string if_not_failed =
        judgement.verdicts.empty() && judgement.is_judged() ? "pass" : "suspect";
    EXPECT_EQ(judgement.fails() ? "fail" : if_not_failed, row["verdict"].get<std::string>()) << row["id"];
  }
  EXPECT_EQ(rows, 10);
}

TEST(H100Recordings, LgammaHasAnAbsoluteBoundOnlyWhereNvidiaStatesNone) {
  const auto fails = [](const Profile& profile, Extended x, Extended ulps) {
    const TestCase test = formula_case("lgamma(a)", {vector_of(DType::kFloat32, {x})});
    const Extended right =
        expression("lgamma(a)", test.drawn.tensors(), DType::kFloat32).elements().front().re;
    const Extended observed = right + ulps * ulp(format_of(DType::kFloat32), right);
    return judged(test, Returned{{filled(DType::kFloat32, {1}, {observed})}}, Precision::kExtended, profile)
        .fails();
  };
  EXPECT_FALSE(fails(h100_profile(), -2.61L, 22));
  EXPECT_TRUE(fails(h100_profile(), -2.61L, 80));
  EXPECT_TRUE(fails({}, -2.61L, 22));
  for (const Extended outside : {-10.5L, -2.25L, 2.61L}) EXPECT_TRUE(fails(h100_profile(), outside, 17));
}

// The H100 gave infinity for a deviation of 1e19, and NaN for a running product that starts at zero.
TEST(H100Recordings, OverflowInsideAFormulaIsNoPassForValuesThatTheUserChose) {
  const auto expect_undecided = [](const std::string& formula, const std::vector<Extended>& x,
                                   Extended result) {
    const TestCase test = formula_case(formula, {vector_of(DType::kFloat32, x)});
    const Returned returned{{filled(DType::kFloat32, test.formula.outputs.front().shape, {result})}};
    const auto under = [&](const Policy& policy) {
      return judged(test, returned, Precision::kExtended, h100_profile(), policy);
    };
    EXPECT_TRUE(under(library_policy()).is_judged()) << formula;
    for (const Policy& policy : {library_policy(), kernel_policy()}) {
      EXPECT_FALSE(under(for_own_calls(policy)).fails()) << formula;
      EXPECT_FALSE(under(for_own_calls(policy)).is_judged()) << formula;
    }
  };
  std::vector<Extended> spread;
  std::vector<Extended> halves;
  for (int i = 0; i < 100; ++i) {
    spread.push_back(i % 2 == 0 ? 9e19L : 11e19L);
    halves.push_back(i / 2.0L);
  }
  expect_undecided("sqrt(variance(a, [0], 1, false))", spread, kInfinity);
  expect_undecided("prod(a, 0)", halves, std::nanl(""));
  // The same overflow in a divisor gives zero.
  expect_undecided("sum(a, 0) / sum(a * a, 0)", {3e19L}, 0);
}

TEST(H100Recordings, EachScriptsLaunchesBringNewFeatures) {
  const auto scripts = nlohmann::ordered_json::parse(h100_file("gpu.json"))["launches"];
  std::set<std::uint64_t> seen;
  for (const auto& launches : scripts) {
    const auto call = std::make_unique<probe::LaunchLog::Call>();
    for (const auto& each : launches) {
      probe::Launch& launch = call->launches.at(call->count++);
      launch.name_hash = std::hash<std::string>{}(each["kernel"]);
      launch.grid = each["grid"];
      launch.block = each["block"];
    }
    Features features;
    add_launch_features(*call, features);
    const std::size_t before = seen.size();
    for (const Feature& each : features) seen.insert(each.id);
    EXPECT_GT(seen.size(), before);
  }
  EXPECT_EQ(scripts.size(), 4U);
}

}  // namespace
}  // namespace ulpfuzz
