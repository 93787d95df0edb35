"""Each format is read the same however an editor saved it, or refused with the reason."""

import json
import shutil

import pytest

from support.program import BUILT, ROOT
from support.targets import NEW

CAMPAIGN = '# Café.\napi = ["torch.neg"]\ndtype = "float32"\n'
DESCRIPTION = """\
# Café.
op my_half {
  draw s: shape
  arg  x: tensor(float32, s)
  out  y = x * 0.5
}
library torch {
  my_half: mine.half(x)
}
"""
CASE = json.dumps(
    {
        "format": 1,
        "steps": [{"op": "neg", "api": "torch.neg", "form": "function", "arguments": {"x": {"input": 0}}}],
        "inputs": [
            {
                "name": "x",
                "dtype": "float32",
                "shape": [],
                "layout": {"form": "contiguous", "variant": 0},
                "bytes": "0000803f",
            }
        ],
        "out_layout": {"form": "contiguous", "variant": 0},
    },
    indent=1,
)

WAYS = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "utf-8-bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "trailing-spaces": lambda text: text.replace("\n", " \t\n").encode(),
    "no-final-newline": lambda text: text.rstrip().encode(),
}
saved_each_way = pytest.mark.parametrize("saved", WAYS.values(), ids=WAYS)


def apis(ulpfuzz, *arguments):
    result = ulpfuzz.run("apis", "--json", *arguments)
    assert result.returncode == 0, result.stderr
    return [row["api"] for row in json.loads(result.stdout)]


@saved_each_way
def test_campaign_file(ulpfuzz, saved):
    assert apis(ulpfuzz, "--config", ulpfuzz.write("my café.TOML", saved(CAMPAIGN))) == ["torch.neg"]


@saved_each_way
def test_description(ulpfuzz, saved):
    file = ulpfuzz.write("mine.ulp", saved(DESCRIPTION))
    assert apis(ulpfuzz, "--descriptions", file, "--api", "mine.*") == ["mine.half"]


def test_folder_of_descriptions(ulpfuzz):
    (ulpfuzz.folder / "my ops").mkdir()
    assert "no .ulp file" in ulpfuzz.refusal("apis", "--descriptions", "my ops")
    ulpfuzz.write("my ops/Mine.ULP", DESCRIPTION)
    ulpfuzz.write("my ops/._Mine.ulp", b"\0\5")
    assert apis(ulpfuzz, "--descriptions", "my ops", "--api", "mine.*") == ["mine.half"]


@saved_each_way
def test_mistake_keeps_its_line_number(ulpfuzz, saved):
    file = ulpfuzz.write("mine.ulp", saved(DESCRIPTION.replace("x * 0.5", "z * 0.5")))
    assert "mine.ulp:5:" in ulpfuzz.refusal("apis", "--descriptions", file)


@saved_each_way
def test_dialect(ulpfuzz, saved):
    data = ulpfuzz.folder / "share" / "ulpfuzz"
    shutil.copytree(ROOT / "configs", data / "configs")
    (data / "worker").symlink_to(ROOT / "backends" / "worker")
    (ulpfuzz.folder / "bin").mkdir()
    ulpfuzz.executable = shutil.copy(BUILT, ulpfuzz.folder / "bin")
    dialect = data / "configs" / "dialects" / "torch.toml"
    dialect.write_bytes(saved(dialect.read_text().replace('"torch.Tensor."', '"Edited."')))
    assert apis(ulpfuzz, "--api", "Edited.neg_") == ["Edited.neg_"]


def test_saved_cases(ulpfuzz):
    for name, saved in WAYS.items():
        ulpfuzz.write(f"{name}.JSON" if name == "crlf" else f"{name}.json", saved(CASE))
    result = ulpfuzz.run("replay", ".", "--target", NEW)
    assert result.returncode == 0, result.stderr
    assert {line.split()[0] for line in result.stdout.splitlines() if " passes " in line} == set(WAYS)


@pytest.mark.parametrize(
    ("command", "name", "content", "words"),
    [
        ("apis --config", "c.toml", f"```toml\n{CAMPAIGN}```\n", "c.toml:1: not valid TOML"),
        ("apis --config", "c.toml", CAMPAIGN.replace("api ", "api\N{NO-BREAK SPACE}"), "c.toml:2:"),
        ("apis --config", "c.toml", CAMPAIGN.replace("float32", ""), "c.toml:3: dtype: ''"),
        ("apis --descriptions", "d.ulp", DESCRIPTION.replace("*", "\N{MULTIPLICATION SIGN}"), "d.ulp:5:"),
        ("apis --descriptions", "d.ulp", DESCRIPTION + "\0", "not a text file"),
        ("replay", "c.json", CASE.replace('"0000803f"', '"0000803f",'), "(parse error at line 25"),
        ("replay", "c.json", CASE.replace("contiguous", "Contiguous"), "'Contiguous' is no layout"),
        ("replay", "c.json", "", "unexpected end of input"),
    ],
    ids=["fence", "no-break-space", "empty-value", "symbol", "nul", "trailing-comma", "case", "empty-file"],
)
def test_refusal_names_the_cause(ulpfuzz, command, name, content, words):
    assert words in ulpfuzz.refusal(*command.split(), ulpfuzz.write(name, content))
