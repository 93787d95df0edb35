// Input that is small on disk, and could take minutes or gigabytes to read.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include "core/spec/toml_file.h"
#include "engine/store/json_text.h"
#include "engine/store/saved_case.h"
#include "engine/trace/recording.h"
#include "tests/base/refusal.h"
#include "tests/base/scratch_file.h"
#include "tests/generate/shipped_cases.h"

namespace ulpfuzz {
namespace {

std::string many(const std::string& text, int count) {
  return fmt::to_string(fmt::join(std::vector(count, text), ""));
}

TEST(Limits, ATomlKeyIsNeitherDeepNorLong) {
  for (const std::string& table : {many("a.", 4000) + "b", many("a", 8000)})
    EXPECT_TRUE(is_refused([&] { parse_toml('[' + table + "]\nk = 1", "c.toml"); },
                           {"c.toml:1: this key is past the limit"}));
  const std::string nested =
      "x = [\n" + many('{' + many("a.", 4000) + "b = [\n", 120) + many("]}\n", 120) + ']';
  EXPECT_TRUE(is_refused([&] { parse_toml(nested, "c.toml"); }, {"c.toml:3: this key is past the limit"}));
}

TEST(Limits, AWideObjectIsReadWholeAndWithoutOrder) {
  std::string text = R"({"z": 0)";
  for (int i = 0; i < 3000; ++i) text += ", \"k" + std::to_string(i) + "\": 0";
  const OrderedJson wide = parse_json(text + '}');
  EXPECT_EQ(wide.size(), 3001U);
  EXPECT_EQ(wide.begin().key(), "k0");
  EXPECT_EQ(parse_json(R"({"z": 0, "k0": 0})").begin().key(), "z");
}

TEST(Limits, ACaseHasBoundedStepsAndValues) {
  const auto refuses = [](const std::string& steps, const std::string& words) {
    const std::string text = R"({"format": 1, "inputs": [], "steps": [)" + steps + "0]}";
    return is_refused([&] { parse_case(text, "case.json", shipped_catalog()); }, {words});
  };
  EXPECT_TRUE(refuses(many("{},", 1000), "limit of 1000 steps"));
  EXPECT_TRUE(refuses(many("[],", 500'000), "limit of 1000000 values"));
}

TEST(Limits, ARecordingHasAtMost20000Calls) {
  const std::string call =
      R"({"call":0,"steps":[{"api":"a","arguments":[],"keywords":{}}],"tensors":[],"device":"cpu","modes":[],"source":""})";
  const ScratchFile file(
      "recording.jsonl",
      R"({"format":1,"library":"numpy","version":"2","has_values":false})" + many('\n' + call, 20'001));
  EXPECT_TRUE(is_refused([&] { read_recording(file.path()); }, {"limit of 20000 calls"}));
}

}  // namespace
}  // namespace ulpfuzz
