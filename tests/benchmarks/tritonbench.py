"""Sets ulpfuzz's grades beside torch.allclose, on the kernels that language models wrote for TritonBench.

Usage: PYTHON tests/benchmarks/tritonbench.py prepare CLONE FOLDER
       ulpfuzz grade FOLDER/answers FOLDER/problems, which writes GRADES
       python3 tests/benchmarks/tritonbench.py score FOLDER GRADES

CLONE is a checkout of github.com/thunlp/TritonBench, and PYTHON has PyTorch and Triton. No GPU is needed.

`prepare` writes a KernelBench-style FOLDER/problems/TASK.py for each task of TritonBench-T with a unique
result, and FOLDER/answers/TASK/SOURCE.py for each answer that launches a kernel on Triton's interpreter and
returns. FOLDER/allclose.jsonl says which of them pass torch.allclose on one seeded draw. FOLDER/tried.jsonl
says what became of every answer that was run, and lets an interrupted run go on where it stopped. The answers
run with your rights, and the interpreter accepts some kernels that Triton's compiler would refuse.

`score` prints the table of allclose against the outcomes in GRADES, and the answers that only ulpfuzz fails.
"""

import argparse
import ast
import copy
import hashlib
import importlib.util
import inspect
import itertools
import json
import os
import re
import resource
import signal
import sys
import tempfile
import textwrap
import warnings
from collections import Counter, defaultdict
from contextlib import redirect_stdout, suppress
from pathlib import Path
from unittest import mock

SEED = 1
SECONDS = 5
EXTRA_BYTES = 2 << 30
OUTCOMES = ("pass", "fail", "incomplete")

# Signs, orders or pivots are free in these results, so a right answer need not equal the reference.
NOT_UNIQUE = {"determinant_via_qr", "eig", "ldl_factor", "lu", "qr", "svd"}

# These references accept shapes that their tasks do not promise, so their equal sizes stay equal.
TIED = {
    "determinant_lu",
    "fused_avg_pool2d_cosine_similarity",
    "fused_bmm_rmsnorm_gelu_dropout_sub",
    "fused_gather_masked_fill",
    "fused_pairwise_distance_adaptive_avg_pool2d",
    "fused_pairwise_distance_normalize",
    "fused_transformer_block",
    "solve_and_add_scaled_vector",
    "tril_mm_and_scale",
}

# A plain draw would leave the domain of these arguments. Each may refer to the plainly drawn ones.
DEFINITE = "(lambda m: m @ m.mT + torch.eye(m.shape[-1], dtype=m.dtype))({plain})"
DOMAINS = {
    ("asin", 0): "torch.rand({shape}) * 2 - 1",
    ("cholesky", 0): DEFINITE,
    ("cholesky_solve", 1): "(lambda m: m.tril() + torch.eye(m.shape[-1]))({plain})",
    ("fused_cosine_embedding_loss_with_normalization", 2): "torch.randint(0, 2, {shape}) * 2 - 1",
    ("fused_cross_entropy_log_softmax", 1): "torch.randint(0, {0}.shape[1], {shape})",
    ("fused_cross_entropy_softmax_layernorm", 1): "torch.randint(0, {0}.shape[1], {shape})",
    ("fused_embedding_add_tanh", 0): "torch.randint(0, {1}.shape[0], {shape})",
    ("fused_gather_masked_fill", 1): "torch.randint(0, {0}.shape[1], {shape})",
    ("fused_index_select_eq", 1): "torch.randint(0, {0}.shape[0], {shape})",
    ("grid_sample", 1): "torch.rand({shape}) * 2 - 1",
    ("index_fill_", 1): "torch.randint(0, {0}.shape[0], {shape})",
    ("solve_and_add_scaled_vector", 0): "(lambda m: m.triu() + torch.eye(m.shape[-1]))({plain})",
    ("solve_symmetric_ldl", 0): DEFINITE,
    ("symmetric_matrix_vector_norm", 0): "(lambda m: m + m.mT)({plain})",
    ("zeta", 0): "{plain} + 1",
}

# A kernel has no need of other modules, and some answers are clients of NVIDIA's server of the same name.
MODULES = {"__future__", "collections", "contextlib", "dataclasses", "enum", "functools", "itertools"}
MODULES |= {"logging", "math", "numbers", "numpy", "operator", "packaging", "pytest", "random", "time"}
MODULES |= {"torch", "triton", "typing", "unittest", "warnings"}

