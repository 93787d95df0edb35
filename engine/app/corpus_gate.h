// A merge gate with no search in it: the cases that a campaign kept, replayed as they are.
#pragma once

#include "engine/app/workbench.h"
#include "engine/report/report.h"
#include "engine/store/corpus_file.h"
#include "engine/triage/investigation.h"

namespace ulpfuzz {

// Keeps the findings' cases, and those of `kept` that are short and pass clearly on every target.
void save_corpus(const Workbench& workbench, const std::vector<Trial>& kept,
                 const std::vector<Finding>& findings, const std::filesystem::path& file);

// A case that passed when it was saved and fails now is a regression. The targets are started.
Report replay_corpus(const Workbench& workbench, const CorpusFile& corpus, bool wants_values);

// The worst verdict, and then the worst failure of each target that has none like it.
std::vector<Failure> failures_in(const Trial& trial, const Exam& exam);
// The id, with a number after it where a finding of the report has it.
std::string unused_id(const std::string& id, const Report& report);

// Adds a gap, under `name`, for each target that left a saved case's question open.
void add_replay_gaps(Report& report, const std::string& name, const Trial& trial, const Exam& exam,
                     bool wants_values);

}  // namespace ulpfuzz
