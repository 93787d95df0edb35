"""The twin of a compiled PyTorch call. See twin.py."""

from __future__ import annotations

import contextlib
import ctypes
import sys
from collections.abc import Iterator
from typing import Any

import torch

from python_state import Copy, Description, World
from recording import InexpressibleError, Json
from shadow import Noise
from torch_masks import Masks
from torch_shadow import Replay, Tape, View, WideTensors, is_plain, whole_storage
from torch_wrappers import is_wrapper
from twin import ISOLATION, MODEL_BYTES, MODEL_STEPS, RANDOM, STALE, Call, Contents, Twin, Watching

# The engine's formats. A tensor of any other dtype is compared as its float32 or int64 values.
FORMATS = """float32 float64 float16 bfloat16 complex64 complex128 int64 int32 int16 int8 uint8 bool
    float8_e4m3fn float8_e5m2 float8_e4m3fnuz float8_e5m2fnuz float8_e8m0fnu"""
MOST_BYTES = 4 << 30


def is_array(value: Any) -> bool:
    """torch.compile traces NumPy too."""
    numpy = sys.modules.get("numpy")
    return (
        numpy is not None
        and isinstance(value, (numpy.ndarray, numpy.generic))
        and value.dtype.kind in "biufc"
    )


def dense(tensor: Any) -> Any:
    """The values of any tensor, as a plain one on the CPU."""
    x = torch.from_numpy(tensor[...].copy()) if is_array(tensor) else tensor.detach()
    x = x.cpu() if is_wrapper(x) else x
    if x.is_nested:
        x = torch.cat([each.flatten() for each in x.unbind()])
    x = x.dequantize() if x.is_quantized else x.to_dense()
    if x.is_meta or (type(x) is not torch.Tensor and hasattr(x, "__tensor_flatten__")):
        parts = [] if x.is_meta else [dense(getattr(x, each)).flatten() for each in x.__tensor_flatten__()[0]]
        x = torch.cat(parts) if parts else torch.tensor(x.shape)
    if x._is_zerotensor():
        x = torch.zeros(x.shape, dtype=x.dtype)
    if str(x.dtype).removeprefix("torch.") not in FORMATS.split():
        x = x.to(
            torch.complex64 if x.is_complex() else (torch.float32 if x.is_floating_point() else torch.int64)
        )
    return x.resolve_conj().resolve_neg().cpu().contiguous()


def contents_of(tensor: Any) -> Contents:
    x = dense(tensor)
    return str(x.dtype).removeprefix("torch."), list(x.shape), ctypes.string_at(x.data_ptr(), x.nbytes)


class TorchWorld:
    """See python_state.Tensors."""

    def __init__(self) -> None:
        # Maps the id of each copy that needs a gradient to the leaf that receives it.
        self.leaves: dict[int, Any] = {}
        # The gradients that have reached a copy of a tensor with a history. They go no further.
        self.cut_off: list[Any] = []

    def is_tensor(self, value: Any) -> bool:
        return isinstance(value, torch.Tensor) or is_array(value)

    def is_shared(self, value: Any) -> bool:
        operators = (torch._ops.OperatorBase, torch._ops.OpOverloadPacket)
        return isinstance(value, operators) or type(value).__module__.startswith(("torch._library", "triton"))

    def uncompiled(self, value: Any) -> Any:
        return value._orig_mod if type(value).__name__ == "OptimizedModule" else value

    def mark_of(self, tensor: Any) -> Any:
        dtype, shape, data = contents_of(tensor)
        return dtype, shape, hash(data), getattr(tensor, "requires_grad", False)

    def copies_of(self, tensors: list[Any]) -> dict[int, Any]:
        storages: dict[int, Any] = {}
        copies: dict[int, Any] = {}
        for each in {id(each): each for each in tensors}.values():
            copies[id(each)] = each.copy() if is_array(each) else self.copy_of(each, storages)
        if sum(each.nbytes() for each in storages.values()) > MOST_BYTES:
            raise InexpressibleError(f"over {MOST_BYTES >> 30} GiB of tensors")
        for each in tensors:
            if not is_array(each) and each.is_leaf and each.grad is not None:
                copies[id(each)].grad = copies[id(each.grad)]
        return copies

    def copy_of(self, tensor: Any, storages: dict[int, Any]) -> Any:
        with torch.inference_mode(tensor.is_inference()), torch.no_grad():
            if is_plain(tensor):
                view = View(tensor)
                if view.storage not in storages:
                    storages[view.storage] = tensor.untyped_storage().clone()
                empty = torch.empty(0, dtype=tensor.dtype, device=tensor.device)
                copy = view.within(whole_storage(empty.set_(storages[view.storage]))).detach()
            else:
                copy = tensor.detach().clone()
            if isinstance(tensor, torch.nn.Parameter):
                copy = torch.nn.Parameter(copy, requires_grad=False)
            vars(copy).update({name: each for name, each in vars(tensor).items() if not name.startswith("_")})
        if tensor.requires_grad:
            leaf = (copy if tensor.is_leaf else copy.clone()).requires_grad_()
            with torch.enable_grad():
                copy = leaf if tensor.is_leaf else Attached.apply(copy.data, leaf)
            self.leaves[id(copy)] = leaf
            if not tensor.is_leaf:
                leaf.register_hook(self.cut_off.append)
        return copy


