#include <fmt/format.h>
#include <xxhash.h>

#include <cfloat>

#include "engine/store/finding_case.h"
#include "engine/store/finding_json.h"
#include "engine/store/results_json.h"
#include "engine/store/rows.h"
#include "engine/store/state.h"

namespace ulpfuzz {
namespace {

using Json = OrderedJson;

void put_finding(Database& database, const Finding& finding) {
  Json json = finding_json(finding);
  json.update({{"symptom_key", finding.sighting},
               {"targets_key", finding.targets},

               {"found_at", finding.found_at.value_or(0)}});
  database.put(Table::kFindings, {finding.id, json_text(json)});
  if (database.has(Table::kFiles, finding.id + ".py")) return;
  database.put(Table::kFiles, {finding.id + ".py", {}, finding.reproducer});
  database.put(Table::kFiles, {finding.id + ".json", {}, case_text(finding)});
}

// A map is stored as a list of pairs, since an ordered object takes quadratic time to fill.
Json pairs_json(const auto& map, const auto& value_of) {
  Json pairs = Json::array();
  for (const auto& [key, value] : map) pairs.push_back({key, value_of(value)});
  return pairs;
}

std::string library_json(const LibraryState& library) {
  Json changes = Json::array();
  for (const auto& [key, entry] : library.changes.entries)
    changes.push_back({entry.change, std::get<2>(key), entry.fewest_elements, entry.is_certain});
  return json_text({{"mutators", library.search.mutators},
                    {"sightings", pairs_json(library.triage.sightings, std::identity{})},
                    {"worst_ulps", pairs_json(library.triage.worst_ulps,
                                              [](Extended ulps) { return std::min<double>(ulps, DBL_MAX); })},
                    {"contrasts", library.changes.contrasts},
                    {"changes", changes}});
}

// A corpus entry's choices never change, so they get a row of their own, whose key is their hash. The
// fields that do change are in the row of the entry's op.
void put_op(Database& database, const std::string& key, const OpMemory& op) {
  Json cases = Json::array();
  for (const RememberedCase& each : op.cases) {
    const CorpusEntry& entry = each.entry;
    const std::string& parent = *entry.packed_parent;
    const std::string name = fmt::format("{:016x}", XXH3_64bits(parent.data(), parent.size()));
    database.put(Table::kCorpus, {name, {}, parent});
    cases.push_back({name, each.api, each.form, each.namesakes_before, each.length,
                     entry.bucket ? Json(*entry.bucket) : Json(), entry.ratio, entry.staleness,
                     entry.untried_neighbours});
  }
  database.put(Table::kOps, {key, json_text(cases), bytes_of(std::span(op.rates))});
}

void put_library(Database& database, const std::string& name, const LibraryState& library) {
  database.put(Table::kLibraries, {name, library_json(library)});
  for (const auto& [op, memory] : library.search.ops) put_op(database, name + '/' + op, memory);
  for (const auto& [api, descriptions] : library.inferences)
    database.put(Table::kInferences, {name + '/' + api, json_text(descriptions)});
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
  database.transact([&] {
    // An option's value may be a path, which can hold bytes that JSON cannot.
    std::string values;
    Json names = Json::array();
    for (const auto& [name, given] : state.settings) {
      for (const std::string& each : given) values += each + '\0';
      names.push_back({name, given.size()});
    }
    database.put(Table::kCampaign,
                 {"settings",
                  json_text({{"command", state.command}, {"runs", state.runs}, {"options", names}}), values});
    database.put(Table::kCampaign, {"results", json_text(results_json(state.report))});
    for (const Finding& finding : state.report.findings) put_finding(database, finding);
    for (const auto& [name, library] : state.libraries) put_library(database, name, library);
    for (const auto& [target, objects] : state.code) {
      for (const auto& [path, object] : objects) put_code(database, target, object);
    }
    for (const Table table : {Table::kCampaign, Table::kOps, Table::kCorpus, Table::kInferences})
      database.drop_others(table);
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
