"""Running a measurement under the last release too, which is taken from this clone's history."""

import io
import json
import os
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


def run_in(folder, code):
    """What `code` prints as JSON, in a new process that imports Kancil from this folder."""
    variables = os.environ | {"PYTHONPATH": str(folder)}
    line = [sys.executable, "-c", code]
    done = subprocess.run(line, cwd=folder, env=variables, check=True, stdout=subprocess.PIPE)
    return json.loads(done.stdout)
