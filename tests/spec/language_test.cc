// The description language as its user meets it: what text means, and how mistakes are reported.
#include <gtest/gtest.h>

#include "tests/base/refusal.h"
#include "tests/base/scratch_file.h"
#include "tests/generate/shipped_cases.h"
#include "tests/spec/expression.h"

namespace ulpfuzz {
namespace {

std::string repeated(const std::string& text, int times) {
  std::string all;
  for (int i = 0; i < times; ++i) all += text;
  return all;
}

// Loads the text, and takes its last op as far as a formula and a call.
void use(const std::string& source) {
  Catalog catalog(kConfigs, "torch");
  catalog.add_text(source, "mine.ulp");
  const Op& op = catalog.ops().back();
  const std::optional<Case> drawn = Generator{catalog}.replay(op, {});
  if (!drawn) return;
  build_formula(drawn->steps, drawn->tensors(), catalog.dialect());
  if (catalog.bindings().back().op == &op) prepare(*drawn, catalog.bindings().back(), catalog);
}

// An op whose own lines start at line 4.
std::string op_with(const std::string& lines) {
  return "op mine {\n  draw t: dtype(float), s: shape(rank = 2, size = 3)\n  arg x: tensor(t, s)\n" + lines +
         "\n}\n";
}

// A binding at line 7.
std::string bound_as(const std::string& line) {
  return op_with("out y = x") + "library torch {\n" + line + "\n}\n";
}

struct Faulty {
  std::string source;
  int line;
  std::string cause;
  std::string remedy;
};

void expect_refused(const std::vector<Faulty>& all) {
  for (const Faulty& each : all) {
    const std::string place = "mine.ulp:" + std::to_string(each.line) + ": ";
    EXPECT_TRUE(is_refused([&] { use(each.source); }, {place, each.cause, each.remedy}))
        << each.source.substr(0, 300);
  }
}

TEST(Language, SyntaxErrorsNameTheFileTheLineAndARemedy) {
  expect_refused({
      {"# A comment.\n\nfamly f {}", 3, "'famly'", "did you mean 'family'?"},
      {op_with("otu y = x"), 4, "'otu'", "did you mean 'out'?"},
      {op_with("out y = exp(x\nlet z = 1"), 4, "'(' is never closed", "close it"},
      {"\nop mine {\n  out y = 1\n", 2, "'{' is never closed", "end the block"},
      {op_with("out y = x ^ 2"), 4, "unexpected character", "remove it"},
      {op_with("out y = x\naccepted y = x because \"oops"), 5, "never ends", "close it"},
      {op_with("out y = x\naccepted y = x"), 6, "expected 'because'", "the reason"},
      {op_with("out y = x +"), 4, "found the end of the line", "expected a value"},
      {op_with("out y = x if true"), 4, "expected 'else'", "A if CONDITION else B"},
      {op_with("let z = [1,\n2,\n3 4]"), 6, "found '4'", "expected ','"},
      {"def f(x) {\n  let y = x\n}", 1, "'f'", "needs one 'return'"},
      {"def f(x) {\n}", 1, "'f'", "needs one 'return'"},
      {bound_as("mine: exp(x)"), 7, "dotted name", "torch.mine(x)"},
  });
}

TEST(Language, NameErrorsNameTheFileTheLineAndARemedy) {
  expect_refused({
      {op_with("out y = expp(x)"), 4, "'expp' is not defined", "did you mean 'exp'?"},
      {op_with("out y = exp(x, x)"), 4, "too many arguments", "write exp(x)"},
      {op_with("out y = cumsum(x)"), 4, "'axis' is missing", "write cumsum(x, axis)"},
      {op_with("out y = cumsum(x, dim = 0)"), 4, "no parameter 'dim'", "write cumsum(x, axis)"},
      {op_with("out y = x * s[0]"), 4, "cannot read the draw 's'", "make it an 'arg'"},
      {op_with("let x = 1"), 4, "'x' is already defined", "choose another name"},
      {op_with("let z = x"), 1, "has no output", "add a line"},
      {"def mine(x) = x\ndef mine(x) = x", 2, "at mine.ulp:1", "choose another name"},
      {op_with("out y = x") + op_with("out y = x"), 6, "defined at mine.ulp:1", "choose another name"},
      {"def recursive(x) = recursive(x)", 1, "'recursive' is not defined", "define it above"},
      {"op mine = unray(exp, float)", 1, "is no family", "did you mean 'unary'?"},
      {"derivative exp(x) { x: grad }", 1, "derivatives.ulp:", "remove one"},
      {bound_as("minne: torch.clone(x)"), 7, "no op 'minne'", "did you mean 'mine'?"},
      {bound_as("mine: torch.clone(x) also inplce"), 7, "'inplce'", "did you mean 'inplace'?"},
  });
}

TEST(Language, MistakesOfMeaningNameTheFileTheLineAndARemedy) {
  expect_refused({
      {op_with("out y = x + iota(2)"), 4, "[3, 3] and [2] do not broadcast", "reshape one"},
      {op_with("out y = sum(x, 2)"), 4, "axis 2 does not exist", "axis(shape)"},
      {op_with("out y = reshape(x, [4])"), 4, "'reshape' does not fit", "keep the number of elements"},
      {op_with("out y = slice(x, 0, 2, 2, 1)"), 4, "'slice' does not fit", "inside the axis"},
      {op_with("out y = x if x > 0 else 0"), 4, "cannot be a condition", "use where("},
      {op_with("out y = x[0]"), 4, "cannot be indexed", "use slice or gather"},
      {op_with("out y = erf(fft(x, 0))"), 4, "not defined for complex", "draw a real dtype"},
      {op_with("out y = fft(x, 0)"), 4, "the formula is complex", "out y: DTYPE"},
      {op_with("out y = x * int(1..2)"), 4, "makes no choices", "move this to a 'draw'"},
      {op_with("out y = x * (1 // 0)"), 4, "positive divisor", "guard it"},
      {op_with("out y = softmax(x, 5)"), 4, "in softmax (", "axis(shape)"},
      {op_with("arg n: int(3..2)\nout y = x"), 4, "is empty", "make its end"},
      {op_with("arg z: x + 1\nout y = x"), 4, "compute only with integers", "in 'let' or 'out'"},
      {op_with("out z: tensor(int64, [])\nout y = z"), 5, "no formula to build on", "only in a 'check'"},
      {bound_as("mine: torch.clone(x + 1)"), 7, "cannot compute with tensors", "pass the op's arguments"},
      {bound_as("mine: harness.absent(x)"), 7, "only the harness", "the library's call"},
      {bound_as("mine: harness.absent(torch.clone(x))"), 7, "no function 'absent'", "name one that it has"},
      {bound_as("mine: torch.neg(x).neg() also inplace"), 7, "has no variants", "dotted names"},
  });
}

TEST(Language, AResultMayGoOnToAMethodOrAnAttribute) {
  Catalog catalog(kConfigs, "torch");
  catalog.add_text(bound_as("mine: torch.neg(torch.clone(torch.t(x))).neg().T"), "mine.ulp");
  const Binding& binding = catalog.bindings().back();
  EXPECT_EQ(binding.api, "torch.neg");
  const std::optional<Case> drawn = Generator{catalog}.replay(*binding.op, {});
  ASSERT_TRUE(drawn);
  const std::optional<TestCase> test = prepare(*drawn, binding, catalog);
  ASSERT_TRUE(test);
  std::vector<std::string> callees;
  for (const Step& step : test->program.steps) callees.push_back(step.callee);
  EXPECT_EQ(callees, (std::vector<std::string>{"torch.t", "torch.clone", "torch.neg", "neg",
                                               std::string(kReadAttribute)}));
}

TEST(Language, APreferenceGuidesMostDrawsAndAConstraintAll) {
  const auto share_outside = [](const std::string& limit) {
    Catalog catalog(kConfigs, "torch");
    catalog.add_text("op mine {\n  arg x: tensor(float32, [8], " + limit +
                         ")\n  out y = x\n}\nlibrary torch { mine: torch.clone(x) }\n",
                     "mine.ulp");
    const Generator generator{catalog};
    Random random(1);
    int outside = 0;
    for (int i = 0; i < 1000; ++i) {
      const auto test = draw_case(generator, catalog.bindings().back(), Length::kShort, random);
      const Extended first = test ? test->drawn.inputs.front().tensor->at(0).re : 2;
      outside += first >= 2 && first <= 3 ? 0 : 1;
    }
    return outside / 1000.0;
  };
  EXPECT_EQ(share_outside("between(2, 3)"), 0);
  const double preferred = share_outside("usually(between(2, 3))");
  EXPECT_GT(preferred, 0.02);
  EXPECT_LT(preferred, 0.25);
}

TEST(Language, AUsersNameShadowsAShippedOneButNotItsOwn) {
  Catalog catalog(kConfigs, "torch");
  const Op* shipped = catalog.find_op("ldexp");
  catalog.add_text("def either(x) = x\ndef later(x) = either(x)\nop ldexp = unary(later, float)\n",
                   "mine.ulp");
  EXPECT_NE(catalog.find_op("ldexp"), shipped);
  EXPECT_EQ(*catalog.find_op("ldexp")->where.file, "mine.ulp");
  EXPECT_GT(std::ranges::count(catalog.bindings(), shipped, &Binding::op), 0);
  EXPECT_EQ(std::ranges::count(catalog.bindings(), catalog.find_op("ldexp"), &Binding::op), 0);
  EXPECT_THROW(catalog.add_text("def later(x) = x\n", "more.ulp"), UserError);
}

// With no limit, each of these would overflow the stack, exhaust memory or never end.
TEST(Language, LimitsAreRefusedBeforeTheWorkIsDone) {
  std::string doubling = "def f0(n) = n\n";
  for (int i = 1; i <= 30; ++i) {
    const std::string inner = "f" + std::to_string(i - 1);
    doubling += "def f" + std::to_string(i) + "(n) = " + inner + "(" + inner + "(n))\n";
  }
  const int many = 100'000;
  expect_refused({
      {op_with("out y = " + repeated("(", many) + "x" + repeated(")", many)), 4, "nests", "with let"},
      {op_with("out y = " + repeated("-", many) + "x"), 4, "nests", "with let"},
      {op_with("out y = x" + repeated("+x", many)), 4, "nests", "with let"},
      {op_with("let z = [1]" + repeated("[:]", many)), 4, "nests", "with let"},
      {op_with("out y = " + repeated("x if true else ", many) + "x"), 4, "nests", "with let"},
      {"def self(f) = f(f)\n" + op_with("out y = self(self)"), 5, "nest too deeply", "may not call itself"},
      {doubling + op_with("out y = f30(x)"), 35, "too many steps", "whole-array"},
      {op_with("out y = len([i for i in 0..1000000000000])"), 4, "at most 4096 items", "nearer end"},
      {op_with("out y = len([[0 for i in 1..4000] for j in 1..4000])"), 4, "too many steps", "whole-array"},
      {op_with("out y = len([len([x+x+x for i in 1..4000]) for j in 1..40])"), 4, "100000 steps",
       "whole-array"},
      {op_with("out y = broadcast(x, [9000000000, 9000000000, 3, 3])"), 4, "not a usable shape", "huge"},
      {op_with("out y = 9000000000 * 9000000000"), 4, "overflows 64 bits", "as a float"},
      {op_with("out y = 99999999999999999999"), 4, "does not fit in 64 bits", "use one that does"},
  });
}

TEST(Language, AFileOverTheLimitIsRefused) {
  const ScratchFile file("large.ulp", repeated("# Padding.\n", 100'000));
  Catalog catalog(kConfigs, "torch");
  EXPECT_TRUE(is_refused([&] { catalog.add_file(file.path()); }, {"large.ulp", "1 MiB", "split it"}));
}

TEST(Language, AFormulaTooLargeToEvaluateIsLeftUndecided) {
  const Expression huge = expression("sum(iota(1000000000000), 0)", {}, DType::kFloat32);
  Budget budget;
  EXPECT_FALSE(evaluate({huge.graph, {}, nullptr, Profile{}, budget}, {huge.root}, Precision::kExtended));
}

std::string respelled(const std::string& text, char letter, const std::string& replacement) {
  std::string result;
  for (const char each : text) result += each == letter ? replacement : std::string(1, each);
  return result;
}

// The same text as other editors save it.
std::vector<std::string> saved_forms(const std::string& text) {
  std::string utf16 = "\xff\xfe";
  for (const char letter : respelled(text, '\n', "\r\n")) utf16 += {letter, '\0'};
  return {"\xef\xbb\xbf" + text,           respelled(text, '\n', "\r\n"),
          respelled(text, '\n', "\r"),     respelled(text, '\n', " \t\n"),
          respelled(text, ' ', "\t"),      respelled(text, ' ', "\xc2\xa0"),
          text.substr(0, text.size() - 1), utf16};
}

TEST(Language, AFileMeansTheSameHoweverItWasSaved) {
  const std::string clean =
      op_with("  # A comment.\n  arg axis: axis(s)\n  out y = cumsum(x,\n    axis) * 2") +
      "library torch {\n  mine: torch.cumsum(x, dim=axis)\n    also method\n}\n";
  const auto meaning = [](const std::string& bytes) {
    Catalog catalog(kConfigs, "torch");
    catalog.add_file(ScratchFile("saved.ulp", bytes).path());
    const TestCase test = tests_of(catalog.bindings().back(), 1).front();
    return test_text(test) + " in " + std::to_string(test.formula.graph.size()) + " nodes, from line " +
           std::to_string(test.binding().rule->where.line);
  };
  const std::string wanted = meaning(clean);
  EXPECT_TRUE(wanted.starts_with("x.cumsum(dim=") && wanted.ends_with("line 10")) << wanted;
  for (const std::string& bytes : saved_forms(clean)) EXPECT_EQ(meaning(bytes), wanted);
}

TEST(Language, OperatorsMeanWhatTheyDoInPython) {
  const std::vector<std::pair<std::string, Extended>> meanings = {
      {"1 + 2 * 3 - 4 - 5", -2},
      {"-2 ** 2", -4},
      {"2 ** 3 ** 2", 512},
      {"2 ** -1", 0.5},
      {"7 / 2", 3.5},
      {"-7 // 2", -4},
      {"-7 % 3", 2},
      {"6 & 3 | 8", 10},
      {"1 if not 1 > 2 and 3 not in [1, 2] else 0", 1},
      {"1 if true or 1 // 0 == 0 else 0", 1},
      {"product([i for i in 1..5 if i != 3])", 40},
      {"[*[1, 2], 3, 4][1:-1][-1]", 3},
      {"find(split('ij,jk', ',')[1], 'k')", 1},
      {"sum(iota(4) >= 1, 0) + sum(iota(4) <= 1, 0) + sum(iota(4) != 1, 0)", 8},
  };
  for (const auto& [text, value] : meanings)
    EXPECT_EQ(expression(text, {}, DType::kFloat64).elements().front().re, value) << text;
}

TEST(Language, DTypesAreDescribedByTheFormatTable) {
  const auto value_of = [](const std::string& text) {
    return expression("a * (" + text + ")", {vector_of(DType::kFloat64, {1})}, DType::kFloat64)
        .elements()
        .front()
        .re;
  };
  for (const DType dtype : all_dtypes()) {
    const std::string name(name_of(dtype));
    EXPECT_EQ(value_of("1 if (" + name + " in integer) != (" + name + " in rare) else 0") == 1,
              name.find("int") != std::string::npos || dtype > DType::kBool)
        << name;
    EXPECT_EQ(value_of("1 if is_unsigned(" + name + ") else 0") == 1, name.starts_with("uint")) << name;
  }
  EXPECT_EQ(value_of("bits_in(int16)"), 16);
  EXPECT_EQ(value_of("all_ones(uint8)"), 255);
  EXPECT_EQ(value_of("all_ones(int8)"), -1);
}

TEST(Language, AccumulateListsEachStateOfARecurrence) {
  const auto value_of = [](const std::string& text) {
    return expression(text, {}, DType::kFloat64).elements().front().re;
  };
  EXPECT_EQ(value_of("product(accumulate(greatest, 2, [1, 5, 3]))"), 2 * 5 * 5);
  EXPECT_EQ(value_of("len(accumulate(greatest, 2, []))"), 0);
  // The arguments after the items go to every step.
  EXPECT_EQ(value_of("product(accumulate(replaced, [1, 1, 1], [0, 2], 7)[-1])"), 49);
  expect_refused({
      {op_with("out y = accumulate(accumulate, x, [1])"), 4, "is no def", "wrap it"},
      {op_with("out y = accumulate(replaced, [i for i in 1..999], 1..999, 7)"), 4, "at most", "use a tensor"},
  });
}

}  // namespace
}  // namespace ulpfuzz
