#include "core/program/text.h"

#include <gtest/gtest.h>

#include <cmath>
#include <cstdlib>

#include "core/cases/random.h"
#include "tests/base/refusal.h"
#include "tests/base/scratch_file.h"

namespace ulpfuzz {
namespace {

using enum DType;
using namespace std::string_literals;

TEST(Text, AnyFloatReadsBackThroughADouble) {
  Random random(1);
  for (const DType dtype : {kFloat16, kBFloat16, kFloat32, kFloat64}) {
    for (int i = 0; i < 5000; ++i) {
      std::array<std::byte, 8> bytes{};
      for (std::byte& byte : bytes) byte = static_cast<std::byte>(random.next());
      const Number value = load(dtype, bytes.data());
      const std::string text = number_text(value, dtype);
      ASSERT_TRUE(identical(convert(dtype, {std::strtod(text.c_str(), nullptr)}), value))
          << text << " in " << name_of(dtype);
    }
  }
}

TEST(Text, NumbersAreShortAndKeepTheirTypeInPython) {
  EXPECT_EQ(python_number({0.1F}, kFloat32), "0.1");
  EXPECT_EQ(python_number({65504}, kFloat16), "65504.0");
  EXPECT_EQ(python_number({-0.0L}, kFloat64), "-0.0");
  EXPECT_EQ(python_number({-kInfinity}, kFloat32), R"(float("-inf"))");
  EXPECT_EQ(python_number({-0.0L, kNan}, kComplex64), R"(complex(-0.0, float("nan")))");
  EXPECT_EQ(python_number({0x1p63L - 1}, kInt64), "9223372036854775807");
  EXPECT_EQ(python_number({1}, kBool), "True");
  EXPECT_EQ(number_text({1, -2}, kComplex64), "(1.0-2.0j)");
}

TEST(Text, StringsAndTuplesArePythonLiterals) {
  EXPECT_EQ(ulpfuzz::quoted("a\"b\\c\n"), R"("a\"b\\c\u000a")");
  EXPECT_EQ(ulpfuzz::quoted("caf\xc3\xa9 \xe2\x82\xac \xff\xc3"), "\"caf\\u00e9 \\u20ac \\udcff\\udcc3\"");
  EXPECT_EQ(tuple_text({}), "()");
  EXPECT_EQ(tuple_text({3}), "(3,)");
  EXPECT_EQ(tuple_text({3, -1}), "(3, -1)");
}

TEST(Text, OutsideTextIsCutToOneSafeLine) {
  EXPECT_EQ(one_line("\n first\nsecond"), "first");
  EXPECT_EQ(one_line("\x1b[2J \xc3\xa9 \xff"), "?[2J \xc3\xa9 ?");
  EXPECT_EQ(one_line("abcdef", 3), "abc...");
}

TEST(Text, ASuggestionIsMadeOnlyForANearWord) {
  EXPECT_EQ(suggestion("flaot32", {"int32", "float32"}), "did you mean 'float32'?");
  EXPECT_EQ(suggestion("banana", {"int32", "float32"}), "choose from int32, float32");
}

TEST(TextFile, ReadsAlikeHoweverItWasSaved) {
  for (const std::string& bytes : {"a\nb\n"s, "a\r\nb\r\n"s, "a\rb\r"s, "\357\273\277a\r\nb\n"s,
                                   "\377\376a\0\r\0\n\0b\0\n\0"s, "\376\377\0a\0\n\0b\0\n"s}) {
    EXPECT_EQ(read_text(ScratchFile("saved.txt", bytes).path(), 100), "a\nb\n");
  }
}

TEST(TextFile, WhatIsNoTextIsRefusedByName) {
  const ScratchFile binary("binary.txt", "a\0b"s);
  const ScratchFile broken("broken.txt", "\377\376a");
  EXPECT_TRUE(is_refused([&] { read_text(binary.path(), 100); }, {"binary.txt", "save it as UTF-8"}));
  EXPECT_TRUE(is_refused([&] { read_text(broken.path(), 100); }, {"broken.txt", "save it as UTF-8"}));
  EXPECT_TRUE(is_refused([&] { read_text(binary.path() / "x", 100); }, {"binary.txt/x", "check the path"}));
  EXPECT_TRUE(is_refused([&] { read_text(binary.path().parent_path(), 100); }, {"is a folder"}));
  EXPECT_THROW(write_text(binary.path() / "x", "text"), EnvironmentError);
}

}  // namespace
}  // namespace ulpfuzz
