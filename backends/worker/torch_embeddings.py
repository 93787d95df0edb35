"""The formula for what an embedding with `max_norm` writes to its table."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from formulas import Term, op_term

WITH_MAX_NORM = ("torch.nn.functional.embedding", "torch.nn.functional.embedding_bag")


def limited_table(
    value_of: Callable[[Any], Term], input: Any, weight: Any, **options: Any
) -> list[tuple[str, Term, Any]]:
    """PyTorch's Python hands a mode all options by name."""
    if options.get("max_norm") is None:
        return []
    table, limit, p = value_of(weight), float(options["max_norm"]), float(options["norm_type"])
    term = op_term("embedding_renorm", table.form, weight=table, index=value_of(input), limit=limit, p=p)
    return [("weight", term, weight)]
