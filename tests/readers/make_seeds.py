"""Usage: make_seeds.py FOLDER

Adds to FOLDER/NAME, for each libFuzzer program: seeds/NAME, shipped ops with their bindings, and saved cases.
"""

import re
import shutil
import sys
from pathlib import Path

HERE = Path(__file__).parent
CONFIGS = HERE.parents[1] / "configs"


def descriptions():
    spellings = "".join(each.read_text() for each in (CONFIGS / "bindings" / "torch").glob("*.ulp"))
    for file in (CONFIGS / "ops").glob("*.ulp"):
        for op in re.finditer(r"^op (\w+) \{\n.*?^\}\n", file.read_text(), re.DOTALL | re.MULTILINE):
            if spelling := re.search(rf"^ +{op[1]}:.*", spellings, re.MULTILINE):
                yield f"{op[0]}library torch {{\n{spelling[0]}\n}}\n"


folder = Path(sys.argv[1])
shutil.copytree(HERE / "seeds", folder, dirs_exist_ok=True)
for number, text in enumerate(descriptions()):
    (folder / "descriptions" / f"op-{number}").write_text(text)
(folder / "call_text").mkdir(exist_ok=True)
for number, line in enumerate((HERE / "seeds" / "cases.jsonl").read_text().splitlines()):
    (folder / "call_text" / f"case-{number}").write_text(line)
