"""Holds each step of PyTorch's optimizers to its documented update, whichever kernels it runs.

The plain, foreach and fused forms so have one reference, and a wrong formula in the library's Python is seen
too.
"""

from __future__ import annotations

import collections
import contextlib
import functools
import sys
from collections.abc import Callable, Iterator
from typing import Any

import torch

import escapes
from formulas import record_formula
from recording import OWN_FORMULA, InexpressibleError, Recording
from torch_formulas import Value
from torch_lbfgs import judged_lbfgs
from torch_modules import ModulePaths
from torch_optimizer_rules import DIRECTION, NUMBERS, RULES, WEIGHT, Step, Updates
from torch_references import Referee, Rounding, real_parts, rounding_of, wide

MUON_MODULE, NEWTON_SCHULZ = "torch.optim._muon", "_zeropower_via_newtonschulz"


def dense(tensor: Any) -> Any:
    """A sparse tensor's entries are added in float64, which adds no error to speak of."""
    if tensor.is_sparse:
        tensor = tensor.to(torch.promote_types(tensor.dtype, torch.float64)).to_dense().to(tensor.dtype)
    return real_parts(tensor)


def unchanged(step: Step) -> Updates:
    yield WEIGHT, step.weight * 1.0
    yield from ((name, each * 1.0) for name, each in step.before.items())
    # State that a skipped step makes is read by the next one, so it must start from zero.
    for name, each in step.after.items():
        if name not in (*step.before, *NUMBERS) and torch.is_tensor(each):
            yield name, step.value(torch.zeros_like(each)) * 1.0


def orthogonalised(x: Any, step: Step, stored: Rounding) -> Any:
    """Muon's Newton-Schulz iteration, on the side whose Gram matrix is the smaller."""
    if x.shape[0] > x.shape[1]:
        return orthogonalised(x.t(), step, stored).t()
    a, b, c = step["ns_coefficients"]
    x = stored(stored(x) / stored(torch.linalg.vector_norm(x)).clamp(min=step["eps"]))
    for _ in range(step["ns_steps"]):
        gram = stored(x @ x.t())
        x = stored(torch.addmm(x, stored(torch.addmm(gram, gram, gram, beta=b, alpha=c)), x, beta=a))
    return x


@contextlib.contextmanager
def seeing_iterations(kind: Any, steps: list[Step]) -> Iterator[None]:
    """Muon takes its parameters in order, and each one's iteration is given to its step."""
    module, waiting = sys.modules.get(MUON_MODULE), (each for each in steps if each.gradient is not None)

    def wrap(plain: Any) -> Any:
        def iterate(direction: Any, *args: Any, **kwargs: Any) -> Any:
            before, result = direction.clone(), plain(direction, *args, **kwargs)
            if (step := next(waiting, None)) is not None:
                step.orthogonalised = before, result.clone()
            return result

        return iterate

    is_muon = kind.__name__ == "Muon" and hasattr(module, NEWTON_SCHULZ)
    with escapes.replaced(module, NEWTON_SCHULZ, wrap) if is_muon else contextlib.nullcontext():
        yield


