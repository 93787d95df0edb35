"""Records the operators of an uncompiled PyTorch call, and replays them in float64 for shadow.py.

An operator's tensors are recorded as views of storages, and a replay keeps a wide copy of each storage. So a
write through one view shows in every other, and operators that only make views need no replay.
"""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import math
from collections.abc import Iterator
from typing import Any

import torch
from torch.multiprocessing.reductions import StorageWeakRef
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_flatten, tree_map

from recording import InexpressibleError
from shadow import STEPS, TF32_ROUNDINGS, DivergedError, Noise, Rounding, Step, rounding_by_name, terms_of
from torch_arithmetic import tf32_flags

# By the operator's name, without the marks of its in-place and foreach forms. Any other is FEW_ULPS if it is
# pointwise, and else BACKWARD. Those whose ties may go either way, such as topk, are left to that rule.
ROUNDINGS = {
    Rounding.NONE: """
        abs neg sign sgn signbit copysign floor ceil trunc frac relu threshold threshold_backward
        hardtanh hardtanh_backward hardshrink* clamp* max min amax amin aminmax maximum minimum fmax fmin
        argmax argmin cummax cummin eq ne lt le gt ge equal is* any all logical_* bitwise_* where
        masked_select nan_to_num heaviside nonzero* count_nonzero clone cat stack repeat* flip roll tril
        triu diag_embed *_copy gather take index index_select _unsafe_index embedding *_pad* *pixel_*
        channel_shuffle im2col *max_pool?d_with_indices adaptive_max_pool?d max_unpool*
        upsample_nearest?d _upsample_nearest_exact?d *unique* sort searchsorted bucketize select_backward
        slice_backward diagonal_backward zero* ones* new_zeros new_ones eye _local_scalar_dense complex
        conj_physical _conj_physical nextafter frexp histc""",
    Rounding.CORRECT: """
        add mul round copy fill full* new_full scalar_tensor masked_fill index_fill index_put
        _index_put_impl put scatter *_scatter""",
    Rounding.RAMP: "arange linspace",
    Rounding.DIFFERENCE: "sub rsub",
    Rounding.FEW_ULPS: "div sqrt reciprocal pow exp log",
    Rounding.ABSOLUTE: "gelu* mish_backward silu_backward",
    Rounding.BACKWARD: "lerp addcmul addcdiv *_backward logaddexp* logit hardswish hardsigmoid",
}
# The limit on all the tensors that a call reads and makes. A replay frees each after its last use.
MOST_BYTES = 16 << 30
OVERLAPPING = "a write that overlaps itself or its source, whose result PyTorch leaves undefined"
# Up to this many elements, an overlap is decided element by element.
MOST_COMPARED = 1 << 16


def is_inexact(dtype: torch.dtype) -> bool:
    return bool(dtype.is_floating_point or dtype.is_complex)


def wide(dtype: torch.dtype) -> torch.dtype:
    return torch.complex128 if dtype.is_complex else (torch.float64 if dtype.is_floating_point else dtype)


def part_of(dtype: torch.dtype) -> torch.dtype:
    """In PyTorch 2.1, each `dtype.to_real()` drops a reference to its result, and so corrupts the heap."""
    return torch.empty(0, dtype=dtype, device="cpu").real.dtype if dtype.is_complex else dtype


def is_plain(tensor: Any) -> bool:
    is_strided = tensor.layout == torch.strided and not tensor.is_nested and not tensor.is_quantized
    return type(tensor) in (torch.Tensor, torch.nn.Parameter) and is_strided and not tensor.is_meta


def whole_storage(tensor: Any) -> Any:
    return torch.empty(0, dtype=tensor.dtype, device=tensor.device).set_(tensor.untyped_storage())


class WideTensors:
    functions = torch
    limits = staticmethod(torch.finfo)

    def is_inexact(self, x: Any) -> bool:
        return is_inexact(x.dtype)

    def widened(self, x: Any) -> Any:
        return x.to(torch.complex128 if x.is_complex() else torch.float64)

    def rounded(self, x: Any, dtype: Any) -> Any:
        return x.to({torch.float64: torch.float32, torch.complex128: torch.complex64}.get(dtype, dtype)).to(
            x.dtype
        )

    def uniform(self, like: Any, seed: int) -> Any:
        generator = torch.Generator(like.device).manual_seed(seed)
        return torch.rand(like.shape, generator=generator, dtype=torch.float64, device=like.device) * 2 - 1


