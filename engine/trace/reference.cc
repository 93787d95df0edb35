#include "engine/trace/reference.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/base/error.h"
#include "core/program/text.h"
#include "engine/trace/traced_formula.h"

namespace ulpfuzz {
namespace {

// The file name that errors in generated descriptions show.
const std::string kTracedFile = "the traced reference";

std::vector<std::string> tensor_variables(const ArgumentList& list) {
  std::vector<std::string> variables;
  for (const KernelArgument& each : list.arguments) {
    if (each.is_tensor) variables.push_back(each.variable);
  }
  return variables;
}

std::string size_line(const std::string& name, const SizeRange& range) {
  if (range.step == 1) return fmt::format("  arg {}: size({}..{})\n", name, range.low, range.high);
  // The draw counts blocks, so that shrinking and mutating keep to multiples.
  return fmt::format("  draw {0}_: size({1}..{2})\n  arg {0}: {0}_ * {3}\n", name, range.least() / range.step,
                     range.most() / range.step, range.step);
}

std::string drawing_lines(const TracedReference& reference) {
  std::vector<std::string_view> names;
  for (const DType each : reference.dtypes) names.push_back(name_of(each));
  std::string lines = fmt::format("  draw t_: dtype({})\n", fmt::join(names, ", "));
  for (const auto& [name, range] : reference.list.sizes) lines += size_line(name, range);
  for (const KernelArgument& each : reference.list.arguments) {
    if (!each.is_tensor) continue;
    std::vector<std::string> extents;
    for (const Extent& extent : each.shape) extents.push_back(extent.text());
    lines += fmt::format("  arg {}: tensor({}, [{}]{})\n", each.variable,
                         each.dtype ? name_of(*each.dtype) : "t_", fmt::join(extents, ", "),
                         each.bound ? fmt::format(", between(0, {} - 1)", each.bound->text()) : "");
  }
  return lines;
}

// An expression that evaluates to `texts[i]` when the case has the reference's i-th dtype.
std::string by_dtype(const TracedReference& reference, const std::vector<std::string>& texts) {
  const auto drawn = std::ranges::find_if(
      reference.list.arguments, [](const KernelArgument& each) { return each.is_tensor && !each.dtype; });
  std::string text;
  for (std::size_t i = 0; i + 1 < texts.size(); ++i)
    text +=
        fmt::format("{} if dtype({}) == {} else ", texts[i], drawn->variable, name_of(reference.dtypes[i]));
  return text + texts.back();
}

std::string passed_text(const KernelArgument& argument) {
  if (argument.is_tensor) return argument.variable;
  if (argument.count) return argument.is_listed ? '[' + argument.count->text() + ']' : argument.count->text();
  return value_text(argument.literal);
}

std::string sizes_text(const Sizes& sizes) {
  std::string text;
  for (const auto& [name, size] : sizes)
    text += fmt::format("{} {} = {}", text.empty() ? " at" : ",", name, size);
  return text;
}

}  // namespace

std::vector<Probe> TracedReference::probes() const {
  std::vector<Probe> all;
  for (const DType dtype : dtypes) {
    for (const Sizes& each : sizes) all.push_back({dtype, each});
  }
  return all;
}

std::vector<DType> TracedReference::drop_refused(const std::string& api) {
  std::vector<DType> dropped;
  const auto has_failed = [](const RecordedCall& call) { return call.failure.has_value(); };
  for (std::size_t i = dtypes.size(); i-- > 0;) {
    const std::span<const RecordedCall> calls = calls_of(i);
    const auto failed = std::ranges::find_if(calls, has_failed);
    if (failed == calls.end()) continue;
    if (dtypes.size() == 1 || !std::ranges::all_of(calls, has_failed)) {
      throw UserError(fmt::format("the reference {}, on {}{}, {}; give --args and --size that it takes", api,
                                  name_of(dtypes[i]), sizes_text(sizes[failed - calls.begin()]),
                                  ending_text(failed->failure.value())));
    }
    const auto first = recording.calls.begin() + static_cast<std::ptrdiff_t>(i * sizes.size());
    recording.calls.erase(first, first + std::ssize(sizes));
    dropped.push_back(dtypes[i]);
    std::erase(dtypes, dropped.back());
  }
  return dropped;
}

std::vector<std::string> add_traced_op(const std::string& name, const TracedReference& reference,
                                       Catalog& catalog) {
  const std::vector<std::string> tensors = tensor_variables(reference.list);
  std::string parameters = fmt::format("{}", fmt::join(tensors, ", "));
  for (const auto& [size, range] : reference.list.sizes) parameters += ", " + size;
  Recogniser recogniser(reference.recording, catalog);
  std::vector<TracedFormula> formulas;
  std::vector<std::string> calls;
  std::string text;
  for (std::size_t i = 0; i < reference.dtypes.size(); ++i) {
    formulas.push_back(
        traced_formula(reference.calls_of(i), reference.sizes, tensors, recogniser, catalog.dialect()));
    if (formulas[i].dtypes.size() != formulas.front().dtypes.size())
      throw Untraceable("returns more in some dtypes");
    const std::string def = fmt::format("{}_in_{}_", name, name_of(reference.dtypes[i]));
    text += fmt::format("def {}({}, is_loose_) {{\n{}}}\n", def, parameters, formulas[i].body);
    calls.push_back(fmt::format("{}({}, is_loose_)", def, parameters));
  }
  text += fmt::format(
      "def {0}_results_({1}, is_loose_) = {2}\nop {0} {{\n{3}  let results_ = {0}_results_({1}, false)\n",
      name, parameters, by_dtype(reference, calls), drawing_lines(reference));
  const std::size_t count = formulas.front().dtypes.size();
  for (std::size_t output = 0; output < count; ++output) {
    std::vector<std::string> dtypes;
    for (const TracedFormula& each : formulas) dtypes.emplace_back(name_of(each.dtypes[output]));
    text += fmt::format("  out result{0}_: ({1}) = results_[{0}]\n", output, by_dtype(reference, dtypes));
  }
  for (std::size_t output = 0; output < count; ++output) {
    text += fmt::format(
        "  accepted derivative result{0}_ = {1}_results_({2}, true)[{0}] because \"the reference's own steps "
        "find their derivatives so\"\n",
        output, name, parameters);
  }
  try {
    catalog.add_text(text + "}\n", kTracedFile);
  } catch (const UserError& error) {
    throw Untraceable(fmt::format("has steps that no description can hold ({})", error.what()));
  }
  catalog.mark_partial();
  return formulas.front().ops;
}

bool add_modelled_op(const std::string& name, const TracedReference& reference, Catalog& catalog) {
  std::vector<std::string> dtypes;
  Value::List shapes;
  for (std::size_t i = 0; i < reference.dtypes.size(); ++i) {
    const RecordedCall& call = reference.calls_of(i).front();
    dtypes.emplace_back(name_of(dtype_to_return(call.outputs.front().dtype, call)));
  }
  for (const RecordedCall& call : reference.calls_of(0))
    shapes.push_back(list_of(call.outputs.front().shape));
  const std::optional<std::string> shape = fitted_text(shapes, reference.sizes);
  if (!shape) return false;
  std::string lines = fmt::format("  out result_: tensor({}, {})\n", by_dtype(reference, dtypes), *shape);
  // Only the first output is judged, but the number of outputs tells a tuple from a tensor.
  for (std::size_t i = 1; i < reference.recording.calls.front().outputs.size(); ++i)
    lines += fmt::format("  out result{}_: tensor(bool, [])\n", i);
  catalog.add_text(fmt::format("op {} {{\n{}{}}}\n", name, drawing_lines(reference), lines), kTracedFile);
  catalog.mark_partial();
  return true;
}

const Binding& add_binding(const std::string& name, const std::string& api,
                           const std::vector<KernelArgument>& passed, const std::vector<std::string>& written,
                           Catalog& catalog) {
  std::vector<std::string> texts;
  for (const KernelArgument& each : passed)
    texts.push_back((each.keyword.empty() ? "" : each.keyword + '=') + passed_text(each));
  catalog.add_text(
      fmt::format("library {} {{ {}: {}({}) {} {} }}", catalog.dialect().library, name, api,
                  fmt::join(texts, ", "), written.empty() ? "" : "writing", fmt::join(written, ", ")),
      "--args");
  return catalog.bindings().back();
}

std::vector<KernelArgument> as_passed(const ArgumentList& list, const RecordedApi& function) {
  std::vector<KernelArgument> passed = list.arguments;
  if (function.signatures.empty()) return passed;
  const std::vector<RecordedParameter>& parameters = function.signatures.front();
  bool has_keyword = false;
  for (std::size_t i = 0; i < passed.size(); ++i) {
    const auto named = std::ranges::find(parameters, passed[i].name, &RecordedParameter::name);
    const bool is_elsewhere =
        named != parameters.end() &&
        (named->is_named || named != parameters.begin() + static_cast<std::ptrdiff_t>(i));
    has_keyword = has_keyword || is_elsewhere;
    if (has_keyword) passed[i].keyword = passed[i].name;
  }
  return passed;
}

}  // namespace ulpfuzz
