"""Holds a step of L-BFGS to the two-loop recursion, and its line search to the strong Wolfe conditions.

The step is seen as the evaluations of its closure and the moves between them. Each direction is judged from
the observed gradients and moves before it. The algorithms are 7.4 and 3.5 of Nocedal and Wright.
"""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import itertools
import math
from collections.abc import Callable
from typing import Any

import torch

from torch_references import Referee, Rounding, real_parts, rounding_of, wide

# PyTorch's constants: those of the Wolfe conditions, the least curvature that makes a pair of the history,
# and the most trials of a search.
DECREASE, CURVATURE = 1e-4, 0.9
LEAST_CURVATURE = 1e-10
MOST_TRIALS = 25


@dataclasses.dataclass
class Point:
    loss: float
    slope: Any


@dataclasses.dataclass
class Move:
    length: Any
    direction: Any
    weights: Any
    # What the closure gave there, if it was called before the next move.
    point: Point | None = None


def flat(tensors: list[Any]) -> Any:
    return torch.cat([real_parts(each.to_dense()).reshape(-1) for each in tensors])


def two_loops(slope: Any, history: list[tuple[Any, Any]], stored: Rounding) -> Any:
    """`history` has the changes of the gradient and of the weights, the oldest first."""

    def dot(a: Any, b: Any) -> Any:
        terms = a * b
        # A long sum rounds more often, in its vector lanes.
        return stored(terms.sum() + (stored(terms) - terms).sum() * (1 + len(a) / 256))

    pairs = [(wide(y), wide(s)) for y, s in history]
    curvatures = [stored(dot(y, s)) for y, s in pairs]
    direction, shares = -wide(slope), []
    for (y, s), curvature in zip(pairs[::-1], curvatures[::-1]):
        shares.append(stored(dot(s, direction) / curvature))
        direction = stored(direction - stored(shares[-1] * y))
    if pairs:
        direction = stored(direction * stored(curvatures[-1] / dot(pairs[-1][0], pairs[-1][0])))
    for (y, s), curvature, share in zip(pairs, curvatures, shares[::-1]):
        direction = stored(direction + stored(stored(share - stored(dot(y, direction) / curvature)) * s))
    return direction


