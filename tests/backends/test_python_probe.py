"""The tracer that stands in for sys.monitoring before Python 3.12, which the test targets are past."""

import runpy
import sys
from pathlib import Path

PROBE = runpy.run_path(str(Path(__file__).parents[2] / "backends" / "worker" / "python_probe.py"))


def sign(x):
    if x < 0:
        x = -1
    return x


def news_of(root, *arguments):
    """For each argument, what its call was first to do."""
    scope = PROBE["Scope"]()
    scope.add(root)
    news = []
    tracer = PROBE["Tracer"](scope, lambda kind, name: news[-1].add((kind, name)))
    for argument in arguments:
        news.append(set())
        sys.settrace(tracer.on_call)
        sign(argument)
        sys.settrace(None)
    return news


def test_a_skipped_line_is_a_branch_of_its_own_and_a_repeat_is_nothing():
    negative, positive, again = news_of(Path(__file__).parent, -1, 1, 2)
    assert ("line", f"{__file__}:{sign.__code__.co_firstlineno + 2}") in negative
    assert [kind for kind, name in positive - negative] == ["branch"]
    assert again == set()


def test_a_folder_with_a_longer_name_is_outside():
    assert news_of(Path(str(Path(__file__).parent)[:-1]), -1) == [set()]
