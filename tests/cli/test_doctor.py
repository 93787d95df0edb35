from support.targets import NEW


def test_healthy_target(ulpfuzz):
    result = ulpfuzz.run("doctor", "--target", NEW)
    assert result.returncode == 0, result.stdout + result.stderr
    assert {line.split()[0] for line in result.stdout.splitlines()} == {"ok"}
    assert "torch 2.14.1" in result.stdout
    assert "SIGABRT" in result.stdout


def test_every_failure_is_listed_with_its_reason(ulpfuzz):
    ulpfuzz.environment["CUDA_VISIBLE_DEVICES"] = ""
    result = ulpfuzz.run("doctor", "--target", "torch@/bin/false", "--target", NEW, "--gpu")
    assert result.returncode == 3
    failures = [line for line in result.stdout.splitlines() if line.startswith("FAILED")]
    assert "cannot import torch" in failures[0]
    assert "device 'cuda' does not work" in failures[-1]
    assert f"ok      {NEW}" in result.stdout
