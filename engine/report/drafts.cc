#include "engine/report/drafts.h"

#include <fmt/format.h>

#include <cmath>
#include <sstream>

#include "backends/target.h"
#include "core/base/error.h"
#include "core/program/text.h"
#include "engine/triage/extent.h"
#include "engine/triage/reproducer.h"

namespace ulpfuzz {
namespace {

// A GitHub issue holds at most 65,536 characters.
constexpr std::size_t kLongestPasted = 50'000;
constexpr std::string_view kInPlaceOfFolder =
    "sys.path.insert(0, \".\")  # Where the module under test is.\n";
// Another seed finds a somewhat larger error of the same bug.
constexpr double kCeilingRoom = 4;
// A larger absolute error grows with the values, and so differs too much from one seed to the next.
constexpr Extended kLargestAbsolute = 0.01;

// Returns a run of backticks that is longer than any in the text, so that the text cannot end its own quote.
std::string fence_for(std::string_view text, std::size_t shortest) {
  std::string fence(shortest, '`');
  while (text.find(fence) != std::string_view::npos) fence += '`';
  return fence;
}

std::string code_block(std::string_view text, std::string_view language) {
  return fmt::format("{0}{1}\n{2}{3}{0}\n", fence_for(text, 3), language, text,
                     text.ends_with('\n') ? "" : "\n");
}

std::string code_span(std::string_view text) {
  const std::string line = one_line(text, 600);
  const std::string fence = fence_for(line, 1);
  return fmt::format("{0}{1}{2}{1}{0}", fence, fence.size() > 1 ? " " : "", line);
}

std::vector<TargetInfo> targets_named(const std::vector<std::string>& names,
                                      std::vector<TargetInfo> targets) {
  std::erase_if(targets, [&](const TargetInfo& each) { return std::ranges::count(names, each.name) == 0; });
  return targets;
}

std::vector<std::string> dtype_names(const Finding& finding) {
  std::vector<std::string> names;
  for (const DType dtype : finding.dtypes) names.emplace_back(name_of(dtype));
  return names;
}

std::string where_text(const std::vector<TargetInfo>& targets) {
  std::vector<std::string> parts;
  for (const TargetInfo& each : targets) {
    parts.push_back(code_span(fmt::format("{} {} on {}{}{}", each.library, each.version,
                                          each.hardware.empty() ? each.device : each.hardware,
                                          each.modes.empty() ? "" : ", ", fmt::join(each.modes, ", "))));
  }
  return fmt::format("{}", fmt::join(parts, ", "));
}

// Returns the reproducer without its header or its module folders, which are paths on the reporter's machine.
std::string snippet_of(const Finding& finding) {
  if (finding.reproducer.empty())
    throw UserError(fmt::format("findings/{}.py is missing; copy the whole folder", finding.id));
  std::istringstream lines(finding.reproducer);
  std::string snippet;
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with(kFolderLine)) {
      if (!snippet.ends_with(kInPlaceOfFolder)) snippet += kInPlaceOfFolder;
      continue;
    }
    if (!snippet.empty() || !line.starts_with('#')) snippet += line + '\n';
  }
  return snippet;
}

std::string closeness_text(const Finding& finding, const Dialect& dialect) {
  const auto function = dialect.close_enough.find("function");
  const auto limits = dialect.close_enough.find(std::string(name_of(finding.element->dtype)));
  const ElementFigures& element = *finding.element;
  char* end = nullptr;
  const double expected = std::strtod(element.expected.c_str(), &end);
  if (function == dialect.close_enough.end() || *end != '\0') return "";
  const double allowed =
      limits == dialect.close_enough.end()
          ? 0
          : std::stod(limits->second.at(0)) * std::fabs(expected) + std::stod(limits->second.at(1));
  return fmt::format("- With its default tolerances, {} {}.\n", code_span(function->second.at(0)),
                     element.error <= allowed ? "accepts this result" : "also fails");
}

