#include "engine/report/api_list.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "engine/report/terminal.h"
#include "engine/store/json_text.h"

namespace ulpfuzz {
namespace {

bool has_reference(const ApiRow& row) { return row.op != nullptr && row.op->has_reference(); }

std::vector<std::string_view> oracles_for(bool has_reference, bool repeats, bool has_derivatives) {
  using enum OracleName;
  std::vector<std::string_view> names = {name_of(kCrash), name_of(kMemory)};
  if (has_reference) names.push_back(name_of(kReference));
  if (repeats) names.insert(names.end(), {name_of(kDifferential), name_of(kMetamorphic)});
  if (has_derivatives) names.push_back(name_of(kGradient));
  return names;
}

std::string strictness_of(const Op* op) {
  using Form = Statement::Form;
  std::vector<std::string_view> ways;
  for (const auto& [form, words] : {std::pair{Form::kOut, "formula"},
                                    {Form::kCheck, "checks"},
                                    {Form::kDistribution, "distribution"},
                                    {Form::kAccepted, "a looser formula is only suspect"}}) {
    if (op != nullptr && op->has_line(form)) ways.emplace_back(words);
  }
  return ways.empty() ? "-" : fmt::format("{}", fmt::join(ways, ", "));
}

}  // namespace

std::vector<ApiRow> api_rows(const std::vector<const Binding*>& described,
                             const std::vector<Surveyed>& surveyed, const Dialect& dialect) {
  std::vector<ApiRow> rows;
  std::set<std::pair<std::string, const Op*>> seen;
  for (const Binding* binding : described) {
    const Op& op = *binding->op;
    if (!seen.emplace(binding->api, &op).second) continue;
    const bool repeats = std::ranges::count(op.body, "arbitrary", &Statement::text) == 0;
    const bool has_derivatives = binding->rule->has_derivatives && op.is_differentiable();
    rows.push_back({binding->api, &op, "description",
                    oracles_for(op.has_reference() || op.is_random(), repeats, has_derivatives)});
  }
  for (const Surveyed& each : surveyed) {
    const auto next = seen.lower_bound({each.api, nullptr});
    if (next != seen.end() && next->first == each.api) continue;
    rows.push_back({each.api, nullptr, each.source(),
                    oracles_for(false, !is_listed(each.api, "arbitrary", dialect), false)});
  }
  std::ranges::stable_sort(rows, {}, &ApiRow::api);
  return rows;
}

std::string apis_json(const std::vector<ApiRow>& rows) {
  OrderedJson all = OrderedJson::array();
  for (const ApiRow& row : rows) {
    if (!all.empty() && all.back()["api"] == row.api) continue;
    all.push_back({{"api", row.api},
                   {"op", row.op == nullptr ? OrderedJson() : OrderedJson(row.op->name)},
                   {"reference", has_reference(row)},
                   {"source", row.source},
                   {"oracles", row.oracles}});
  }
  return json_text(all, 2) + '\n';
}

std::string apis_text(const std::vector<ApiRow>& rows) {
  std::vector<std::vector<std::string>> table = {{"API", "OP", "FROM", "ORACLES", "REFERENCE"}};
  std::set<std::string> apis;
  std::set<std::string> referenced_apis;
  std::set<const Op*> referenced_ops;
  for (const ApiRow& row : rows) {
    table.push_back({row.api, row.op == nullptr ? "-" : row.op->name, std::string(row.source),
                     fmt::format("{}", fmt::join(row.oracles, ",")), strictness_of(row.op)});
    apis.insert(row.api);
    if (!has_reference(row)) continue;
    referenced_apis.insert(row.api);
    referenced_ops.insert(row.op);
  }
  return fmt::format("{}\nAPIs: {}. With a reference: {} APIs, as {} ops.\n", table_text(table), apis.size(),
                     referenced_apis.size(), referenced_ops.size());
}

}  // namespace ulpfuzz
