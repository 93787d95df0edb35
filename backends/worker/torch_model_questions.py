"""Answers the questions of engine/model/model_worker.cc about a user's PyTorch model.

Each question names the model and its mutations, so a new worker can answer any of them.
"""

from __future__ import annotations

import contextlib
import inspect
import itertools
import json
from collections.abc import Iterator
from typing import Any

import torch

import torch_planter
from recording import InexpressibleError, Json
from runner import Runner, describe
from shadow import AMPLITUDES, DivergedError, shadows_of
from torch_margins import Watch
from torch_model import Model, Run, examples_in
from torch_model_plain import tensors_in
from torch_model_script import MUTANTS_SOURCE, reproducer
from torch_mutants import outline_of, possible_faults
from torch_origins import Origins, is_refusal
from torch_shadow import Replay, Tape, WideTensors, is_inexact, is_plain
from torch_slopes import Slopes, leaky
from torch_twin import contents_of
from twin import UNSTABLE

PLANTER_SOURCE = inspect.getsource(torch_planter)
RANDOM = "results that depend on random numbers, which each target may draw in its own way; call eval() on it"


def ending_of(run: Run) -> Json:
    """Names the results and the gradients that have a NaN, and those that have an infinity."""
    floats = {place: x for place, x in {**run.results, **run.gradients}.items() if is_inexact(x.dtype)}
    ending: Json = {"floats": len(floats), "gradients": len(run.gradients), "nan": [], "infinity": []}
    if run.error:
        ending.update(
            error=describe(run.error), refuses=is_refusal(run.error), backward=run.is_error_backward
        )
    for place, each in floats.items():
        x = each.detach() if is_plain(each) else each.detach().to_dense()
        # A sum is the cheapest test, and one that overflows only costs a second look.
        if x.dtype.itemsize > 1 and x.sum().isfinite():
            continue
        x = x if x.dtype.itemsize > 1 else x.float()
        for kind, is_there in (("nan", x.isnan()), ("infinity", x.isinf())):
            if is_there.any():
                ending[kind].append(place)
    return ending


