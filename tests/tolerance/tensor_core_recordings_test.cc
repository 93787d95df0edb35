// Holds the tensor-core bounds to dot products that were recorded on real GPUs. docs/gpu.md names the data's
// authors, and $ULPFUZZ_TENSOR_CORE_DATA the folder of its GPU-FORMAT.txt.gz files. Each line has, as
// hexadecimal float32 words, k values of a, k values of b, c, and the GPU's a.b + c.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include <bit>
#include <fstream>
#include <set>
#include <sstream>

#include "core/base/file.h"
#include "core/base/process.h"
#include "oracles/reference/along_axes.h"
#include "tolerance/arithmetic.h"
#include "tolerance/element.h"

namespace ulpfuzz {
namespace {

using RecordedDot = std::vector<Extended>;

struct RecordedSet {
  std::string name;
  // Of the factors in memory. The recorded results are the unit's own float32, before any rounding to it.
  DType dtype;
  std::vector<RecordedDot> dots;
};

std::vector<RecordedDot> read_dots(const std::filesystem::path& file) {
  const ScratchFolder scratch;
  EXPECT_EQ(run_to_end({{"gzip", "-dc", file}, scratch.path() / "text"}), 0) << file;
  std::vector<RecordedDot> dots;
  std::ifstream lines(scratch.path() / "text");
  for (std::string line; std::getline(lines, line);) {
    std::istringstream words(line);
    RecordedDot& dot = dots.emplace_back();
    for (std::uint32_t bits = 0; words >> std::hex >> bits;) dot.push_back(std::bit_cast<float>(bits));
    if (dot.size() < 4 || dot.size() % 2 != 0) throw std::runtime_error("a broken line in " + file.string());
  }
  return dots;
}

// The verdict on `observed` as a float32 result, whose own rounding hides least of the sum's error.
ElementOutcome fit_of_dot(const RecordedDot& dot, Extended observed, DType dtype, const Profile& profile) {
  const StepArithmetic precision{profile, format_of(profile.accumulator_of(dtype)), dtype};
  const std::size_t count = dot.size() / 2 - 1;
  ProductSum<Extended> sum(precision);
  sum.take(exactly<Extended>({dot[2 * count]}));
  for (std::size_t i = 0; i < count; ++i)
    sum.take(dot_term(exactly<Extended>({dot[i]}), exactly<Extended>({dot[count + i]}), precision));
  return judge_element({observed}, sum.result(), DType::kFloat32, profile);
}

class TensorCoreRecordings : public testing::Test {
 protected:
  void SetUp() override {
    if (variable("ULPFUZZ_TENSOR_CORE_DATA").empty()) GTEST_SKIP() << "ULPFUZZ_TENSOR_CORE_DATA is not set";
  }

  static std::vector<RecordedSet> sets_of(const std::map<std::string, DType>& formats) {
    using Listing = std::filesystem::directory_iterator;
    std::vector<RecordedSet> sets;
    for (const auto& file :
         std::set<std::filesystem::path>(Listing(variable("ULPFUZZ_TENSOR_CORE_DATA")), Listing())) {
      for (const auto& [format, dtype] : formats) {
        if (!file.string().ends_with("-" + format + ".txt.gz")) continue;
        sets.push_back({file.stem().stem(), dtype, read_dots(file)});
        EXPECT_FALSE(sets.back().dots.empty()) << file;
      }
    }
    EXPECT_FALSE(sets.empty());
    return sets;
  }

  // How many dots of the set fail once `change` has made another result of each.
  template <class Change>
  [[nodiscard]] std::int64_t failures(const RecordedSet& set, Change change) const {
    return std::ranges::count_if(set.dots, [&](const RecordedDot& dot) {
      return fit_of_dot(dot, change(dot), set.dtype, profile_).outcome == Outcome::kFail;
    });
  }

  const std::map<std::string, DType> supported_ = {
      {"fp16", DType::kFloat16}, {"bf16", DType::kBFloat16}, {"tf32", DType::kFloat32}};
  const Profile profile_ = profile_with({"tensor-cores", "tf32"});
};

TEST_F(TensorCoreRecordings, EveryResultIsInsideTheTightBound) {
  for (const RecordedSet& set : sets_of(supported_)) {
    Extended worst = 0;
    for (const RecordedDot& dot : set.dots) {
      const ElementOutcome outcome = fit_of_dot(dot, dot.back(), set.dtype, profile_);
      EXPECT_EQ(outcome.outcome, Outcome::kPass) << set.name << " gave " << dot.back();
      worst = std::max(worst, outcome.error / outcome.allowed.tight);
    }
    fmt::print("{}: {} results, at most {:.3f} of the tight bound\n", set.name, set.dots.size(),
               static_cast<double>(worst));
  }
}

TEST_F(TensorCoreRecordings, ResultsMovedBy256RoundingsFail) {
  const auto moved = [](const RecordedDot& dot) {
    const std::size_t count = dot.size() / 2 - 1;
    Extended magnitudes = std::fabs(dot[2 * count]);
    for (std::size_t i = 0; i < count; ++i) magnitudes += std::fabs(dot[i] * dot[count + i]);
    return dot.back() + 0x1p-16L * magnitudes;
  };
  for (const RecordedSet& set : sets_of(supported_))
    EXPECT_EQ(failures(set, moved), std::ssize(set.dots)) << set.name;
}

// Hopper's and Ada's units keep only 13 bits of a sum of 8-bit products, whose factors float16 holds exactly.
TEST_F(TensorCoreRecordings, RealUnitsThatKeepFewerBitsFail) {
  for (const RecordedSet& set : sets_of({{"e4m3", DType::kFloat16}, {"e5m2", DType::kFloat16}})) {
    const std::int64_t failed = failures(set, [](const RecordedDot& dot) { return dot.back(); });
    fmt::print("{}: {} of {} results fail as float16's\n", set.name, failed, set.dots.size());
    EXPECT_EQ(failed > 0, !set.name.starts_with("B200")) << set.name;
  }
}

}  // namespace
}  // namespace ulpfuzz
