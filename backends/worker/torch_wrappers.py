"""Recognises the tensors of a device that is written in Python, as a subclass that wraps another array."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Sequence
from typing import Any

import torch

PLAIN = (torch.Tensor, torch.nn.Parameter)
BUILT_IN = ("cpu", "cuda", "meta")
# Only their parts judge these initialisers, which pass these parameters to the tensor's method of their name.
FILLS = {"torch.nn.init.uniform_": ("a", "b"), "torch.nn.init.normal_": ("mean", "std")}


def has_no_values(tensor: Any) -> bool:
    """A wrapper may be a meta tensor to PyTorch, and yet hold values on the device that it names."""
    return bool(tensor.is_meta and tensor.device.type == "meta")


@functools.cache
def class_on(device: torch.device) -> type:
    return type(torch.zeros(1, device="cpu").to(device))


def is_wrapper(tensor: Any) -> bool:
    """Whether it is of a device's own subclass. Any other may mean something else by its values."""
    if type(tensor) in PLAIN or tensor.device.type in BUILT_IN:
        return False
    return bool(tensor.is_meta) or type(tensor) is class_on(tensor.device)


def promoted(a: torch.dtype, b: torch.dtype) -> torch.dtype:
    """This is an operator too, which a device's dispatch mode may refuse."""
    with torch._C._DisableTorchDispatch():
        return torch.promote_types(a, b)


def is_fill(api: str | None, kwargs: dict[str, Any]) -> bool:
    return api in FILLS and "tensor" in kwargs and is_wrapper(kwargs["tensor"])


def filled(mode: Any, api: Any, kwargs: dict[str, Any]) -> Any:
    """Makes the one call that such an initialiser makes, where `mode` sees it."""
    method = getattr(kwargs["tensor"], api.rpartition(".")[2])
    with torch.no_grad(), mode:
        return method(*(kwargs[each] for each in FILLS[api]), generator=kwargs.get("generator"))


def is_on_wrappers(given: Sequence[Any], kwargs: dict[str, Any]) -> bool:
    """Such a call is judged whole. The device may have its own code for it, which its parts would bypass."""
    if given:
        return any(map(is_wrapper, given))
    try:
        device = torch.device(kwargs.get("device") or torch.empty(0).device)
        return device.type not in BUILT_IN and class_on(device) is not torch.Tensor
    except (RuntimeError, TypeError):  # The call itself will say what is wrong with its device.
        return False


class Overrides:
    """Shows a recording mode the methods that a wrapper overrides, which PyTorch never hears of."""

    def __init__(self, mode: type, apis: dict[Any, str | None], is_unrecorded: Any) -> None:
        self.mode = mode
        self.apis = apis
        self.is_unrecorded = is_unrecorded
        self.classes: set[type] = set(PLAIN)

    def watch(self, tensors: Iterable[Any]) -> None:
        for tensor in tensors:
            if type(tensor) in self.classes or not is_wrapper(tensor):
                continue
            for kind in type(tensor).__mro__:
                if issubclass(kind, torch.Tensor) and kind not in self.classes:
                    self.classes.add(kind)
                    self.wrap_methods(kind)

    def wrap_methods(self, kind: type) -> None:
        overridable = torch.overrides.get_testing_overrides()
        for name, method in list(vars(kind).items()):
            api, plain = f"torch.Tensor.{name}", getattr(torch.Tensor, name, None)
            if callable(method) and callable(plain) and plain in overridable and not self.is_unrecorded(api):
                self.apis[method] = api
                setattr(kind, name, self.shown(method))

    def shown(self, method: Any) -> Any:
        @functools.wraps(method)
        def call(*args: Any, **kwargs: Any) -> Any:
            modes = torch.overrides._get_current_function_mode_stack()
            is_on = torch._C._is_torch_function_mode_enabled()
            if not (is_on and any(isinstance(each, self.mode) for each in modes)):
                return method(*args, **kwargs)
            with torch.overrides._pop_mode_temporarily() as top:
                if isinstance(top, self.mode):
                    return top.__torch_function__(method, (), args, kwargs)  # type: ignore[attr-defined]
                # A mode that the script has entered would not have seen this call.
                return call(*args, **kwargs)

        return call
