"""What a recording needs to know of PyTorch: its tensors, its constants and its signatures."""

from __future__ import annotations

import contextlib
import ctypes
import inspect
import numbers
import os
import pkgutil
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from torch.overrides import resolve_name

from parameters import kind_of
from recording import InexpressibleError, Json, known_dtype
from signatures import parameter, python_signatures
from torch_adapter import TorchAdapter
from torch_survey import schemas_of
from torch_wrappers import PLAIN, has_no_values, is_wrapper

OPERATORS = "torch.ops.aten."
# What PyTorch makes of None for these parameters: a value, or another parameter's.
FOR_NONE = {"correction": 1, "norm": "backward"}
SIZED = (".zeros", ".ones", "_zeros", "_ones", ".view", ".expand", ".arange", "Tensor.reshape")
SAME_AS = {"stride": "kernel_size"}


def member(path: str) -> Any:
    try:
        return pkgutil.resolve_name(path)
    except (ImportError, AttributeError):
        return None


def default_of(argument: Any) -> Any:
    if not argument.has_default_value():
        return inspect.Parameter.empty
    # A schema gives a dtype as a number. With none, the result's stands in.
    return None if argument.name == "dtype" else argument.default_value


def public_names(operator: str) -> list[str]:
    """The compiled functions that take an operator's own arguments."""
    space, _, rest = operator.partition("_")
    paths = [f"torch.{space}.{rest}"] if space in ("special", "linalg", "fft") else []
    paths += [f"torch.{operator}", f"torch.nn.functional.{operator}", f"torch.Tensor.{operator}"]
    paths.append(f"torch.{operator}_copy")
    return [
        path for path in paths if inspect.isroutine(member(path)) and not inspect.isfunction(member(path))
    ]


def plain_size(size: Any) -> Any:
    if isinstance(size, (tuple, list)):
        return [plain_size(each) for each in size]
    is_number = isinstance(size, torch.Tensor) and size.dim() == 0 and size.dtype == torch.int64
    return int(size) if is_number and not has_no_values(size) else size


def plain_number(value: Any) -> Any:
    """A recording has no complex numbers. Beside a float tensor with axes, a 0-d one promotes alike."""
    return torch.tensor(value, dtype=torch.complex128, device="cpu") if type(value) is complex else value


def doubt_about_numbers(args: Any, kwargs: Any) -> str:
    if complex not in map(type, (*args, *kwargs.values())):
        return ""
    first: Any = args[0] if args else None
    is_alike = torch.is_tensor(first) and first.dim() and (first.is_floating_point() or first.is_complex())
    return "" if is_alike else "its complex number is recorded as a tensor, which promotes in another way"


def is_lone_item(index: Any) -> bool:
    """Once recorded, a bare bool would pass for an integer, and a bare list of numbers for a tuple."""
    return isinstance(index, bool) or (isinstance(index, list) and all(isinstance(i, int) for i in index))


def plain_call(api: str, args: Any, kwargs: Any) -> tuple[Any, Json]:
    """The arguments as a recording has them."""
    if api == "torch.Tensor.to":
        # Of its many forms, only the conversion computes.
        args, kwargs = (args[0], torch._C._nn._parse_to(*args[1:], **kwargs)[1] or args[0].dtype), {}
    if api.endswith(".__getitem__") and is_lone_item(args[1]):
        args = (args[0], args[1:])
    if api.endswith(SIZED):
        # A size may be a tensor of one integer.
        first = int(api.startswith(("torch.Tensor.", OPERATORS)))
        args = (*args[:first], *map(plain_size, args[first:]))
    given = {name: each for name, each in kwargs.items() if each is not None or name != "out"}
    if given.get("device") is not None:
        given["device"] = torch.device(given["device"])
    given.pop("generator", None)
    if "reduction" in given and (given.get("size_average"), given.get("reduce")) != (None, None):
        # The two deprecated flags of a loss take the place of its reduction, and each is true unless given.
        averages, reduces = (given.pop(name, None) in (None, True) for name in ("size_average", "reduce"))
        given["reduction"] = ("mean" if averages else "sum") if reduces else "none"
    return tuple(map(plain_number, args)), {name: plain_number(each) for name, each in given.items()}


