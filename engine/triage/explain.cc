#include "engine/triage/explain.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/program/text.h"
#include "engine/triage/check_words.h"
#include "engine/triage/input_words.h"
#include "engine/triage/library_names.h"

namespace ulpfuzz {
namespace {

// Names a part of the result as Python indexes it.
std::string region_words(const Box& box, const Shape& shape) {
  if (box.shape == shape) return "the whole result";
  std::vector<std::string> ranges;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    ranges.push_back(box.shape[axis] == shape[axis] ? ":"
                     : box.shape[axis] == 1         ? std::to_string(box.start[axis])
                                                    : fmt::format("{}:{}", box.start[axis], box.end(axis)));
  }
  return fmt::format("the region [{}]", fmt::join(ranges, ", "));
}

std::string size_words(const TestCase& test, const Verdict& verdict) {
  const std::optional<Extended> ulps = error_in_ulps(test, verdict);
  const std::string in_ulps = ulps ? fmt::format("{:.3g} ULP, ", static_cast<double>(*ulps)) : "";
  if (verdict.allowed.hard == 0) return in_ulps + "where no error is allowed";
  if (verdict.ratio() <= 1) return in_ulps + "past the tight bound but inside the hard one";
  const std::string past_bound = fmt::format("{:.3g} times the bound", static_cast<double>(verdict.ratio()));
  const auto* region = std::get_if<WrongRegion>(&verdict.evidence);
  if (region == nullptr) return in_ulps + past_bound;
  return fmt::format("{}{}{} errs {:.3g} times as much as a sound implementation", in_ulps,
                     region->is_past_bound ? past_bound + "; " : "and ",
                     region_words(region->box, test.formula.outputs[verdict.subject].shape), region->times);
}

std::string twin_words(const TestCase& test, const Verdict& verdict, const std::string& observed,
                       const std::string& expected) {
  constexpr std::array kWrongOnes = {"", "the first is", "the second is", "both are"};
  const Twin& twin = test.drawn.twin;
  const auto& [value, blame] = std::get<TwinValue>(verdict.evidence);
  const std::string both =
      fmt::format("returns {}, but {} {}", observed, number_text(value, observed_dtype(test, verdict)),
                  twin.relation == Relation::kForm ? "through " + twin.binding->api
                                                   : std::string(kind_of(twin.relation).words));
  if (blame == TwinValue::Blame::kUnknown) return both;
  return fmt::format("{}, and {} wrong and should be {}", both, kWrongOnes[static_cast<std::size_t>(blame)],
                     expected);
}

// A library's message names the source file by its path on the machine that built it. This keeps only the
// file's name, or nothing where the message was cut inside the path.
std::string without_build_paths(std::string message) {
  constexpr std::ptrdiff_t kFewestSlashes = 3;
  for (std::size_t start = 0; start < message.size();) {
    const std::size_t end = std::min(message.find_first_of(" \"'(:", start), message.size());
    const std::string word = message.substr(start, end - start);
    if (std::ranges::count(word, '/') < kFewestSlashes || word.starts_with("//")) {
      start = end + 1;
    } else if (end == message.size() && word.ends_with("...")) {
      return message.substr(0, start) + "...";
    } else {
      message.erase(start, word.rfind('/') + 1);
    }
  }
  return message;
}

std::string assert_words(const Raised& raised) {
  const std::string message = without_build_paths(raised.message);
  // An appeal to report the bug is left out, unless a sentence about the cause follows it.
  const std::size_t appeal = std::min(message.find(", please report"), message.size());
  const std::size_t next = message.find(". ", appeal);
  return message.substr(0, appeal) + (next == std::string::npos ? "" : message.substr(next));
}

std::string crash_words(const Crashed& crash) {
  return crash.cause +
         (crash.stderr_tail.empty() ? "" : fmt::format(" ({})", without_build_paths(crash.stderr_tail)));
}

// A crash does not show whether the call or its twin died.
std::string twin_call_words(const Twin& twin) {
  if (!twin || twin.relation == Relation::kAfter) return "";
  return ", when it is also computed " + (twin.relation == Relation::kForm
                                              ? "through " + twin.binding->api
                                              : std::string(kind_of(twin.relation).words));
}

std::string element_words(const TestCase& test, const Verdict& verdict) {
  const DType dtype = observed_dtype(test, verdict);
  const std::string observed = number_text(verdict.observed, dtype);
  // Three more digits than a half type holds show how it should have rounded.
  const bool is_shown_whole =
      is_finite(convert(dtype, verdict.expected)) && magnitude(convert(dtype, verdict.expected)) != 0;
  const std::string expected =
      number_text(verdict.expected, is_shown_whole ? (is_narrow(dtype) ? DType::kFloat32 : dtype)
                                                   : expected_dtype(test, verdict));
  if (returns_filler(test, verdict))
    return fmt::format("returns {}, the filler around its inputs, for {}", observed, expected);
  switch (verdict.symptom) {
    case Symptom::kCheck:
      return fmt::format("{}: {} against {} ({})", check_words(test, test.formula.checks[verdict.subject]),
                         observed, expected, size_words(test, verdict));
    case Symptom::kUnwritten:
      return fmt::format("leaves out= unwritten where {} belongs", expected);
    case Symptom::kDisagrees:
      return fmt::format("returns {} where {} returns {}", observed,
                         std::get<PeerValue>(verdict.evidence).target, expected);
    case Symptom::kRelation:
      return twin_words(test, verdict, observed, expected);
    case Symptom::kSmallerPart:
      return fmt::format("returns {} for {}, right by norm but not in its smaller part", observed, expected);
    case Symptom::kZeroSign:
      return fmt::format("returns {} for {}, a zero of the wrong sign", observed, expected);
    case Symptom::kValue:
      return fmt::format("returns {} for {} ({})", observed, expected, size_words(test, verdict));
    default:
      return fmt::format(fmt::runtime(is_finite(convert(dtype, verdict.expected)) ? "returns {} where {} fits"
                                                                                  : "returns {} for {}"),
                         observed, expected);
  }
}

// Whether an argument came from a scalar, or from a choice that is not its simplest.
bool is_notable(const std::string& name, const Choices& choices) {
  return choices.data.contains(name) || std::ranges::any_of(choices.values, [&](const auto& entry) {
           const auto& [key, choice] = entry;
           const bool is_own = key.starts_with(name) &&
                               (key.size() == name.size() ||
                                std::string_view("#.[").find(key[name.size()]) != std::string_view::npos);
           return is_own && choice.value != choice.simplest();
         });
}

// These words use the description's names, so they only cover what the library's call does not show.
std::vector<std::string> argument_words(const TestCase& test, bool is_call_shown) {
  const Case& drawn = test.drawn;
  const Application& step = drawn.steps.front();
  const std::vector<const Statement*> arguments = step.op->arguments();
  std::vector<std::string> words;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const Value& value = step.arguments[i];
    if (is_call_shown && is_in_library_call(test.binding(), arguments[i]->name)) continue;
    if (tensors_within(value).empty() && is_notable(arguments[i]->name, drawn.choices))
      words.push_back(fmt::format("{} = {}", arguments[i]->name, value_text(value)));
  }
  return words;
}

