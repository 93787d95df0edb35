import re

import pytest

from support.targets import NEW

SQUARE = """\
op my_square {
  draw t: dtype(float32, float64), s: shape
  arg  x: tensor(t, s)
  out  y = x * x
}
library torch {
  my_square: torch.square(x)
}
"""


def check(ulpfuzz, text):
    return ulpfuzz.run("describe", "check", ulpfuzz.write("mine.ulp", text), "--target", NEW, "--calls", 100)


def test_sound_description_shows_samples_share_and_worst_error(ulpfuzz):
    result = check(ulpfuzz, SQUARE)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "100 calls, 100.0% accepted" in result.stdout
    assert "torch.square(" in result.stdout
    assert 0 < float(re.search(r"over bound (\S+)", result.stdout)[1]) <= 1


def test_wrong_formula_fails(ulpfuzz):
    result = check(ulpfuzz, SQUARE.replace("x * x", "x * abs(x)"))
    assert result.returncode == 1
    assert "FAILS" in result.stdout


def test_refused_binding_shows_the_librarys_reason(ulpfuzz):
    result = check(ulpfuzz, SQUARE.replace("square(x)", "square(x, colour=1)"))
    assert result.returncode == 3
    assert "0.0% accepted" in result.stdout
    assert "colour" in result.stdout


@pytest.mark.parametrize(
    ("right", "wrong", "line", "remedy"),
    [
        ("x * x", "sqrtt(x)", 4, "did you mean 'sqrt'?"),
        ("x * x", "x * ", 4, "expected a value"),
        ("float64", "flaot64", 2, "did you mean 'float64'?"),
        ("my_square: ", "my_sqaure: ", 7, "did you mean 'my_square'?"),
        ("square(x)", "square(x) also inplcae", 7, "did you mean 'inplace'?"),
        ("op my_square", "def f(x) = x\ndef f(x) = x\nop my_square", 2, "choose another name"),
    ],
)
def test_mistake_names_file_line_and_remedy(ulpfuzz, right, wrong, line, remedy):
    message = ulpfuzz.refusal("describe", "check", ulpfuzz.write("mine.ulp", SQUARE.replace(right, wrong)))
    assert f"mine.ulp:{line}:" in message
    assert remedy in message


def test_file_with_nothing_to_try(ulpfuzz):
    assert "no op or binding" in ulpfuzz.refusal("describe", "check", ulpfuzz.write("empty.ulp", "# Soon.\n"))
