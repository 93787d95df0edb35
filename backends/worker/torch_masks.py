"""Gives a call the dropout masks that its twin drew, so that what follows from them can be compared."""

from __future__ import annotations

import contextlib
import warnings
from collections.abc import Iterator
from typing import Any

import torch

# Every operator passes this key just before its device's kernel, also when generated code or C++ calls it.
KEY = torch._C.DispatchKey.BackendSelect


class Masks:
    def __init__(self, masks: list[tuple[float, Any]]) -> None:
        """Each item is the probability with which a mask was drawn, and the mask."""
        self.left = list(masks)
        self.has_misfit = False

    def were_handed_over(self) -> bool:
        return not self.left and not self.has_misfit

    def draw(self, x: Any, p: float = 0.5, **options: Any) -> Any:
        """The real kernel still runs, so that the generator moves on as it would."""
        with torch._C._ExcludeDispatchKeyGuard(torch._C.DispatchKeySet(KEY)):
            torch.ops.aten.bernoulli_.float(x, p, **options)
        # A compiler traces on tensors that have no values.
        if x.is_meta or type(x) is not torch.Tensor:
            return x
        if self.left and (self.left[0][0], self.left[0][1].shape) == (p, x.shape):
            return x.copy_(self.left.pop(0)[1])
        self.has_misfit = True
        return x

    @contextlib.contextmanager
    def handed_over(self) -> Iterator[None]:
        library = torch.library.Library("aten", "IMPL")
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            library.impl("bernoulli_.float", self.draw, KEY.name)
        try:
            yield
        finally:
            library._destroy()
