// RMS normalisation as a plain CPython extension, which takes the addresses of float32 tensors.
#include <Python.h>

#include <array>
#include <cmath>

namespace {

constexpr long kLanes = 8;

double sum_of_squares(const float* row, long n, bool has_fault) {
  std::array<double, kLanes> lanes{};
  const long whole = n / kLanes * kLanes;
  for (long i = 0; i < whole; ++i) lanes[i % kLanes] += static_cast<double>(row[i]) * row[i];
  // The planted fault: what follows the last whole vector is forgotten.
  for (long i = has_fault && whole > 0 ? n : whole; i < n; ++i)
    lanes[0] += static_cast<double>(row[i]) * row[i];
  double sum = 0;
  for (const double each : lanes) sum += each;
  return sum;
}

PyObject* forward(PyObject* /*module*/, PyObject* arguments) {
  const float* x = nullptr;
  const float* w = nullptr;
  float* y = nullptr;
  long rows = 0;
  long n = 0;
  int has_fault = 0;
  if (PyArg_ParseTuple(arguments, "KKKllp", &x, &w, &y, &rows, &n, &has_fault) == 0) return nullptr;
  for (long row = 0; row < rows; ++row, x += n, y += n) {
    const double scale = 1 / std::sqrt(sum_of_squares(x, n, has_fault != 0) / static_cast<double>(n) + 1e-6);
    for (long i = 0; i < n; ++i) y[i] = static_cast<float>(x[i] * scale * w[i]);
  }
  Py_RETURN_NONE;
}

std::array<PyMethodDef, 2> methods = {{{"forward", forward, METH_VARARGS, nullptr}, {}}};
PyModuleDef definition = {PyModuleDef_HEAD_INIT, "rms_norm_native", nullptr, -1, methods.data()};

}  // namespace

PyMODINIT_FUNC PyInit_rms_norm_native() {
  return PyModule_Create(&definition);
}  // NOLINT(readability-identifier-naming)