class TorchTensors:
    def __init__(self) -> None:
        self.adapter = TorchAdapter("cpu")
        self.version = self.adapter.version
        self.folders: tuple[str, ...] = (str(Path(torch.__file__).parent) + os.sep,)
        self.classify = self.adapter.classify
        # The described names of one function.
        self.names: dict[Any, list[str]] = {}
        self.dtypes: list[str] = []

    def dtype_name(self, dtype: torch.dtype) -> str:
        return known_dtype(str(dtype).removeprefix("torch."), self.dtypes)

    def configure(self, setup: Json) -> None:
        """Takes the dtypes and the described APIs from the engine. It must come before any other method."""
        self.dtypes = setup["dtypes"]
        if self.names:
            return
        for api in sorted(setup["described"]):
            self.names.setdefault(member(api), []).append(api)
        self.names.pop(None, None)
        # Old releases warn as they list their functions, which the first call does.
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            resolve_name(torch.add)

    def name_of(self, function: Any) -> str:
        if isinstance(function, (torch._ops.OpOverload, torch._ops.OpOverloadPacket)):
            return f"torch.ops.{getattr(function, 'overloadpacket', function)}"
        own = getattr(function, "__name__", "")
        names = sorted(self.names.get(function, []), key=lambda name: not name.endswith(f".{own}"))
        if names or getattr(torch, own, None) is not function:
            return names[0] if names else (resolve_name(function) or f"torch.{own}")
        return f"torch.{own}"

    def is_tensor(self, value: Any) -> bool:
        return isinstance(value, torch.Tensor)

    def form(self, tensor: Any) -> Json:
        is_plain = (type(tensor) in PLAIN or is_wrapper(tensor)) and tensor.layout == torch.strided
        if not is_plain or tensor.is_nested or tensor.is_quantized:
            raise InexpressibleError("a tensor of a subclass or of another layout")
        if torch._C._functorch.is_functorch_wrapped_tensor(tensor):
            raise InexpressibleError("a tensor inside vmap or another transform")
        return {
            "dtype": self.dtype_name(tensor.dtype),
            "shape": list(tensor.shape),
            "strides": list(tensor.stride()),
            "device": tensor.device.type,
            "gradient": tensor.requires_grad and torch.is_grad_enabled(),
        }

    def offset(self, tensor: Any) -> int:
        return int(tensor.storage_offset() % (64 // tensor.element_size()))

    def size(self, tensor: Any) -> int:
        return int(tensor.numel() * tensor.element_size())

    def sample(self, tensor: Any, most: int) -> list[Any]:
        # An odd step meets every column of the usual widths.
        tensor = tensor.cpu() if is_wrapper(tensor) else tensor
        return list(tensor.detach().reshape(-1)[:: tensor.numel() // most | 1].tolist())

    def is_finite(self, tensor: Any) -> bool:
        # Most float8 dtypes have no `isfinite`.
        values = tensor.detach()
        return bool((values.float() if values.element_size() == 1 else values).isfinite().all())

    def dense(self, tensor: Any) -> Any:
        on_cpu = tensor.detach().cpu()
        if is_wrapper(on_cpu):
            raise InexpressibleError("a tensor that its device does not copy to the CPU")
        _, _, address, size, owner = self.adapter.export(on_cpu)
        memory = (ctypes.c_char * size).from_address(address)
        vars(memory)["owner"] = owner
        return memory

    def constant(self, value: Any) -> Any:
        if isinstance(value, torch.dtype):
            return {"dtype": self.dtype_name(value)}
        if isinstance(value, torch.device):
            return {"device": True}
        if isinstance(value, (torch.memory_format, torch.layout)):
            return {"named": str(value)}
        if isinstance(value, numbers.Integral):
            return int(value)
        if isinstance(value, numbers.Real):
            return {"float": str(float(value))}
        raise InexpressibleError(f"an argument of type {type(value).__name__}")

    def schema_signatures(self, api: str) -> Iterator[list[Json]]:
        namespace, _, name = api.rpartition(".")
        for schema in schemas_of(f"{namespace.rpartition('.')[2]}_{name}") or schemas_of(name):
            arguments = list(schema.arguments)
            if namespace == "torch.Tensor":
                arguments.sort(key=lambda each: each.name != "self")
            yield [
                parameter(
                    self,
                    "input" if each.name == "self" else each.name,
                    default_of(each),
                    kind="other" if each.name.endswith("dtype") else kind_of(str(each.type)),
                    length=each.N or 0,
                    named=each.kwarg_only,
                )
                for each in arguments
            ]

    def signatures(self, api: str) -> Json:
        function = member(api)
        names = self.names.get(function, [])
        if api.startswith(OPERATORS):
            names = public_names(api.removeprefix(OPERATORS))
        # Pooling chooses between two functions by a flag.
        with contextlib.suppress(TypeError, KeyError):
            function = torch._jit_internal.boolean_dispatched[function]["if_false"]
        signatures = list(python_signatures(self, function)) if inspect.isfunction(function) else []
        signatures = signatures or list(self.schema_signatures(api))
        for each in (each for signature in signatures for each in signature):
            if each["name"] in FOR_NONE:
                each["for_none"] = FOR_NONE[each["name"]]
            if each["name"] in SAME_AS:
                each["same_as"] = SAME_AS[each["name"]]
        return {"names": names, "signatures": signatures}
