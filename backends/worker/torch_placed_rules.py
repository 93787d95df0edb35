"""The calls that are restated with NumPy's help, by name. See torch_placing.py."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

import torch_placed_indexing as indexing
import torch_placed_lists as lists
import torch_placed_selections as selections
import torch_placed_statistics as statistics
from formulas import Term, record_formula
from recording import InexpressibleError, Recording
from torch_placing import Pool
from torch_shadow import whole_storage

RULES: dict[str, Callable[..., Any]] = {
    "__getitem__": indexing.getitem,
    "__setitem__": indexing.setitem,
    **dict.fromkeys(("index_put", "index_put_", "_unsafe_index_put"), indexing.index_put),
    **dict.fromkeys(("index", "_unsafe_index"), indexing.index),
    "_unsafe_masked_index": indexing.masked_index,
    "_unsafe_masked_index_put_accumulate": indexing.masked_accumulate,
    **dict.fromkeys(("nonzero", "argwhere"), selections.nonzero),
    "nonzero_static": selections.nonzero_static,
    "one_hot": selections.one_hot,
    "where": selections.where,
    "masked_select": selections.masked_select,
    "repeat_interleave": selections.repeat_interleave,
    "bincount": selections.bincount,
    "unique": selections.unique,
    "unique_consecutive": selections.unique_consecutive,
    "unravel_index": selections.unravel_index,
    **dict.fromkeys(("split_copy", "split_with_sizes_copy"), lists.split),
    **dict.fromkeys(("unsafe_split", "unsafe_split_with_sizes"), lists.split),
    "unsafe_chunk": lists.chunk,
    "unbind_copy": lists.unbind,
    "hstack": lists.joining(np.hstack),
    **dict.fromkeys(("vstack", "row_stack"), lists.joining(np.vstack)),
    "dstack": lists.joining(np.dstack),
    "column_stack": lists.joining(np.column_stack),
    "atleast_1d": lists.widening(np.atleast_1d),
    "atleast_2d": lists.widening(np.atleast_2d),
    "atleast_3d": lists.widening(np.atleast_3d),
    "broadcast_tensors": lists.broadcast_tensors,
    "meshgrid": lists.meshgrid,
    "cartesian_prod": lists.cartesian_prod,
    "combinations": lists.combinations,
    "block_diag": lists.block_diag,
    "_chunk_cat": lists.chunk_cat,
    **dict.fromkeys(("as_strided", "as_strided_", "as_strided_copy"), lists.as_strided),
    "as_strided_scatter": lists.as_strided_scatter,
    **dict.fromkeys(("resize_", "resize_as_"), lists.resized),
    **dict.fromkeys(("view_as_complex", "view_as_complex_copy"), lists.view_as_complex),
    "select": lists.select,
    **dict.fromkeys(("cat", "concat", "concatenate"), lists.cat),
    "stack": lists.stack,
    "squeeze_": lists.squeeze,
    "unsqueeze_": lists.unsqueeze,
    **dict.fromkeys(("transpose_", "swapaxes_", "swapdims_", "t_"), lists.transpose),
    "fill_diagonal_": lists.fill_diagonal,
    "narrow": lists.narrow,
    "gradient": statistics.gradient,
    "histogram": statistics.histogram,
    "histogramdd": statistics.histogramdd,
    **dict.fromkeys(("segment_reduce", "_segment_reduce"), statistics.segment_reduce),
    "searchsorted": statistics.searchsorted,
    "hash_tensor": statistics.hash_tensor,
}
# These address the storage of their first argument.
ON_STORAGE = (lists.as_strided, lists.as_strided_scatter, lists.resized)
# Their results are written to their first argument, and nothing is returned.
ASSIGNING = (indexing.setitem,)


class Restatement:
    """Copies a call's arguments before the call, and records its formulas after it."""

    def __init__(self, recording: Recording, api: str, args: Any, kwargs: Any, most: int) -> None:
        self.most_elements = most
        self.recording, self.api, self.pool = recording, api, Pool(recording)
        self.rule = RULES[api.rpartition(".")[2]]
        self.target = args[0] if self.rule in ASSIGNING else None
        self.args = list(map(self.copied, args))
        self.kwargs = {name: self.copied(each) for name, each in kwargs.items() if name != "out"}
        if self.rule in ON_STORAGE and args:
            self.args[0] = lists.Stored(self.pool.copied(whole_storage(args[0])), args[0])

    def copied(self, value: Any) -> Any:
        if isinstance(value, (list, tuple)):
            return (list if isinstance(value, list) else tuple)(map(self.copied, value))
        if isinstance(value, slice):
            return slice(*map(self.copied, (value.start, value.stop, value.step)))
        return self.pool.copied(value) if isinstance(value, torch.Tensor) else value

    def record(self, result: Any, within: int | None) -> bool:
        """Returns whether each result has got a formula."""
        results = self.recording.tensors_in(result) if self.target is None else [self.target]
        if sum(each.numel() for each in results) > self.most_elements:
            return False
        try:
            self.pool.results = list(map(self.pool.copied, results))
            with np.errstate(all="ignore"):
                made = self.rule(self.pool, *self.args, **self.kwargs)
            terms = [made] if isinstance(made, Term) else made
            names = [f"result {i}" for i in range(len(terms))] if terms[1:] else ["its result"]
            if len(terms) != len(results) or not terms:
                terms, names = [self.pool.exactly(len(terms))], ["the number of its results"]
                results = [torch.tensor(len(results), device="cpu")]
            for term, observed, name in zip(terms, results, names):
                state = {"inside": self.api, "about": name, "within": within, "device": observed.device.type}
                record_formula(self.recording, term, observed, **state)
        except (InexpressibleError, TypeError, ValueError, LookupError, AttributeError):
            # The call has a form that its rule does not know, and is left to its description or is a gap.
            return False
        return True
