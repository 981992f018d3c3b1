"""Running a measurement under the last release too, which is taken from this clone's history."""

import io
import json
import os
import signal
import subprocess
import sys
import tarfile
import tempfile
from contextlib import contextmanager
from pathlib import Path

RELEASE = "0b0de93"
ROOT = Path(__file__).parent.parent


@contextmanager
def released():
    """A folder that holds the release's package."""
    line = ["git", "archive", RELEASE, "kancil"]
    archive = subprocess.run(line, cwd=ROOT, check=True, capture_output=True).stdout
    with tempfile.TemporaryDirectory() as folder, tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        tar.extractall(folder, filter="data")
        yield Path(folder)


def run_in(folder, code, seconds=None):
    """What `code` prints as JSON, in a new process that imports Kancil from this folder.

    None if it is not done within `seconds`.
    """
    variables = os.environ | {"PYTHONPATH": str(folder)}
    line = [sys.executable, "-c", code]
    with subprocess.Popen(
        line, cwd=folder, env=variables, stdout=subprocess.PIPE, start_new_session=True
    ) as process:
        try:
            return json.loads(process.communicate(timeout=seconds)[0])
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)  # with its workers
            return None
