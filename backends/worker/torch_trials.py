"""Runs the trials of a PyTorch kernel, layer or problem. See trials.py."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_flatten

import torch_trial_plain
from kernel_noise import width_of
from problem_sizes import ProblemSource
from recording import Json
from runner import describe
from torch_kernel_twin import Conversion, KernelTwin, is_quantizing
from torch_settings import Settings
from torch_shadow import computes_nothing, random_state
from torch_trial_plain import (
    Inputs,
    Run,
    Trial,
    as_places,
    form_of,
    is_constant,
    is_float,
    is_same,
    paired_weights,
    places_in,
    weights_of,
)
from trial_loading import module_of, named
from trials import TooLargeError, Trials, copied_source, require_callable

# This many multiplications cost a replay as much as one element of a result.
PRODUCTS_FOR_ELEMENT = 64


class Meter(TorchDispatchMode):  # type: ignore[misc]
    """Counts the elements that operators make, and stops before one that would pass the limit by far."""

    def __init__(self, limit: int) -> None:
        super().__init__()
        self.limit = limit
        self.cost = 0.0
        self.quantizes = False

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False

    def charge(self, cost: float) -> None:
        self.cost += cost
        if self.cost > self.limit:
            raise TooLargeError

    def __torch_dispatch__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = function.__name__
        inputs = [x.numel() for x in tree_flatten(args)[0] if isinstance(x, torch.Tensor)]
        if not inputs and args and isinstance(args[0], (tuple, list)) and math.prod(args[0]) > self.limit:
            self.charge(math.prod(args[0]))
        if name.startswith(("mm.", "addmm.", "bmm.")):
            # A large product in half precision takes minutes on a CPU, so it is measured before it runs.
            terms = args[-2].numel() * args[-1].shape[-1]
            if terms > PRODUCTS_FOR_ELEMENT * self.limit:
                self.charge(terms)
        result = function(*args, **(kwargs or {}))
        outputs = [x for x in tree_flatten(result)[0] if isinstance(x, torch.Tensor)]
        if computes_nothing(function) or "empty" in name or not outputs:
            return result
        self.quantizes |= is_quantizing(function, outputs[0].dtype)
        self.charge(sum(x.numel() for x in outputs))
        if any(each in name for each in ("mm", "conv", "attention")):
            # A product of M x K by K x N has the root of the three tensors' sizes in terms.
            self.charge(math.sqrt(math.prod(sorted(inputs)[-2:]) * outputs[0].numel()) / PRODUCTS_FOR_ELEMENT)
        return result


class TorchTrials(Trials):
    plain_source = copied_source(torch_trial_plain)
    plain_call = "trial_ = Trial(plan_, [{}])\nleft, faults = trial_.run_kernel(), trial_.faults"

    def __init__(self, setup: Json) -> None:
        super().__init__(setup)
        # The reference's module and class, once they are loaded.
        self.owners: list[Any] = []

    def source_of(self, plan: Json) -> ProblemSource:
        return ProblemSource(Path(str(module_of(plan["reference"]).__file__)).read_bytes())

    def planned(self, plan: Json) -> Json:
        """The engine gives a problem's sizes as pairs of its own number and the trial's."""
        sizes = plan.pop("sizes")
        return {**plan, "getters": None if sizes is None else self.source_of(plan).getters_at(dict(sizes))}

    def load(self, plan: Json) -> None:
        if self.owners:
            return
        require_callable(plan["reference"])
        reference = named(plan["reference"])
        self.owners = [module_of(plan["reference"]), *[reference] * isinstance(reference, type)]
        self.for_reference = Settings(self.owners)
        try:
            require_callable(plan["kernel"])
        finally:
            self.leave_kernel()

    def leave_kernel(self) -> None:
        self.for_kernel = Settings(self.owners)
        self.for_reference.apply()

    def as_kernel(self, run: Callable[[], Any]) -> Any:
        self.for_kernel.apply()
        try:
            return super().as_kernel(run)
        finally:
            self.leave_kernel()

    def facts(self, plan: Json, _tensors: list[Any], /) -> Json:
        module = module_of(plan["reference"])
        sides = [named(plan[side]) for side in ("kernel", "reference")]
        is_problem = plan["sizes"] is not None and callable(getattr(module, "get_inputs", None))
        return {
            "has_layers": any(isinstance(each, (type, torch.nn.Module)) for each in sides),
            "makes_weights": any(isinstance(each, type) for each in sides) or bool(weights_of(sides[1])),
            "sizes": list(self.source_of(plan).sizes().items()) if is_problem else None,
        }

    def measure(self, plan: Json, tensors: list[Any]) -> Json:
        plan, meter, answer = self.planned(plan), Meter(plan["limit"]), {}
        try:
            with meter:
                inputs = Inputs(plan, tensors)
                reference = inputs.made("reference")
                meter.quantizes = False
                with torch.no_grad():
                    values = inputs.copies()
                    torch.manual_seed(plan["seed"])
                    before = random_state()
                    results = places_in(inputs.call(reference, "reference", values))
            floats = [x for x in inputs.values.values() if isinstance(x, torch.Tensor)]
            floats.sort(key=lambda x: not x.is_floating_point())
            tensors = [x for x in (*floats, *results.values()) if isinstance(x, torch.Tensor)]
            answer = {
                "draws": [[str(x.dtype).removeprefix("torch."), list(x.shape)] for x in inputs.drawn],
                "dtype": str(floats[0].dtype).removeprefix("torch.") if floats else "float32",
                "is_random": before != random_state(),
                "quantizes": meter.quantizes,
                "has_one_dtype": len({x.dtype for x in tensors if x.is_floating_point()}) == 1,
                "options": repr([inputs.init, [x for x in values.values() if not torch.is_tensor(x)]]),
            }
        except TooLargeError:
            pass
        except Exception as error:
            answer = {"error": describe(error)}
        return {"cost": int(meter.cost), **answer}

    def weights(self, plan: Json, tensors: list[Any]) -> Json:
        """Says how far the kernel's weights can be set from the reference's."""
        inputs = Inputs(self.planned(plan), tensors)
        reference, kernel = inputs.made("reference"), self.as_kernel(lambda: inputs.made("kernel"))
        wanted, pairs = weights_of(reference), paired_weights(kernel, reference)
        layers = list(kernel.modules()) if isinstance(kernel, torch.nn.Module) else []
        # Any other tensor may have been computed from a weight, and would then not follow it.
        others = [x for each in layers for x in tree_flatten(vars(each))[0] if isinstance(x, torch.Tensor)]
        others += weights_of(kernel).values()
        is_paired = {id(x) for x in others if x.is_floating_point()} <= set(map(id, pairs.values()))
        unpaired = [name for name, x in wanted.items() if name not in pairs and x.is_floating_point()]
        return {
            "differ": any(not is_same(x.flatten(), wanted[name].flatten()) for name, x in pairs.items()),
            "can_vary": is_paired and not unpaired,
            "has_constants": any(map(is_constant, wanted.values())),
        }

    def trial(self, plan: Json, tensors: list[Any]) -> Json:
        plan = self.planned(plan)
        try:
            trial = Trial(plan, tensors)
        except Exception as error:
            return {"invalid": describe(error)}
        # The kernel goes first, so that no freed memory holds the right answer.
        own = self.as_kernel(trial.run_kernel)
        inputs, before = trial.inputs, copy.deepcopy(weights_of(trial.reference))

        def run_reference(convert: Conversion | None = None) -> Json:
            reference, values = trial.reference, None
            for name, x in weights_of(reference).items():
                x.detach().copy_(before[name].detach())
            if convert is not None:
                values = {name: convert(x) if is_float(x) else x for name, x in inputs.copies().items()}
                reference = copy.deepcopy(reference)
                for x in filter(is_float, weights_of(reference).values()):
                    x.data = convert(x.data)
            return Run(inputs, "reference", reference, weights_of(reference), values).left

        try:
            wanted = run_reference()
        except Exception as error:
            return {"invalid": describe(error)}
        if isinstance(own, Exception):
            return {"refusal": describe(own)}
        given = {**as_places(inputs.values), **{f"self.{name}": x for name, x in before.items()}}
        unwritten = [place for place, x in given.items() if is_same(x, wanted.get(place))]
        trial.faults["altered"] = [each for each in trial.faults["altered"] if each in unwritten]
        missing = [each for each in wanted if each not in own and each.startswith(("gradients[", "self."))]
        wanted = {place: x for place, x in wanted.items() if place not in unwritten and place not in missing}
        own = {
            place: x.reshape(wanted[place].shape) if "self." in place else x
            for place, x in own.items()
            if place in wanted or place.startswith("result")
        }
        width = width_of([x.dtype for x in given.values() if isinstance(x, torch.Tensor)])
        self.twin = KernelTwin(own, wanted, run_reference, width, plan["pairs"])
        return {
            "comparison": self.twin.comparison(self.store),
            "forms": {place: form_of(x) for place, x in wanted.items()},
            "faults": trial.faults,
            "missing": [each for each in missing if each not in unwritten],
        }


def create(setup: Json) -> Trials:
    return TorchTrials(setup)
