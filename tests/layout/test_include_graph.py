"""A module includes only itself and the modules declared above it in CMakeLists.txt."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
MODULES = re.findall(r"^ulpfuzz_module\(\w+ ([\w/]+)", (ROOT / "CMakeLists.txt").read_text(), re.MULTILINE)
MODULES.insert(MODULES.index("oracles"), "cuda")


def sources_in(folder):
    return [path for path in (ROOT / folder).rglob("*") if path.suffix in (".cc", ".cu", ".h")]


def is_in(path, modules):
    return any(path.resolve().is_relative_to((ROOT / module).resolve()) for module in modules)


def own_includes(source):
    """Quoted includes, and bracketed ones that name a file of this tree, as paths from the root."""
    found = re.findall(r'^\s*#\s*include\s*(["<])([^">]+)', source.read_text(), re.MULTILINE)
    return [ROOT / name for mark, name in found if mark == '"' or (ROOT / name).is_file()]


@pytest.mark.parametrize("module", MODULES)
def test_includes_only_modules_above(module):
    allowed = MODULES[: MODULES.index(module) + 1]
    includes = [(source, header) for source in sources_in(module) for header in own_includes(source)]
    assert includes
    assert [(source, header) for source, header in includes if not is_in(header, allowed)] == []


def test_every_source_belongs_to_a_module():
    tops = {module.split("/")[0] for module in MODULES}
    assert "engine" in tops
    assert [source for top in tops for source in sources_in(top) if not is_in(source, MODULES)] == []
