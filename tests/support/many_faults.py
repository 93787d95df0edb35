"""A campaign on kernels/many_faults.py, which starts in a fraction of a second."""

import json

from support.targets import NUMPY

FAMILY = """\
family negation(sign) {
  draw n: size(1..8)
  arg  x: tensor(float32, [n], between(1, 2))
  out  y = sign * x
}
"""


def many_faults(program, count, faulty, target=NUMPY):
    """The words of a campaign on `count` ops, with an API each, of which the first are `faulty`."""
    ops = (
        f"op neg{i} = negation(-1)\nlibrary numpy {{ neg{i}: many_faults.kernel_{i}(x) }}\n"
        for i in range(count)
    )
    program.write("many.ulp", FAMILY + "".join(ops))
    program.environment["PLANTED_FAULTS"] = str(faulty)
    return (
        *("fuzz", "--target", target, "--descriptions", "many.ulp", "--api", "many_faults.*", "--seed", 1),
        *("--oracle", "crash,reference", "--max-steps", 1, "--max-elements", 8, "--jobs", 1),
    )


def report_in(folder):
    return json.loads((folder / "report.json").read_text())


def ops_found(report):
    """By their numbers."""
    return sorted({int(each["op"][3:]) for each in report["findings"] if each["rank"] == "wrong"})
