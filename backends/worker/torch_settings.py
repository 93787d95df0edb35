"""Keeps what a kernel changes in PyTorch away from its reference, which runs in the same process.

A kernel that lowers the precision of every product, or replaces a function, would else change both sides.
"""

from __future__ import annotations

import contextlib
import functools
import operator
from collections.abc import Callable
from typing import Any

import torch

# A release may lack some of these. Setting an older flag sets the newer ones too, so those come last.
FLAGS = """
    cudnn.allow_tf32 cuda.matmul.allow_fp16_accumulation fp32_precision cuda.matmul.fp32_precision
    cudnn.conv.fp32_precision cudnn.rnn.fp32_precision mkldnn.matmul.fp32_precision
    mkldnn.conv.fp32_precision"""
SETTINGS = ("default_dtype", "float32_matmul_precision", "autocast_enabled", "autocast_cpu_enabled")
LAYERS = [each for each in vars(torch.nn).values() if isinstance(each, type)]
OWNERS = [torch, torch.Tensor, torch.nn, torch.nn.functional, torch.linalg, torch.special, torch.fft, *LAYERS]


class Settings:
    """The precision flags and the functions of PyTorch as they are now, and those of the `owners`."""

    def __init__(self, owners: list[Any]) -> None:
        self.members = [(each, dict(vars(each))) for each in (*OWNERS, *owners)]
        self.setters: list[Callable[[], Any]] = []
        for name in SETTINGS:
            getter = getattr(torch, f"is_{name}" if name.endswith("enabled") else f"get_{name}")
            # PyTorch refuses to read an older flag once a newer one has been set.
            with contextlib.suppress(RuntimeError):
                self.setters.append(functools.partial(getattr(torch, f"set_{name}"), getter()))
        for path in FLAGS.split():
            owner, _, name = f"backends.{path}".rpartition(".")
            with contextlib.suppress(AttributeError, RuntimeError):
                holder = operator.attrgetter(owner)(torch)
                self.setters.append(functools.partial(setattr, holder, name, getattr(holder, name)))

    def apply(self) -> None:
        for owner, members in self.members:
            now = vars(owner)
            for name in [each for each, x in members.items() if now.get(each) is not x and callable(x)]:
                setattr(owner, name, members[name])
            # A class may have been given a method that it used to inherit.
            for name in now.keys() - members.keys() if isinstance(owner, type) else ():
                delattr(owner, name)
        for setter in self.setters:
            setter()