std::string law_words(std::string law) {
  std::ranges::replace(law, '~', '=');
  return law;
}

}  // namespace

DType observed_dtype(const TestCase& test, const Verdict& verdict) {
  if (verdict.symptom != Symptom::kCheck && test.has_known_form())
    return test.formula.outputs[verdict.subject].dtype;
  return verdict.observed.im == 0 && verdict.expected.im == 0 ? DType::kFloat64 : DType::kComplex128;
}

DType expected_dtype(const TestCase& test, const Verdict& verdict) {
  const DType dtype = observed_dtype(test, verdict);
  if (!is_inexact(dtype)) return dtype;
  return kind_of(dtype) == Kind::kComplex ? DType::kComplex128 : DType::kFloat64;
}

bool returns_filler(const TestCase& test, const Verdict& verdict) {
  const bool is_wrong_number = verdict.symptom == Symptom::kValue || verdict.symptom == Symptom::kFinite;
  if (!is_wrong_number) return false;
  const Format& format = format_of(observed_dtype(test, verdict));
  // A small error, or one in a single byte, lands on the filler by chance.
  return identical(verdict.observed, {format.guard}) && format.encoding.bytes > 1 &&
         verdict.error > format.guard / 10;
}

std::optional<Extended> error_in_ulps(const TestCase& test, const Verdict& verdict) {
  if (verdict.symptom != Symptom::kValue || !is_inexact(observed_dtype(test, verdict)) ||
      magnitude(verdict.expected) == 0)
    return std::nullopt;
  const Extended ulps =
      verdict.error / ulp(format_of(observed_dtype(test, verdict)), magnitude(verdict.expected));
  return std::isfinite(static_cast<double>(ulps)) ? std::optional(ulps) : std::nullopt;
}

