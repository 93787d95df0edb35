"""Compares a PyTorch model with what its ONNX export means, on the inputs of each run of that export.

The export is evaluated in float64 by ONNX's reference implementation. So a difference is the exporter's, and
no runtime's.
"""

from __future__ import annotations

import contextlib
import copy
import functools
import importlib
import inspect
import io
import sys
from collections.abc import Iterator
from typing import Any

import torch
from torch.utils import _pytree
from torch.utils._python_dispatch import TorchDispatchMode

import exports
import names
from escapes import replaced
from recording import InexpressibleError, Json, Recording
from runner import describe
from torch_regions import without_recording_modes

API = "torch.onnx.export"
ORIGINAL = "the PyTorch model"
# Two tensors are taken for the same if their sums of sizes and of squares agree in this share.
SAME = 1e-4
# A node is taken for a wrong form of one of PyTorch's tensors if those agree in this share.
ALIKE = 0.25

# A tensor's count of elements, and the sums of their sizes and of their squares. Rearranging changes none.
Sums = tuple[int, float, float]


def sums_of(tensor: Any) -> Sums:
    x = tensor.detach().double().nan_to_num(0, 0, 0)
    return x.numel(), float(x.abs().sum()), float((x * x).sum())


def are_within(a: Sums, b: Sums, share: float) -> bool:
    return a[0] == b[0] and all(abs(x - y) <= share * max(x, y) for x, y in zip(a[1:], b[1:]))


def tensors_of(value: Any) -> list[Any]:
    return [each for each in _pytree.tree_leaves(value) if isinstance(each, torch.Tensor)]