class Attached(torch.autograd.Function):  # type: ignore[misc]
    """Gives a tensor a history, so that it may be written to, and passes its gradient on to a leaf."""

    @staticmethod
    def forward(context: Any, tensor: Any, _leaf: Any) -> Any:
        context.mark_dirty(tensor)
        return tensor

    @staticmethod
    def backward(_context: Any, gradient: Any) -> Any:
        return None, gradient


def global_state() -> dict[str, Any]:
    return {
        "torch.is_grad_enabled()": torch.is_grad_enabled(),
        "torch.get_default_dtype()": Description(torch.get_default_dtype()),
        "torch._C._is_any_autocast_enabled()": torch._C._is_any_autocast_enabled(),
    }


@contextlib.contextmanager
def keeping_global_state() -> Iterator[None]:
    gpus = range(torch.cuda.device_count() if torch.cuda.is_initialized() else 0)
    dtype, numpy_random = torch.get_default_dtype(), sys.modules.get("numpy.random")
    state = numpy_random and numpy_random.get_state()
    try:
        with (
            torch.random.fork_rng(list(gpus)),
            torch.set_grad_enabled(torch.is_grad_enabled()),
            ISOLATION.around(),
        ):
            yield
    finally:
        torch.set_default_dtype(dtype)
        if numpy_random:
            numpy_random.set_state(state)


class Aside:
    """One uncompiled run, on its own copy of the world."""

    def __init__(self, call: Call, world: World, tensors: TorchWorld, watching: Watching) -> None:
        self.copy: Copy = world.copy()
        for pair in self.copy.pairs:
            call.on_copy(*pair)
        self.watching = watching
        with self.copy.installed(), keeping_global_state():
            self.before = World(self.copy.roots, tensors)
            self.marks = self.before.marks()
            with watching():
                result = self.copy.call()
            self.after = {**self.before.with_result(result).places, **global_state()}
        self.leaves = {place: tensors.leaves.get(id(each)) for place, each in self.before.places.items()}

    def gradients(self, seeds: dict[str, Any], inputs: list[str]) -> dict[str, Any]:
        """`seeds` has the outputs' gradients by place, and `inputs` the places to differentiate by."""
        pairs = [
            (self.after[place], seed) for place, seed in seeds.items() if self.after[place].requires_grad
        ]
        leaves = [self.leaves[place] for place in inputs]
        slopes = [None] * len(leaves)
        if pairs:
            with self.copy.installed(), keeping_global_state(), self.watching():
                outputs, given = zip(*pairs)
                slopes = torch.autograd.grad(outputs, leaves, given, retain_graph=True, allow_unused=True)
        return {
            gradient_place(place): torch.zeros_like(leaf) if slope is None else slope
            for place, leaf, slope in zip(inputs, leaves, slopes)
        }


def gradient_place(place: str) -> str:
    return f"gradients[{place}]"


