"""A mistake on the command line gets one line, with a remedy, and status 2."""

import pytest

from support.targets import NEW, NUMPY


@pytest.mark.parametrize(
    ("arguments", "named", "remedy"),
    [
        ("", "command", "fuzz"),
        ("fuz", "'fuz'", "did you mean 'fuzz'?"),
        ("describe", "command", "check"),
        ("describe chekc a.ulp", "'chekc'", "did you mean 'check'?"),
        ("describe check", "description file", "name one"),
        ("replay", "finding", "name one"),
        ("fuzz --tagret torch", "'--tagret'", "did you mean '--target'?"),
        ("fuzz --max_elements=8", "'--max_elements'", "did you mean '--max-elements'?"),
        ("fuzz --time", "--time", "--help"),
        ("fuzz --api torch.sin torch.cos", "'torch.cos'", "repeat a flag"),
        ("apis --time 1s", "'--time'", "--help"),
        ("fuzz --time soon", "--time: 'soon'", "90s"),
        ("fuzz --time 0", "--time: '0'", "90s"),
        ("fuzz --time nan", "--time: 'nan'", "90s"),
        ("fuzz --time 1h30", "--time: '1h30'", "1h30m"),
        ("fuzz --time 364d25h", "--time: '364d25h'", "90s"),
        ("fuzz --dtype float", "'float'", "did you mean"),
        ("judge -m", "-m", "a module's name"),
        ("judge -m os;x", "'os;x'", "no module's name"),
        ("check k.py:noyau_é --like torch.softmax", "outside ASCII", "kernel = noyau_é"),
        ("check caf\udce9/k.py:f --like torch.softmax", "is not UTF-8", "rename it"),
        ("judge caf\udce9/s.py", "is not UTF-8", "rename it"),
        ("fuzz --calls 1e3", "--calls: '1e3'", "whole number"),
        ("fuzz --jobs 0", "--jobs: '0'", "from 1"),
        ("fuzz --seed=-1", "--seed: '-1'", "from 0"),
        ("fuzz --max-elements 99999999999999999999", "--max-elements", "to 67108864"),
        ("fuzz --dtype flaot32", "'flaot32'", "did you mean 'float32'?"),
        ("fuzz --oracle refrence", "'refrence'", "did you mean 'reference'?"),
        ("fuzz --fail-on crash,worng", "'worng'", "did you mean 'wrong'?"),
        ("fuzz --target pytorch", "'pytorch'", "did you mean 'torch'?"),
        ("fuzz --target torch+scaler", "'scaler'", "did you mean 'scalar'?"),
        ("fuzz --target torch@", "'torch@'", "LIBRARY[:DEVICE]"),
        ("fuzz --target torch@no/such/venv", "'no/such/venv'", "an environment's folder"),
        ("fuzz --target torch --target torch", "twice", "remove one"),
        ("fuzz --api torch.sihn", "'torch.sihn'", "did you mean 'torch.si"),
        ("fuzz --api ndtr", "'ndtr'", "did you mean 'torch.special.ndtr'?"),
        ("fuzz --api nothing.like.it.*", "'nothing.like.it.*'", "ulpfuzz apis"),
        ("fuzz --api torch.erf --dtype complex64", "--dtype", "widen"),
        ("fuzz --config absent.toml", "absent.toml", "check the path"),
        ("fuzz --config .", "folder", "name a file"),
        ("fuzz --descriptions absent.ulp", "absent.ulp", "check the path"),
        ("replay absent", "'absent'", "campaign's folder"),
        ("replay .", "no campaign's folder", "report.json"),
    ],
)
def test_mistake_is_named_with_its_remedy(ulpfuzz, arguments, named, remedy):
    line = ulpfuzz.refusal(*arguments.split())
    assert named in line
    assert remedy in line
    assert list(ulpfuzz.folder.iterdir()) == []


def test_control_characters_do_not_reach_the_terminal(ulpfuzz):
    assert ulpfuzz.refusal("fuzz", "--target", "\x1b[2J\nsecond line").isprintable()


def test_folder_in_use_is_left_alone(ulpfuzz):
    ulpfuzz.write("report.json", "mine")
    assert "--out" in ulpfuzz.refusal("fuzz", "--target", NEW, "--out", ".")
    assert (ulpfuzz.folder / "report.json").read_text() == "mine"


def test_folder_that_cannot_be_made(ulpfuzz):
    out = ulpfuzz.write("file", "") + "/out"
    assert "cannot create file/out" in ulpfuzz.refusal(
        "fuzz", "--target", NEW, "--described-only", "--out", out
    )


def test_help_lists_the_commands(ulpfuzz):
    result = ulpfuzz.run("--help")
    assert result.returncode == 0
    assert {"fuzz", "replay", "apis", "describe", "doctor"} <= set(result.stdout.split())


@pytest.mark.parametrize(
    "command",
    [("judge", "--target", NUMPY), ("diff", NUMPY, NUMPY, "--calls", 10, "--", "python")],
    ids=lambda each: each[0],
)
def test_module_runs_as_it_does_for_python(ulpfuzz, command):
    (ulpfuzz.folder / "pack").mkdir()
    ulpfuzz.write("pack/sizes.py", "COUNT = 2")
    main = "import sys, numpy\nfrom . import sizes\nprint(__name__, sys.argv[1:])\n"
    main += "numpy.exp(numpy.ones(sizes.COUNT))"
    ulpfuzz.write("pack/__main__.py", main)
    result = ulpfuzz.run(*command, "-m", "pack", "--time", "its own")
    assert result.returncode == 0, result.stderr
    assert "__main__ ['--time', 'its own']" in result.stderr
