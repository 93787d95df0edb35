#include "engine/app/kernel_gaps.h"

#include <fmt/format.h>

#include "engine/report/check_text.h"
#include "engine/report/terminal.h"

namespace ulpfuzz {

void add_kernel_gaps(Report& report, const Options& options) {
  const std::vector<DTypeRow> rows = rows_by_dtype(report, options.gate);
  Cell all;
  for (const DTypeRow& row : rows) all += row.cell;
  // A kernel need not take every dtype of the default choice, as long as it takes most.
  const auto lacking = std::ranges::count(rows, 0, [](const DTypeRow& row) { return row.cell.valid; });
  const bool may_lack_dtype =
      !options.given.contains("dtype") && options.kernel.arguments.empty() && 2 * lacking < std::ssize(rows);
  for (const DTypeRow& row : rows) {
    const Cell& cell = row.cell;
    const std::int64_t answered = options.wants_values() ? cell.judged : cell.valid;
    if (all.valid == 0 || 2 * answered >= cell.calls || (cell.valid == 0 && may_lack_dtype)) continue;
    const std::string where = report.targets.size() > 1 ? fmt::format(" on target #{}", row.target + 1) : "";
    report.add_gap({std::string(name_of(row.dtype)),
                    2 * cell.valid < cell.calls
                        ? fmt::format("the kernel refused {} of its calls{}; state its limits with --dtype, "
                                      "--size or --contiguous",
                                      share_text(cell.calls - cell.valid, cell.calls), where)
                        : fmt::format("only {} of its calls{} were judged; narrow the values with --range",
                                      share_text(answered, cell.calls), where),
                    cell.calls - answered});
  }
  if (options.kernel.has_gradients && report.totals.by_plan[static_cast<std::size_t>(Plan::kDerivative)] == 0)
    report.add_gap({"gradient",
                    "no gradient was judged; give the kernel a backward pass, as a torch.autograd.Function "
                    "does, and floats of one dtype, or leave --grad out"});
}

}  // namespace ulpfuzz
