#include "engine/app/coverage_files.h"

#include <fmt/format.h>

#include "engine/app/instruction_replay.h"
#include "engine/call/error.h"
#include "engine/call/file.h"
#include "engine/report/function_names.h"
#include "engine/report/lcov.h"

namespace ulpfuzz {
namespace {

namespace fs = std::filesystem;

std::string function_rows(ForkServer& server) {
  std::string rows;
  for (const ReachedObject& object : server.probes().reached()) {
    const std::string name = one_line(fs::path(object.path).filename().string());
    for (const ReachedFunction& function : reached_functions(object)) {
      rows += fmt::format("{}\t{}\t{:#x}\t{}\t{}\t{}\n", one_line(server.info().name), name, function.address,
                          function.reached, function.blocks, function.name);
    }
  }
  return rows;
}

// The data files stay where they cannot be read here, so that they can be read elsewhere.
std::string lcov_records(const Workbench& workbench, std::size_t target, const fs::path& folder) {
  ProbeStore& probes = workbench.servers()[target]->probes();
  if (!probes.has_gcov_counters()) return "";
  const std::string name = fmt::format("target_{}", target + 1);
  const fs::path data = fs::absolute(folder / ("gcda_" + name));
  try {
    workbench.make_target(target, {{Signal::kCounters}})->write_out(Signal::kCounters, data);
    std::string records = lcov_text(data, name);
    fs::remove_all(data);
    return records;
  } catch (const Unable& reason) {
    probes.add_note(fmt::format("no lcov file: {}", reason.what()));
    return "";
  }
}

std::string instruction_rows(const Workbench& workbench, std::size_t target, const std::vector<Trial>& corpus,
                             const fs::path& folder) {
  ForkServer& server = *workbench.servers()[target];
  try {
    return server.info().is_cuda() ? replay_for_instructions(workbench, target, corpus, folder) : "";
  } catch (const Unable& reason) {
    server.probes().add_note(fmt::format("no instruction coverage: {}", reason.what()));
    return "";
  }
}

}  // namespace

void write_coverage_files(const Workbench& workbench, const std::optional<std::vector<Trial>>& corpus,
                          const fs::path& campaign_folder) {
  const fs::path folder = campaign_folder / "coverage";
  const auto write = [&](const char* name, const std::string& heading, const std::string& body) {
    if (body.empty()) return;
    std::error_code shown_by_writing;
    fs::create_directory(folder, shown_by_writing);
    write_text(folder / name, heading + body);
  };
  std::string rows;
  std::string records;
  std::string instructions;
  for (std::size_t i = 0; i < workbench.servers().size(); ++i) {
    rows += function_rows(*workbench.servers()[i]);
    records += lcov_records(workbench, i, folder);
    if (corpus) instructions += instruction_rows(workbench, i, *corpus, campaign_folder);
  }
  write("functions.tsv", "target\tobject\taddress\treached\tblocks\tfunction\n", rows);
  write("lcov.info", "", records);
  write("instructions.tsv", "target\tran\treported\tkernel\n", instructions);
}

}  // namespace ulpfuzz