class Intermediates(TorchDispatchMode):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.sums: list[Sums] = []

    def __torch_dispatch__(self, operator: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = operator(*args, **(kwargs or {}))
        self.sums += [sums_of(each) for each in tensors_of(result) if each.is_floating_point()]
        return result


class Export:
    def __init__(self, model: Any, example: Any = None) -> None:
        """`example` has the exported arguments and keywords. With none, inputs go by name or order."""
        self.model = copy.deepcopy(model).cpu()
        self.example = example

    def run(self, model: Any, inputs: dict[str, Any]) -> list[Any]:
        if self.example is None:
            is_named = inputs.keys() <= inspect.signature(getattr(model, "forward", model)).parameters.keys()
            args, kwargs = ((), inputs) if is_named else (inputs.values(), {})
        else:
            leaves, nest = _pytree.tree_flatten(self.example)
            if len(tensors_of(leaves)) != len(inputs):
                raise InexpressibleError("other inputs than its model has")
            given = iter(inputs.values())
            args, kwargs = _pytree.tree_unflatten(
                [next(given) if torch.is_tensor(x) else x for x in leaves], nest
            )
        with torch.no_grad(), torch.random.fork_rng([]):
            return tensors_of(model(*args, **kwargs))

    def first_difference(self, graph: Any, values: dict[str, Any], inputs: dict[str, Any]) -> Json:
        """Matches tensors by their values, since an export need not say where its nodes come from."""
        with Intermediates() as seen:
            self.run(copy.deepcopy(self.model), inputs)
        own = {n: sums_of(torch.tensor(x)) for n, x in values.items() if getattr(x, "dtype", 0) == "float64"}
        # A node is sound if PyTorch has its result, or one that is computed from it.
        sound = {
            name for name, sums in own.items() if any(are_within(sums, each, SAME) for each in seen.sums)
        }
        for node in reversed(graph.nodes):
            sound.update(node.reads if sound & set(node.outputs) else ())
        lost = [each for each in seen.sums if not any(are_within(each, sums, SAME) for sums in own.values())]
        suspects = [each for each in graph.nodes if each.outputs[0] in own and each.outputs[0] not in sound]
        alike = (x for x in suspects if any(are_within(own[x.outputs[0]], each, ALIKE) for each in lost))
        node = next(alike, suspects[0])
        return {"module": node.name, "narrowing": f"first at the node {node.name}, of {node.api}"}

    def compare(self, comparisons: Any, graph: Any, given: dict[str, Any]) -> None:
        from onnx_twin import ValueTwin, is_whole_model
        from shadow import Noise

        inputs = {name: torch.tensor(given[name], device="cpu") for name in graph.inputs if name in given}
        expected = self.run(copy.deepcopy(self.model), {name: x.clone() for name, x in inputs.items()})
        if len(expected) != len(graph.outputs):
            raise InexpressibleError("other outputs than its model has")
        wide = expected
        with contextlib.suppress(RuntimeError):
            doubled = {name: x.double() if x.is_floating_point() else x.clone() for name, x in inputs.items()}
            wide = self.run(copy.deepcopy(self.model).double(), doubled)
        values = graph.replay(given, Noise(ValueTwin.arrays), keeps_all=True)
        truth = {
            name: (x.double() if x.is_floating_point() else x).numpy() for name, x in zip(graph.outputs, wide)
        }

        def replay(noise: Noise) -> dict[str, Any]:
            """PyTorch gives the true values, and the graph shows how far rounding moves them."""
            moved = graph.replay(given, noise) if noise.amplitude else values
            fits = {n: x.shape == moved[n].shape and x.dtype.kind == "f" for n, x in truth.items()}
            return {n: x + (moved[n] - values[n]) if fits[n] else x for n, x in truth.items()}

        meant = {name: values[name].astype(graph.dtypes[name]) for name in graph.outputs}
        twin = ValueTwin(meant, {name: x.numpy() for name, x in zip(graph.outputs, expected)}, replay)
        twin.is_large = is_whole_model(graph)
        heading = comparisons.heading(API, "", ORIGINAL)
        comparisons.add(heading, twin, lambda _: self.first_difference(graph, values, inputs))

    def guarded(self, comparisons: Any, graph: Any, inputs: dict[str, Any]) -> None:
        with without_recording_modes(), names.own_modules():
            try:
                self.compare(comparisons, graph, inputs)
            except Exception as error:
                comparisons.pass_over(API, error)


def exported_model(result: Any, file: Any) -> Any:
    import onnx

    if file is None:
        return result.model_proto
    return (
        onnx.load_from_string(file.getvalue())
        if isinstance(file, io.BytesIO)
        else onnx.load(file, "protobuf")
    )


def add_original(folder: str, module: str, name: str) -> None:
    """Pairs every graph with the user's model, or with what the user's class or function returns."""
    sys.path.insert(0, folder)
    try:
        model: Any = functools.reduce(getattr, name.split("."), importlib.import_module(module))
        model = model if isinstance(model, torch.nn.Module) else model()
        exports.EXPORTS[""] = Export(model.eval()).guarded
    except Exception as error:
        raise SystemExit(
            f"--ref: cannot make a PyTorch module of {module}:{name} ({describe(error)})"
        ) from None


@contextlib.contextmanager
def watching(recording: Recording) -> Iterator[None]:
    def wrap(plain: Any) -> Any:
        def export(model: Any, args: Any = (), f: Any = None, *more: Any, **options: Any) -> Any:
            with recording.lock, without_recording_modes(), recording.compiling():
                result = plain(model, args, f, *more, **options)
                try:
                    given = args if isinstance(args, tuple) else (args,)
                    kwargs = options.get("kwargs") or {}
                    if result is None and given and isinstance(given[-1], dict):
                        given, kwargs = given[:-1], {**given[-1], **kwargs}
                    made = Export(
                        model.module() if isinstance(model, torch.export.ExportedProgram) else model,
                        (given, kwargs),
                    )
                    # The exporter that traces puts the model into evaluation unless it is told not to.
                    if result is None and "training" not in options:
                        made.model.eval()
                    exports.EXPORTS[exports.fingerprint_of(exported_model(result, f))] = made.guarded
                except Exception as error:
                    recording.pass_over(API, f"a model that cannot be copied ({describe(error)})")
            return result

        return export

    with replaced(torch.onnx, "export", wrap):
        yield
    for _ in exports.EXPORTS.keys() - exports.COMPARED:
        recording.pass_over(
            API, "a graph that the script does not run, as it was exported, on ONNX Runtime or OpenVINO"
        )
