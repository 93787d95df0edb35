"""Runs the built program as a user would."""

from __future__ import annotations

import os
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from support.campaign import Campaign
from support.kernels import BINDINGS, KERNELS, NATIVE
from support.targets import NEW, include_folder_of, python_of

ROOT = Path(__file__).parents[2]
BUILT = Path(os.environ.get("ULPFUZZ_TEST_PROGRAM") or ROOT / "build" / "bin" / "ulpfuzz")
# Only ends a test that would otherwise never end.
PATIENCE_SECONDS = 180
OF_PLAIN_CALLS = ("crash", "memory", "reference", "differential")


def repeated(flag: str, values: Sequence[str]) -> list[str]:
    return [word for value in values for word in (flag, value)]


def seeded(words: Sequence[str]) -> list[str]:
    """The words with a seed, if they start a campaign: a new seed now and then finds a real bug."""
    has_seed = any(each.startswith(("--seed", "--resume")) for each in words)
    if has_seed or not words or words[0] not in ("fuzz", "check", "diff"):
        return list(words)
    return [words[0], "--seed", "1", *words[1:]]


class Program:
    """The program in a working folder, whose workers can import the puzzles' kernels."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.executable = BUILT
        self.environment = {**os.environ, "PYTHONPATH": str(KERNELS)}

    def start(self, *arguments: object, **options) -> subprocess.Popen[str]:
        return subprocess.Popen(
            [self.executable, *seeded(list(map(str, arguments)))],
            cwd=self.folder,
            env=self.environment,
            text=True,
            **{"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options},
        )

    def run(self, *arguments: object) -> subprocess.CompletedProcess[str]:
        with self.start(*arguments) as process:
            try:
                stdout, stderr = process.communicate(timeout=PATIENCE_SECONDS)
            finally:
                process.kill()
        return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)

    def refusal(self, *arguments: object, status: int = 2) -> str:
        """The one line with which a command that must end in `status` explains itself."""
        result = self.run(*arguments)
        assert result.returncode == status, result.stderr
        (line,) = result.stderr.splitlines()
        assert line.startswith("ulpfuzz: ")
        return line

    def fuzz(
        self,
        *apis: str,
        calls: int,
        targets: Sequence[str] = (NEW,),
        dtypes: Sequence[str] = ("float32",),
        max_elements: int = 256,
        seed: int = 1,
        oracles: Sequence[str] = OF_PLAIN_CALLS,
        max_steps: int = 1,
        feedback: str = "",
        more: Sequence[object] = (),
    ) -> Campaign:
        """A campaign that its arguments alone decide, and that must run to its end."""
        out = Path(tempfile.mkdtemp(prefix="out-", dir=self.folder))
        result = self.run(
            *("fuzz", "--jobs", 1, "--seed", seed, "--calls", calls, "--max-elements", max_elements),
            *("--out", out, "--descriptions", BINDINGS),
            *("--max-steps", max_steps),
            *repeated("--oracle", oracles),
            *repeated("--feedback", feedback.split()),
            *repeated("--api", apis),
            *repeated("--target", targets),
            *repeated("--dtype", dtypes),
            *more,
        )
        assert result.returncode in (0, 1), result.stderr
        return Campaign(out, result)

    def check(
        self,
        kernel: str,
        *words: object,
        calls: int = 600,
        max_elements: int = 1024,
        statuses: Sequence[int] = (0, 1),
    ) -> Campaign:
        """The same for a user's kernel."""
        out = Path(tempfile.mkdtemp(prefix="out-", dir=self.folder))
        result = self.run(
            *("check", kernel, "--jobs", 1, "--seed", 1, "--calls", calls, "--max-elements", max_elements),
            *("--out", out, *words),
            *(() if "--target" in words else ("--target", NEW)),
        )
        assert result.returncode in statuses, result.stderr
        return Campaign(out, result)

    def add_extension(self, name: str, *flags: str, compiler: str = "g++") -> Path:
        """Compiles one of the native puzzles for workers to import, and returns its folder."""
        folder = Path(tempfile.mkdtemp(prefix="an extension ", dir=self.folder))
        source = NATIVE / f"{name}.cc"
        command = [compiler, "-std=c++20", "-O2", "-shared", "-fPIC", f"-I{include_folder_of(NEW)}", *flags]
        subprocess.run([*command, source, "-o", folder / f"{name}.so"], cwd=folder, check=True)
        self.environment["PYTHONPATH"] = f"{folder}{os.pathsep}{KERNELS}"
        return folder

    def add_release(self, planted: str = "import release", base: str = NEW) -> str:
        """A target that is `base` with planted changes, by default those of kernels/release.py."""
        (self.folder / "release").mkdir()
        self.write("release/sitecustomize.py", planted)
        self.write(
            "release/python",
            f'#!/bin/sh\nPYTHONPATH="{self.folder}/release:{KERNELS}" exec "{python_of(base)}" "$@"',
        )
        (self.folder / "release" / "python").chmod(0o755)
        return f"{base.partition('@')[0]}@{self.folder}/release/python"

    def run_python(self, target: str, script: Path) -> subprocess.CompletedProcess[str]:
        """Runs a script in a fresh Python of the target, which may be one that `add_release` made."""
        named = Path(target.partition("@")[2])
        command = [named if named.is_file() else python_of(target), "-B", script]
        return subprocess.run(command, cwd=self.folder, capture_output=True, text=True, check=False)

    def use_installed_copy(self) -> Path:
        """Runs a copy of the program from now on, under an awkward name. Returns its folder of data."""
        home = self.folder / "a home: with spaces"
        shutil.copytree(BUILT.parents[1] / "share", home / "share")
        (home / "bin").mkdir()
        self.executable = Path(shutil.copy(BUILT, home / "bin"))
        return home / "share" / "ulpfuzz"

    def write(self, name: str, content: str | bytes) -> str:
        """Puts a file into the working folder, and returns its name."""
        (self.folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return name