class Descent:
    """What one step should do, from the optimizer's state before it."""

    def __init__(self, referee: Referee, optimizer: Any) -> None:
        self.referee = referee
        self.options = dict(optimizer.param_groups[0])
        self.parameters = self.options["params"]
        state = optimizer.state.get(self.parameters[0], {})
        self.history = list(zip(state.get("old_dirs") or [], state.get("old_stps") or []))
        # The gradient from which the latest move started, and that move.
        self.latest = (state["prev_flat_grad"].clone(), state["d"] * state["t"]) if "d" in state else None
        self.weights = flat(self.parameters)
        self.rounding = rounding_of(self.weights)
        self.start: Point | None = None
        self.moves: list[Move] = []

    def see_loss(self, loss: Any) -> None:
        sign = -1 if self.options.get("maximize") else 1
        slopes = [torch.zeros_like(each) if each.grad is None else each.grad for each in self.parameters]
        point = Point(sign * float(loss.detach() if torch.is_tensor(loss) else loss), flat(slopes) * sign)
        if self.moves:
            self.moves[-1].point = point
        else:
            self.start = point

    def iterations(self) -> list[list[Move]]:
        """The trials of each iteration, and then the move that it keeps."""
        made: list[list[Move]] = [[]]
        for move in self.moves:
            made[-1].append(move)
            if move.point is None or self.options["line_search_fn"] is None:
                made.append([])
        return made[:-1]

    def remember(self, slope: Any) -> None:
        if self.latest is not None:
            change, move = slope - self.latest[0], self.latest[1]
            if change.dot(move) > LEAST_CURVATURE:
                self.history = [*self.history, (change, move)][-self.options["history_size"] :]

    def hold_search(self, start: Point, trials: list[Move], kept: Move, evaluations: int) -> Point:
        length, direction = float(kept.length), wide(kept.direction)
        # Lengths that round to one number may have been tried more than once.
        ends = [each.point for each in trials if each.point and float(each.length) == length]
        ends = ends[::-1] or [start] * (length == 0)
        if not ends or not all(math.isfinite(each.point.loss) for each in trials if each.point):
            self.referee.pass_over("a line search whose end was not evaluated, or not finite")
            return ends[0] if ends else start
        end, falling = ends[0], float(wide(start.slope) @ direction)
        lengths = sorted([0.0, *(float(each.length) for each in trials)])
        narrowest = min(b - a for a, b in zip(lengths, lengths[1:])) * float(direction.abs().max())
        is_cut_short = len(trials) > min(MOST_TRIALS, self.options["max_eval"] - evaluations)
        is_cut_short |= narrowest <= self.options["tolerance_change"] * (1 + self.rounding)
        highest = start.loss + (0 if is_cut_short else DECREASE * length * falling)
        allowed = self.rounding * (abs(start.loss) + abs(DECREASE * length * falling))
        self.referee.hold("the loss after a line search", min(end.loss, highest), end.loss, allowed)
        if not is_cut_short:
            steepness = abs(float(wide(end.slope) @ direction))
            allowed = self.rounding * float(
                (wide(start.slope).abs() + wide(end.slope).abs()) @ direction.abs()
            )
            right = min(steepness, CURVATURE * abs(falling))
            self.referee.hold("the slope after a line search", right, steepness, allowed)
        return end

    def hold_moves(self, start: Point, moves: list[Move]) -> None:
        referee, rate, direction = self.referee, float(self.options["lr"]), moves[0].direction
        referee.hold_iteration(
            "the direction", functools.partial(two_loops, start.slope, self.history), direction
        )
        if self.latest is None:
            rate /= max(1.0, float(wide(start.slope).abs().sum()))
        referee.hold("the length of a move", rate, float(moves[0].length), rate * self.rounding, quietly=True)
        for move in moves:
            old, change = wide(self.weights), wide(direction) * float(move.length)
            allowed = (old.abs() + change.abs()) * self.rounding / 4 + torch.finfo(direction.dtype).tiny
            referee.hold("the weights", old + change, move.weights, allowed, quietly=True)
        self.weights, self.latest = moves[-1].weights, (start.slope, direction * moves[-1].length)

    def may_stop(self, before: Point | None, point: Point, evaluations: int) -> bool:
        """Whether a tolerance or the limit on evaluations ends the step at `point`."""
        least = self.options["tolerance_change"] * (1 + self.rounding)
        if not point.slope.abs().max() > self.options["tolerance_grad"] * (1 + self.rounding):
            return True
        if before is not None and self.latest is not None:
            is_still = self.latest[1].abs().max() <= least or abs(point.loss - before.loss) <= least
            if is_still or evaluations >= self.options["max_eval"]:
                return True
        self.remember(point.slope)
        self.latest = None
        terms = two_loops(point.slope, self.history, lambda x: x) * wide(point.slope)
        return not terms.sum() + self.rounding * terms.abs().sum() < -least

    def hold(self, state: Any) -> None:
        before, point, evaluations, iterations = None, self.start, 1, self.iterations()
        for *trials, kept in iterations:
            assert point is not None, "a move from a point that was not evaluated"
            self.remember(point.slope)
            self.hold_moves(point, [*trials, kept])
            before, point = (
                point,
                self.hold_search(point, trials, kept, evaluations) if trials else kept.point,
            )
            evaluations += len(trials) or 1
        count, most = len(iterations), self.options["max_iter"]
        is_early = count < most and not (point is not None and self.may_stop(before, point, evaluations))
        self.referee.hold("the count of iterations", count + 1 if is_early else min(count, most), count)
        self.referee.hold("the weights", self.weights, flat(self.parameters))
        if self.latest is not None:
            right = [*self.latest, *itertools.chain(*self.history)]
            history = itertools.chain(*zip(state["old_dirs"], state["old_stps"]))
            own = [state["prev_flat_grad"], state["d"] * state["t"], *history]
            self.referee.hold("the length of the history", len(right), len(own), quietly=True)
            for a, b in zip(right, own):
                self.referee.hold("the history", a, b, wide(a).abs() * self.rounding, quietly=True)


def judged_lbfgs(referee: Referee, unwatched: Callable[[], Any], plain_step: Any) -> Any:
    recording = referee.recording

    @functools.wraps(plain_step)
    def step(optimizer: Any, closure: Any) -> Any:
        if recording.thread.is_nested or not recording.is_on:
            return plain_step(optimizer, closure)
        try:
            with unwatched():
                descent, plain_move = Descent(referee, optimizer), optimizer._add_grad
        except Exception:
            # Its calls are then recorded, and leave a gap.
            return plain_step(optimizer, closure)

        def evaluate() -> Any:
            hidden.close()
            loss = closure()
            hidden.enter_context(unwatched())
            with contextlib.suppress(TypeError, ValueError, RuntimeError):
                descent.see_loss(loss)
            return loss

        def move(length: Any, direction: Any) -> None:
            plain_move(length, direction)
            descent.moves.append(Move(length, direction, flat(descent.parameters)))

        with contextlib.ExitStack() as hidden:
            hidden.enter_context(unwatched())
            optimizer._add_grad = move
            try:
                result = plain_step(optimizer, evaluate)
            finally:
                del optimizer._add_grad
            try:
                descent.hold(optimizer.state[descent.parameters[0]])
            except Exception as reason:
                referee.pass_over(f"state that cannot be read ({reason})")
        return result

    return step
