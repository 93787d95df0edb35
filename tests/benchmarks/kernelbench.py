"""Right and wrong answers to KernelBench's levels 1 and 2, graded by KernelBench's own rule and by ulpfuzz.

Usage: python tests/benchmarks/kernelbench.py prepare CLONE FOLDER [--seed SEED]
       python tests/benchmarks/kernelbench.py own FOLDER SET
       python tests/benchmarks/kernelbench.py score FOLDER SET GRADES

The Python needs PyTorch, and CLONE is a checkout of KernelBench. `prepare` writes FOLDER/problems and three
sets of answers. In `same` the reference is its own answer. In `sound` the answer is right but rounds in
another way, if the problem rounds at all. In `faulty` it has one fault of kernelbench_parts.py, which was
seen to change the result at two small sizes. FOLDER/ways.jsonl and FOLDER/faults.jsonl say what was chosen.

`own` applies KernelBench's rule on the CPU, with sizes halved until no tensor has much over a million
elements. It goes on from where FOLDER/own-SET.jsonl ends. `score` prints those outcomes beside GRADES, the
JSON lines of `ulpfuzz grade FOLDER/SET FOLDER/problems`.
"""

import argparse
import ast
import copy
import json
import math
import random
import re
from collections import Counter, defaultdict
from pathlib import Path

import kernelbench_parts as parts
import torch

SETS = ("same", "sound", "faulty")
OUTCOMES = ("pass", "fail", "incomplete", "missing")
OWN_ELEMENTS = 2**20
PROBE_ELEMENTS = (2**13, 2**16)
OWN_SEED, OWN_DRAWS, OWN_TOLERANCE = 42, 5, 1e-4

# These names shape the computation, so they keep their values when a problem shrinks.
NOT_A_SIZE = re.compile("kernel|pool|stride|padding|dilation")
PARTS_SOURCE = Path(parts.__file__).read_text()
DEFINITIONS = {
    node.name: node
    for node in ast.parse(PARTS_SOURCE).body
    if isinstance(node, (ast.FunctionDef, ast.ClassDef))
}
IMPORTS = """import functools
import inspect
import itertools
import math

import torch
from torch.nn import functional
from torch.overrides import TorchFunctionMode"""


def read_lines(path):
    lines = path.read_text().splitlines() if path.exists() else []
    return {row["answer"]: row for row in map(json.loads, filter(None, lines))}


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def names_in(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.glob("level[12]/*.py"))


def load(source):
    space = {"__name__": "answer"}
    exec(source, space)
    return space


