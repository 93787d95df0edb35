// The engine as the Python package sees it. ulpfuzz/lib/_engine.pyi has the types.
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <future>

#include "core/base/error.h"
#include "core/base/huge_pages.h"
#include "core/base/interrupt.h"
#include "engine/cli/command_line.h"
#include "engine/replay/result_judge.h"
#include "engine/report/judge_text.h"
#include "engine/report/report_json.h"
#include "engine/trace/traced_formula.h"

namespace py = pybind11;

namespace ulpfuzz {
namespace {

constexpr std::chrono::milliseconds kSignalPoll{50};

// The interrupt flag is the process's, so commands take turns.
std::timed_mutex command_turn;

// Python runs its signal handlers only when asked to. Throws what one raises.
void wait_until(const std::function<bool()>& is_done) {
  for (bool has_ended = false; !has_ended;) {
    {
      const py::gil_scoped_release released;
      has_ended = is_done();
    }
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
  }
}

std::pair<int, py::bytes> run(const std::vector<std::string>& words, const std::string& python) {
  std::unique_lock turn(command_turn, std::defer_lock);
  wait_until([&] { return turn.try_lock_for(kSignalPoll); });
  set_interrupted(false);
  std::string transcript;
  std::future<int> status = std::async(std::launch::async, [&] {
    return run_command(words, {python, &transcript});
  });
  try {
    wait_until([&] { return status.wait_for(kSignalPoll) == std::future_status::ready; });
  } catch (const py::error_already_set&) {
    // The command ends its workers and writes what it has found.
    set_interrupted(true);
    const py::gil_scoped_release released;
    status.wait();
    set_interrupted(false);
    throw;
  }
  return {status.get(), transcript};
}

// A dtype's name, a shape and row-major bytes. Reading the bytes needs the GIL.
using Packed = std::tuple<std::string, std::vector<std::int64_t>, py::buffer>;

Tensor unpacked(const Packed& packed) {
  const auto& [name, shape, buffer] = packed;
  const py::buffer_info memory = buffer.request();
  const std::span bytes(static_cast<const std::byte*>(memory.ptr), memory.size * memory.itemsize);
  const std::optional<DType> dtype = dtype_named(name);
  if (!dtype || element_count(shape) * size_of(*dtype) != bytes.size())
    throw UserError("a tensor's bytes do not fit its dtype and shape");
  Tensor tensor{*dtype, shape};
  tensor.bytes.reserve(bytes.size());
  advise_huge_pages(tensor.bytes.data(), bytes.size());
  tensor.bytes.assign(bytes.data(), bytes.data() + bytes.size());
  return tensor;
}

std::vector<Tensor> each_unpacked(const std::vector<Packed>& list) {
  std::vector<Tensor> tensors(list.size());
  std::ranges::transform(list, tensors.begin(), unpacked);
  return tensors;
}

std::vector<SharedTensor> each_shared(const std::vector<Packed>& list) {
  std::vector<SharedTensor> tensors;
  for (Tensor& each : each_unpacked(list)) tensors.push_back(std::make_shared<const Tensor>(std::move(each)));
  return tensors;
}

std::pair<std::string, std::string> json_and_text(const CallVerdict& verdict) {
  return {verdict_json(verdict), verdict_text(verdict)};
}

void define_judge(py::module_& module) {
  const py::call_guard<py::gil_scoped_release> without_gil;
  py::class_<ResultJudge>(module, "ResultJudge")
      .def(py::init<const std::string&, const std::string&, const std::vector<std::string>&>(), without_gil)
      .def("setup", &ResultJudge::setup)
      .def("by_formula", [](ResultJudge& judge, const std::string& trace, const std::vector<Packed>& inputs,
                            const std::vector<Packed>& results, const std::vector<Packed>& own) {
        const std::vector<SharedTensor> given = each_shared(inputs);
        std::vector<Tensor> judged = each_unpacked(results);
        std::vector<Tensor> control = each_unpacked(own);
        const py::gil_scoped_release released;
        return json_and_text(judge.by_formula(trace, given, std::move(judged), std::move(control)));
      });
  module.def("judge_by_replay", [](const std::string& comparison, const std::vector<Packed>& packed) {
    const std::vector<Tensor> tensors = each_unpacked(packed);
    const py::gil_scoped_release released;
    return json_and_text(judge_by_replay(comparison, tensors));
  });
}

}  // namespace
}  // namespace ulpfuzz

PYBIND11_MODULE(_engine, module) {
  using namespace ulpfuzz;
  py::register_exception<UserError>(module, "UsageError", PyExc_ValueError).doc() =
      "An option or an input will not do. The command's exit status would be 2.";
  py::register_exception<EnvironmentError>(module, "UnableError", PyExc_RuntimeError).doc() =
      "The request is sound, but nothing could be judged here. The command's exit status would be 3.";
  py::register_exception<Untraceable>(module, "UntraceableError");
  module.def("run", run);
  define_judge(module);
}
