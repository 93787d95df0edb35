"""The processes that a started program has started."""

import contextlib
from pathlib import Path


def parents_by_process():
    parents = {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            parents[int(stat.parent.name)] = int(stat.read_text().rpartition(")")[2].split()[1])
    return parents


def descendants_of(pid, least_depth=1):
    parents = parents_by_process()
    depths = {pid: 0}
    for member in (family := [pid]):
        children = [child for child, parent in parents.items() if parent == member]
        depths.update(dict.fromkeys(children, depths[member] + 1))
        family += children
    return [each for each in family if depths[each] >= least_depth]