PROLOGUE = '''\
import os

os.environ["TRITON_INTERPRET"] = "1"

import contextlib
import torch
import triton
import triton.language as tl


def _fit_interpreter():
    """Supplies autotuning and libdevice, which need a GPU, under the names of Triton 2 and 3."""
    import sys
    import types

    from triton.language.extra import libdevice
    from triton.language.extra.cuda import libdevice as cuda_libdevice
    from triton.runtime import interpreter

    if hasattr(tl, "libdevice"):
        return
    # With equal times, the first configuration is chosen.
    triton.runtime.Autotuner._bench = lambda *args, **kwargs: [0.0, 0.0, 0.0]

    def rounded_once(function):
        def call(*args):
            args = [interpreter.interpreter_semantic.to_tensor(each) for each in args]
            if not args[0].dtype.is_floating():
                raise TypeError("libdevice takes floating-point numbers")
            exact = function(*(torch.tensor(each.handle.data).double() for each in args)).numpy()
            dtype = tl.int1 if exact.dtype.kind == "b" else args[0].dtype
            data = exact if dtype == tl.int1 else exact.astype(args[0].handle.data.dtype)
            blocks = [each for each in args if each.type.is_block()]
            kind = tl.block_type(dtype, list(data.shape)) if blocks else dtype
            return tl.tensor(interpreter.TensorHandle(data, dtype), kind)

        return call

    def native(name):
        # The interpreter replaces these functions at each launch, so they are looked up late.
        return lambda *args: getattr(tl.math, name)(*args)

    names = "acos acosh asin asinh atan atan2 atanh copysign cosh erfc erfinv expm1 fmod hypot isinf isnan"
    names += " lgamma log10 log1p pow signbit sinh tan tanh trunc"
    missing = {name: getattr(torch, name) for name in names.split()}
    missing.update(cyl_bessel_i0=torch.i0, j1=torch.special.bessel_j1, rint=torch.round)
    functions = {name: rounded_once(function) for name, function in missing.items()}
    vars(tl.math).update(functions)
    for name in "abs ceil cos div_rn erf exp exp2 floor fma log log2 rsqrt sin sqrt sqrt_rn".split():
        functions[name] = native(name)
    tl.libdevice = sys.modules["triton.language.libdevice"] = types.ModuleType("libdevice")
    for module in (tl.libdevice, libdevice, cuda_libdevice):
        vars(module).update(functions)


_fit_interpreter()
'''


class OnCpu(ast.NodeTransformer):
    """Rewrites the source, since a patched torch would also change the reference in the same process."""

    def visit_Constant(self, node):
        is_gpu = isinstance(node.value, str) and re.fullmatch(r"cuda(:\d+)?", node.value)
        return ast.Constant("cpu") if is_gpu else node

    def visit_Attribute(self, node):
        is_test = node.attr == "is_cuda" and isinstance(node.ctx, ast.Load)
        return ast.Constant(True) if is_test else self.generic_visit(node)

    def visit_Call(self, node):
        stand_in = {
            "torch.cuda.current_device": "'cpu'",
            "torch.cuda.device": "contextlib.nullcontext()",
            "torch.cuda.is_available": "True",
            "torch.cuda.set_device": "None",
            "torch.cuda.synchronize": "None",
        }.get(ast.unparse(node.func))
        if stand_in:
            return ast.parse(stand_in, mode="eval").body
        if isinstance(node.func, ast.Attribute) and node.func.attr == "cuda":
            node.func.attr, node.args, node.keywords = "cpu", [], []
        return self.generic_visit(node)

    def visit_ImportFrom(self, node):
        # A function imported by name would escape the interpreter's replacement.
        if node.module == "triton.language.math":
            node.module = "triton.language.libdevice"
        return node


def on_cpu(source):
    return ast.unparse(OnCpu().visit(ast.parse(source)))


def read_lines(file):
    return [json.loads(line) for line in file.read_text().splitlines() if line.strip()]


def leaves(value):
    if isinstance(value, (list, tuple)):
        return [leaf for each in value for leaf in leaves(each)]
    return [value]


