#include "engine/report/coverage_files.h"

#include <fmt/format.h>

#include "core/base/error.h"
#include "core/base/file.h"
#include "engine/report/function_names.h"
#include "engine/report/lcov.h"
#include "engine/run/instruction_replay.h"

namespace ulpfuzz {
namespace {

namespace fs = std::filesystem;

void write_under_coverage(const fs::path& campaign_folder, const char* name, const std::string& heading,
                          const std::string& body) {
  if (body.empty()) return;
  std::error_code shown_by_writing;
  fs::create_directory(campaign_folder / "coverage", shown_by_writing);
  write_text(campaign_folder / "coverage" / name, heading + body);
}

// The data files stay where they cannot be read here, so that they can be read elsewhere.
std::string lcov_records(const TargetPool& pool, std::size_t target, const fs::path& folder) {
  ProbeStore& probes = pool.servers()[target]->probes();
  if (!probes.has_gcov_counters()) return "";
  const std::string name = fmt::format("target_{}", target + 1);
  const fs::path data = fs::absolute(folder / ("gcda_" + name));
  try {
    pool.make_target(target, {{Signal::kCounters}})->write_out(Signal::kCounters, data);
    std::string records = lcov_text(data, name);
    fs::remove_all(data);
    return records;
  } catch (const EnvironmentError& reason) {
    probes.add_note(fmt::format("no lcov file: {}", reason.what()));
    return "";
  }
}

std::string instruction_rows(const TargetPool& pool, std::size_t target, const std::vector<TestCase>& corpus,
                             const fs::path& folder) {
  ForkServer& server = *pool.servers()[target];
  try {
    return server.info().is_cuda() ? replay_for_instructions(pool, target, corpus, folder) : "";
  } catch (const EnvironmentError& reason) {
    server.probes().add_note(fmt::format("no instruction coverage: {}", reason.what()));
    return "";
  }
}

}  // namespace

void write_functions(const ReachedCode& code, const fs::path& campaign_folder) {
  std::string rows;
  for (const auto& [target, objects] : code) {
    for (const auto& [path, object] : objects) {
      const std::string name = one_line(fs::path(path).filename().string());
      for (const ReachedFunction& function : reached_functions(object)) {
        rows += fmt::format("{}\t{}\t{:#x}\t{}\t{}\t{}\n", one_line(target), name, function.address,
                            function.reached, function.blocks, function.name);
      }
    }
  }
  write_under_coverage(campaign_folder, "functions.tsv",
                       "target\tobject\taddress\treached\tblocks\tfunction\n", rows);
}

void write_coverage_files(const TargetPool& pool, const std::optional<std::vector<TestCase>>& corpus,
                          const fs::path& campaign_folder) {
  std::string records;
  std::string instructions;
  for (std::size_t i = 0; i < pool.servers().size(); ++i) {
    records += lcov_records(pool, i, campaign_folder / "coverage");
    if (corpus) instructions += instruction_rows(pool, i, *corpus, campaign_folder);
  }
  write_under_coverage(campaign_folder, "lcov.info", "", records);
  write_under_coverage(campaign_folder, "instructions.tsv", "target\tran\treported\tkernel\n", instructions);
}

}  // namespace ulpfuzz
