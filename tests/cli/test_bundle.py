import json
import re
import subprocess

import pytest

from support.linking import OF_THE_C_LIBRARY, libraries_outside
from support.program import BUILT, ROOT


@pytest.mark.skipif(BUILT.parents[1] != ROOT / "build", reason="only the default build is bundled")
def test_moved_bundle_is_small_and_uses_its_own_libraries(ulpfuzz):
    subprocess.run([ROOT / "scripts" / "bundle", "made"], cwd=ulpfuzz.folder, check=True)
    home = (ulpfuzz.folder / "made").rename(ulpfuzz.folder / "moved").resolve()
    files = [each for each in home.rglob("*") if not each.is_dir()]
    assert not any(each.is_symlink() for each in files)
    assert sum(each.stat().st_size for each in files) < 40_000_000
    ulpfuzz.executable = home / "bin" / "ulpfuzz"
    for binary in (ulpfuzz.executable, *(home / "share" / "ulpfuzz" / "probe").iterdir()):
        outside = libraries_outside(home, binary)
        assert outside <= OF_THE_C_LIBRARY | {"libgcc_s.so.1", "libstdc++.so.6"}
    binaries = [each for each in files if each.read_bytes().startswith(b"\x7fELF")]
    needs = subprocess.check_output(["objdump", "-p", *binaries], text=True)
    assert not re.search(r"GLIBC_2\.3[56]\b", needs), "Ubuntu 22.04 or RHEL 9 could not start it"
    accepted = subprocess.run(
        [home / "bin" / "gpu-acceptance", "--seconds", "0", "--out", "seen"], cwd=ulpfuzz.folder, check=False
    )
    assert (
        accepted.returncode,
        len(json.loads((ulpfuzz.folder / "seen" / "known-cases" / "cases.json").read_text())),
    ) == (3, 17)
    campaign = ulpfuzz.fuzz("planted.log1p_rounds_one_plus_x", calls=100)
    assert campaign.ranked("wrong")
    assert campaign.totals["blocks"] > 0
    # Beside a user's native code, the probe must not take the bundle's own libraries for more of it.
    ulpfuzz.write("native.c", "int one(void) { return 1; }")
    subprocess.run(["gcc", "-shared", "native.c", "-o", "native.so"], cwd=ulpfuzz.folder, check=True)
    loading = f"import ctypes\nNATIVE = ctypes.CDLL({str(ulpfuzz.folder / 'native.so')!r})\n"
    ulpfuzz.write("kernel.py", f"{loading}def negated(x): return -x if NATIVE.one() else x")
    checked = ulpfuzz.check("kernel.py:negated", "--like", "torch.neg", "--dtype", "float32", calls=10)
    assert (checked.totals["valid"], checked.totals["blocks"] > 0) == (10, True)
