import pytest

from support.program import BUILT, Program
from support.targets import JAX, NEW, OLD, ONNXRUNTIME, TENSORFLOW, python_of


@pytest.fixture(scope="session")
def new_program(tmp_path_factory):
    """Makes the program in an empty folder, for fixtures that outlive one test."""
    for needed in (BUILT, *map(python_of, (OLD, NEW, JAX, TENSORFLOW, ONNXRUNTIME))):
        if not needed.exists():
            pytest.exit(f"{needed} is missing; scripts/test makes it")
    return lambda: Program(tmp_path_factory.mktemp("work"))


@pytest.fixture
def ulpfuzz(new_program):
    return new_program()
