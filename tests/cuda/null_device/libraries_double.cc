// Doubles for what PyTorch needs of the driver, and for cuBLAS's plain
// products. None computes anything, and 0 is success for all. Arguments that a function does not declare are
// passed over, as x86-64 allows. CUPTI, cuDNN, cuFFT and cuSOLVER stay the real ones, which refuse to start.

namespace {

int give_handle(void** handle) {
  static char anything = 0;
  *handle = &anything;
  return 0;
}

}  // namespace

extern "C" {

int cuInit() { return 0; }
int cuDeviceGetCount(int* count) {
  *count = 1;
  return 0;
}
int cuCtxSetCurrent() { return 0; }
int cuGetErrorString(int /*error*/, const char** text) {
  *text = "an error of the null device";
  return 0;
}
int cuCtxGetCurrent(void** context) { return give_handle(context); }
int cuDevicePrimaryCtxGetState(int /*device*/, unsigned* flags, int* is_active) {
  *flags = 0;
  *is_active = 1;
  return 0;
}

// For kernels that the library compiles as it runs.
// NVRTC asks for the driver's private functions, and does without them.
int cuGetExportTable() { return 1; }
int cuModuleLoadData(void** module) { return give_handle(module); }
int cuModuleGetFunction(void** function) { return give_handle(function); }
int cuLaunchKernel() { return 0; }

int cublasCreate_v2(void** handle) { return give_handle(handle); }
int cublasSetStream_v2() { return 0; }
int cublasSetWorkspace_v2() { return 0; }
int cublasSetMathMode() { return 0; }
int cublasSetPointerMode_v2() { return 0; }
int cublasGetPointerMode_v2() { return 0; }
int cublasSgemm_v2() { return 0; }
int cublasDgemm_v2() { return 0; }
int cublasGemmEx() { return 0; }
int cublasSgemmEx() { return 0; }
int cublasSgemv_v2() { return 0; }
int cublasDgemv_v2() { return 0; }
int cublasSdot_v2() { return 0; }
int cublasDdot_v2() { return 0; }
int cublasDotEx() { return 0; }
int cublasSgemmStridedBatched() { return 0; }
int cublasDgemmStridedBatched() { return 0; }
int cublasGemmStridedBatchedEx() { return 0; }

}  // extern "C"
