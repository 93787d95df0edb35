#include "engine/triage/known.h"

#include <gtest/gtest.h>

#include "tests/call/refusal.h"
#include "tests/call/scratch_file.h"

namespace ulpfuzz {
namespace {

const std::string kKnownExp = "[[known]]\nop = 'exp'\nreason = 'upstream knows'\nceiling = 100\n";

bool is_known_with(const std::string& more, const std::string& version = "2.5.1+cu121", Wide ulps = 8,
                   const std::set<std::string>& conditions = {"strided"}) {
  Finding finding{.dtypes = {DType::kFloat32, DType::kFloat64},
                  .failing = {"it"},
                  .worst_ulps = ulps,
                  .conditions = conditions,
                  .op = "exp"};
  mark_known(finding, read_known(ScratchFile("known.toml", kKnownExp + more).path()),
             {{"it", "torch", version, "cuda:1"}});
  return finding.known.has_value();
}

TEST(Known, EveryFieldMustFit) {
  for (const char* fits : {"", "kind = 'Value'", "dtypes = ['float32', 'float64', 'int8']", "device = 'cuda'",
                           "when = 'strided'", "versions = '>=2.5, <2.10'", "versions = '2.5.1'"})
    EXPECT_TRUE(is_known_with(fits)) << fits;
  for (const char* differs : {"kind = 'nan'", "oracle = 'gradient'", "dtypes = 'float32'", "device = 'cpu'",
                              "when = ['strided', 'long']", "modes = 'tf32'", "library = 'jax'",
                              "versions = '<2.5.1'", "versions = '>2.10'", "versions = '>=2, !=2.5.1'"})
    EXPECT_FALSE(is_known_with(differs)) << differs;
  EXPECT_TRUE(is_known_with("versions = '<=2.5'", "2.5.0"));
}

TEST(Known, ASlightErrorHidesNoLargeOne) {
  EXPECT_TRUE(is_known_with("", "2.5.1", 100));
  EXPECT_FALSE(is_known_with("", "2.5.1", 101));
  EXPECT_FALSE(is_known_with("", "2.5.1", kInfinity));
}

TEST(Known, AMisplacedWriteIsKnownByAnyOfItsSymptoms) {
  const std::string entry = "oracle = 'memory'\nkind = 'stray-write'\nwhen = 'strided'";
  EXPECT_TRUE(is_known_with(entry, "2.5.1", 8, {"strided", "out"}));
  EXPECT_FALSE(is_known_with(entry, "2.5.1", 8, {"strided"}));
}

TEST(Known, MistakesNameTheirLineAndRemedy) {
  const auto refuses = [](const std::string& text, const std::string& part) {
    return is_refused([&] { read_known(ScratchFile("known.toml", text).path()); }, {part});
  };
  EXPECT_TRUE(refuses(kKnownExp + "dtype = 'float32'", ":5: 'dtype' is unknown; did you mean 'dtypes'?"));
  EXPECT_TRUE(refuses(kKnownExp + "versions = 'new'", ">=2.2, <2.6"));
  EXPECT_TRUE(refuses("[[known]]\nop = 'exp'\nreason = 'r'", "no 'ceiling'"));
  EXPECT_TRUE(refuses("op = 'exp'", "[[known]]"));
  EXPECT_TRUE(refuses("format = 2", "upgrade"));
}

}  // namespace
}  // namespace ulpfuzz
