// A double for libcuda and libcupti at once, written against the real headers. It runs no kernel: it tells a
// subscriber of the launches that gpu_double.py announces. $DOUBLE_FAULT says what goes wrong.
#include <cupti.h>
#include <cupti_profiler_target.h>
#include <cupti_sass_metrics.h>
#include <cupti_target.h>

#include <cstdlib>
#include <cstring>
#include <map>
#include <set>
#include <string>
#include <thread>
#include <vector>

namespace {

CUpti_CallbackFunc subscriber = nullptr;
void* subscriber_data = nullptr;
std::set<CUpti_CallbackId> enabled;
bool has_driver = false;
bool has_launched = false;
bool counts_instructions = false;
bool records_kernels = false;
// For each kernel, how many of its instructions ran.
std::map<std::string, unsigned> instructions;
constexpr unsigned kKernelLength = 8;

std::string fault() { return std::getenv("DOUBLE_FAULT") == nullptr ? "" : std::getenv("DOUBLE_FAULT"); }

// "subscribe=39" makes that step return 39.
CUptiResult result_of(const std::string& step) {
  // As some releases do.
  if (!has_driver) std::abort();
  return static_cast<CUptiResult>(fault().starts_with(step + "=") ? std::stoi(fault().substr(step.size() + 1))
                                                                  : 0);
}

void tell(CUpti_CallbackId id, const void* parameters, const char* kernel) {
  if (subscriber == nullptr || !enabled.contains(id) || fault() == "silent") return;
  CUpti_CallbackData data{};
  data.functionParams = parameters;
  data.symbolName = kernel;
  for (const CUpti_ApiCallbackSite site : {CUPTI_API_ENTER, CUPTI_API_EXIT}) {
    data.callbackSite = site;
    subscriber(subscriber_data, CUPTI_CB_DOMAIN_DRIVER_API, id, &data);
  }
}

void launch(const char* kernel, unsigned blocks, int way) {
  const cuLaunchKernel_params plain{nullptr, blocks, 2, 3, 128, 4, 1, 512};
  const cuLaunchCooperativeKernel_ptsz_params cooperative{nullptr, blocks, 2, 3, 128, 4, 1, 512};
  const CUlaunchConfig config{blocks, 2, 3, 128, 4, 1, 512};
  const cuLaunchKernelEx_params configured{&config};
  if (way % 3 == 0) tell(CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel, &plain, kernel);
  if (way % 3 == 1) tell(CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx, &configured, kernel);
  if (way % 3 == 2) tell(CUPTI_DRIVER_TRACE_CBID_cuLaunchCooperativeKernel_ptsz, &cooperative, kernel);
}

}  // namespace

extern "C" {

// Once from each of several threads, each through another of the driver's functions.
void double_launch(const char* kernel, unsigned blocks, int threads) {
  has_launched = true;
  // As on an H100, later kernels are patched only while their activity is recorded.
  const bool is_patched = records_kernels || instructions.empty() || instructions.contains(kernel);
  if (counts_instructions && is_patched)
    instructions[kernel] = std::max(instructions[kernel], std::min(blocks, kKernelLength));
  if (threads == 1) return launch(kernel, blocks, 0);
  std::vector<std::jthread> launchers;
  for (int way = 0; way < threads; ++way) launchers.emplace_back(launch, kernel, blocks, way);
  if (fault() == "graph") tell(CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch, nullptr, nullptr);
  if (fault() == "lost" && subscriber != nullptr)
    subscriber(subscriber_data, CUPTI_CB_DOMAIN_STATE, CUPTI_CBID_STATE_FATAL_ERROR, nullptr);
}

CUresult cuInit(unsigned) {
  has_driver = fault() != "no-driver";
  return has_driver ? CUDA_SUCCESS : CUDA_ERROR_STUB_LIBRARY;
}

CUresult cuDeviceGetCount(int* count) {
  *count = 3;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  *device = ordinal;
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice) {
  *context = reinterpret_cast<CUcontext>(&has_driver);
  return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext) { return CUDA_SUCCESS; }

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle* handle, CUpti_CallbackFunc callback, void* data) {
  *handle = reinterpret_cast<CUpti_SubscriberHandle>(&subscriber);
  subscriber = callback;
  subscriber_data = data;
  return result_of("subscribe");
}

CUptiResult cuptiEnableCallback(std::uint32_t on, CUpti_SubscriberHandle, CUpti_CallbackDomain domain,
                                CUpti_CallbackId id) {
  if (on != 0 && domain == CUPTI_CB_DOMAIN_DRIVER_API) enabled.insert(id);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) {
  records_kernels = kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL && fault() != "first-kernel-only";
  return CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerInitialize(CUpti_Profiler_Initialize_Params*) {
  return has_launched ? CUPTI_ERROR_INVALID_OPERATION : result_of("profiler");
}

CUptiResult cuptiDeviceGetChipName(CUpti_Device_GetChipName_Params* request) {
  request->pChipName = "DOUBLE";
  return CUPTI_SUCCESS;
}

CUptiResult cuptiSassMetricsGetProperties(CUpti_SassMetrics_GetProperties_Params* request) {
  request->metric.metricId = 77;
  const bool is_known =
      std::string(request->pChipName) + request->pMetricName == "DOUBLEsmsp__sass_inst_executed";
  return is_known ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_PARAMETER;
}

CUptiResult cuptiSassMetricsSetConfig(CUpti_SassMetricsSetConfig_Params* request) {
  return request->numOfMetricConfig == 1 && request->pConfigs->metricId == 77 ? CUPTI_SUCCESS
                                                                              : CUPTI_ERROR_INVALID_PARAMETER;
}

CUptiResult cuptiSassMetricsEnable(CUpti_SassMetricsEnable_Params* request) {
  if (fault() == "hang-at-start") std::this_thread::sleep_for(std::chrono::hours(1));
  counts_instructions = request->ctx != nullptr;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiSassMetricsGetDataProperties(CUpti_SassMetricsGetDataProperties_Params* request) {
  if (fault() == "hang") std::this_thread::sleep_for(std::chrono::hours(1));
  request->numOfPatchedInstructionRecords = instructions.size() * kKernelLength;
  request->numOfInstances = 1;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiSassMetricsFlushData(CUpti_SassMetricsFlushData_Params* request) {
  CUpti_SassMetrics_Data* record = request->pMetricsData;
  for (const auto& [kernel, ran] : instructions) {
    for (unsigned i = 0; i < kKernelLength; ++i, ++record) {
      record->functionName = strdup(kernel.c_str());
      record->pcOffset = 16 * i;
      *record->pInstanceValues = {77, i < ran ? 32U : 0};
    }
  }
  return CUPTI_SUCCESS;
}

}  // extern "C"