def calls_in_tests(task, reference, tests):
    """The deterministic calls that the task's tests make with tensors, as (args, kwargs, parameters)."""
    import torch

    scope, calls, randn = {}, [], torch.randn
    exec(reference, scope)
    function = scope.get(task)

    def marked_randn(*args, **kwargs):
        # A short normal draw may happen to have one sign, which must not be taken for its domain.
        tensor = randn(*args, **kwargs)
        tensor.is_normal = True
        return tensor

    def record(*args, **kwargs):
        before, state = copy.deepcopy((args, kwargs)), torch.get_rng_state()
        # A reference may call a builtin or itself under its own name.
        with mock.patch.dict(scope, {task: function}):
            result = function(*args, **kwargs)
        takes_tensors = any(map(torch.is_tensor, leaves([*args, *kwargs.values()])))
        gives_tensors = any(map(torch.is_tensor, leaves(result)))
        if takes_tensors and gives_tensors and torch.equal(state, torch.get_rng_state()):
            calls.append((*before, list(inspect.signature(function).parameters)))
        return result

    scope[task] = record
    torch.manual_seed(SEED)
    # A test may need a GPU after all, and the calls before it are still good.
    with suppress(Exception), mock.patch("torch.randn", marked_randn), redirect_stdout(None):
        # Some tests import the reference from their own file, which would bypass the record.
        exec(tests.replace(f"from {task} import {task}\n", ""), scope)
    return calls


def plain_draw(tensor, shape):
    dtype = "" if str(tensor.dtype) in ("torch.float32", "torch.int64") else f", dtype={tensor.dtype}"
    if tensor.is_complex() or getattr(tensor, "is_normal", False):
        return f"torch.randn({shape}{dtype})"
    low, high = tensor.min().item(), tensor.max().item()
    if isinstance(low, bool):
        return f"torch.randint(0, 2, {shape}{dtype})"
    if isinstance(low, int):
        return f"torch.randint({low}, {high + 1}, {shape}{dtype})"
    draw = "torch.rand" if low >= 0 else "-torch.rand" if high < 0 else "torch.randn"
    return f"{draw}({shape}{dtype})"


class Problem:
    """One test call, with its tensors as inputs and its other arguments bound.

    A place is where a size occurs: a tensor's name and an axis, or a `normalized_shape`, which repeats a
    size. A group is a tuple of the places that share one constant.
    """

    def __init__(self, task, reference, args, kwargs, parameters):
        self.task, self.reference = task, reference
        self.tensors, self.sizes = {}, {}
        words = [self.word(name, value) for name, value in zip(parameters, args)]
        words += [f"{name}={self.word(name, value)}" for name, value in kwargs.items()]
        self.arguments = ", ".join(words)
        self.groups = []
        self.run({})
        for size in sorted(set(self.sizes.values())):
            self.group([place for place, each in self.sizes.items() if each == size])
        self.groups.sort(key=lambda group: list(self.sizes).index(group[0]))

    def word(self, name, value):
        import torch

        if torch.is_tensor(value):
            self.tensors[name] = value.detach() if value.grad_fn else value
            self.sizes.update({(name, axis): size for axis, size in enumerate(value.shape)})
            return name
        if isinstance(value, (list, tuple)) and any(map(torch.is_tensor, value)):
            return f"[{', '.join(self.word(f'{name}{i}', each) for i, each in enumerate(value))}]"
        if name == "normalized_shape" and isinstance(value, int):
            self.sizes[name, None] = value
            return "<normalized_shape>"
        return repr(value)

    def group(self, places):
        """Finds the smallest sets of equal sizes that the reference lets grow together."""
        for count in range(len(places) if self.task in TIED else 1, len(places) + 1):
            for group in itertools.combinations(places, count):
                free = not any(place in other for other in self.groups for place in group)
                if free and group[0][1] is not None and self.can_grow(group):
                    self.groups.append(group)

    def can_grow(self, group):
        # The steps are long so that a filter, which cannot outgrow its image, keeps its size.
        try:
            for step in (37, 38):
                self.run({group: self.sizes[group[0]] + step})
        except Exception:
            return False
        return True

    def run(self, constants):
        scope = {}
        exec(self.source(constants), scope)
        scope["Model"](*scope["get_inputs"]())

    def binding(self, name, function, groups):
        size = self.sizes.get(("normalized_shape", None))
        for group in groups:
            if ("normalized_shape", None) in group:
                size = "{}.shape[{}]".format(*group[0])
        arguments = self.arguments.replace("<normalized_shape>", str(size))
        return f"def {name}({', '.join(self.tensors)}):\n    return {function}({arguments})\n"

    def source(self, constants):
        names = {place: "{}_{}".format(*group[0]).upper() for group in constants for place in group}
        plain, special = [], []
        for index, (name, tensor) in enumerate(self.tensors.items()):
            sizes = [names.get((name, axis), str(size)) for axis, size in enumerate(tensor.shape)]
            shape = f"({', '.join(sizes)}{',' * (len(sizes) == 1)})"
            draw = plain_draw(tensor, shape)
            if domain := DOMAINS.get((self.task, index)):
                special.append(f"    {name} = {domain.format(*self.tensors, shape=shape, plain=draw)}\n")
            else:
                plain.append(f"    {name} = {draw}\n")
        parts = [
            f"import torch\n{self.reference}\n",
            self.binding("Model", self.task, constants),
            "".join(f"{names[group[0]]} = {size}\n" for group, size in constants.items()),
            f"def get_inputs():\n{''.join(plain + special)}    return [{', '.join(self.tensors)}]\n",
        ]
        return "\n\n".join(filter(None, parts))

    def text(self):
        return self.source({group: self.sizes[group[0]] for group in self.groups})