class View:
    """Where a tensor lies. It is no tuple, so that a nest of arguments has it as a leaf."""

    def __init__(self, tensor: Any) -> None:
        self.storage: int = tensor.untyped_storage()._cdata
        self.dtype: torch.dtype = tensor.dtype
        self.geometry = (tuple(tensor.shape), tensor.stride(), tensor.storage_offset())
        self.count: int = tensor.numel()
        self.is_conj: bool = tensor.is_conj()
        self.is_neg: bool = tensor.is_neg()

    def within(self, storage: Any) -> Any:
        tensor = storage.as_strided(*self.geometry)
        tensor = tensor.conj() if self.is_conj else tensor
        return tensor._neg_view() if self.is_neg else tensor

    def bytes_covered(self) -> Any:
        shape, strides, offset = self.geometry
        size = self.dtype.itemsize
        end = (offset + sum((n - 1) * stride for n, stride in zip(shape, strides)) + 1) * size
        return torch.arange(end).as_strided((*shape, size), (*(s * size for s in strides), 1), offset * size)

    def clashes_with(self, other: View) -> bool:
        """Whether a write to this view has no defined result, if it reads `other` or that is this view."""
        if self.storage != other.storage or not 0 < min(self.count, other.count) <= MOST_COMPARED:
            return False
        if (self.geometry, self.dtype) == (other.geometry, other.dtype):
            covered = self.bytes_covered()
            return bool(covered.unique().numel() < covered.numel())
        return bool(torch.isin(self.bytes_covered(), other.bytes_covered()).any())


@dataclasses.dataclass
class Storage:
    dtype: torch.dtype
    count: int
    device: Any
    # It keeps the storage's address from being reused, and lets its memory go.
    reference: Any


@dataclasses.dataclass
class Operation:
    function: Any
    # The positional arguments and the keywords, with a View for each tensor.
    arguments: Any
    rounding: Rounding
    inputs: list[View]
    written: list[View]
    # Each item is the View of a new tensor, a Python number, or None.
    results: list[Any]
    # What a random operator wrote and returned, which a replay takes as it is.
    drawn: list[Any] | None
    uses_tf32: bool = False

    def views(self) -> list[View]:
        return [*self.inputs, *(each for each in self.results if isinstance(each, View))]


@functools.cache
def rounding_of(function: Any) -> Rounding:
    name = function.overloadpacket.__name__.removeprefix("_foreach_").rstrip("_")
    if name == "_to_copy":
        return Rounding.CORRECT
    is_pointwise = torch.Tag.pointwise in function.tags
    return rounding_by_name(name, ROUNDINGS, Rounding.FEW_ULPS if is_pointwise else Rounding.BACKWARD)


@functools.cache
def step_of(function: Any, result: torch.dtype) -> Step | None:
    name = function.overloadpacket.__name__.rstrip("_")
    return Step.EDGE if name == "_to_copy" and not is_inexact(result) else STEPS.get(name)


@functools.cache
def computes_nothing(function: Any) -> bool:
    is_about_dtypes = function.overloadpacket.__name__ in ("promote_types", "result_type", "can_cast")
    is_view = function.is_view or torch.Tag.inplace_view in function.tags
    return bool(is_view or is_about_dtypes or function.namespace == "profiler")


def written_by(function: Any, args: Any, kwargs: Any) -> list[Any]:
    written = []
    is_training = "batch_norm" in function.__name__ and "backward" not in function.__name__
    for i, parameter in enumerate(function._schema.arguments):
        # The schema of a batch norm leaves out that it updates its statistics.
        is_statistic = is_training and parameter.name.startswith("running_") and any(a is True for a in args)
        if is_statistic or (parameter.alias_info is not None and parameter.alias_info.is_write):
            written += tree_flatten(args[i] if i < len(args) else kwargs.get(parameter.name))[0]
    return [each for each in written if isinstance(each, torch.Tensor)]


