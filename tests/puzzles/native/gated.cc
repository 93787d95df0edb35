// A planted fault behind four nested conditions on the arguments.
#include "extension.h"

namespace {

volatile int plans_tried = 0;

// Stands for the work between two checks, without which a compiler would merge them into one.
[[gnu::noinline]] void try_plan(int depth) { plans_tried = plans_tried + depth; }

[[gnu::noinline]] bool skips_last_element(std::size_t length, int tile, int stages, int split) {
  if (tile == 19) {
    try_plan(1);
    if (length == 7) {
      try_plan(2);
      if (stages == 5) {
        try_plan(3);
        if (split == 27) return true;
      }
    }
  }
  return false;
}

PyObject* neg(PyObject*, PyObject* arguments) {
  PyObject* x = nullptr;
  int tile = 0;
  int stages = 0;
  int split = 0;
  if (PyArg_ParseTuple(arguments, "Oiii", &x, &tile, &stages, &split) == 0) return nullptr;
  if (tile > 31) {
    PyErr_SetString(PyExc_ValueError, "no description draws such a tile");
    return nullptr;
  }
  const Result result(x);
  const std::size_t length = result.values.size();
  const std::size_t end = skips_last_element(length, tile, stages, split) ? length - 1 : length;
  for (std::size_t i = 0; i < end; ++i) result.values[i] = -result.values[i];
  return result.tensor;
}

PyMethodDef methods[] = {{"neg", neg, METH_VARARGS, nullptr}, {}};
PyModuleDef definition = {PyModuleDef_HEAD_INIT, "gated", nullptr, -1, methods};

}  // namespace

PyMODINIT_FUNC PyInit_gated() { return PyModule_Create(&definition); }
