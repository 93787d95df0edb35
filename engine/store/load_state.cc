#include "engine/store/finding_json.h"
#include "engine/store/migration.h"
#include "engine/store/results_json.h"
#include "engine/store/rows.h"
#include "engine/store/state.h"

namespace ulpfuzz {
namespace {

using Json = OrderedJson;
using Parents = std::unordered_map<std::string, std::shared_ptr<const std::string>>;

// Splits a key of the form "LIBRARY/NAME".
std::pair<std::string, std::string> split_key(std::string_view key) {
  const std::size_t slash = key.find('/');
  return {std::string(key.substr(0, slash)), std::string(key.substr(slash + 1))};
}

void take_settings(const Row& row, CampaignState& state) {
  const Json json = parse_json(row.json);
  state.command = json.at("command");
  state.runs = json.at("runs");
  std::string_view values = row.bytes;
  for (const Json& option : json.at("options")) {
    std::vector<std::string>& given = state.settings[option.at(0)];
    for (auto left = option.at(1).get<std::size_t>(); left > 0; --left)
      values = values.substr(given.emplace_back(values.substr(0, values.find('\0'))).size() + 1);
  }
}

void load_findings(const Database& database, std::vector<Finding>& findings) {
  std::map<std::string, std::string> files;
  database.read(Table::kFiles, [&](const Row& row) { files.emplace(row.key, row.bytes); });
  read_upgraded(database, Table::kFindings, [&](const Row& row) {
    const Json json = parse_json(row.json);
    Finding& finding = findings.emplace_back(finding_in(json));
    finding.sighting = json.at("symptom_key");
    finding.targets = json.at("targets_key");
    finding.found_at = json.at("found_at").get<double>();
    finding.reproducer = std::move(files.at(finding.id + ".py"));
    finding.saved_text = std::move(files.at(finding.id + ".json"));
  });
  std::ranges::stable_sort(findings, {}, &Finding::found_at);
}

void take_library(const Row& row, LibraryState& library) {
  const Json json = parse_json(row.json);
  library.search.mutators = json.at("mutators").get<std::vector<RewardRate::Sums>>();
  for (const Json& each : json.at("sightings")) library.triage.sightings[each.at(0)] = each.at(1);
  for (const Json& each : json.at("worst_ulps"))
    library.triage.worst_ulps[each.at(0)] = each.at(1).get<double>();
  library.changes.contrasts = json.at("contrasts");
  for (Json each : json.at("changes")) {
    const Change change = sanitised(each.at(0), "changes");
    library.changes.entries[{change.kind, change.op, each.at(1)}] = {change, each.at(2), each.at(3)};
  }
}

OpMemory op_in(const Row& row, const Parents& parents) {
  OpMemory op{numbers_in<RewardRate::Sums>(row.bytes)};
  for (const Json& each : parse_json(row.json)) {
    const std::optional<int> bucket = each.at(5).is_null() ? std::nullopt : std::optional(each[5].get<int>());
    op.cases.push_back({{parents.at(each.at(0)), nullptr, bucket, each.at(6), each.at(7), each.at(8)},
                        each.at(4) == 0 ? Length::kShort : Length::kLong,
                        each.at(1),
                        each.at(2),
                        each.at(3)});
  }
  return op;
}

// Returns each library's features in the order seen, although the rows come in any order.
std::map<std::string, FeatureLists> features_in(const Database& database) {
  std::map<std::tuple<std::string, std::size_t, std::size_t>, std::vector<std::uint64_t>> rows;
  database.read(Table::kCoverage, [&](const Row& row) {
    const Json json = parse_json(row.json);
    rows[{split_key(row.key).first, named_in<std::size_t>(kDomainNames, json.at(0)), json.at(1)}] =
        numbers_in<std::uint64_t>(row.bytes);
  });
  std::map<std::string, FeatureLists> features;
  for (const auto& [key, ids] : rows) {
    std::vector<std::uint64_t>& list = features[std::get<0>(key)][std::get<1>(key)];
    list.insert(list.end(), ids.begin(), ids.end());
  }
  return features;
}

void take_code(const Row& row, ReachedCode& code) {
  const Json json = parse_json(row.json);
  ReachedObject object{json.at("path"), json.at("is_library"), numbers_in<std::uint32_t>(row.bytes)};
  const std::size_t blocks = std::min(json.at("blocks").get<std::size_t>(), object.blocks.size());
  for (std::size_t i = blocks; i + 1 < object.blocks.size(); i += 2)
    object.functions[object.blocks[i]] = object.blocks[i + 1];
  object.blocks.resize(blocks);
  code[json.at("target")][json["path"]] = std::move(object);
}

}  // namespace

CampaignState load_state(const Database& database) {
  CampaignState state;
  int parts = 0;
  read_upgraded(database, Table::kCampaign, [&](const Row& row) {
    ++parts;
    if (row.key == "settings") return take_settings(row, state);
    Json results = parse_json(row.json, kMostResultValues);
    state.report = results_in(results);
  });
  if (parts != 2) database.refuse_damaged("it lacks its settings or its counts");
  load_findings(database, state.report.findings);
  database.read(Table::kLibraries,
                [&](const Row& row) { take_library(row, state.libraries[std::string(row.key)]); });
  Parents parents;
  database.read(Table::kCorpus, [&](const Row& row) {
    parents.emplace(row.key, std::make_shared<const std::string>(row.bytes));
  });
  database.read(Table::kOps, [&](const Row& row) {
    const auto [library, op] = split_key(row.key);
    state.libraries[library].search.ops[op] = op_in(row, parents);
  });
  database.read(Table::kInferences, [&](const Row& row) {
    const auto [library, api] = split_key(row.key);
    state.libraries[library].inferences[api] = parse_json(row.json).get<std::vector<std::string>>();
  });
  for (auto& [library, lists] : features_in(database))
    state.libraries[library].search.features = std::move(lists);
  database.read(Table::kCode, [&](const Row& row) { take_code(row, state.code); });
  return state;
}

FeatureLists load_features(const Database& database) {
  Coverage all;
  for (const auto& [library, lists] : features_in(database)) all.add(lists);
  return all.lists();
}

}  // namespace ulpfuzz
