#include "engine/triage/explain.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "engine/call/text.h"

namespace ulpfuzz {
namespace {

std::string size_words(const Trial& trial, const Verdict& verdict) {
  const std::optional<Wide> ulps = error_in_ulps(trial, verdict);
  const std::string in_ulps = ulps ? fmt::format("{:.3g} ULP, ", static_cast<double>(*ulps)) : "";
  if (verdict.allowed.hard == 0) return in_ulps + "where no error is allowed";
  if (verdict.ratio() <= 1) return in_ulps + "past the tight bound but inside the hard one";
  return in_ulps + fmt::format("{:.3g} times the bound", static_cast<double>(verdict.ratio()));
}

std::string element_words(const Trial& trial, const Verdict& verdict) {
  const DType dtype = observed_dtype(trial, verdict);
  const std::string observed = number_text(verdict.observed, dtype);
  // Three more digits than a half type holds show how it should have rounded.
  const bool is_shown_whole =
      is_finite(convert(dtype, verdict.expected)) && magnitude(convert(dtype, verdict.expected)) != 0;
  const std::string expected =
      number_text(verdict.expected, is_shown_whole ? (is_half(dtype) ? DType::kFloat32 : dtype)
                                                   : expected_dtype(trial, verdict));
  if (returns_filler(trial, verdict))
    return fmt::format("returns {}, the filler around its inputs, for {}", observed, expected);
  switch (verdict.symptom) {
    case Symptom::kCheck:
      return fmt::format("breaks {}: {} against {} ({})", trial.formula.checks[verdict.subject].text,
                         observed, expected, size_words(trial, verdict));
    case Symptom::kUnwritten:
      return fmt::format("leaves out= unwritten where {} belongs", expected);
    case Symptom::kDisagrees:
      return fmt::format("returns {} where {} returns {}", observed, verdict.detail, expected);
    case Symptom::kRelation: {
      const Twin& twin = trial.drawn.twin;
      const std::string both =
          fmt::format("returns {}, but {} {}", observed, number_text(verdict.twin, dtype),
                      twin.relation == Relation::kForm ? "through " + twin.binding->api
                                                       : std::string(kind_of(twin.relation).words));
      return verdict.detail.empty() ? both
                                    : fmt::format("{}, and {} wrong for {}", both, verdict.detail, expected);
    }
    case Symptom::kSmallerPart:
      return fmt::format("returns {} for {}, right by norm but not in its smaller part", observed, expected);
    case Symptom::kValue:
      return fmt::format("returns {} for {} ({})", observed, expected, size_words(trial, verdict));
    default:
      return fmt::format(fmt::runtime(is_finite(convert(dtype, verdict.expected)) ? "returns {} where {} fits"
                                                                                  : "returns {} for {}"),
                         observed, expected);
  }
}

std::string values_words(const Input& input) {
  constexpr std::size_t kListed = 3;
  const Tensor& tensor = *input.tensor;
  if (tensor.count() == 0) return input.name + " is empty";
  if (is_uniform(tensor)) return fmt::format("{} = {}", input.name, number_text(tensor.at(0), tensor.dtype));
  std::vector<std::string> values;
  for (std::int64_t i = 0; i < tensor.count() && values.size() <= kListed; ++i) {
    if (magnitude(tensor.at(i)) == 0) continue;
    std::string text = number_text(tensor.at(i), tensor.dtype);
    if (std::find(values.begin(), values.end(), text) == values.end()) values.push_back(std::move(text));
  }
  return values.size() > kListed ? input.name + " varies"
                                 : fmt::format("{} holds {}", input.name, fmt::join(values, " and "));
}

// Whether an argument came from a scalar, or from a choice that is not its simplest.
bool is_notable(const std::string& name, const Choices& choices) {
  return choices.data.contains(name) ||
         std::any_of(choices.values.begin(), choices.values.end(), [&](const auto& entry) {
           const auto& [key, choice] = entry;
           const bool is_own = key.starts_with(name) &&
                               (key.size() == name.size() ||
                                std::string_view("#.[").find(key[name.size()]) != std::string_view::npos);
           return is_own && choice.value != choice.simplest();
         });
}

}  // namespace

DType observed_dtype(const Trial& trial, const Verdict& verdict) {
  if (verdict.symptom != Symptom::kCheck && !trial.op().is_opaque())
    return trial.formula.outputs[verdict.subject].dtype;
  return verdict.observed.im == 0 && verdict.expected.im == 0 ? DType::kFloat64 : DType::kComplex128;
}

DType expected_dtype(const Trial& trial, const Verdict& verdict) {
  const DType dtype = observed_dtype(trial, verdict);
  if (!is_inexact(dtype)) return dtype;
  return kind_of(dtype) == Kind::kComplex ? DType::kComplex128 : DType::kFloat64;
}

bool returns_filler(const Trial& trial, const Verdict& verdict) {
  const bool is_wrong_number = verdict.symptom == Symptom::kValue || verdict.symptom == Symptom::kFinite;
  if (!is_wrong_number || !identical(verdict.observed, kSentinel)) return false;
  // A small error, or one in a single byte, lands on the filler by chance.
  return size_of(observed_dtype(trial, verdict)) > 1 && verdict.error > kSentinel.re / 10;
}

std::optional<Wide> error_in_ulps(const Trial& trial, const Verdict& verdict) {
  if (verdict.symptom != Symptom::kValue || !is_inexact(observed_dtype(trial, verdict)) ||
      magnitude(verdict.expected) == 0)
    return std::nullopt;
  const Wide ulps =
      verdict.error / ulp(format_of(observed_dtype(trial, verdict)), magnitude(verdict.expected));
  return std::isfinite(static_cast<double>(ulps)) ? std::optional(ulps) : std::nullopt;
}

std::string fault_words(const Trial& trial, const Verdict& verdict) {
  switch (verdict.symptom) {
    case Symptom::kShape:
    case Symptom::kDType:
      return "returns " + verdict.detail;
    case Symptom::kChangedInput:
      return "changes its input " + verdict.detail;
    case Symptom::kStrayWrite:
      return fmt::format("writes outside {}, at element {} of its storage", verdict.detail,
                         verdict.index.front());
    case Symptom::kKilled:
      return (verdict.detail.starts_with(kDeviceLost) ? "leaves the GPU with " : "kills the process with ") +
             verdict.detail;
    case Symptom::kHang:
      return fmt::format("does not return within {} s, a limit that --timeout sets", verdict.detail);
    case Symptom::kAssert:
      return "trips an internal assert: " + verdict.detail;
    case Symptom::kRunsOutOfMemory:
      return "runs " + verdict.detail;
    case Symptom::kDistribution:
      return fmt::format("draws {:.1f}% of its samples at or below {}, where {:.1f}% belong",
                         static_cast<double>(100 * verdict.observed.re), verdict.detail,
                         static_cast<double>(100 * verdict.expected.re));
    case Symptom::kRaises:
      return "raises " + verdict.detail;
    default:
      break;
  }
  return element_words(trial, verdict) +
         (verdict.has_excuse() ? fmt::format(", but {}", verdict.detail) : "");
}

std::vector<std::string> trigger_words(const Trial& trial, bool is_minimal) {
  const Case& drawn = trial.drawn;
  std::vector<std::string> words;
  if (!trial.spoiled.empty()) words.push_back("with " + trial.spoiled);
  for (const Derivative& derivative : drawn.derivatives) {
    words.push_back(fmt::format("{} {} by {}", words.empty() ? "in the" : "then its",
                                derivative.mode == Derivative::Mode::kReverse ? "gradient" : "tangent",
                                drawn.inputs[derivative.input].name));
  }
  for (const Binding* follower : drawn.followers) words.push_back("then " + follower->api);
  if (drawn.twin.relation == Relation::kAfter) words.emplace_back("only after a call on other values");
  if (!trial.law.empty()) words.push_back("for " + trial.law);
  for (const Input& input : drawn.inputs) words.push_back(values_words(input));
  const Application& step = drawn.steps.front();
  const std::vector<const Statement*> arguments = step.op->arguments();
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const Value& value = step.arguments[i];
    if (tensors_within(value).empty() && is_notable(arguments[i]->name, drawn.choices))
      words.push_back(fmt::format("{} = {}", arguments[i]->name, value_text(value)));
  }
  for (std::size_t i = 0; i < trial.call.buffers.size(); ++i) {
    const Buffer& buffer = trial.call.buffers[i];
    const LayoutChoice layout = i < drawn.inputs.size() ? drawn.inputs[i].layout : drawn.out_layout;
    if (buffer.layout != contiguous_layout(buffer.tensor->shape))
      words.push_back(fmt::format("{} is {}", buffer.name, name_of(layout.form)));
  }
  if (trial.binding().form == CallForm::kInplace) words.emplace_back("in place");
  if (trial.binding().form == CallForm::kOut) words.emplace_back("with out=");
  if (drawn.tiling) {
    const int axis = drawn.tiling->output_axes.front();
    words.push_back(fmt::format("repeated to {} along axis {} of the result, in tensors of up to {} elements",
                                trial.formula.outputs.front().shape[axis] * drawn.tiling->repeats, axis,
                                drawn.tiling->most_elements));
  } else if (drawn.elements() > 1)
    words.push_back(
        fmt::format("in {} elements{}", drawn.elements(), is_minimal ? ", the fewest found" : ""));
  return words;
}

}  // namespace ulpfuzz
