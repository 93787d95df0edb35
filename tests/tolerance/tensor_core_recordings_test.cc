// Holds the tensor-core models and bounds to dot products that were recorded on real GPUs. docs/gpu.md names
// the data's authors, and $ULPFUZZ_TENSOR_CORE_DATA the folder of its GPU-FORMAT.txt.gz files. Each line has,
// as hexadecimal float32 words, k values of a, k values of b, c, and the GPU's a.b + c.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include <bit>
#include <fstream>
#include <set>
#include <sstream>

#include "core/base/file.h"
#include "core/base/process.h"
#include "tests/tolerance/unit_dots.h"

namespace ulpfuzz {
namespace {

struct RecordedDot {
  UnitDot dot;
  // The unit's own float32, before any rounding to the factors' dtype.
  float result;
};

struct RecordedSet {
  std::string name;
  int capability;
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
    std::vector<float> values;
    for (std::uint32_t bits = 0; words >> std::hex >> bits;) values.push_back(std::bit_cast<float>(bits));
    if (values.size() < 4 || values.size() % 2 != 0)
      throw std::runtime_error("a broken line in " + file.string());
    const auto middle = values.begin() + std::ssize(values) / 2 - 1;
    dots.push_back(
        {{{values.begin(), middle}, {middle, values.end() - 2}, values[values.size() - 2]}, values.back()});
  }
  return dots;
}

class TensorCoreRecordings : public testing::Test {
 protected:
  void SetUp() override {
    const std::filesystem::path folder = variable("ULPFUZZ_TENSOR_CORE_DATA");
    if (folder.empty()) GTEST_SKIP() << "ULPFUZZ_TENSOR_CORE_DATA is not set";
    const std::map<std::string, DType> formats = {{"fp16", DType::kFloat16},
                                                  {"bf16", DType::kBFloat16},
                                                  {"tf32", DType::kFloat32},
                                                  {"e4m3", DType::kFloat8E4M3Fn},
                                                  {"e5m2", DType::kFloat8E5M2}};
    using Listing = std::filesystem::directory_iterator;
    for (const auto& file : std::set<std::filesystem::path>(Listing(folder), Listing())) {
      if (file.extension() != ".gz") continue;
      const std::string name = file.stem().stem();
      const auto row = std::ranges::find(tensor_cores(), name.substr(0, name.find('-')), &TensorCore::gpu);
      ASSERT_NE(row, tensor_cores().end()) << name;
      sets_.push_back({name, row->capability, formats.at(name.substr(name.find('-') + 1)), read_dots(file)});
      ASSERT_FALSE(sets_.back().dots.empty()) << name;
    }
    ASSERT_FALSE(sets_.empty());
  }

  // How many dots of the set fail on `judge`, once each result has moved by `share` of its terms' magnitudes.
  static std::int64_t failures(const RecordedSet& set, const UnitUnderTest& judge, double share) {
    return std::ranges::count_if(set.dots, [&](const RecordedDot& each) {
      double magnitudes = std::fabs(each.dot.start);
      for (std::size_t i = 0; i < each.dot.a.size(); ++i)
        magnitudes += std::fabs(each.dot.a[i] * each.dot.b[i]);
      return judge.fit(each.dot, each.result + share * magnitudes).outcome == Outcome::kFail;
    });
  }

  std::vector<RecordedSet> sets_;
};

TEST_F(TensorCoreRecordings, EachModelGivesEveryResultBitForBit) {
  for (const RecordedSet& set : sets_) {
    const UnitUnderTest gpu(set.capability, set.dtype);
    const auto is_matched = [&](const RecordedDot& each) {
      return identical({gpu.run(each.dot)}, {each.result});
    };
    EXPECT_EQ(std::ranges::count_if(set.dots, is_matched), std::ssize(set.dots)) << set.name;
  }
}

TEST_F(TensorCoreRecordings, EveryResultIsInsideTheTightBound) {
  for (const RecordedSet& set : sets_) {
    const UnitUnderTest gpu(set.capability, set.dtype);
    const UnitUnderTest unknown(0, set.dtype);
    Extended worst = 0;
    for (const RecordedDot& each : set.dots) {
      const ElementOutcome outcome = gpu.fit(each.dot, each.result);
      EXPECT_TRUE(is_inside(outcome)) << set.name << " gave " << each.result;
      EXPECT_TRUE(is_inside(unknown.fit(each.dot, each.result))) << set.name;
      worst = std::max(worst, outcome.error / outcome.allowed.tight);
    }
    fmt::print("{}: {} results, at most {:.3f} of the tight bound\n", set.name, set.dots.size(),
               static_cast<double>(worst));
  }
}

TEST_F(TensorCoreRecordings, ResultsMovedBy256RoundingsOfTheUnitFail) {
  for (const RecordedSet& set : sets_) {
    const UnitUnderTest gpu(set.capability, set.dtype);
    EXPECT_EQ(failures(set, gpu, std::ldexp(128.0, -gpu.unit().sum_bits)), std::ssize(set.dots)) << set.name;
  }
}

TEST_F(TensorCoreRecordings, Float8UnitsThatKeepFewerBitsFailAsTheB200) {
  for (const RecordedSet& set : sets_) {
    if (!is_quantized(set.dtype)) continue;
    const std::int64_t failed = failures(set, {100, set.dtype}, 0);
    fmt::print("{}: {} of {} results fail as the B200's\n", set.name, failed, set.dots.size());
    EXPECT_EQ(failed > 0, !set.name.starts_with("B200")) << set.name;
  }
}

}  // namespace
}  // namespace ulpfuzz