def problem_of(file):
    """The task's problem, or None if no test call has tensors and one right result."""
    import torch

    if file.stem in NOT_UNIQUE:
        return None
    parts = re.split(r"^#{100,}\s*$", file.read_text(), flags=re.MULTILINE)
    reference = on_cpu(parts[0])
    calls = calls_in_tests(file.stem, reference, on_cpu(parts[-1]))

    def is_tiny(call):
        # A single element says little about a kernel, and a scalar has no size to vary.
        values = leaves([*call[0], *call[1].values()])
        return all(each.numel() <= 1 for each in values if torch.is_tensor(each))

    for call in sorted(calls, key=is_tiny):
        # The reference may refuse the random draw, or an argument may have no literal form.
        with suppress(Exception):
            return Problem(file.stem, reference, *call)
    return None


def statements_of(response):
    """The statements of all code blocks, each up to where it stops being Python."""
    response = re.sub(r"<\|\w+\|>", "", response)
    fenced = re.findall(r"```[\w+]*[ \t]*\n(.*?)(?:```|\Z)", response, flags=re.DOTALL)
    starts_as_code = re.match(r"\s*(import|from) \w", response)
    statements = []
    for block in [response.split("```")[0]] * bool(starts_as_code or not fenced) + fenced:
        lines = textwrap.dedent(block).strip().splitlines()
        while lines:
            try:
                statements += ast.parse("\n".join(lines)).body
                break
            except (SyntaxError, ValueError) as error:
                # The cut is at the top level, since half a function would be another answer.
                end = min(getattr(error, "lineno", None) or 1, len(lines)) - 1
                while end and not lines[end][:1].strip():
                    end -= 1
                lines = lines[:end]
    return statements


def names_in(node, context):
    return {each.id for each in ast.walk(node) if isinstance(each, ast.Name) and type(each.ctx) is context}


def defines(statement):
    if isinstance(statement, (ast.FunctionDef, ast.ClassDef)):
        return {statement.name}
    if isinstance(statement, (ast.Assign, ast.AnnAssign)):
        return names_in(statement, ast.Store)
    if isinstance(statement, (ast.If, ast.Try)) and "__name__" not in names_in(statement, ast.Load):
        inner = [each for each in ast.walk(statement) if isinstance(each, ast.alias)]
        names = {each.asname or each.name.partition(".")[0] for each in inner}
        return names.union(*map(defines, statement.body + statement.orelse))
    return set()


def uses(statement):
    local = set()
    if isinstance(statement, (ast.FunctionDef, ast.ClassDef)):
        local = names_in(statement, ast.Store)
        local |= {each.arg for each in ast.walk(statement) if isinstance(each, ast.arg)}
        # A default or a decorator may name a global that a parameter then hides.
        for function in (each for each in ast.walk(statement) if isinstance(each, ast.FunctionDef)):
            for outside in (function.args, *function.decorator_list):
                local -= names_in(outside, ast.Load)
    return names_in(statement, ast.Load) - local


def wrapper_of(task, statements):
    """The function with the task's name, or else the only host function that no other one calls."""
    functions = [each for each in statements if isinstance(each, ast.FunctionDef)]
    hosts = [each for each in functions if not any("jit" in ast.unparse(d) for d in each.decorator_list)]
    if any(each.name == task for each in hosts):
        return task
    hosts = [each for each in hosts if not re.match("test|main|bench|example", each.name)]
    roots = {each.name for each in hosts}.difference(*map(uses, hosts))
    return roots.pop() if len(roots) == 1 else None