class Problem:
    """A problem whose module-level sizes can be replaced. Sizes that are made of others follow them."""

    def __init__(self, source):
        self.steps = []
        self.sizes = {}
        for node in ast.parse(source).body:
            names = []
            if isinstance(node, ast.Assign) and not any(
                isinstance(each, ast.Name) for each in ast.walk(node.value)
            ):
                names = [each.id for each in ast.walk(node) if isinstance(each, ast.Name)]
            self.steps.append((compile(ast.Module([node], []), "problem", "exec"), names))
        space = self.at({})
        for name in (name for _, names in self.steps for name in names if not NOT_A_SIZE.search(name)):
            value = space[name]
            value = value[0] if isinstance(value, tuple) and len(value) == 1 else value
            if isinstance(value, int) and value >= 8:
                self.sizes[name] = value

    def at(self, sizes):
        space = {"__name__": "problem"}
        for code, names in self.steps:
            exec(code, space)
            for name in sizes.keys() & names:
                space[name] = (sizes[name],) if isinstance(space[name], tuple) else sizes[name]
        return space

    def trace(self, sizes):
        """The calls of one forward pass, and the largest tensor's size. No memory is used for values."""
        calls = []

        def record(op, *args, **kwargs):
            calls.append((op, op(*args, **kwargs), args, kwargs))
            return calls[-1][1]

        space = self.at(sizes)
        with torch.device("meta"), torch.no_grad():
            model, inputs = space["Model"](*space["get_init_inputs"]()), space["get_inputs"]()
            with parts.Replacing({"*": record}):
                model(*inputs)
        tensors = [*inputs, *model.parameters(), *(call[1] for call in calls)]
        return calls, max(each.numel() for each in tensors if torch.is_tensor(each))

    def shrunk(self, elements, sizes=None):
        """Halves the largest size that the model lets go, or two sizes together if the model ties them."""
        # A group must keep several channels, or its norm would be constant.
        sizes = sizes or {name: min(n, 4) if "groups" in name else n for name, n in self.sizes.items()}
        largest = self.trace(sizes)[1]
        while largest > elements:
            # The batch shrinks early, since it changes least about what is computed.
            weights = {name: n * (8 if name == "batch_size" else 1) for name, n in sizes.items()}
            free = sorted((name for name in sizes if weights[name] >= 16), key=lambda name: -weights[name])
            free = [name for name in free if sizes[name] >= 4]
            for names in ({name, other} for name in free for other in (name, *free)):
                # An odd size stays odd.
                smaller = {**sizes, **{name: sizes[name] // 2 | sizes[name] % 2 for name in names}}
                try:
                    largest = self.trace(smaller)[1]
                except (RuntimeError, ValueError):
                    continue
                sizes = smaller
                break
            else:
                break
        return sizes


def needed(names):
    """The source of the named definitions, and of all that they use, without their decorators."""
    found, waiting = set(), list(names)
    while waiting:
        if (name := waiting.pop()) in DEFINITIONS and name not in found:
            found.add(name)
            node = DEFINITIONS[name]
            within = [*node.body, *([node.args] if isinstance(node, ast.FunctionDef) else [])]
            waiting += [each.id for top in within for each in ast.walk(top) if isinstance(each, ast.Name)]
    lines = PARTS_SOURCE.splitlines()
    return ["\n".join(lines[n.lineno - 1 : n.end_lineno]) for name, n in DEFINITIONS.items() if name in found]


def answer(source, replaced):
    """The problem's source as an answer, in which each op of `replaced` goes to the part of that name."""
    source = re.sub(r"\bModel\b", "ModelNew", source)
    if not replaced:
        return source
    table = ", ".join(f'"{op}": {name}' for op, name in sorted(replaced.items()))
    source = re.sub(r"^( +)def forward\(", rf"\1@replacing({{{table}}})\n\g<0>", source, flags=re.MULTILINE)
    return "\n\n\n".join([IMPORTS, *needed(["replacing", *replaced.values()]), source])


def build(space, name, arguments):
    torch.manual_seed(OWN_SEED)
    return space[name](*copy.deepcopy(arguments))


def with_nan(x):
    x = x.clone()
    x.view(-1)[x.numel() // 3] = math.nan
    return x


# Each probe changes the drawn inputs, and scales new random weights. With no scale the weights stay as built.
PROBES = (
    (lambda x: x, None),
    (lambda x: 4 * x - 2, None),
    (lambda x: 4 * x - 2, 0.5),
    (lambda x: (x - 0.5) * 600, None),
    (lambda x: (x - 0.5) * 1e-2, None),
    (lambda x: (x - 0.5) * 1e-2, 0.01),
    (lambda x: x + 300, None),
    (lambda x: -x - 1, None),
    (lambda x: (4 * x).round(), None),
    (with_nan, None),
)


def observe(space, model, dtype=torch.float32, buffers=True):
    """For each probe, all that a caller can see: the output, and the inputs and buffers afterwards."""
    model = model.to(dtype)
    built = [each.clone() for each in model.parameters()]
    for seed, (change, scale) in enumerate(PROBES):
        torch.manual_seed(seed)
        inputs = [
            change(each).to(dtype) if torch.is_tensor(each) and each.is_floating_point() else each
            for each in space["get_inputs"]()
        ]
        for weight, first in zip(model.parameters(), built):
            weight.copy_(first if scale is None else torch.randn(weight.shape) * scale)
        seen = [model(*inputs), *inputs, *(model.buffers() if buffers else ())]
        yield [each.clone() for each in seen if torch.is_tensor(each)]


def departs(got, reference, exact, floor):
    """Whether `got` is further from the float64 result than the reference's own rounding explains."""
    if got.shape != reference.shape or got.dtype != reference.dtype:
        return True
    got, reference, exact = got.double(), reference.double(), exact.double()
    finite = reference.isfinite() & exact.isfinite()
    if (reference.isnan() & exact.isnan() & ~got.isnan()).any() or not got[finite].isfinite().all():
        return True
    if not finite.any():
        return False
    error, noise = ((each - exact)[finite].abs().max() for each in (got, reference))
    return bool(error > 30 * noise + floor * (exact[finite].abs().max() + 0.1))


class Bench:
    """The reference's behaviour at one small size, to hold answers against."""

    def __init__(self, space):
        self.space, self.arguments = space, space["get_init_inputs"]()
        self.reference = list(observe(space, build(space, "Model", self.arguments)))
        self.exact = list(observe(space, build(space, "Model", self.arguments), torch.float64))

    def triples(self, text, buffers=True, nans=True):
        seen = observe(self.space, build(load(text), "ModelNew", self.arguments), buffers=buffers)
        for (change, _), *results in zip(PROBES, seen, self.reference, self.exact):
            if nans or change is not with_nan:
                yield from zip(*results)

    def shows_fault(self, kind, text):
        # A fault that a batch norm cancels would still show in its running mean, and one behind a
        # constant output would still show on a NaN. That counts only for faults about those things.
        triples = self.triples(text, kind == "running_statistics_not_updated", "nan" in kind)
        return any(departs(*triple, floor=1e-5) for triple in triples)

    def rounds_differently(self, name, text):
        triples = list(self.triples(text))
        if any(departs(*triple, floor=1e-3) for triple in triples):
            raise SystemExit(f"the sound answer to {name} is wrong")
        return any(not torch.equal(got.nan_to_num(), other.nan_to_num()) for got, other, _ in triples)


def applicable(table, calls):
    """The ops of this problem that each part can stand in for."""
    found = {}
    for name, part in table.items():
        ops = {
            op.__name__
            for op, result, args, kwargs in calls
            if op.__name__ in part.ops and (not part.when or part.when(op, result, *args, **kwargs))
        }
        if ops := ops | ({"forward"} & set(part.ops)):
            found[name] = sorted(ops)
    return found


def choose_sound(name, source, calls, bench, chance):
    found, choices = applicable(parts.SOUND, calls), defaultdict(list)
    for way, ops in found.items():
        for op in ops:
            choices[op] += [way] * (1 if way == "op_in_float64" else 3)
    whole = {"forward": choices.pop("forward")[0]}
    mixes = [{op: chance.choice(ways) for op, ways in choices.items()} for _ in range(2)]
    for replaced in [whole, *mixes] if chance.random() < 0.2 else [*mixes, whole]:
        if bench.rounds_differently(name, answer(source, replaced)):
            return replaced, True
    return whole, False


def choose_fault(name, source, calls, benches, chance, used):
    found = applicable(parts.FAULTS, calls)
    # Kinds that were seldom chosen come first, or those that suit every problem would crowd out the rest.
    for kind in sorted(found, key=lambda kind: used[kind] + 4 * chance.random()):
        replaced = {chance.choice(found[kind]): kind}
        if all(bench.shows_fault(kind, answer(source, replaced)) for bench in benches):
            used[kind] += 1
            return kind, replaced
    raise SystemExit(f"no fault changes {name}")


@torch.no_grad()
def prepare(clone, folder, seed):
    names = names_in(clone / "KernelBench")
    if not names:
        raise SystemExit(f"{clone} has no KernelBench/level1 or KernelBench/level2")
    # Outcomes of earlier answers would be taken for those of the new ones.
    for each in SETS:
        (folder / f"own-{each}.jsonl").unlink(missing_ok=True)
    random.Random(seed).shuffle(names)
    faults, ways, used = [], [], Counter()
    for name in names:
        source, chance = (clone / "KernelBench" / name).read_text(), random.Random(f"{seed} {name}")
        problem = Problem(source)
        calls, _ = problem.trace({})
        larger = problem.shrunk(PROBE_ELEMENTS[1])
        benches = [Bench(problem.at(sizes)) for sizes in (problem.shrunk(PROBE_ELEMENTS[0], larger), larger)]
        right, differs = choose_sound(name, source, calls, benches[1], chance)
        kind, wrong = choose_fault(name, source, calls, benches, chance, used)
        write(folder / "problems" / name, source)
        for each, replaced in zip(SETS, ({}, right, wrong)):
            write(folder / each / name, answer(source, replaced))
        ways.append({"answer": name, "ways": sorted(set(right.values())), "rounds_differently": differs})
        faults.append({"answer": name, "fault": kind})
    for file, rows in ("ways.jsonl", ways), ("faults.jsonl", faults):
        write(folder / file, "".join(sorted(json.dumps(row) + "\n" for row in rows)))
    differing = sum(row["rounds_differently"] for row in ways)
    print(
        f"{len(names)} problems, {len(used)} kinds of fault, {differing} sound answers that round otherwise"
    )


def own_outcome(space, text):
    """As in KernelBench, the models stay in training mode, share inputs, and get no seed between them."""
    torch.manual_seed(OWN_SEED)
    arguments = space["get_init_inputs"]()
    reference, model = build(space, "Model", arguments), build(load(text), "ModelNew", arguments)
    torch.manual_seed(OWN_SEED)
    for seed in [torch.randint(0, 2**32 - 1, (1,)).item() for _ in range(OWN_DRAWS)]:
        torch.manual_seed(seed)
        inputs = space["get_inputs"]()
        torch.manual_seed(seed)
        expected = reference(*inputs)
        try:
            got = model(*inputs)
            if got.shape != expected.shape:
                return "fail", f"the shape is {list(got.shape)}, not {list(expected.shape)}"
            if not torch.allclose(expected, got, atol=OWN_TOLERANCE, rtol=OWN_TOLERANCE):
                return "fail", f"off by {(expected - got).abs().max().item():.3g}"
        except Exception as error:
            return "fail", f"raised {error!r}"
    return "pass", ""


def answers_of(folder, which):
    if names := names_in(folder / which):
        return names
    raise SystemExit(f"{folder / which} has no answers; `prepare` writes them")


@torch.no_grad()
def own(folder, which):
    path = folder / f"own-{which}.jsonl"
    done = read_lines(path)
    for name in (name for name in answers_of(folder, which) if name not in done):
        problem = Problem((folder / "problems" / name).read_text())
        sizes = problem.shrunk(OWN_ELEMENTS)
        outcome, summary = own_outcome(problem.at(sizes), (folder / which / name).read_text())
        with path.open("a") as file:
            print(
                json.dumps({"answer": name, "outcome": outcome, "summary": summary, "sizes": sizes}),
                file=file,
            )
    counts = Counter(row["outcome"] for row in read_lines(path).values())
    print(f"{which}: {counts['pass']} pass, {counts['fail']} fail")


def score(folder, which, grades):
    if not grades.is_file():
        raise SystemExit(f"there is no file {grades}")
    names, ours = answers_of(folder, which), read_lines(grades)
    theirs, faults = read_lines(folder / f"own-{which}.jsonl"), read_lines(folder / "faults.jsonl")
    groups = defaultdict(list)
    for name in names:
        groups[faults[name]["fault"] if which == "faulty" else name.split("/")[0]].append(name)
    columns = [("KernelBench", theirs, each) for each in OUTCOMES if each != "incomplete"]
    columns += [("ulpfuzz", ours, each) for each in OUTCOMES]

    def outcome(rows, name):
        return rows[name]["outcome"] if name in rows else "missing"

    print("|", " | ".join([which, "answers", *(f"{judge} {each}" for judge, _, each in columns)]), "|")
    print("|---" * (len(columns) + 2) + "|")
    for group, members in [*sorted(groups.items()), ("all", names)]:
        counts = [sum(outcome(rows, name) == each for name in members) for _, rows, each in columns]
        print("|", " | ".join(map(str, [group, len(members), *counts])), "|")
    print()
    for name in names:
        if name in ours and ours[name]["outcome"] != ("fail" if which == "faulty" else "pass"):
            kind = f" ({faults[name]['fault']})" if which == "faulty" else ""
            print(f"{ours[name]['outcome']}: {name}{kind} {ours[name].get('summary', '')}".rstrip())


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    commands = parser.add_subparsers(required=True, metavar="{prepare,own,score}")
    for run in prepare, own, score:
        command = commands.add_parser(run.__name__)
        command.set_defaults(run=run)
        if run is prepare:
            command.add_argument("clone", type=Path)
            command.add_argument("--seed", type=int, default=1)
        command.add_argument("folder", type=Path)
        if run is not prepare:
            command.add_argument("which", choices=SETS)
        if run is score:
            command.add_argument("grades", type=Path)
    options = vars(parser.parse_args())
    options.pop("run")(**options)


if __name__ == "__main__":
    main()
