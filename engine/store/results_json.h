// The stored form of Results. The database holds it, and report.json adds to it, so its keys are public.
#pragma once

#include "engine/results/results.h"
#include "engine/store/json_fields.h"

namespace ulpfuzz {

// This many values take about a gigabyte in memory, and are twice what every op and dtype on 64 targets need.
inline constexpr std::size_t kMostResultValues = 16'000'000;

// Where a member's key or form differs from the member, results_json.cc converts it.
ULPFUZZ_JSON_ENUM(Signal, kSignalNames)
ULPFUZZ_JSON_ENUM(Change::Kind, kChangeNames)
ULPFUZZ_JSON_RECORD(Change, kind, op, apis, dtypes, what, call, cases, sources)
ULPFUZZ_JSON_RECORD(Unjudged, what, reason, count)
ULPFUZZ_JSON_RECORD(Milestone, seconds, calls, blocks)
ULPFUZZ_JSON_RECORD(CoverageResults, feedback, measured, notes, timeline)
ULPFUZZ_JSON_RECORD(TargetInfo, name, library, version, device, modes, hardware, arithmetic, python)
void to_json(OrderedJson& json, const Tally& tally);
void from_json(const OrderedJson& json, Tally& tally);
ULPFUZZ_JSON_RECORD(ApiTally, source, ops, experiments)
ULPFUZZ_JSON_RECORD(Cell, calls, valid, judged, failed)

// Appends all of a cell's fields to a row that says which cell it is.
void add_cell(OrderedJson& row, const Cell& cell);

// Leaves out the findings, and what the results say of a script's calls or of a user's kernel.
OrderedJson results_json(const Results& results);
// Sanitises the parts of `json` that it reads, and throws where one is missing or malformed. It also reads
// the findings, without their files, if `json` is a whole report.
Results results_in(OrderedJson& json);

}  // namespace ulpfuzz