std::string figures_text(const Finding& finding, const Dialect& dialect) {
  if (!finding.element) return "";
  const ElementFigures& element = *finding.element;
  const bool is_from_formula =
      finding.oracle == OracleName::kReference || finding.oracle == OracleName::kGradient;
  std::string text = fmt::format("- Observed: {}\n- Expected: {}{}\n", code_span(element.observed),
                                 code_span(element.expected),
                                 is_from_formula ? ", from the defining formula in higher precision" : "");
  if (element.ulps) text += fmt::format("- Error: {:.3g} ULP\n", static_cast<double>(*element.ulps));
  if (std::isfinite(element.error) && std::isfinite(element.bound))
    text += fmt::format(
        "- A sound implementation in this precision errs by at most {:.3g} here; this errs by {:.3g}.\n",
        static_cast<double>(element.bound), static_cast<double>(element.error));
  return text + closeness_text(finding, dialect);
}

std::string advice_for(Rank rank) {
  if (rank == Rank::kEdge)
    return " It needs extreme or non-finite values, which maintainers treat as an edge case.";
  if (rank == Rank::kMisuse)
    return " The call is invalid or not known to be valid, and missing checks are often closed as "
           "duplicates.";
  return rank == Rank::kSuspect ? " It is only suspect: nothing proves that the library is wrong." : "";
}

std::string toml_list(const auto& words) {
  std::vector<std::string> items;
  for (const std::string& each : words) items.push_back(ulpfuzz::quoted(each));
  return fmt::format("[{}]", fmt::join(items, ", "));
}

// Returns a limit with room to spare, rounded up to one digit.
double limit_for(Extended error) {
  const double roomy = kCeilingRoom * static_cast<double>(error);
  const double unit = std::pow(10, std::floor(std::log10(roomy)));
  return std::isfinite(roomy) ? unit * std::ceil(roomy / unit) : roomy;
}

// Returns the facts about the arguments that the trigger names, since shrinking could not remove those.
std::vector<std::string> needed_arguments(const Finding& finding) {
  std::vector<std::string> needed;
  for (const std::string& fact : finding.arguments) {
    const std::string start = fact.substr(0, fact.find(' ')) + " = ";
    if (std::ranges::any_of(finding.trigger,
                            [&](const std::string& each) { return each.starts_with(start); }))
      needed.push_back(fact);
  }
  return needed;
}

// Where a ceiling would admit any result, the entry is narrowed in another way.
std::string limits_text(const Finding& finding, DType dtype) {
  const ErrorSize size =
      may_be_misplaced_write(finding) ? ErrorSize{kInfinity, kInfinity} : error_in(finding, dtype);
  const double ceiling = limit_for(std::max<Extended>(size.ulps, 1));
  const std::string text = fmt::format("ceiling = {:g}\n", ceiling);
  if (!is_total_loss(ceiling, dtype) || may_be_misplaced_write(finding)) return text;
  if (size.absolute < kLargestAbsolute)
    return text +
           fmt::format("absolute = {:g}\n", limit_for(std::max(size.absolute, ulp(format_of(dtype), 1))));
  const std::vector<std::string> needed = needed_arguments(finding);
  return needed.empty() ? text : text + fmt::format("arguments = {}\n", toml_list(needed));
}

}  // namespace

