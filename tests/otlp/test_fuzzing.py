"""A short run of each fuzzer, which also goes through all its seeds."""

import subprocess
import sys
from importlib.util import find_spec

import pytest

from running import ROOT


@pytest.mark.skipif(not find_spec("atheris"), reason="atheris is not installed")
@pytest.mark.parametrize("target", ["protobuf", "json", "recording"])
def test_no_crash_or_hang(target, tmp_path):
    command = [sys.executable, ROOT / "benchmarks" / "fuzz.py", target, "1", tmp_path]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert "no crash or hang" in done.stdout, done.stderr
