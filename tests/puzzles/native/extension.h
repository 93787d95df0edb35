// What the test extensions share. They reach tensors through Python, since PyTorch's headers take a
// minute to compile.
#pragma once

#include <Python.h>

#include <span>

// A contiguous copy of a float32 tensor, to be changed in place and returned.
struct Result {
  explicit Result(PyObject* x) {
    PyObject* dense = PyObject_CallMethod(x, "contiguous", nullptr);
    tensor = PyObject_CallMethod(dense, "clone", nullptr);
    Py_DECREF(dense);
    values = {reinterpret_cast<float*>(ask("data_ptr")), ask("numel")};
  }

  std::size_t ask(const char* method) const {
    PyObject* answer = PyObject_CallMethod(tensor, method, nullptr);
    const std::size_t number = PyLong_AsSize_t(answer);
    Py_DECREF(answer);
    return number;
  }

  PyObject* tensor;
  std::span<float> values;
};
