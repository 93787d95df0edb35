#include "tests/generate/shipped_cases.h"

#include <set>
#include <stdexcept>

#include "core/program/text.h"
#include "tests/spec/expression.h"

namespace ulpfuzz {

const Catalog& shipped_catalog() {
  static const Catalog catalog(kConfigs, "torch");
  return catalog;
}

const Binding& shipped_binding(const std::string& api, CallVariant form) {
  // An API's plainest op is described first.
  for (const Op& op : shipped_catalog().ops()) {
    for (const Binding& binding : shipped_catalog().bindings()) {
      if (binding.op == &op && binding.api == api && binding.form == form) return binding;
    }
  }
  throw std::runtime_error("no description binds " + api);
}

bool is_bulky(const Op& op) {
  const std::optional<Case> smallest = Generator{shipped_catalog(), kMostElements}.replay(op, {});
  return smallest && smallest->elements() >= kLongestShort;
}

std::vector<const Binding*> first_bindings() {
  std::set<const Op*> seen;
  std::vector<const Binding*> bindings;
  for (const Binding& binding : shipped_catalog().bindings()) {
    if (seen.insert(binding.op).second && !is_bulky(*binding.op)) bindings.push_back(&binding);
  }
  return bindings;
}

std::vector<TestCase> tests_of(const Binding& binding, int count, std::int64_t max_elements, Length length) {
  auto seed = static_cast<std::uint64_t>(binding.form);
  for (const unsigned char letter : binding.op->name + binding.api) seed = Random(seed + letter).next();
  Random random(seed);
  const Generator generator{shipped_catalog(), max_elements};
  std::vector<TestCase> tests;
  if (is_bulky(*binding.op)) return tests;
  for (int misses = 0; std::ssize(tests) < count;) {
    if (std::optional<TestCase> test = draw_case(generator, binding, length, random)) {
      tests.push_back(std::move(*test));
    } else if (++misses > 5 * count + 10) {
      throw std::runtime_error("too few cases of " + binding.api + " fit its binding and the limits");
    }
  }
  return tests;
}

TestCase softmax_of_product(const SharedTensor& x, const SharedTensor& scale) {
  const Binding& product = shipped_binding("torch.mul");
  const Binding& softmax = shipped_binding("torch.softmax");
  Case chain{{{product.op, {{NodeId{0}}, {NodeId{1}}}}, {softmax.op, {{Link{0, 0}}, {std::int64_t{-1}}}}},
             {{"x", x, {LayoutChoice::Form::kTransposed}}, {"scale", scale}}};
  chain.followers = {&softmax};
  std::optional<TestCase> test = prepare(std::move(chain), product, shipped_catalog());
  if (!test) throw std::runtime_error("the bindings do not cover the chain");
  return std::move(*test);
}

std::string test_text(const TestCase& test) {
  return call_text(test.program, shipped_catalog().dialect().dtype_prefix);
}

testing::AssertionResult is_same_call(const TestCase& a, const TestCase& b) {
  bool is_same = compile_key(a.program) == compile_key(b.program) && a.program.results == b.program.results &&
                 a.program.operands.size() == b.program.operands.size();
  for (std::size_t i = 0; is_same && i < a.program.operands.size(); ++i) {
    const Operand& one = a.program.operands[i];
    const Operand& other = b.program.operands[i];
    is_same =
        *one.tensor == *other.tensor && one.layout == other.layout && one.is_written == other.is_written;
  }
  if (is_same) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "\n" << test_text(a) << "\n" << test_text(b);
}

}  // namespace ulpfuzz