class Questions:
    def __init__(self, setup: Json) -> None:
        self.setup = setup
        self.model: Model
        self.digest = ""
        self.runner: Runner
        # The tensors of the question, and the dtype, shape and place in the arena of those of the answer.
        self.given: list[Any] = []
        self.outputs: list[Any] = []
        # This turns false for a model that raises only when its inputs need gradients, as `numpy()` does.
        self.takes_slopes = True

    def answer(self, runner: Runner, request: Json) -> list[Any]:
        self.runner, self.outputs, runner.free = runner, [], request["free"]
        question = json.loads(request["source"])
        if not self.digest:
            self.model = Model(question["model"], self.setup)
            self.digest = self.model.digest()
        self.given = [runner.adapter.view(runner.arena, each).clone() for each in request["call"][0]]
        runner.adapter.finish()
        if question["weights"] not in ("", self.digest) and request["ask"] != "adopt":
            answer = {"lacks_weights": True}
        else:
            self.model.mutate(question.get("mutations", []))
            answer = getattr(self, request["ask"])(question)
        runner.probes.news.append(["answer", answer])
        return self.outputs

    def store(self, tensor: Any) -> int:
        dtype, shape, data = contents_of(tensor)
        start, self.runner.free = self.runner.free, self.runner.free + len(data)
        self.runner.arena[start : self.runner.free] = data
        self.outputs.append([dtype, shape, start])
        return len(self.outputs) - 1

    def inputs(self, question: Json, *, all_need_gradients: bool = False) -> dict[str, Any]:
        return {
            name: x.detach().requires_grad_(
                x.is_floating_point() and (all_need_gradients or name in question["gradients_of"])
            )
            for name, x in zip(question["model"]["tensors"], self.given)
        }

    def whole_run(self, question: Json, *, may_compile: bool) -> Run:
        function = self.model.callable(may_compile=may_compile)
        with self.layer_results(is_wanted=question.get("shows_layers", False)) as seen:
            run = self.model.forward(
                function, self.inputs(question), question["constants"], infers=question["infers"]
            )
        self.model.backward(run, question["gradients_of"])
        run.results = {**seen, **run.results}
        return run

    @contextlib.contextmanager
    def layer_results(self, *, is_wanted: bool) -> Iterator[dict[str, Any]]:
        """Collects the first result of each module, in the order in which they return."""
        seen: dict[str, Any] = {}
        with contextlib.ExitStack() as hooks:
            for path, module in self.model.layers.named_modules() if is_wanted else ():

                def keep(_module: Any, _inputs: Any, result: Any, place: str = f"modules[{path}]") -> None:
                    for each in tensors_in(result).values() if place not in seen else ():
                        seen.setdefault(place, each.detach().clone())

                if path:
                    hooks.enter_context(module.register_forward_hook(keep))
            if is_wanted:
                self.model.forget_compiled()
                hooks.callback(self.model.forget_compiled)
            yield seen

    def facts(self, _question: Json) -> Json:
        layers = self.model.layers
        return {
            "digest": self.digest,
            "outline": outline_of(layers),
            "is_module": type(layers) is not torch.nn.Module,
            "faults": possible_faults(layers),
        }

    def weights(self, _question: Json) -> list[str]:
        for each in self.model.state().values():
            self.store(each)
        return list(self.model.state())

    def adopt(self, question: Json) -> Json:
        state = self.model.state()
        if sorted(state) != sorted(question["names"]):
            raise ValueError("the targets build the model with different weights, by name")
        for name, each in zip(question["names"], self.given):
            state[name].detach().copy_(each)
        self.model.remember_buffers()
        self.digest = question["weights"]
        return {}

    def run(self, question: Json) -> Json:
        run = self.whole_run(question, may_compile=True)
        answer = ending_of(run)
        if question.get("shows_values"):
            answer["values"] = [
                [place, self.store(x)] for place, x in {**run.results, **run.gradients}.items()
            ]
        return answer

    def watched(self, question: Json, *, is_steering: bool, leaks: bool = False) -> tuple[Watch, Run]:
        inputs = self.inputs(question, all_need_gradients=is_steering)
        function = leaky(self.model.function) if leaks else self.model.function
        with Watch(Slopes(inputs) if is_steering else None) as watch:
            return watch, self.model.forward(function, inputs, question["constants"])

    def aimed(self, question: Json, watch: Watch) -> Json:
        answer, margin = watch.aim(question["aim"])
        slopes, swaps = watch.slopes.measure(margin, question["ranges"]) if watch.slopes else ({}, [])
        has_slope = bool(swaps) or any(each.any() for each in slopes.values())
        return {**answer, "slopes": slopes if has_slope else {}, "swaps": swaps}

    def watch(self, question: Json) -> Json:
        is_steering = question.get("wants_slopes", False) and self.takes_slopes
        watch, run = self.watched(question, is_steering=is_steering)
        if run.error and is_steering:
            watch, run = self.watched(question, is_steering=False)
            self.takes_slopes = run.error is not None
        with torch._C._DisableAutocast(), torch.set_grad_enabled("aim" in question):
            if "aim" in question:
                answer = self.aimed(question, watch)
            else:
                names = {id(each): name for name, each in self.model.layers.named_parameters()}
                margins = watch.margins() if question["wants_margins"] else []
                answer = {"margins": margins, "layers": watch.layers(names), "landmarks": watch.landmarks()}
        if run.error:
            # Some code raises only while it is watched, and the model is not to blame for that.
            run = self.whole_run(question, may_compile=False)
        else:
            self.model.backward(run, question["gradients_of"])
        ending = ending_of(run)
        if watch.slopes and answer.get("margin", 0) > 0 and not answer["slopes"] and not answer["swaps"]:
            watch, _ = self.watched(question, is_steering=True, leaks=True)
            with torch._C._DisableAutocast():
                leaked = self.aimed(question, watch)
            answer.update(slopes=leaked["slopes"], swaps=leaked["swaps"])
        slopes = {name: self.store(each) for name, each in answer.get("slopes", {}).items()}
        return {**answer, **ending, "slopes": slopes}

    def origin(self, question: Json) -> Json:
        with Origins(self.model) as origins:
            run = self.whole_run(question, may_compile=False)
        return {"origin": origins.blame(run, question["place"])}

    def shadows(self, question: Json) -> Json:
        """Replays the uncompiled run in float64, and then in as many `pairs` with rounding errors."""
        with Tape() as tape:
            run = self.whole_run(question, may_compile=False)
        amplitudes = list(itertools.islice(itertools.cycle(AMPLITUDES), question["pairs"]))
        try:
            views = {place: tape.view_of(x) for place, x in {**run.results, **run.gradients}.items()}
            pairs = shadows_of(lambda noise: Replay(tape, noise).values_of(views), WideTensors(), amplitudes)
        except DivergedError:
            return {"doubt": UNSTABLE}
        except (InexpressibleError, RuntimeError, TypeError, ValueError, MemoryError) as error:
            return {"doubt": f"steps that cannot be replayed in float64 ({describe(error)})"}
        return {
            "doubt": RANDOM if tape.random else tape.doubt,
            "shadows": {place: list(map(self.store, pair)) for place, pair in pairs.items()},
        }

    def examples(self, question: Json) -> int:
        """Stores each example's tensors in the order of the arguments, and counts the examples."""
        examples = examples_in(question["examples"], question["model"]["tensors"])
        for example in examples:
            for each in example:
                self.store(each)
        return len(examples)

    def reproducer(self, question: Json) -> str:
        return reproducer(self.model, self.setup, question)

    def planter(self, _question: Json) -> Json:
        return {"sitecustomize.py": PLANTER_SOURCE, "ulpfuzz_mutants.py": MUTANTS_SOURCE}