std::string issue_draft(const Finding& finding, const std::vector<TargetInfo>& targets,
                        const Dialect& dialect) {
  const std::string api = finding.apis.empty() ? "A script" : code_span(*finding.apis.begin());
  const std::string snippet = snippet_of(finding);
  std::string text = fmt::format(
      "<!-- A draft: nothing has been filed. Run the snippet, search for duplicates, and put it in your own "
      "words.{}{} -->\n\n",
      advice_for(finding.rank),
      finding.sources.empty()
          ? ""
          : " It may hold your script's own tensor values, so check that you may publish them.");
  text +=
      fmt::format("# {} in {}: {}\n\n", api, code_span(name_of(finding.dtype)), code_span(finding.behaviour));
  text += fmt::format("## What happens\n\n{}\n{}\n", code_block(one_line(finding.summary(), 1000), "text"),
                      figures_text(finding, dialect));
  text += "## To reproduce\n\n" +
          (snippet.size() > kLongestPasted
               ? fmt::format("The script is too long to paste; attach {}.\n", code_span(finding.id + ".py"))
               : code_block(snippet, "python"));
  text += fmt::format("\n## Versions\n\n- Fails: {}\n", where_text(targets_named(finding.failing, targets)));
  if (!finding.passing.empty())
    text += fmt::format("- Passes: {}\n", where_text(targets_named(finding.passing, targets)));
  if (finding.apis.size() > 1)
    text += fmt::format("- APIs: {}\n", code_span(fmt::format("{}", fmt::join(finding.apis, ", "))));
  if (finding.dtypes.size() > 1)
    text +=
        fmt::format("- Dtypes: {}\n", code_span(fmt::format("{}", fmt::join(dtype_names(finding), ", "))));
  for (const std::string& kernel : finding.trace.kernels)
    text += fmt::format("- Kernel: {}\n", code_span(kernel));
  if (!finding.trace.stack.empty())
    text += "\n## Native stack\n\n" +
            code_block(fmt::format("{}\n", fmt::join(finding.trace.stack, "\n")), "text");
  return text + "\nFound with ulpfuzz, a fuzzer.\n";
}

std::string known_entries(const Finding& finding, const std::vector<TargetInfo>& targets) {
  std::map<std::string, std::set<std::vector<int>>> releases;
  for (const TargetInfo& each : targets_named(finding.failing, targets)) {
    const std::string modes = each.modes.empty() ? "" : fmt::format("modes = {}\n", toml_list(each.modes));
    releases[fmt::format("library = {}\ndevice = {}\n{}", ulpfuzz::quoted(each.library),
                         ulpfuzz::quoted(each.device), modes)]
        .insert(release_of(each.version));
  }
  std::map<std::string, std::vector<std::string>> dtypes_by_limits;
  for (const DType dtype : finding.dtypes)
    dtypes_by_limits[limits_text(finding, dtype)].emplace_back(name_of(dtype));
  std::set<std::string> when = finding.conditions;
  when.erase(kPassedBefore);
  const auto number = [](const std::vector<int>& release) {
    return release.empty() ? "0" : fmt::format("{}", fmt::join(release, "."));
  };
  std::string text;
  for (const auto& [place, seen] : releases) {
    // Later versions are assumed to have the bug too, unless one was seen to pass.
    std::string versions = ">=" + number(*seen.begin());
    for (const TargetInfo& each : targets_named(finding.passing, targets)) {
      if (release_of(each.version) > *seen.rbegin() &&
          place.find(ulpfuzz::quoted(each.device)) != std::string::npos)
        versions += ", <" + number(release_of(each.version));
    }
    for (const auto& [limits, dtypes] : dtypes_by_limits) {
      text += fmt::format(
          "\n[[known]]\nop = {}\noracle = {}\nkind = {}\ndtypes = {}\nwhen = {}\n{}versions = {}\n{}{}"
          "reason = {}\nlink = \"\"\n",
          ulpfuzz::quoted(finding.signature.op), ulpfuzz::quoted(name_of(finding.oracle)),
          ulpfuzz::quoted(name_of(finding.symptom)), toml_list(dtypes), toml_list(when), place,
          ulpfuzz::quoted(versions), limits, is_regression(finding, targets) ? "regression = true\n" : "",
          ulpfuzz::quoted(one_line(finding.id + ": " + finding.summary(), 300)));
    }
  }
  return text;
}

}  // namespace ulpfuzz
