"""Each module includes exactly the modules that CMakeLists.txt says it uses, and those come before it."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
DECLARED = re.findall(
    r"^ulpfuzz_module\((\w+) ([\w/]+)(?:\s+USES([a-z\s]+))?",
    (ROOT / "CMakeLists.txt").read_text(),
    re.MULTILINE,
)
FOLDERS = {name: folder for name, folder, _ in DECLARED}
USES = {name: set(uses.split()) for name, _, uses in DECLARED}
TOP_LEVEL = ["tolerance", "core", "oracles", "backends", "cuda", "engine", "python"]


def sources_in(folder):
    return [path for path in (ROOT / folder).rglob("*") if path.suffix in (".cc", ".cu", ".h")]


def module_of(path):
    return next((name for name, folder in FOLDERS.items() if path.is_relative_to(ROOT / folder)), None)


def headers_included_in(folder):
    """Quoted includes, and bracketed ones that name a file of this tree."""
    text = "".join(source.read_text() for source in sources_in(folder))
    found = re.findall(r'^\s*#\s*include\s*["<]([^">]+)', text, re.MULTILINE)
    return {(ROOT / name).resolve() for name in found if (ROOT / name).is_file()}


@pytest.mark.parametrize("module", FOLDERS)
def test_edges_are_the_includes(module):
    included = {module_of(header) for header in headers_included_in(FOLDERS[module])}
    # cuda/ is no library, and the sweep includes only its header of inline functions.
    assert included - {None} == USES[module] | {module}


@pytest.mark.parametrize("module", FOLDERS)
def test_module_uses_only_those_declared_above(module):
    order = list(FOLDERS)
    assert USES[module] <= set(order[: order.index(module)])


@pytest.mark.parametrize("top", TOP_LEVEL)
def test_top_level_folder_includes_only_those_above(top):
    included = {header.relative_to(ROOT).parts[0] for header in headers_included_in(top)}
    assert included
    assert included <= set(TOP_LEVEL[: TOP_LEVEL.index(top) + 1])


def test_every_source_belongs_to_a_module():
    sources = [
        source for top in ("tolerance", "core", "oracles", "backends", "engine") for source in sources_in(top)
    ]
    assert [source for source in sources if module_of(source) is None] == []
