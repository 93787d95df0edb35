import json

from support.kernels import BINDINGS


def listed(ulpfuzz, *arguments):
    result = ulpfuzz.run("apis", "--json", *arguments)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def test_json_names_each_api_once_with_its_op(ulpfuzz):
    rows = listed(ulpfuzz)
    assert ("torch.Tensor.sinh_", "sinh", True) in [(row["api"], row["op"], row["reference"]) for row in rows]
    assert len({row["api"] for row in rows}) == len(rows)
    assert len({row["op"] for row in rows}) >= 60


def test_globs_select(ulpfuzz):
    rows = listed(ulpfuzz, "--api", "torch.special.i?e", "--api", "torch.mv")
    assert [row["api"] for row in rows] == ["torch.mv", "torch.special.i0e", "torch.special.i1e"]


def test_op_without_a_formula_has_no_reference(ulpfuzz):
    rows = listed(ulpfuzz, "--descriptions", BINDINGS, "--api", "planted.scramble*")
    assert [(row["op"], row["reference"]) for row in rows] == [("scramble", False)]


def test_table_says_how_strictly_and_needs_no_python(ulpfuzz):
    ulpfuzz.environment["PATH"] = ""
    result = ulpfuzz.run("apis", "--api", "torch.exp", "--api", "torch.linalg.svd")
    assert result.returncode == 0
    rows = {line.split()[0]: line for line in result.stdout.splitlines() if line}
    assert "formula" in rows["torch.exp"]
    assert "checks" in rows["torch.linalg.svd"]