def answer_of(response, problem):
    """The text of the answer's file, or None if the response has no kernel with a wrapper."""
    statements = statements_of(response)
    wrapper = wrapper_of(problem.task, statements)
    if not wrapper:
        return None
    # Examples and tests are whatever the wrapper does not need.
    needed, size = {wrapper}, 0
    while size < len(needed):
        size = len(needed)
        needed = needed.union(*(uses(each) for each in statements if defines(each) & needed))
    imports = (ast.Import, ast.ImportFrom)
    kept = [each for each in statements if isinstance(each, imports) or defines(each) & needed]
    for node in (node for each in kept for node in ast.walk(each) if isinstance(node, imports)):
        modules = [each.name for each in node.names] if isinstance(node, ast.Import) else [node.module or ""]
        if any(each.partition(".")[0] not in MODULES for each in modules):
            return None
    future = [each for each in kept if getattr(each, "module", None) == "__future__"]
    code = on_cpu("\n".join(ast.unparse(each) for each in kept if each not in future))
    if "jit" not in code:
        return None
    head = "".join(f"{ast.unparse(each)}\n" for each in future)
    return f"{head}{PROLOGUE}\n{code}\n\n\n{problem.binding('ModelNew', wrapper, problem.groups)}"


def responses(clone):
    """Each response with its task and source. Only the description in a prompt tells its task."""
    tasks = json.loads((clone / "data" / "TritonBench_T_v1.jsonl").read_text())
    descriptions = {Path(each["file"]).stem: "".join(each["description"].split()) for each in tasks}
    for file in sorted(clone.glob("LLM_generated/Bench_T_*/*.jsonl")):
        for row in read_lines(file):
            prompt = (row.get("instruction") or row["prompt"]).split("Functional Description:")[-1]
            described = "".join(prompt.split("Wrapper Entry Information:")[0].split())
            matches = [task for task, description in descriptions.items() if described in description]
            task = matches[0] if len(matches) == 1 else None
            yield task, file.stem.removeprefix("output_"), row["predict"] or ""


def load(file):
    spec = importlib.util.spec_from_file_location(f"tritonbench_{file.stem}", file)
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def allclose(observed, expected):
    import torch

    observed, expected = leaves(observed), leaves(expected)
    return len(observed) == len(expected) and all(
        torch.is_tensor(one)
        and (one.shape, one.dtype) == (other.shape, other.dtype)
        and torch.allclose(one, other, equal_nan=True)
        if torch.is_tensor(other)
        else one is other
        for one, other in zip(observed, expected)
    )


def verdict(answer_file, problem_file):
    import torch
    from triton.runtime.interpreter import GridExecutor, interpreter_builder

    launches, launch = [], GridExecutor.__call__

    def counted(*args, **kwargs):
        launch(*args, **kwargs)
        launches.append(all(interpreter_builder.grid_dim))

    def call(model):
        # Each side gets its own copy of the draw, since either may write to its inputs.
        torch.manual_seed(SEED)
        return model(*problem.get_inputs())

    problem, stage = load(problem_file), "does not import"
    try:
        answer, stage = load(answer_file), "raises"
        GridExecutor.__call__ = counted
        # The answer goes first, or its torch.empty could find the reference's values in freed memory.
        observed = call(answer.ModelNew)
    except Exception as error:
        return {"fate": stage, "error": f"{type(error).__name__}: {error}"[:200]}
    if not any(launches):
        return {"fate": "launches no kernel"}
    return {"fate": "kept", "allclose": allclose(observed, call(problem.Model))}


def try_apart(text, problem_file):
    """Runs an answer in a fork, since the interpreter follows wild pointers as they are."""
    with tempfile.TemporaryDirectory() as name:
        answer_file, result = Path(name) / "answer.py", Path(name) / "result.json"
        answer_file.write_text(text)
        child = os.fork()
        if not child:
            try:
                os.chdir(name)
                for stream in range(3):
                    os.dup2(os.open(os.devnull, os.O_RDWR), stream)
                limit = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
                resource.setrlimit(resource.RLIMIT_AS, (limit + EXTRA_BYTES,) * 2)
                resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
                signal.alarm(SECONDS)
                result.write_text(json.dumps(verdict(answer_file, problem_file)))
                os._exit(0)
            finally:
                os._exit(1)
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        if code:
            return {"fate": "times out" if code == -signal.SIGALRM else "crashes"}
        return json.loads(result.read_text())


