import os
import subprocess
import sys

import pytest

CALLER = """
from callee import bonus
from kancil.jit import kernel

@kernel
def total(x):
    return x + bonus()

print(total(1))
"""


@pytest.fixture
def run(tmp_path):
    (tmp_path / "caller.py").write_text(CALLER)

    def run_with(bonus, **variables):
        (tmp_path / "callee.py").write_text(f"BONUS = {bonus}\ndef bonus():\n    return BONUS\n")
        line = [sys.executable, "-B", "caller.py"]
        inherited = {key: value for key, value in os.environ.items() if key != "NUMBA_CACHE_DIR"}
        return subprocess.check_output(line, cwd=tmp_path, text=True, env=inherited | variables)

    return run_with


def test_the_cache_is_used_but_never_stale_or_fatal(run, tmp_path):
    assert run(10) == "11\n"
    assert "data loaded" in run(10, NUMBA_DEBUG_CACHE="1")
    assert run(20) == "21\n"
    for index in tmp_path.rglob("*.nbi"):
        index.write_bytes(b"")
    assert run(20) == "21\n"


def test_no_writable_cache_folder_is_needed(run, tmp_path):
    blocked = tmp_path / "__pycache__"
    blocked.touch()  # a file where a folder should be stops even root
    assert run(10, HOME=str(blocked), XDG_CACHE_HOME=str(blocked)) == "11\n"
