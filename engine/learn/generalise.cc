#include "engine/learn/generalise.h"

#include <algorithm>
#include <set>

#include "engine/generate/random.h"
#include "engine/learn/guesses.h"
#include "engine/learn/sizes.h"

namespace ulpfuzz {
namespace {

using Values = SketchTensor::Values;

constexpr std::size_t kMostOptions = 8;
// Two options that each work may not work together. That is let be while few draws are refused.
constexpr int kJointRounds = 4;
constexpr int kJointDraws = 8;
constexpr std::size_t kToleratedRefusals = 1;

class Generaliser {
 public:
  Generaliser(Sketch& sketch, Lab& lab) : sketch_(sketch), lab_(lab) {}

  void run(const Surveyed& api, const std::vector<Sketch>& siblings) {
    add_keywords(api);
    learn_dtypes();
    learn_values();
    learn_sizes(sketch_, lab_);
    learn_batch(sketch_, lab_);
    learn_options(siblings);
    for (int round = 0; round < kJointRounds && !holds_together();) ++round;
    learn_result();
  }

 private:
  // One that is already passed by position is refused.
  void add_keywords(const Surveyed& api) {
    std::set<std::string> tried;
    for (const Argument& each : sketch_.arguments) tried.insert(each.keyword);
    const std::size_t by_position = std::ranges::count(sketch_.arguments, "", &Argument::keyword);
    for (const std::vector<Parameter>& signature : api.signatures) {
      for (std::size_t i = by_position; i < signature.size(); ++i) {
        if (!signature[i].is_optional || !tried.insert(signature[i].name).second) continue;
        const std::optional<Argument> keyword = guessed_keyword(signature[i]);
        // With a tensor at hand, that decides the dtype and the device. Writing to it has forms of its own.
        const bool is_implied =
            (signature[i].kind == "dtype" || signature[i].kind == "device") && !sketch_.tensors().empty();
        if (!keyword || is_implied || signature[i].name == "out" || signature[i].name == "pin_memory")
          continue;
        sketch_.arguments.push_back(*keyword);
        if (!lab_.run(sketch_)) sketch_.arguments.pop_back();
      }
    }
  }

  void learn_dtypes() {
    std::vector<DType> present;
    for (const Argument* each : sketch_.leaves()) {
      if (each->tensor) present.push_back(each->tensor->dtype);
      if (each->term.constant.is<DType>()) present.push_back(each->term.constant.as<DType>());
    }
    if (present.empty()) return;
    // Where there are floats, the integers are indices.
    const auto inexact = std::ranges::find_if(present, [](DType each) { return is_inexact(each); });
    const DType own = inexact == present.end() ? present.front() : *inexact;
    for (Argument* each : sketch_.leaves()) {
      each->follows_dtype = each->term.constant == Value{own};
      if (each->tensor) each->tensor->follows_dtype = each->tensor->dtype == own;
    }
    sketch_.dtypes = {own};
    Setting setting = sketch_.example();
    for (const DType dtype : kAllDTypes) {
      setting.dtype = dtype;
      if (dtype != own && lab_.dialect().has(dtype) && run_noting(setting)) sketch_.dtypes.push_back(dtype);
    }
  }

  void learn_values() {
    for (SketchTensor* tensor : sketch_.tensors()) {
      // An index that is not checked would be accepted, and read anything.
      if (!tensor->follows_dtype || tensor->values == Values::kDefinite) continue;
      tensor->values = Values::kAny;
      if (!lab_.run(sketch_)) tensor->values = Values::kAsInExample;
    }
  }

  static Value::List neighbours_of(const Value& value) {
    if (value.is<bool>()) return {{!value.as<bool>()}};
    if (value.is<double>()) return {{0.5}, {2.5}, {0.0}, {-1.5}};
    if (value.is<DType>()) return {{DType::kFloat64}, {DType::kBFloat16}, {DType::kInt32}};
    if (!value.is<std::int64_t>()) return {};
    const std::int64_t number = value.integer();
    return {{number + 1}, {number - 1}, {number + 2}, {std::int64_t{-1}}};
  }