class TorchTwin(Twin):
    refusals = (
        *(
            "Unsupported ",
            "UserError",
            "GuardOnDataDependentSymNode",
            "ConstraintViolationError",
            "RecompileLimit",
        ),
        *(
            "InvalidCxxCompiler",
            "TritonMissing",
            "GPUTooOld",
            "Guard failed",
            "Expected input at",
            "tree spec",
        ),
        # These are faults in the script's use of a backward pass.
        *("modified by an inplace operation", "a second time", "donated buffer", "double backward"),
    )
    arrays = WideTensors()

    def __init__(self, call: Call, watching: Watching = contextlib.nullcontext) -> None:
        """`watching` gives the context of the uncompiled run whose results are compared."""
        super().__init__(call)
        self.tensors = tensors = TorchWorld()
        self.world = self.world_of(call)
        self.marks = self.world.marks()
        self.tape = Tape()
        self.plain: Aside | None = None
        self.taped: Aside | None = None
        # What the compiled call left, and the tape's own tensors for the places that are compared.
        self.after: dict[str, Any] = {}
        self.shadowed: dict[str, Any] = {}
        self.has_same_draws = False
        # A few operators, such as torch.cond, refuse to be watched.
        contexts: list[Watching] = [watching, contextlib.nullcontext]
        for context in dict.fromkeys(contexts):
            try:
                self.plain, self.eager = Aside(call, self.world, tensors, context), {}
                break
            except InexpressibleError:
                raise
            except Exception as error:
                self.eager = error
        else:
            return
        try:
            self.taped = Aside(call, self.world, tensors, lambda: self.tape)
        except Exception:
            self.tape.is_whole = False
        if self.world_of(call).marks() != self.marks:
            raise InexpressibleError("state that is out of reach, which running it uncompiled has changed")
        self.reads_values = self.tape.reads_values or not self.tape.is_whole
        self.doubt = (
            "a backward pass into a graph that was made before it" if tensors.cut_off else self.tape.doubt
        )
        if any(self.marks.get(place, each) != each for place, each in (call.traced_state or {}).items()):
            self.doubt = STALE

    def run(self) -> Any:
        drawn = [each for each in self.tape.operations if each.drawn is not None]
        masks = Masks([((each.arguments[0][1:] or [0.5])[0], each.drawn[0]) for each in drawn if each.drawn])
        hands_over = {each.function.__name__ for each in drawn} == {"bernoulli_.float"}
        try:
            with masks.handed_over() if hands_over else contextlib.nullcontext():
                result = self.call.compiled(*self.call.args, **self.call.kwargs)
        except Exception as error:
            self.compiled = error
            raise
        self.has_same_draws = hands_over and masks.were_handed_over()
        if self.plain is not None:
            try:
                with torch._C.DisableTorchFunction():
                    self.after = {**self.world.with_result(result).places, **global_state()}
                    self.choose_places(self.plain)
            except Exception as error:
                self.obstacle = error
        return result

    def forget_results(self) -> None:
        self.after, self.compiled, self.eager, self.shadowed = {}, {}, {}, {}

    def is_model(self) -> bool:
        return len(self.tape.operations) >= MODEL_STEPS and self.tape.size >= MODEL_BYTES

    def draws_only_masks(self) -> bool:
        """Whether the call draws random numbers, and only as dropout does."""
        drawing = {each.function.__name__ for each in self.tape.operations if each.drawn is not None}
        return bool(drawing) and drawing <= {"bernoulli_.float", "native_dropout.default"}

    def changed(self, after: dict[str, Any], marks: dict[str, Any]) -> list[str]:
        is_tensor, mark_of = self.tensors.is_tensor, self.tensors.mark_of
        now = {place: mark_of(each) if is_tensor(each) else repr(each) for place, each in after.items()}
        return [place for place in {**now, **marks} if now.get(place) != marks.get(place)]

    def choose_places(self, plain: Aside) -> None:
        """Compares each place that either side has changed."""
        places = dict.fromkeys(
            [*self.changed(plain.after, plain.marks), *self.changed(self.after, self.marks)]
        )
        if self.call.traced_state is not None:
            # An exported program keeps no Python state, and returns what it likes for a constant.
            places = {
                each: None
                for each in places
                if each.startswith(("result", "args", "kwargs")) or "._buffers[" in each
            }
        gone = Description("nothing")
        self.eager = {place: plain.after.get(place, gone) for place in places}
        self.compiled = {place: self.after.get(place, gone) for place in places}
        self.shadowed = {place: self.taped.after.get(place) for place in places} if self.taped else {}

    def compare_gradients(
        self, seeds: dict[str, Any], gradients: dict[str, Any] | Exception, inputs: list[str]
    ) -> None:
        """From here on the comparison is of a backward pass, which gave `gradients` by place for `seeds`."""
        assert self.plain is not None
        self.compiled = gradients
        try:
            self.eager = self.plain.gradients(seeds, inputs)
        except Exception as error:
            self.eager = error
            return
        try:
            self.shadowed = self.taped.gradients(seeds, inputs) if self.taped else {}
        except Exception:
            self.tape.is_whole = False

    def contents(self, tensor: Any) -> Contents:
        return contents_of(tensor)

    def plain_array(self, tensor: Any) -> Any:
        return dense(tensor).to(
            tensor.device if isinstance(tensor, torch.Tensor) and is_plain(tensor) else "cpu"
        )

    def facts_about(self, side: dict[str, Any]) -> dict[str, Json]:
        everything = self.after if side is self.compiled or self.plain is None else self.plain.after
        owners: dict[int, str] = {}
        facts: dict[str, Json] = {}
        # An argument comes before a result that shares its memory. Gradients may share memory as they like.
        for place, each in sorted(everything.items(), key=lambda item: item[0].startswith("result")):
            if not isinstance(each, torch.Tensor) or ".grad" in place or "gradients" in place:
                continue
            owner = owners.setdefault(View(each).storage, place) if is_plain(each) and each.numel() else place
            kind = f"{each.dtype}, {each.layout}, on {each.device.type}"
            facts[place] = {
                "shares": "" if owner == place else owner,
                "kind": kind,
                "needs_gradient": each.requires_grad,
            }
        return facts

    def views(self) -> dict[str, View]:
        tensors = {place: each for place, each in self.shadowed.items() if isinstance(each, torch.Tensor)}
        return {place: self.tape.view_of(each) for place, each in tensors.items() if is_plain(each)}

    def replay(self, noise: Noise) -> dict[str, Any]:
        return Replay(self.tape, noise).values_of(self.views())

    def random_places(self) -> set[str]:
        if self.has_same_draws:
            return set()
        if self.tape.random and (self.tape.reads_values or not self.tape.is_whole):
            self.doubt = self.doubt or RANDOM
        return (
            {place for place, each in self.views().items() if each.storage in self.tape.random}
            if self.tape.is_whole
            else set()
        )


def create(call: Call, watching: Watching = contextlib.nullcontext) -> Twin:
    return TorchTwin(call, watching)
