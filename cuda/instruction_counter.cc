#include "cuda/instruction_counter.h"

#include <algorithm>
#include <filesystem>
#include <map>

#include <dlfcn.h>

#include "cuda/cupti_abi.h"

namespace ulpfuzz::cupti {

InstructionCounter::InstructionCounter(const Library& driver, const Library& cupti, int device)
    : cupti_(cupti) {
  // A wheel's libcupti loads these by bare name, and has no run path to find them by.
  for (const char* helper : {"libnvperf_host.so", "libnvperf_target.so"})
    dlopen(std::filesystem::path(cupti.path()).replace_filename(helper).c_str(), RTLD_LAZY);
  // Frameworks run in the primary context.
  int handle = 0;
  driver.require("cuDeviceGet", &handle, device);
  driver.require("cuDevicePrimaryCtxRetain", &context_, handle);
  driver.require("cuCtxSetCurrent", context_);

  // Without this, CUPTI 13.0 on an H100 patches only the first kernel. The activity records are never read.
  cupti.require("cuptiActivityEnable", kKernelActivity);
  Header start{sizeof(Header)};
  cupti.require("cuptiProfilerInitialize", &start);
  ChipName chip{.device = static_cast<std::size_t>(device)};
  cupti.require("cuptiDeviceGetChipName", &chip);
  MetricProperties metric{.chip = chip.chip, .name = "smsp__sass_inst_executed"};
  cupti.require("cuptiSassMetricsGetProperties", &metric);
  MetricConfig config{metric.id, 0};
  SetConfig configs{.count = 1, .configs = &config, .device = static_cast<std::uint32_t>(device)};
  cupti.require("cuptiSassMetricsSetConfig", &configs);
  Enable enable{.context = context_, .patches_lazily = 1};
  cupti.require("cuptiSassMetricsEnable", &enable);
}

std::string InstructionCounter::read() const {
  DataProperties sizes{.context = context_};
  cupti_.require("cuptiSassMetricsGetDataProperties", &sizes);
  if (sizes.records == 0 || sizes.instances == 0) return "";
  std::vector<InstanceValue> values(sizes.records * sizes.instances);
  std::vector<InstructionRecord> records(sizes.records);
  for (std::size_t i = 0; i < records.size(); ++i) records[i].values = &values[i * sizes.instances];
  Flush flush{
      .context = context_, .records = sizes.records, .instances = sizes.instances, .data = records.data()};
  cupti_.require("cuptiSassMetricsFlushData", &flush);

  // The names are left unfreed: this process is about to end.
  std::map<std::string, std::pair<int, int>> kernels;
  for (const InstructionRecord& record : records) {
    auto& [ran, reported] = kernels[record.function_name == nullptr ? "(unnamed)" : record.function_name];
    ++reported;
    ran += std::any_of(record.values, record.values + sizes.instances,
                       [](const InstanceValue& each) { return each.value > 0; });
  }
  std::string text;
  for (const auto& [name, counts] : kernels)
    text += std::to_string(counts.first) + '\t' + std::to_string(counts.second) + '\t' + name + '\n';
  return text;
}

}  // namespace ulpfuzz::cupti
