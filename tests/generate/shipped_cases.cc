#include "tests/generate/shipped_cases.h"

#include <set>
#include <stdexcept>

#include "engine/call/text.h"
#include "tests/spec/expression.h"

namespace ulpfuzz {

const Catalog& shipped_catalog() {
  static const Catalog catalog(kConfigs, "torch");
  return catalog;
}

const Binding& shipped_binding(const std::string& api, CallForm form) {
  // An API's plainest op is described first.
  for (const Op& op : shipped_catalog().ops()) {
    for (const Binding& binding : shipped_catalog().bindings()) {
      if (binding.op == &op && binding.api == api && binding.form == form) return binding;
    }
  }
  throw std::runtime_error("no description binds " + api);
}

std::vector<const Binding*> first_bindings() {
  std::set<const Op*> seen;
  std::vector<const Binding*> bindings;
  for (const Binding& binding : shipped_catalog().bindings()) {
    if (seen.insert(binding.op).second) bindings.push_back(&binding);
  }
  return bindings;
}

std::vector<Trial> trials_of(const Binding& binding, int count, std::int64_t max_elements, Length length) {
  auto seed = static_cast<std::uint64_t>(binding.form);
  for (const unsigned char letter : binding.op->name + binding.api) seed = Random(seed + letter).next();
  Random random(seed);
  const Generator generator{shipped_catalog(), max_elements};
  std::vector<Trial> trials;
  for (int misses = 0; std::ssize(trials) < count;) {
    if (std::optional<Trial> trial = draw_trial(generator, binding, length, random)) {
      trials.push_back(std::move(*trial));
    } else if (++misses > 5 * count + 10) {
      throw std::runtime_error("too few cases of " + binding.api + " fit its binding and the limits");
    }
  }
  return trials;
}

Trial softmax_of_product(const SharedTensor& x, const SharedTensor& scale) {
  const Binding& product = shipped_binding("torch.mul");
  const Binding& softmax = shipped_binding("torch.softmax");
  Case chain{{{product.op, {{NodeId{0}}, {NodeId{1}}}}, {softmax.op, {{Link{0, 0}}, {std::int64_t{-1}}}}},
             {{"x", x, {LayoutChoice::Form::kTransposed}}, {"scale", scale}}};
  chain.followers = {&softmax};
  std::optional<Trial> trial = prepare(std::move(chain), product, shipped_catalog());
  if (!trial) throw std::runtime_error("the bindings do not cover the chain");
  return std::move(*trial);
}

std::string trial_text(const Trial& trial) {
  return call_text(trial.call, shipped_catalog().dialect().dtype_prefix);
}

testing::AssertionResult is_same_call(const Trial& a, const Trial& b) {
  const auto steps_text = [](const Call& call) {
    std::string text;
    for (const Step& step : call.steps) text += step_text(call, step, "");
    return text;
  };
  bool is_same = steps_text(a.call) == steps_text(b.call) && a.call.results == b.call.results &&
                 a.call.buffers.size() == b.call.buffers.size();
  for (std::size_t i = 0; is_same && i < a.call.buffers.size(); ++i) {
    const Buffer& one = a.call.buffers[i];
    const Buffer& other = b.call.buffers[i];
    is_same =
        *one.tensor == *other.tensor && one.layout == other.layout && one.is_written == other.is_written;
  }
  if (is_same) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "\n" << trial_text(a) << "\n" << trial_text(b);
}

}  // namespace ulpfuzz
