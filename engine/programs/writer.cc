#include "engine/programs/writer.h"

#include <fmt/format.h>

#include <boost/algorithm/string.hpp>

#include "core/program/text.h"
#include "engine/triage/reproducer.h"

namespace ulpfuzz::programs {
namespace {

std::string indented(const std::vector<std::string>& lines) {
  std::string text;
  for (const std::string& line : lines) text += "    " + boost::replace_all_copy(line, "\n", "\n    ") + '\n';
  return text;
}

std::string names_of(const std::vector<Variable>& variables) {
  std::vector<std::string> names;
  std::ranges::transform(variables, std::back_inserter(names), name_of_variable);
  return fmt::format("{}", fmt::join(names, ", "));
}

std::string tuple_of(const std::vector<Variable>& variables) {
  return variables.size() > 1 ? names_of(variables)
                              : fmt::format("({}{})", names_of(variables), variables.empty() ? "" : ",");
}

// A reader meets x0, x1 and so on outside the function, and t0, t1 and so on inside it.
std::string with_readable_names(const Listing& listing, std::string_view text) {
  std::map<Variable, std::string> names;
  int outside = 0;
  int inside = 0;
  for (const Variable each : listing.parameters()) names[each] = fmt::format("x{}", outside++);
  for (const std::size_t i : listing.steps()) {
    if (listing.lines[i].sets) names[*listing.lines[i].sets] = fmt::format("t{}", inside++);
  }
  return renamed(text, [&](Variable each) {
    return names.contains(each) ? names[each] : names[each] = fmt::format("x{}", outside++);
  });
}

// Turns a place such as "result[0]" or "args[1]" into the expression for it on one side.
std::string place_on(std::string_view side, const std::string& place) {
  constexpr std::string_view kResult = "result";
  return std::string(side) + (place.starts_with(kResult) ? place.substr(kResult.size()) : "_" + place);
}

}  // namespace

std::vector<std::string> Writer::preparation(const Listing& listing, const Call& call) const {
  std::vector<std::string> lines;
  for (const Source& source : listing.sources) {
    const std::string name = name_of_variable(source.variable);
    const auto tensor = std::make_shared<const Tensor>(values_of(source, call));
    if (source.role == Source::Role::kScalar) {
      lines.push_back(fmt::format("{} = {}", name, python_number(tensor->at(0), source.dtype)));
      continue;
    }
    const Program holder{{{name, tensor, contiguous_layout(tensor->shape)}}};
    std::ranges::move(emitter_.operand(holder, 0, 0), std::back_inserter(lines));
    const std::string asking = rules_.spell("needs-gradient", {{"x", name}});
    if (source.needs_gradient && listing.takes_gradients && !asking.empty()) lines.push_back(asking);
  }
  for (const Line& line : listing.lines) {
    if (!line.is_inside) lines.push_back(line.text);
  }
  lines.insert(lines.end(), call.changes.begin(), call.changes.end());
  return lines;
}

std::vector<std::string> Writer::body(const Listing& listing) const {
  std::vector<std::string> lines;
  for (const std::size_t i : listing.steps()) lines.push_back(listing.lines[i].text);
  if (listing.context.empty() || lines.empty()) return lines;
  return {fmt::format("with {}:\n{}", listing.context, boost::trim_right_copy(indented(lines)))};
}

std::string Writer::flat(const Listing& listing, const Call& call) const {
  return fmt::format("{}\n{}\n", fmt::join(preparation(listing, call), "\n"), fmt::join(body(listing), "\n"));
}

std::string Writer::definitions(const Listing& listing, const Stage& stage) const {
  std::string text = fmt::format("def f({}):\n{}    return {}\n\n\n", names_of(listing.parameters()),
                                 indented(body(listing)), tuple_of(listing.results));
  for (std::size_t i = 0; i < listing.calls.size(); ++i)
    text += fmt::format("def arguments{}():\n{}    return {}\n\n\n",
                        listing.calls.size() > 1 ? std::to_string(i + 1) : "",
                        indented(preparation(listing, listing.calls[i])), tuple_of(listing.parameters()));
  const std::string compiled = filled_template(stage.compiler, {{"f", "f"}, {"options", listing.options}});
  if (!listing.takes_gradients) return text + fmt::format("plain = f\ncompiled = {}\n", compiled);
  return text + fmt::format("plain = with_gradients(f)\ncompiled = with_gradients({})\n", compiled);
}

std::string Writer::module(const Listing& listing, const Stage& stage) const {
  std::vector<std::string> calls;
  for (std::size_t i = 0; i < listing.calls.size(); ++i)
    calls.push_back(listing.calls.size() > 1 ? fmt::format("arguments{}", i + 1) : "arguments");
  // A compiler may order its symbols by the names of the arguments, so these are the reproducer's.
  return with_readable_names(
      listing, fmt::format("{}calls = [{}]\n", definitions(listing, stage), fmt::join(calls, ", ")));
}

std::string Writer::summary(const Listing& listing) const {
  std::string text = fmt::format("def f({}): {}; return {}", names_of(listing.parameters()),
                                 fmt::join(body(listing), "; "), tuple_of(listing.results));
  text = boost::replace_all_copy(boost::replace_all_copy(text, "    ", ""), "\n", "; ");
  for (const Source& each : listing.sources) {
    if (each.role != Source::Role::kScalar)
      text += fmt::format("; {}: {}[{}]", name_of_variable(each.variable), name_of(each.dtype),
                          fmt::join(values_of(each, listing.calls.back()).shape, ", "));
  }
  return with_readable_names(listing, boost::replace_all_copy(text, ":; ", ": "));
}

std::string Writer::assertion(const CompiledVerdict& verdict) const {
  std::string actual = place_on("actual", verdict.place);
  std::string expected = place_on("expected", verdict.place);
  const auto same = [&](std::string_view form) {
    return fmt::format("assert {0}{2} == {1}{2}, ({0}{2}, {1}{2})", actual, expected, form);
  };
  if (verdict.symptom == Symptom::kDType) return same(".dtype");
  if (verdict.symptom == Symptom::kShape) return same(".shape");
  if (verdict.symptom == Symptom::kState)
    return verdict.text.ends_with("from the gradient")
               ? same(".requires_grad")
               : fmt::format("assert repr({0}) == repr({1}), ({0}, {1})", actual, expected);
  if (verdict.symptom == Symptom::kAliasing) {
    const auto shares = [&](std::string_view side) {
      return rules_.spell("shares-memory",
                          {{"a", place_on(side, verdict.place)}, {"b", place_on(side, verdict.other_place)}});
    };
    return fmt::format("is_shared = {}\nshould_be_shared = {}\nassert is_shared == should_be_shared",
                       shares("actual"), shares("expected"));
  }
  const CompiledElement& element = verdict.element.value();
  const std::string index = element.index.empty() ? "" : fmt::format("[{}]", fmt::join(element.index, ", "));
  // A region can fail although each of its elements is inside its allowance.
  const Extended gap =
      magnitude({element.observed.re - element.eager.re, element.observed.im - element.eager.im});
  const Extended tolerance = std::isfinite(gap) ? std::min(element.allowed, gap / 2) : element.allowed;
  return rules_.spell(
      "assert-close",
      {{"actual", actual + index},
       {"expected", expected + index},
       {"tolerance", fmt::format("{:.2g}", static_cast<double>(std::min(tolerance, 1e300L)))}});
}

std::string Writer::reproducer(const Listing& listing, const Stage& stage,
                               const CompiledVerdict& verdict) const {
  std::string script = definitions(listing, stage);
  // A library may compile the parts of a function unless it is told not to.
  if (const std::string uncompiled = rules_.spell("uncompiled", {{"f", "plain"}}); !uncompiled.empty())
    script += fmt::format("plain = {}\n", uncompiled);
  for (std::size_t i = 1; i < listing.calls.size(); ++i)
    script += fmt::format("compiled(*arguments{}())\n", i);
  const std::string last =
      listing.calls.size() > 1 ? fmt::format("arguments{}()", listing.calls.size()) : "arguments()";
  script += fmt::format(
      "expected_args, actual_args = {0}, {0}\nexpected = plain(*expected_args)\nactual = "
      "compiled(*actual_args)\n",
      last);
  if (verdict.site.empty()) script += assertion(verdict) + '\n';
  return standalone_script(with_readable_names(listing, script), target_, dialect_);
}

}  // namespace ulpfuzz::programs
