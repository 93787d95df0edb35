// Holds cuda/cupti_abi.h to the real headers. It has only to compile, wherever a toolkit is installed.
#include <cupti.h>
#include <cupti_profiler_target.h>
#include <cupti_sass_metrics.h>
#include <cupti_target.h>

#include "cuda/cupti_abi.h"

namespace ulpfuzz::cupti {

#define SAME_PLACE(Own, member, Real, real_member)                      \
  static_assert(offsetof(Own, member) == offsetof(Real, real_member) && \
                sizeof(Own::member) == sizeof(Real::real_member))
// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a type.
#define SAME_STRUCT(Own, Real) \
  static_assert(sizeof(Own) == sizeof(Real) && Own{}.header.size == Real##_STRUCT_SIZE)
// NOLINTEND(bugprone-macro-parentheses)

static_assert(int{kNotInitialized} == CUPTI_ERROR_NOT_INITIALIZED && int{kUnknown} == CUPTI_ERROR_UNKNOWN);
static_assert(int{kInsufficientPrivileges} == CUPTI_ERROR_INSUFFICIENT_PRIVILEGES);
static_assert(int{kMultipleSubscribers} == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED);
static_assert(int{kVirtualizedDevice} == CUPTI_ERROR_VIRTUALIZED_DEVICE_INSUFFICIENT_PRIVILEGES);
static_assert(kDriverDomain == CUPTI_CB_DOMAIN_DRIVER_API && kStateDomain == CUPTI_CB_DOMAIN_STATE);
static_assert(kFatalError == CUPTI_CBID_STATE_FATAL_ERROR && kEnter == CUPTI_API_ENTER);
static_assert(kKernelActivity == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
static_assert(kPlainLaunches ==
              std::array<std::uint32_t, 4>{CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel,
                                           CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel_ptsz,
                                           CUPTI_DRIVER_TRACE_CBID_cuLaunchCooperativeKernel,
                                           CUPTI_DRIVER_TRACE_CBID_cuLaunchCooperativeKernel_ptsz});
static_assert(kConfiguredLaunches ==
              std::array<std::uint32_t, 2>{CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx,
                                           CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx_ptsz});
static_assert(kGraphLaunches == std::array<std::uint32_t, 2>{CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch,
                                                             CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch_ptsz});

SAME_PLACE(CallbackData, site, CUpti_CallbackData, callbackSite);
SAME_PLACE(CallbackData, parameters, CUpti_CallbackData, functionParams);
SAME_PLACE(CallbackData, symbol_name, CUpti_CallbackData, symbolName);

template <class Real, std::size_t kStart>
constexpr bool kHasGeometry = offsetof(Real, gridDimX) == kStart + offsetof(Geometry, grid) &&
                              offsetof(Real, blockDimX) == kStart + offsetof(Geometry, block) &&
                              offsetof(Real, sharedMemBytes) == kStart + offsetof(Geometry, shared_bytes);
static_assert(kHasGeometry<cuLaunchKernel_params, offsetof(PlainLaunch, geometry)>);
static_assert(kHasGeometry<cuLaunchKernel_ptsz_params, offsetof(PlainLaunch, geometry)>);
static_assert(kHasGeometry<cuLaunchCooperativeKernel_params, offsetof(PlainLaunch, geometry)>);
static_assert(kHasGeometry<CUlaunchConfig, 0> && offsetof(cuLaunchKernelEx_params, config) == 0);

static_assert(sizeof(Header) == CUpti_Profiler_Initialize_Params_STRUCT_SIZE);
SAME_STRUCT(ChipName, CUpti_Device_GetChipName_Params);
SAME_PLACE(ChipName, device, CUpti_Device_GetChipName_Params, deviceIndex);
SAME_PLACE(ChipName, chip, CUpti_Device_GetChipName_Params, pChipName);
SAME_STRUCT(MetricProperties, CUpti_SassMetrics_GetProperties_Params);
SAME_PLACE(MetricProperties, name, CUpti_SassMetrics_GetProperties_Params, pMetricName);
static_assert(offsetof(MetricProperties, id) ==
              offsetof(CUpti_SassMetrics_GetProperties_Params, metric.metricId));
SAME_PLACE(MetricConfig, granularity, CUpti_SassMetrics_Config, outputGranularity);
static_assert(CUPTI_SASS_METRICS_OUTPUT_GRANULARITY_GPU == 0);
SAME_STRUCT(SetConfig, CUpti_SassMetricsSetConfig_Params);
SAME_PLACE(SetConfig, configs, CUpti_SassMetricsSetConfig_Params, pConfigs);
SAME_PLACE(SetConfig, device, CUpti_SassMetricsSetConfig_Params, deviceIndex);
SAME_STRUCT(Enable, CUpti_SassMetricsEnable_Params);
SAME_PLACE(Enable, patches_lazily, CUpti_SassMetricsEnable_Params, enableLazyPatching);
SAME_STRUCT(DataProperties, CUpti_SassMetricsGetDataProperties_Params);
SAME_PLACE(DataProperties, instances, CUpti_SassMetricsGetDataProperties_Params, numOfInstances);
SAME_STRUCT(Flush, CUpti_SassMetricsFlushData_Params);
SAME_PLACE(Flush, data, CUpti_SassMetricsFlushData_Params, pMetricsData);
static_assert(sizeof(InstructionRecord) == sizeof(CUpti_SassMetrics_Data));
SAME_PLACE(InstructionRecord, function_name, CUpti_SassMetrics_Data, functionName);
SAME_PLACE(InstructionRecord, values, CUpti_SassMetrics_Data, pInstanceValues);
static_assert(sizeof(InstanceValue) == sizeof(CUpti_SassMetrics_InstanceValue));
SAME_PLACE(InstanceValue, value, CUpti_SassMetrics_InstanceValue, value);

}  // namespace ulpfuzz::cupti
