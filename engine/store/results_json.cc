#include "engine/store/results_json.h"

#include "engine/store/finding_json.h"

namespace ulpfuzz {
namespace {

const std::vector<std::pair<std::string, std::int64_t Tally::*>> kTallyKeys = {
    {"calls", &Tally::calls},
    {"near_misses", &Tally::near_misses},
    {"valid", &Tally::valid},
    {"judged", &Tally::judged},
    {"undecided", &Tally::undecided},
    {"derivatives", &Tally::derivatives},
    {"relations", &Tally::relations},
    {"chains", &Tally::chains},
    {"skipped", &Tally::skipped},
    {"large", &Tally::large},
    {"most_elements", &Tally::most_elements},
    {"blocks", &Tally::blocks},
    {"elements", &Tally::elements}};
// The released formats lack these counts.
const std::vector<std::pair<std::string, std::int64_t Tally::*>> kOptionalTallyKeys = {
    {"programs", &Tally::programs},
    {"not_implemented", &Tally::not_implemented},
    {"not_converted", &Tally::not_converted}};

using Json = OrderedJson;

// An array of counts is stored as an object, with one name for each count.
Json counts_json(const auto& counts, const auto& names) {
  Json json = Json::object();
  for (std::size_t i = 0; i < names.size(); ++i) json[std::string(names[i])] = counts[i];
  return json;
}

template <std::size_t Count>
std::array<std::int64_t, Count> counts_in(const Json& json,
                                          const std::array<std::string_view, Count>& names) {
  std::array<std::int64_t, Count> counts{};
  for (std::size_t i = 0; i < Count; ++i) counts[i] = json.at(std::string(names[i]));
  return counts;
}

// An ordered object copies its values whenever it grows, which matters for tens of thousands of rows.
Json& new_row(Json& rows) {
  constexpr std::size_t kMostKeys = 20;
  Json& row = rows.emplace_back(Json::value_t::object);
  row.get_ref<Json::object_t&>().reserve(kMostKeys);
  return row;
}

void add_apis(Json& json, const Results& results) {
  Json apis = Json::array();
  Json never_valid = Json::array();
  for (const auto& [api, counts] : results.apis) {
    Json& row = new_row(apis);
    row["api"] = api;
    row["reference"] = counts.has_reference;
    to_json(row, counts);
    to_json(row, counts.tally);
    if (counts.tally.valid == 0) never_valid.push_back({{"api", api}, {"reason", counts.refusal}});
  }
  json["apis"] = std::move(apis);
  json["never_valid"] = std::move(never_valid);
}

Json matrix_json(const Results& results) {
  Json rows = Json::array();
  for (const auto& [key, cells] : results.cells) {
    for (std::size_t i = 0; i < cells.size(); ++i) {
      if (cells[i].calls == 0) continue;
      Json& row = new_row(rows);
      row["op"] = key.first;
      row["dtype"] = key.second;
      row["target"] = i;
      add_cell(row, cells[i]);
    }
  }
  return rows;
}

void read_matrix(const Json& rows, Results& results) {
  for (const Json& row : rows) {
    std::vector<Cell>& cells = results.cells[{row.at("op"), row.at("dtype")}];
    cells.resize(results.targets.size());
    Cell& cell = row.get_to(cells.at(row.at("target")));
    cell.worst_ratio = real_at(row, "worst_ratio");
    cell.refusal = text_at(row, "refusal");
  }
}

void read_differences(const Json& json, Results& results) {
  results.differences = {counts_in(json.at("cases"), kContrastNames),
                         counts_in(json.at("script_calls"), kContrastNames), json.at("changes"),
                         json.at("apis_come"), json.at("apis_gone")};
  results.targets.at(0).side = Side::kOld;
  results.targets.at(1).side = Side::kNew;
}

void read_findings(const Json& report, Results& results) {
  const std::map<std::string, double> found_at = report.at("found_at");
  for (const Json& each : report.at("findings")) {
    Finding& finding = results.findings.emplace_back(finding_in(each));
    if (found_at.contains(finding.id)) finding.found_at = found_at.at(finding.id);
    if (std::ranges::count(results.targets, finding.failing.front(), &TargetInfo::name) == 0)
      throw SpecError("a finding fails on none of its targets");
  }
}

}  // namespace

void to_json(OrderedJson& json, const Tally& tally) {
  for (const auto& [key, count] : kTallyKeys) json[key] = tally.*count;
  for (const auto& [key, count] : kOptionalTallyKeys) json[key] = tally.*count;
}

void from_json(const OrderedJson& json, Tally& tally) {
  for (const auto& [key, count] : kTallyKeys) tally.*count = json.at(key).get<std::int64_t>();
  for (const auto& [key, count] : kOptionalTallyKeys) tally.*count = json.value(key, std::int64_t{0});
}

void add_cell(Json& row, const Cell& cell) {
  to_json(row, cell);
  row["worst_ratio"] = finite_or_null(cell.worst_ratio);
  row["refusal"] = text_or_null(cell.refusal);
}

Json results_json(const Results& results) {
  Json json = {{"unjudged", results.unjudged},
               {"seed", results.seed},
               {"interrupted", results.was_interrupted},
               {"large_memory", results.large_memory},
               {"shards", results.shards},
               {"targets", results.targets},
               {"totals", {{"seconds", results.seconds}, {"unconfirmed", results.unconfirmed}}},
               {"coverage", results.coverage}};
  for (std::size_t i = 0; i < results.targets.size(); ++i)
    json["targets"][i]["devices"] = results.targets[i].device_count;
  to_json(json["totals"], results.totals);
  json["coverage"]["corpus"] = results.coverage.summary.corpus;
  json["coverage"]["features"] = counts_json(results.coverage.summary.features, kDomainNames);
  if (const std::optional<Differences>& differences = results.differences) {
    json["diff"] = {{"cases", counts_json(differences->of_campaign, kContrastNames)},
                    {"script_calls", counts_json(differences->of_script, kContrastNames)},
                    {"changes", differences->changes},
                    {"apis_come", differences->come},
                    {"apis_gone", differences->gone}};
  }
  add_apis(json, results);
  json["matrix"] = matrix_json(results);
  return json;
}

Results results_in(Json& json) {
  const auto part = [&](const char* key) -> const Json& { return sanitised(json.at(key), key); };
  const Json& totals = part("totals");
  const Json& coverage = part("coverage");
  Results results{.seed = json.at("seed"),
                  .seconds = totals.at("seconds"),
                  .totals = totals,
                  .unconfirmed = totals.at("unconfirmed"),
                  .was_interrupted = part("interrupted"),
                  .coverage = coverage,
                  .large_memory = part("large_memory"),
                  .unjudged = part("unjudged"),
                  .shards = part("shards")};
  results.coverage.summary = {counts_in(coverage.at("features"), kDomainNames), coverage.at("corpus")};
  for (const Json& each : part("targets"))
    each.get_to(results.targets.emplace_back()).device_count = each.at("devices");
  for (const Json& row : part("apis")) {
    ApiTally& counts = row.get_to(results.apis[row.at("api")]);
    counts.has_reference = row.at("reference");
    row.get_to(counts.tally);
  }
  for (const Json& row : part("never_valid")) row.at("reason").get_to(results.apis[row.at("api")].refusal);
  read_matrix(part("matrix"), results);
  if (json.contains("diff")) read_differences(part("diff"), results);
  if (json.contains("findings")) read_findings(json, results);
  return results;
}

}  // namespace ulpfuzz