  void learn_options(std::vector<Sketch> siblings) {
    const std::vector<Argument*> leaves = sketch_.leaves();
    for (std::size_t i = 0; i < leaves.size(); ++i) {
      Argument& leaf = *leaves[i];
      if (leaf.tensor || leaf.follows_dtype || leaf.term.variable >= 0) continue;
      const Value own = leaf.term.constant;
      Value::List candidates = neighbours_of(own);
      for (Sketch& sibling : siblings) {
        const std::vector<Argument*> others = sibling.leaves();
        for (std::size_t j = 0; j < others.size(); ++j) {
          const bool is_same_place = others[j]->keyword == leaf.keyword && (i == j || !leaf.keyword.empty());
          const Value& other = others[j]->term.constant;
          // Another call's integers go with its own sizes.
          if (is_same_place && !others[j]->tensor && !own.is<Named>() &&
              other.held.index() == own.held.index() && !own.is<std::int64_t>())
            candidates.push_back(other);
        }
      }
      leaf.term.variable = static_cast<int>(sketch_.variables.size());
      Value::List& options = sketch_.variables.emplace_back(Variable{{own}}).options;
      Value::List tried = {own};
      Setting setting = sketch_.example();
      for (const Value& candidate : candidates) {
        if (std::ranges::count(tried, candidate) > 0 || tried.size() == kMostOptions) continue;
        tried.push_back(setting.variables.back() = candidate);
        if (run_noting(setting)) options.push_back(candidate);
      }
    }
  }

  // Notes the tensors that the call wrote to.
  Outcome run_noting(const Setting& setting) {
    Outcome outcome = lab_.run(sketch_, setting);
    if (!outcome.returned) return outcome;
    for (const Damage& damage : outcome.returned->damage) sketch_.tensors()[damage.buffer]->is_written = true;
    return outcome;
  }

  Setting drawn() {
    const auto any = [&](const auto& options) { return options[random_.next() % options.size()]; };
    Setting setting{{}, any(sketch_.dtypes), Shape(random_.between(0, sketch_.batch_rank), 2)};
    for (const Variable& variable : sketch_.variables) {
      // As a campaign draws them: mostly small, and seldom 0.
      const Range sizes = variable.sizes.value_or(Range{});
      setting.variables.push_back(
          variable.sizes
              ? Value{std::min(std::max<std::int64_t>(sizes.low, 1) + random_.between(0, 3), sizes.high)}
              : any(variable.options));
    }
    return setting;
  }

  bool holds_together() {
    std::vector<Setting> refused;
    for (int i = 0; i < kJointDraws; ++i) {
      const Setting setting = drawn();
      const Outcome first = run_noting(setting);
      if (!first) refused.push_back(setting);
      if (!first.returned || i % 2 == 1 || sketch_.is_arbitrary) continue;
      const Outcome again = lab_.run(sketch_, setting);
      sketch_.is_arbitrary = again.returned && again.returned->outputs != first.returned->outputs;
    }
    if (refused.size() <= kToleratedRefusals) return true;
    refused.resize(std::min<std::size_t>(refused.size(), 3));
    for (const Setting& setting : refused) narrow(setting);
    return false;
  }

  // Puts things back as in the example until the call is accepted, and rules out the last.
  void narrow(Setting setting) {
    const Setting example = sketch_.example();
    for (std::size_t i = setting.variables.size(); i-- > 0;) {
      const Value value = std::exchange(setting.variables[i], example.variables[i]);
      if (value == example.variables[i] || !lab_.run(sketch_, setting)) continue;
      Variable& variable = sketch_.variables[i];
      const std::int64_t start = variable.sizes ? example.variables[i].integer() : 0;
      if (!variable.sizes) std::erase(variable.options, value);
      if (variable.sizes) (value.integer() < start ? variable.sizes->low : variable.sizes->high) = start;
      return;
    }
    if (!std::exchange(setting.batch, {}).empty() && lab_.run(sketch_, setting)) {
      sketch_.batch_rank = 0;
    } else if (setting.dtype != example.dtype) {
      std::erase(sketch_.dtypes, setting.dtype);
    }
  }

  void learn_result() {
    const Outcome outcome = run_noting(sketch_.example());
    std::optional<Call> call = call_of(sketch_, sketch_.example(), lab_.dialect());
    const bool has_tensors = outcome.returned && !outcome.returned->outputs.empty();
    sketch_.is_arbitrary =
        sketch_.is_arbitrary || !has_tensors || is_listed(sketch_.api, "arbitrary", lab_.dialect());
    if (!has_tensors || !call) return;
    sketch_.returns_tuple = outcome.returned->outputs.size() > 1;
    if (lab_.dialect().place_method.empty()) return;
    // A tuple of one tensor is observed as that tensor, but lacks its methods.
    call->steps.push_back(
        {lab_.dialect().place_method, true, {{Slot{call->results.front()}}, {TargetDevice{}}}});
    sketch_.returns_tuple = !lab_.run(*call);
  }

  Sketch& sketch_;
  Lab& lab_;
  Random random_{1};
};

}  // namespace

void generalise(Sketch& sketch, const Surveyed& api, const std::vector<Sketch>& siblings, Lab& lab) {
  Generaliser(sketch, lab).run(api, siblings);
}

}  // namespace ulpfuzz
