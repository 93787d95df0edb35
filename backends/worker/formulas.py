"""States what a call should leave in a tensor as an expression of described steps, for the engine to judge.

No step of an expression is run, so it shares no kernel with the call that it stands for.
"""

from __future__ import annotations

import dataclasses
from typing import Any

from recording import Json, Operands, Recording


@dataclasses.dataclass(frozen=True, eq=False)
class Term:
    """A step on other terms, or with no `api` a tensor whose values have been stored."""

    form: Json
    api: str = ""
    arguments: tuple[Any, ...] = ()
    keywords: Json = dataclasses.field(default_factory=dict)

    def step(self, api: str, *others: Any, **keywords: Any) -> Term:
        """An elementwise step, whose result has the form of its operand of the highest rank."""
        forms = [each.form for each in (self, *others) if isinstance(each, Term)]
        return Term(max(forms, key=lambda each: len(each["shape"])), api, (self, *others), keywords)


def op_term(name: str, form: Json, /, **arguments: Any) -> Term:
    """The formula of a shipped op that has one output and a binding. `arguments` has each of its `arg`s."""
    return Term(form, f"op.{name}", (), arguments)


def given(recording: Recording, tensor: Any) -> Term:
    """Stores the tensor's present values. Raises InexpressibleError."""
    recording.require_room([tensor])
    return Term(recording.contents(tensor, {**recording.library.form(tensor), "gradient": False}))


def record_formula(recording: Recording, term: Term, observed: Any, *, doubt: str = "", **state: Any) -> None:
    """Records that `observed` should be `term`. `state` has the API as `inside`. It may raise."""
    tensors: list[Json] = []
    steps: list[Json] = []
    known: dict[Term, Json] = {}

    def encode(value: Any) -> Any:
        if isinstance(value, (list, tuple)):
            return list(map(encode, value))
        if not isinstance(value, Term):
            return Operands(recording.library).encode(value)
        if value not in known and not value.api:
            known[value] = {"tensor": len(tensors)}
            tensors.append(value.form)
        elif value not in known:
            arguments = list(map(encode, value.arguments))
            keywords = {name: encode(each) for name, each in value.keywords.items()}
            known[value] = {"step": len(steps), "item": -1}
            steps.append(
                {"api": value.api, "arguments": arguments, "keywords": keywords, "results": [value.form]}
            )
        return known[value]

    recording.require_room([observed])
    state = {"device": term.form["device"], "modes": [], "source": recording.source(), **state}
    state["results"] = [encode(term)]
    recording.end(recording.add_call(steps, tensors, state), [observed], doubt=doubt)
