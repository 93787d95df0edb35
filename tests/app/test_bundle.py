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
        # Python has loaded libgcc before any probe.
        assert outside <= OF_THE_C_LIBRARY | ({"libgcc_s.so.1"} if binary.suffix == ".so" else set())
    campaign = ulpfuzz.fuzz("planted.log1p_rounds_one_plus_x", calls=100)
    assert campaign.ranked("wrong")
    assert campaign.totals["blocks"] > 0