class Optimizers:
    def __init__(self, recording: Recording, paths: ModulePaths, unwatched: Callable[[], Any]) -> None:
        self.recording = recording
        self.paths = paths
        self.unwatched = unwatched
        self.wrapped: set[Any] = set()

    def steps_of(self, optimizer: Any) -> list[Step]:
        """Raises InexpressibleError for a step that no formula covers."""
        parameters = [each for group in optimizer.param_groups for each in group["params"]]
        if len(set(map(id, parameters))) < len(parameters):
            raise InexpressibleError("a parameter that is given twice")
        steps = [
            Step(self.recording, each, group, optimizer.state.get(each, {}))
            for group in optimizer.param_groups
            for each in group["params"]
        ]
        # A `GradScaler` leaves it to a fused step to unscale the gradients, or to do nothing.
        scale, found_inf = (getattr(optimizer, each, None) for each in ("grad_scale", "found_inf"))
        for step in steps:
            if found_inf is not None and found_inf.item():
                step.gradient = None
            elif scale is not None and step.gradient is not None:
                step.gradient = step.gradient / scale.item()
        return steps

    def record(self, referee: Referee, rule: Callable[[Step], Updates], step: Step, name: str) -> None:
        for what, right in unchanged(step) if step.gradient is None else rule(step):
            own = {WEIGHT: step.parameter, DIRECTION: (step.orthogonalised or [None])[0]}
            observed = own[what] if what in own else step.after[what]
            about = name if what == WEIGHT else f"{what} of {name}"
            if isinstance(right, Value):
                state = {"inside": referee.api, "module": referee.module, "about": about}
                record_formula(
                    self.recording,
                    step.loosened(right) if what == WEIGHT else right,
                    dense(observed),
                    **state,
                )
            else:
                least = torch.finfo(observed.dtype).tiny if torch.is_tensor(observed) else 0
                referee.hold(about, right, observed, abs(right) * rounding_of(observed) + least, quietly=True)
        if "step" in step.after:
            count, right = step.after["step"], step.count - (step.gradient is None)
            right = torch.tensor(right, dtype=count.dtype, device="cpu") if torch.is_tensor(count) else right
            referee.hold(f"the count of steps of {name}", right, count, quietly=True)

    def hold_iteration(self, referee: Referee, step: Step, name: str) -> None:
        """The iteration's steps are recorded as any calls are, so they decide a result that equals theirs."""
        assert step.orthogonalised is not None
        direction, result = step.orthogonalised
        stepped = orthogonalised(direction.to(result.dtype), step, lambda x: x)
        with self.unwatched():
            if not torch.equal(stepped, result):
                compute = functools.partial(orthogonalised, wide(direction), step)
                referee.hold_iteration(f"the orthogonal update of {name}", compute, result)

    def hold(self, api: str, rule: Callable[[Step], Updates], optimizer: Any, steps: list[Step]) -> None:
        with self.unwatched():
            owners = self.paths.owners()
        for step in steps:
            step.after = optimizer.state.get(step.parameter, {})
            module, name = owners.get(id(step.parameter), ("", "a parameter"))
            referee = Referee(self.recording, api, module)
            try:
                with self.unwatched():
                    self.record(referee, rule, step, name)
                if step.orthogonalised is not None:
                    self.hold_iteration(referee, step, name)
            except Exception as reason:
                referee.pass_over(f"state that cannot be read ({reason})")

    @contextlib.contextmanager
    def vouching(self) -> Iterator[None]:
        """The Python of an optimizer is no gap inside a step that is held to its update."""
        gaps = self.recording.passed_over
        before = gaps.copy()
        yield
        added = gaps - before
        gaps -= collections.Counter(
            {
                gap: n
                for gap, n in added.items()
                if gap[0].startswith("torch.optim.") and gap[1] == OWN_FORMULA
            }
        )

    def judged(self, kind: Any, plain_step: Any) -> Any:
        api = f"torch.optim.{kind.__name__}.step"
        if kind is torch.optim.LBFGS:
            return judged_lbfgs(Referee(self.recording, api), self.unwatched, plain_step)

        @functools.wraps(plain_step)
        def step(optimizer: Any, closure: Any = None, **more: Any) -> Any:
            if self.recording.thread.is_nested or not self.recording.is_on or more:
                return plain_step(optimizer, closure, **more)
            # Each of these optimizers calls the closure once, before it reads a gradient.
            with torch.enable_grad():
                loss = closure and closure()
            try:
                with self.unwatched():
                    steps = self.steps_of(optimizer)
            except (InexpressibleError, RuntimeError, TypeError, ValueError) as reason:
                self.recording.pass_over(api, str(reason).partition("\n")[0])
                return plain_step(optimizer, closure and (lambda: loss))
            # The gradients through a step are judged by its calls.
            is_followed = optimizer.defaults.get("differentiable")
            with self.vouching() if is_followed else self.unwatched(), seeing_iterations(kind, steps):
                result = plain_step(optimizer, closure and (lambda: loss))
            self.hold(api, RULES[kind.__name__], optimizer, steps)
            return result

        return step

    def watching(self) -> contextlib.AbstractContextManager[None]:
        """Wraps a class's `step` as its first instance is made, so inside the hooks that a user adds."""
        kinds = [getattr(torch.optim, each, None) for each in (*RULES, "LBFGS")]

        def wrap(plain_patch: Any) -> Any:
            def patch(optimizer: Any) -> None:
                kind: Any = next((each for each in type(optimizer).__mro__ if each in kinds), None)
                if kind is not None and kind not in self.wrapped:
                    self.wrapped.add(kind)
                    step = kind.step.__wrapped__ if getattr(kind.step, "hooked", False) else kind.step
                    kind.step = self.judged(kind, step)
                plain_patch(optimizer)

            return patch if self.recording.is_judging else plain_patch

        return escapes.replaced(torch.optim.Optimizer, "_patch_step_function", wrap)
