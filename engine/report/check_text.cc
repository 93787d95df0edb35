#include "engine/report/check_text.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/base/error.h"
#include "engine/report/terminal.h"

namespace ulpfuzz {
namespace {

std::string result_of(const DTypeRow& row, const Results& results, const Gate& gate) {
  const auto shows = [&](const Finding& each) {
    return fails_run(each, results, gate.failing) && each.dtypes.contains(row.dtype) &&
           std::ranges::count(each.failing, results.targets[row.target].name) > 0;
  };
  if (std::ranges::any_of(results.findings, shows)) return "fails";
  if (row.cell.valid == 0) return "unsupported";
  if (row.cell.judged == 0) return "not judged";
  const auto is_open = [&](const Unjudged& each) {
    return !gate.allows(each) && (!dtype_named(each.what) || dtype_named(each.what) == row.dtype);
  };
  return std::ranges::any_of(results.unjudged, is_open) ? "incomplete" : "passes";
}

std::string dtype_table(const Results& results, const Gate& gate) {
  std::vector<std::vector<std::string>> rows = {
      {"DTYPE", "TARGET", "RESULT", "CALLS", "JUDGED", "FAILED", "REFUSED", "WORST ERROR OF THE OTHERS"}};
  std::string refusals;
  for (const DTypeRow& row : rows_by_dtype(results, gate)) {
    const Cell& cell = row.cell;
    rows.push_back(
        {std::string(name_of(row.dtype)), fmt::format("#{}", row.target + 1), row.result,
         count_text(cell.calls), count_text(cell.judged), count_text(cell.failed),
         count_text(cell.calls - cell.valid),
         cell.judged == 0 ? "-" : fmt::format("{:.2g} of the bound", static_cast<double>(cell.worst_ratio))});
    if (cell.refusal.empty() || refusals.find(cell.refusal) != std::string::npos) continue;
    refusals += fmt::format("The first {} call that did not return {}\n", name_of(row.dtype), cell.refusal);
  }
  return table_text(rows) + refusals + '\n';
}

}  // namespace

std::vector<DTypeRow> rows_by_dtype(const Results& results, const Gate& gate) {
  std::map<std::pair<DType, std::size_t>, Cell> sums;
  for (const auto& [key, cells] : results.cells) {
    for (std::size_t i = 0; i < cells.size(); ++i) sums[{key.second, i}] += cells[i];
  }
  std::vector<DTypeRow> rows;
  for (const auto& [key, cell] : sums) {
    DTypeRow& row = rows.emplace_back(DTypeRow{key.first, key.second, cell});
    row.result = result_of(row, results, gate);
  }
  return rows;
}

std::string method_text(const KernelResults& kernel) {
  using Method = KernelResults::Method;
  if (kernel.method == Method::kDescription)
    return fmt::format("{} is held to the description of {}.\n", kernel.kernel, kernel.reference);
  if (kernel.method == Method::kTraced) {
    return fmt::format("{} is held to the formula of {}, with a bound derived for its steps: {}.\n",
                       kernel.kernel, kernel.reference,
                       kernel.steps.empty() ? "it only moves elements"
                                            : one_line(fmt::format("{}", fmt::join(kernel.steps, ", "))));
  }
  return fmt::format(
      "{} is held to {} in float64, within what rounding its steps does to it{}.\n", one_line(kernel.kernel),
      one_line(kernel.reference),
      kernel.obstacle.empty() ? "" : ". No bound is derived, because the reference " + kernel.obstacle);
}

std::string check_text(const Results& results, const Gate& gate, const std::string& folder,
                       const std::string& test_file) {
  const KernelResults& kernel = results.kernel.value();
  std::string text = method_text(kernel);
  for (const std::string& note : kernel.notes) text += fmt::format("Note: {}.\n", note);
  text += '\n' + dtype_table(results, gate) + closing_text(results, folder);
  return test_file.empty() ? text
                           : text + fmt::format("A pytest file to commit is {}.\n", one_line(test_file));
}

}  // namespace ulpfuzz
