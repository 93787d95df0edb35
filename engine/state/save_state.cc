#include <fmt/format.h>
#include <xxhash.h>

#include <cfloat>

#include "engine/call/text.h"
#include "engine/report/finding_json.h"
#include "engine/report/json_fields.h"
#include "engine/report/report_json.h"
#include "engine/state/rows.h"
#include "engine/state/state.h"
#include "engine/store/finding_case.h"

namespace ulpfuzz {
namespace {

using Json = OrderedJson;

void put_finding(Database& database, const Finding& finding) {
  Json json = finding_json(finding);
  json.update({{"detail", finding.verdict.detail},
               {"symptom_key", finding.cause.symptom},
               {"targets_key", finding.cause.targets},
               {"plan", finding.cause.plan},
               {"found_at", finding.found_at.value_or(0)}});
  database.put(Table::kFindings, {finding.id, json_text(json)});
  if (database.has(Table::kFiles, finding.id + ".py")) return;
  database.put(Table::kFiles, {finding.id + ".py", {}, finding.reproducer});
  database.put(Table::kFiles, {finding.id + ".json", {}, case_text(finding)});
}

// As pairs, since an ordered object takes quadratic time to fill.
Json pairs_json(const auto& map, const auto& value_of) {
  Json pairs = Json::array();
  for (const auto& [key, value] : map) pairs.push_back({key, value_of(value)});
  return pairs;
}

std::string library_json(const LibraryState& library) {
  Json changes = Json::array();
  for (const auto& [key, entry] : library.changes.entries)
    changes.push_back({change_json(entry.change), std::get<2>(key), entry.fewest_elements, entry.is_certain});
  return json_text({{"mutators", library.search.mutators},
                    {"sightings", pairs_json(library.triage.sightings, std::identity{})},
                    {"worst_ulps", pairs_json(library.triage.worst_ulps,
                                              [](Wide ulps) { return std::min<double>(ulps, DBL_MAX); })},
                    {"contrasts", library.changes.contrasts},
                    {"changes", changes}});
}

// A case's choices never change, so they have a row of their own, named for them. Its op's row has the rest.
void put_op(Database& database, const std::string& key, const OpMemory& op) {
  std::vector<std::string> cases;
  for (const RememberedCase& each : op.cases) {
    const Kept& kept = each.kept;
    const std::string& parent = *kept.packed_parent;
    const std::string name = fmt::format("{:016x}", XXH3_64bits(parent.data(), parent.size()));
    database.put(Table::kCorpus, {name, {}, parent});
    cases.push_back(fmt::format(
        R"(["{}",{},{},{},{},{},{},{},{}])", name, ulpfuzz::quoted(each.api), static_cast<int>(each.form),
        each.namesakes_before, static_cast<int>(each.length),
        kept.niche ? std::to_string(*kept.niche) : "null", kept.ratio, kept.wear, kept.untried_neighbours));
  }
  database.put(Table::kOps,
               {key, fmt::format("[{}]", fmt::join(cases, ",")), bytes_of(std::span(op.yields))});
}

void put_library(Database& database, const std::string& name, const LibraryState& library) {
  database.put(Table::kLibraries, {name, library_json(library)});
  for (const auto& [op, memory] : library.search.ops) put_op(database, name + '/' + op, memory);
  for (const auto& [api, descriptions] : library.lessons)
    database.put(Table::kLessons, {name + '/' + api, json_text(descriptions)});
  for (std::size_t domain = 0; domain < kDomainNames.size(); ++domain) {
    const std::span ids(library.search.features[domain]);
    for (std::size_t first = 0; first < ids.size(); first += kFeaturesInRow) {
      database.put(Table::kCoverage,
                   {fmt::format("{}/{}/{}", name, kDomainNames[domain], first),
                    json_text({kDomainNames[domain], first}),
                    bytes_of(ids.subspan(first, std::min(kFeaturesInRow, ids.size() - first)))});
    }
  }
}

void put_code(Database& database, const std::string& target, const ReachedObject& object) {
  std::vector<std::uint32_t> numbers = object.blocks;
  for (const auto& [start, blocks] : object.functions) numbers.insert(numbers.end(), {start, blocks});
  database.put(Table::kCode, {target + '/' + object.path,
                              json_text({{"target", target},
                                         {"path", object.path},
                                         {"is_library", object.is_library},
                                         {"blocks", object.blocks.size()}}),
                              bytes_of(std::span<const std::uint32_t>(numbers))});
}

}  // namespace

void save_state(Database& database, const CampaignState& state) {
  Report counts = state.report;
  counts.findings.clear();
  database.transact([&] {
    // A value may be a path, and so any bytes.
    std::string values;
    Json names = Json::array();
    for (const auto& [name, given] : state.settings) {
      for (const std::string& each : given) values += each + '\0';
      names.push_back({name, given.size()});
    }
    database.put(Table::kCampaign,
                 {"settings",
                  json_text({{"command", state.command}, {"runs", state.runs}, {"options", names}}), values});
    database.put(Table::kCampaign, {"report", report_json(counts, {})});
    for (const Finding& finding : state.report.findings) put_finding(database, finding);
    for (const auto& [name, library] : state.libraries) put_library(database, name, library);
    for (const auto& [target, objects] : state.code) {
      for (const auto& [path, object] : objects) put_code(database, target, object);
    }
    for (const Table table : {Table::kOps, Table::kCorpus, Table::kLessons}) database.drop_others(table);
  });
}

void save_findings(Database& database, const std::vector<Finding>& findings) {
  const auto is_new = [&](const Finding& each) { return !database.has(Table::kFindings, each.id); };
  if (std::ranges::none_of(findings, is_new)) return;
  database.transact([&] {
    for (const Finding& each : findings) {
      if (is_new(each)) put_finding(database, each);
    }
  });
}

}  // namespace ulpfuzz
