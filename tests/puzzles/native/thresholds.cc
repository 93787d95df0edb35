// Planted faults at one size, at one product of two sizes, in one range of sizes, and at one scalar value.
#include "extension.h"

// A second build moves this threshold, and so differs in one function.
#ifndef FAULTY_SIZE
#define FAULTY_SIZE 4099
#endif

namespace {

// Each negates a copy of its tensor, and leaves the last element out where `is_faulty` holds.
template <class IsFaulty>
PyObject* negated(PyObject* x, IsFaulty is_faulty) {
  const Result result(x);
  const std::size_t length = result.values.size();
  const std::size_t end = length > 0 && is_faulty() ? length - 1 : length;
  for (std::size_t i = 0; i < end; ++i) result.values[i] = -result.values[i];
  return result.tensor;
}

long size_along(PyObject* x, int axis) {
  PyObject* answer = PyObject_CallMethod(x, "size", "i", axis);
  const long size = PyLong_AsLong(answer);
  Py_DECREF(answer);
  return size;
}

PyObject* at_size(PyObject*, PyObject* x) {
  return negated(x, [&] { return size_along(x, 1) == FAULTY_SIZE; });
}

PyObject* in_range(PyObject*, PyObject* x) {
  return negated(x, [&] {
    const long columns = size_along(x, 1);
    return columns >= 9001 && columns <= 9004;
  });
}

PyObject* at_product(PyObject*, PyObject* x) {
  return negated(x, [&] {
    const long rows = size_along(x, 0);
    const long columns = size_along(x, 1);
    return rows * columns == 83L * 101 && rows > 1 && columns > 1;
  });
}

PyObject* at_scalar(PyObject*, PyObject* arguments) {
  PyObject* x = nullptr;
  double hint = 0;
  if (PyArg_ParseTuple(arguments, "Od", &x, &hint) == 0) return nullptr;
  return negated(x, [&] { return hint == 0.731; });
}

PyMethodDef methods[] = {{"at_size", at_size, METH_O, nullptr},
                         {"in_range", in_range, METH_O, nullptr},
                         {"at_product", at_product, METH_O, nullptr},
                         {"at_scalar", at_scalar, METH_VARARGS, nullptr},
                         {}};
PyModuleDef definition = {PyModuleDef_HEAD_INIT, "thresholds", nullptr, -1, methods};

}  // namespace

PyMODINIT_FUNC PyInit_thresholds() { return PyModule_Create(&definition); }