def uses_tf32(function: Any, args: Any) -> bool:
    name = function.overloadpacket.__name__
    is_product = name in ("mm", "addmm", "bmm", "baddbmm")
    if (
        not (is_product or name.startswith("convolution"))
        or not args[0].is_cuda
        or args[0].dtype != torch.float32
    ):
        return False
    return tf32_flags()[0 if is_product else 1]


def random_state() -> bytes:
    states = [torch.get_rng_state(), *(torch.cuda.get_rng_state_all() if torch.cuda.is_initialized() else ())]
    return bytes(torch.cat(states).tolist())


class Tape(TorchDispatchMode):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.operations: list[Operation] = []
        self.storages: dict[int, Storage] = {}
        # The first contents of the storages that no operation made. Each is copied before it is written.
        self.sources: dict[int, Any] = {}
        self.copied: set[int] = set()
        self.random: set[int] = set()
        self.size = 0
        self.is_whole = True
        self.reads_values = False
        self.doubt = ""

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False

    def view_of(self, tensor: Any, *, is_made: bool = False) -> View:
        if not is_plain(tensor):
            raise InexpressibleError("a tensor that is not plain")
        view = View(tensor)
        if view.storage not in self.storages:
            storage = whole_storage(tensor)
            self.storages[view.storage] = Storage(
                storage.dtype, len(storage), storage.device, StorageWeakRef(tensor.untyped_storage())
            )
            self.size += storage.nbytes
            if self.size > MOST_BYTES:
                raise InexpressibleError("too large a tape")
            if not is_made:
                self.sources[view.storage] = storage
        return view

    @contextlib.contextmanager
    def unless_broken(self) -> Iterator[None]:
        try:
            yield
        except (InexpressibleError, RuntimeError):
            self.is_whole = False
            self.operations, self.storages, self.sources = [], {}, {}

    def __torch_dispatch__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        is_view = computes_nothing(function)
        if self.is_whole and not is_view:
            with self.unless_broken():
                operation = self.begin(function, args, kwargs)
        before = random_state() if torch.Tag.nondeterministic_seeded in function.tags else None
        result = function(*args, **kwargs)
        if self.is_whole and not is_view:
            is_random = before is not None and (
                before != random_state() or kwargs.get("generator") is not None
            )
            with self.unless_broken():
                self.end(operation, result, written_by(function, args, kwargs) if is_random else None)
        return result

    def begin(self, function: Any, args: Any, kwargs: Any) -> Operation:
        arguments = tree_map(lambda x: self.view_of(x) if isinstance(x, torch.Tensor) else x, (args, kwargs))
        inputs = [each for each in tree_flatten(arguments)[0] if isinstance(each, View)]
        written = [View(each) for each in written_by(function, args, kwargs)]
        for each in written:
            if each.storage in self.sources and each.storage not in self.copied:
                self.copied.add(each.storage)
                self.sources[each.storage] = self.sources[each.storage].clone()
            if len(written) == 1 and any(map(each.clashes_with, inputs)):
                self.doubt = OVERLAPPING
        # A backward pass adds up a tensor's gradients in any order.
        is_accumulation = function.__name__.startswith("add") and torch._C._current_graph_task_id() != -1
        rounding = Rounding.BACKWARD if is_accumulation else rounding_of(function)
        return Operation(function, arguments, rounding, inputs, written, [], None, uses_tf32(function, args))

    def end(self, operation: Operation, result: Any, drawn_into: list[Any] | None) -> None:
        made = []
        for each in tree_flatten(result)[0]:
            is_new = (
                isinstance(each, torch.Tensor) and is_plain(each) and View(each).storage not in self.storages
            )
            made += [each] * is_new
            view = self.view_of(each, is_made=True) if isinstance(each, torch.Tensor) else each
            operation.results.append(view if is_new or not isinstance(view, View) else None)
            self.reads_values |= isinstance(each, float)
        if drawn_into is not None:
            operation.drawn = [each.clone() for each in (*drawn_into, *made)]
        if drawn_into is not None or any(each.storage in self.random for each in operation.inputs):
            self.random.update(each.storage for each in (*operation.written, *map(View, made)))
        self.operations.append(operation)