std::string symptom_text(const TestCase& test, const Verdict& verdict) {
  switch (verdict.symptom) {
    case Symptom::kShape:
    case Symptom::kDType:
      return "returns " + std::get<WrongForm>(verdict.evidence).text;
    case Symptom::kChangedInput:
      return "changes its input " + std::get<BadWrite>(verdict.evidence).operand;
    case Symptom::kStrayWrite:
      return fmt::format("writes outside {}, at element {} of its storage",
                         std::get<BadWrite>(verdict.evidence).operand, verdict.index.front());
    case Symptom::kKilled:
      return (std::get<Crashed>(verdict.evidence).cause == kDeviceLost ? "leaves the GPU with "
                                                                       : "kills the process with ") +
             crash_words(std::get<Crashed>(verdict.evidence)) + twin_call_words(test.drawn.twin);
    case Symptom::kHang:
      return fmt::format("does not return within {:g} s, a limit that --timeout sets",
                         std::get<TimedOut>(verdict.evidence).seconds);
    case Symptom::kAssert:
      return "trips an internal assert: " + assert_words(std::get<Raised>(verdict.evidence));
    case Symptom::kRunsOutOfMemory:
      return "runs " + crash_words(std::get<Crashed>(verdict.evidence));
    case Symptom::kDistribution:
      return fmt::format("draws {:.1f}% of its samples at or below {}, where {:.1f}% belong",
                         static_cast<double>(100 * verdict.observed.re),
                         python_number({std::get<Threshold>(verdict.evidence).value}, DType::kFloat64),
                         static_cast<double>(100 * verdict.expected.re));
    case Symptom::kRaises:
      return "raises " + std::get<Raised>(verdict.evidence).message;
    default:
      break;
  }
  return element_words(test, verdict) + (verdict.relaxation ? ", but " + verdict.relaxation->reason : "");
}

std::vector<std::string> trigger_words(const TestCase& test, bool is_minimal) {
  const Case& drawn = test.drawn;
  std::vector<std::string> words;
  if (test.variation) words.push_back(test.variation->text);
  for (const Derivative& derivative : drawn.derivatives) {
    words.push_back(fmt::format("{} {} by {}", words.empty() ? "in the" : "then its",
                                derivative.mode == Derivative::Mode::kReverse ? "gradient" : "tangent",
                                drawn.inputs[derivative.input].name));
  }
  for (const Binding* follower : drawn.followers) words.push_back("then " + follower->api);
  if (drawn.twin.relation == Relation::kAfter) words.emplace_back("only after a call on other values");
  if (!test.law.empty()) words.push_back("for " + law_words(test.law));
  std::ranges::move(input_words(test), std::back_inserter(words));
  const std::string call = library_call_of(test);
  std::ranges::move(argument_words(test, !call.empty()), std::back_inserter(words));
  for (std::size_t i = 0; i < test.program.operands.size(); ++i) {
    const Operand& operand = test.program.operands[i];
    const LayoutChoice layout = i < drawn.inputs.size() ? drawn.inputs[i].layout : drawn.out_layout;
    if (operand.layout != contiguous_layout(operand.tensor->shape))
      words.push_back(fmt::format("{} is {}", operand.name, name_of(layout.form)));
  }
  if (test.binding().form == CallVariant::kInplace) words.emplace_back("in place");
  if (test.binding().form == CallVariant::kOut && call.empty()) words.emplace_back("with out=");
  if (drawn.elements() > 1 && !(test.variation && test.variation->device_elements > 0))
    words.push_back(
        fmt::format("in {} elements{}", drawn.elements(), is_minimal ? ", the fewest found" : ""));
  if (!call.empty()) words.push_back("from " + call);
  return words;
}

ElementFigures figures_of(const TestCase& test, const Verdict& verdict) {
  const DType dtype = observed_dtype(test, verdict);
  return {verdict.index,
          number_text(verdict.observed, dtype),
          number_text(verdict.expected, expected_dtype(test, verdict)),
          verdict.error,
          verdict.allowed.hard,
          error_in_ulps(test, verdict),
          std::nullopt,
          dtype};
}

}  // namespace ulpfuzz
