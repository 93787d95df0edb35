#include "engine/cli/kernel_options.h"

#include <fmt/format.h>

#include "core/base/error.h"
#include "engine/report/check_text.h"
#include "engine/report/terminal.h"

namespace ulpfuzz {
namespace {

void require_tensor(const ArgumentList& list, const std::string& name, std::string_view option) {
  std::vector<std::string> names;
  for (const KernelArgument& each : list.arguments) {
    if (each.is_tensor) names.push_back(each.name);
  }
  if (std::ranges::count(names, name) == 0)
    throw UserError(fmt::format("{}: the kernel has no tensor '{}'; {}", option, one_line(name, 40),
                                suggestion(name, names)));
}

}  // namespace

void add_folders(const KernelOptions& options, TargetRequest& request) {
  for (const std::string& each : options.folders)
    request.folders.push_back(std::filesystem::absolute(each.empty() ? "." : each));
}

trials::Subject trial_subject(const Callable& kernel, const Callable& reference, const KernelOptions& options,
                              const std::vector<DType>& dtypes,
                              const std::optional<ArgumentList>& arguments) {
  trials::Subject subject{.kernel = kernel,
                          .reference = reference,
                          .arguments = arguments,
                          .ranges = options.ranges,
                          .written = options.written,
                          .constant = options.constant,
                          .has_gradients = options.has_gradients};
  if (!arguments) {
    if (std::ranges::any_of(options.ranges, [](const NamedRange& each) { return each.name.has_value(); }))
      throw UserError(
          "--range: a problem's draws have no names; give one range for all of them, or use --args");
    const auto is_unusual = [](DType each) { return kind_of(each) != Kind::kReal || is_quantized(each); };
    if (std::ranges::any_of(dtypes, is_unusual))
      throw UserError("--dtype: a problem runs in float16, bfloat16, float32 or float64; give one of those");
    subject.size_ranges = options.sizes;
    subject.dtypes = {dtypes.begin(), dtypes.end()};
    if (dtypes.empty()) subject.dtypes = {std::nullopt};
    return subject;
  }
  for (const NamedRange& each : options.ranges) {
    if (each.name) require_tensor(*arguments, *each.name, "--range");
  }
  for (const std::string& each : options.written) require_tensor(*arguments, each, "--writes");
  for (const std::string& each : options.constant) require_tensor(*arguments, each, "--no-grad");
  std::vector<DType> own = arguments->dtypes;
  if (own.empty())
    own = {std::ranges::find_if(arguments->arguments, &KernelArgument::is_tensor)->dtype.value()};
  for (const DType each : own) {
    if (dtypes.empty() || std::ranges::count(dtypes, each) > 0) subject.dtypes.emplace_back(each);
  }
  if (subject.dtypes.empty())
    throw UserError(
        "--dtype leaves none of the dtypes in --args; give the choice there, as in 'x: float32|float64[N]'");
  return subject;
}

std::int64_t trial_limit(bool limits_elements, std::int64_t max_elements) {
  // A layer's weights, its steps and its results come to several times its largest input.
  constexpr std::int64_t kCostOfElement = 8;
  return limits_elements ? kCostOfElement * max_elements : trials::kUsualCost;
}

void add_kernel_gaps(Results& results, const KernelGapRules& rules) {
  const std::vector<DTypeRow> rows = rows_by_dtype(results, rules.gate);
  Cell all;
  for (const DTypeRow& row : rows) all += row.cell;
  // The kernel must still take most of them.
  const auto lacking = std::ranges::count(rows, 0, [](const DTypeRow& row) { return row.cell.valid; });
  const bool may_lack_dtype = rules.may_lack_dtype && 2 * lacking < std::ssize(rows);
  for (const DTypeRow& row : rows) {
    const Cell& cell = row.cell;
    const std::int64_t answered =
        rules.wants_values && !rules.decided.contains(row.dtype) ? cell.judged : cell.valid;
    if (all.valid == 0 || 2 * answered >= cell.calls || (cell.valid == 0 && may_lack_dtype)) continue;
    const std::string where = results.targets.size() > 1 ? fmt::format(" on target #{}", row.target + 1) : "";
    results.add_gap({std::string(name_of(row.dtype)),
                     2 * cell.valid < cell.calls
                         ? fmt::format("the kernel refused {} of its calls{}; state its limits with --dtype, "
                                       "--size or --contiguous",
                                       share_text(cell.calls - cell.valid, cell.calls), where)
                         : fmt::format("only {} of its calls{} were judged; narrow the values with --range",
                                       share_text(answered, cell.calls), where),
                     cell.calls - answered});
  }
  if (rules.has_gradients && results.totals.derivatives == 0)
    results.add_gap({"gradient",
                     "no gradient was judged; give the kernel a backward pass, as a torch.autograd.Function "
                     "does, or leave --grad out"});
}

void add_stopped_gap(Results& results, const trials::TrialResults& tried, const Gate& gate) {
  if (tried.has_stopped && outcome_of(results, gate) != RunOutcome::kFail)
    results.add_gap({"trials", "they ended at a finding that does not fail the run"});
}

}  // namespace ulpfuzz