class Replay:
    def __init__(self, tape: Tape, noise: Noise) -> None:
        self.tape = tape
        self.noise = noise
        self.memory: dict[int, Any] = {}
        # The dtype that each wide storage stands for, which a write to its bits changes.
        self.dtypes: dict[int, torch.dtype] = {}
        # The storages of the running operator's wide arguments. A cast to float64 returns its argument.
        self.inputs: set[int] = set()

    def values_of(self, wanted: dict[str, View]) -> dict[str, Any]:
        if not self.tape.is_whole:
            raise InexpressibleError("no tape")
        operations, kept = self.tape.operations, {each.storage for each in wanted.values()}
        last_uses = {view.storage: each for each in operations for view in each.views()}
        default = torch.get_default_dtype()
        torch.set_default_dtype(torch.float64)
        try:
            with torch.no_grad(), torch._C._DisableAutocast():
                for operation in operations:
                    with self.noise.amplified(TF32_ROUNDINGS if operation.uses_tf32 else 1):
                        self.run(operation)
                    for storage in {each.storage for each in operation.views()} - kept:
                        if last_uses[storage] is operation:
                            self.memory.pop(storage, None)
                return {place: self.read(each) for place, each in wanted.items()}
        finally:
            torch.set_default_dtype(default)

    def read(self, view: View, *, is_written: bool = False) -> Any:
        own = self.tape.storages[view.storage]
        if view.storage not in self.memory:
            source = self.tape.sources.get(view.storage)
            self.memory[view.storage] = (
                torch.zeros(own.count, dtype=wide(own.dtype), device=own.device)
                if source is None
                else source.to(wide(own.dtype), copy=True)
            )
        storage, held = self.memory[view.storage], self.dtypes.get(view.storage, own.dtype)
        if part_of(held) == part_of(view.dtype) or not (is_inexact(held) or is_inexact(view.dtype)):
            return view.within(storage if held == view.dtype else recast(storage, wide(view.dtype)))
        storage = recast(storage.to(held), view.dtype).to(wide(view.dtype))
        if is_written:
            self.memory[view.storage], self.dtypes[view.storage] = storage, view.dtype
        return view.within(storage)

    def keep(self, view: View, result: Any) -> None:
        """A result that lies as the real one did needs no copy."""
        own, made = self.tape.storages[view.storage], View(result)
        is_alike = (made.geometry, made.dtype) == (view.geometry, wide(own.dtype)) and own.dtype == view.dtype
        is_plain_view = not (view.is_conj or view.is_neg or made.is_conj or made.is_neg)
        is_fresh = not result._is_view() and not result._is_zerotensor() and made.storage not in self.inputs
        if is_alike and is_plain_view and is_fresh and len(whole := whole_storage(result)) == own.count:
            self.memory[view.storage] = whole
        else:
            self.read(view).copy_(result)

    def run(self, operation: Operation) -> None:
        made = [each for each in operation.results if isinstance(each, View)]
        outputs = [*operation.written, *made]
        if operation.drawn is not None:
            for view, values in zip(outputs, operation.drawn):
                self.read(view, is_written=True).copy_(values)
            return
        if "empty" in operation.function.__name__:
            # What a program reads before it writes may be anything.
            for view in made:
                self.read(view).fill_(
                    bool(self.noise.amplitude) * (math.nan if is_inexact(view.dtype) else 1)
                )
            return
        rounding = operation.rounding
        # A sum of counts into an integer dtype is exact.
        if "sum" in operation.function.__name__ and not any(is_inexact(each.dtype) for each in outputs):
            rounding = Rounding.NONE
        terms = terms_of([each.count for each in operation.inputs], [each.count for each in outputs[:1]])
        terms = terms if rounding is Rounding.BACKWARD else 1
        step = step_of(operation.function, outputs[0].dtype) if outputs and self.noise.amplitude else None
        for expected, result in zip(operation.results, self.results_of(operation, rounding, terms, step)):
            if isinstance(expected, View) and tuple(result.shape) == expected.geometry[0]:
                self.keep(expected, result)
            elif isinstance(expected, View) or (isinstance(expected, int) and result != expected):
                raise DivergedError
        for view in outputs if self.noise.amplitude else ():
            tensor = self.read(view)
            if rounding is Rounding.ABSOLUTE:
                tensor += self.noise.moved(first := self.read(operation.inputs[0]), view.dtype) - first
            if is_inexact(view.dtype) and rounding is not Rounding.NONE:
                tensor.copy_(self.noise.result(tensor, view.dtype, rounding, terms))
            elif rounding is Rounding.CORRECT and view.dtype != torch.bool and not is_inexact(view.dtype):
                self.unsettle_casts(operation, tensor)
            elif rounding is Rounding.RAMP and not operation.inputs:
                self.unsettle_ramp(operation, tensor)
        for view in (each for each in outputs if is_inexact(each.dtype) and each.dtype.itemsize == 1):
            tensor = self.read(view)
            tensor.copy_(self.noise.stored(tensor, view.dtype))

    def unsettle_ramp(self, operation: Operation, result: Any) -> None:
        """A fractional step is added in floats, so an element that should be whole may be one less."""
        args, kwargs = operation.arguments
        ramp = operation.function(*args, **{**kwargs, "dtype": torch.float64})
        if ramp.shape == result.shape and not torch.equal(ramp, ramp.trunc()):
            result += (self.noise.result(ramp, torch.float32, Rounding.RAMP).trunc() != ramp.trunc()).to(
                result
            )

    def unsettle_casts(self, operation: Operation, result: Any) -> None:
        """A float that an integer dtype cannot hold may become any integer."""
        limits = torch.iinfo(result.dtype)
        for view in operation.inputs:
            if view.dtype.is_floating_point:
                x = self.read(view)
                is_undefined = ~((x > limits.min - 1.0) & (x < limits.max + 1.0))
                is_undefined = is_undefined if x.shape == result.shape else is_undefined.any()
                result.copy_(torch.where(is_undefined, self.noise.amplitude % 127, result))

    def results_of(
        self, operation: Operation, rounding: Rounding, terms: int, step: Step | None
    ) -> list[Any]:
        targets = {(each.storage, each.geometry) for each in operation.written}
        floats = [each.dtype for each in operation.inputs if each.dtype.is_floating_point]

        def widened(argument: Any) -> Any:
            if isinstance(argument, torch.dtype):
                return wide(argument)
            # A comparison rounds a Python number to its tensor's dtype.
            if isinstance(argument, float) and rounding is Rounding.NONE and floats:
                return torch.tensor(argument).to(floats[0]).item()
            if not isinstance(argument, View):
                return argument
            is_written = (argument.storage, argument.geometry) in targets
            x = self.read(argument, is_written=is_written)
            if step and argument is operation.inputs[0] and argument.dtype.is_floating_point:
                pushed = self.noise.before_step(x, argument.dtype, step)
                x = x.copy_(pushed) if is_written else pushed
            is_moved = is_inexact(argument.dtype) and not is_written
            return self.noise.operand(x, argument.dtype, rounding, terms) if is_moved else x

        def narrowed(argument: Any) -> Any:
            return widened(argument).to(argument.dtype) if isinstance(argument, View) else argument

        # Some kernels have no float64 form. These run in their own dtypes.
        for convert in (widened,) if targets else (widened, narrowed):
            args, kwargs = tree_map(convert, operation.arguments)
            tensors = filter(torch.is_tensor, tree_flatten((args, kwargs))[0])
            self.inputs = {View(each).storage for each in tensors}
            with contextlib.suppress(RuntimeError, IndexError, ValueError):
                return list(tree_flatten(operation.function(*args, **kwargs))[0])
        raise DivergedError if self.noise.amplitude else InexpressibleError("an operator with no wide form")


def recast(storage: Any, dtype: torch.dtype) -> Any:
    """Views a vector's bytes as another dtype, without those that fill no whole element."""
    raw = storage.view(torch.uint8)
    return raw[: len(raw) // dtype.itemsize * dtype.itemsize].view(dtype)
