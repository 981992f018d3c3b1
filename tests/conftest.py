import os
import shlex
import signal
from pathlib import Path

# An index out of range in compiled code reads garbage unless this is set before numba loads.
os.environ["NUMBA_BOUNDSCHECK"] = "1"

import pytest
from hypothesis import settings

from kancil.cli import main

# A background job inherits "ignore Ctrl-C", and several tests send one.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture
def data_folder():
    if "KANCIL_DATA" not in os.environ:
        pytest.skip("set KANCIL_DATA to the folder that holds the public data sets")
    return Path(os.environ["KANCIL_DATA"])


@pytest.fixture
def kancil_command(monkeypatch, capsys, tmp_path):
    """Runs a command line in an empty folder, and gives its exit code and all that it printed."""
    monkeypatch.chdir(tmp_path)

    def run(line):
        monkeypatch.setattr("sys.argv", ["kancil", *shlex.split(line)])
        with pytest.raises(SystemExit) as stop:
            main()
        printed = capsys.readouterr()
        return stop.value.code or 0, printed.out + printed.err

    return run