def prepare(clone, folder):
    files = sorted(clone.glob("data/TritonBench_T_v1/*.py"))
    if not files:
        sys.exit(f"{clone} has no tasks in data/TritonBench_T_v1")
    os.environ["TRITON_INTERPRET"] = "1"
    sys.dont_write_bytecode = True
    warnings.simplefilter("ignore")
    import torch

    # A pool of threads would not survive the forks, and these imports are too slow to repeat in each.
    torch.set_num_threads(1)
    importlib.import_module("triton.runtime.interpreter")

    folder = folder.resolve()
    (folder / "problems").mkdir(parents=True, exist_ok=True)
    problems = {file.stem: problem for file in files if (problem := problem_of(file))}
    for task, problem in problems.items():
        (folder / "problems" / f"{task}.py").write_text(problem.text())
    left_out = [file.stem for file in files if file.stem not in problems]
    print(f"{len(problems)} problems of {len(files)} tasks; left out: {', '.join(left_out)}", flush=True)

    log = folder / "tried.jsonl"
    log.touch()
    tried = {row["digest"]: row for row in read_lines(log)}
    fates, seen, kept = Counter(), set(), {}
    for task, source, response in responses(clone):
        if task not in problems:
            fates["task left out" if task else "task unknown"] += 1
            continue
        name, text = f"{task}/{source}.py", answer_of(response, problems[task])
        if not text:
            fates["no usable code"] += 1
            continue
        digest = hashlib.sha256((problems[task].text() + text).encode()).hexdigest()
        if digest in seen or name in kept:
            fates["duplicate"] += 1
            continue
        seen.add(digest)
        if digest not in tried:
            result = try_apart(text, folder / "problems" / f"{task}.py")
            tried[digest] = {"answer": name, **result, "digest": digest}
            with log.open("a") as stream:
                print(json.dumps(tried[digest]), file=stream)
        fates[tried[digest]["fate"]] += 1
        if tried[digest]["fate"] == "kept":
            kept[name] = tried[digest]["allclose"]
            (folder / "answers" / task).mkdir(parents=True, exist_ok=True)
            (folder / "answers" / name).write_text(text)
        else:
            # An earlier run may have kept another version of it.
            (folder / "answers" / name).unlink(missing_ok=True)
    rows = [json.dumps({"answer": name, "allclose": kept[name]}) for name in sorted(kept)]
    (folder / "allclose.jsonl").write_text("".join(f"{row}\n" for row in rows))
    for fate, count in fates.most_common():
        print(f"{count:5}  {fate}")
    tasks = {name.partition("/")[0] for name in kept}
    print(f"{len(kept)} answers to {len(tasks)} problems, of which {sum(kept.values())} pass allclose")


def score(folder, grades):
    close = {row["answer"]: row["allclose"] for row in read_lines(folder / "allclose.jsonl")}
    graded = {row["answer"]: row for row in read_lines(grades)}
    if unknown := {row["outcome"] for row in graded.values()}.difference(OUTCOMES):
        sys.exit(f"{grades} has the unknown outcome {unknown.pop()!r}")
    cells = defaultdict(list)
    for name, passes in close.items():
        cells[passes, graded[name]["outcome"] if name in graded else "not graded"].append(name)
    columns = [*OUTCOMES, *["not graded"] * bool(close.keys() - graded.keys())]
    print(f"| `torch.allclose` | {' | '.join(columns)} | All |")
    print("|---" * (len(columns) + 2) + "|")
    for passes, label in ((True, "passes"), (False, "fails")):
        counts = [len(cells[passes, column]) for column in columns]
        print(f"| {label} | {' | '.join(map(str, counts))} | {sum(counts)} |")
    if strays := graded.keys() - close.keys():
        print(f"\nGraded, but not in allclose.jsonl and so not counted: {len(strays)}")
    print(f"\nAnswers that pass allclose and fail: {len(cells[True, 'fail'])}")
    for name in sorted(cells[True, "fail"]):
        print(f"{name}: {' '.join(graded[name]['summary'].split())}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    commands = parser.add_subparsers(dest="command", required=True)
    for function in (prepare, score):
        command = commands.add_parser(function.__name__)
        for name in inspect.signature(function).parameters:
            command.add_argument(name, type=Path, metavar=name.upper())
    options = vars(parser.parse_args())
    {"prepare": prepare, "score": score}[options.pop("command")](**options)


if __name__ == "__main__":
    main()
