"""Each script of [the textbook](textbook.md), from start to exit, on two cores.

This also renews the pictures on that page.
"""

from timing import best_seconds, print_table  # isort: skip

import re
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image

ROOT = Path(__file__).parent.parent
WIDTH, HEIGHT, COLOURS = 900, 520, 48


def measure(name):
    with tempfile.TemporaryDirectory() as folder:
        line = [sys.executable, ROOT / "experiments" / f"{name}.py", "--out", folder, "--overwrite"]
        has_runs = "def main(runs=" in line[1].read_text("utf-8")
        subprocess.run(
            line + ["--runs", "1"] * has_runs, check=True, capture_output=True
        )  # compiles
        seconds = best_seconds(lambda: subprocess.run(line, check=True, capture_output=True), 1)
        picture = Image.open(next(Path(folder).glob("*.png"))).convert("RGB")
    picture.thumbnail((WIDTH, HEIGHT), Image.Resampling.LANCZOS)
    small = picture.quantize(COLOURS, Image.Quantize.FASTOCTREE, dither=Image.Dither.NONE)
    small.save(ROOT / "docs" / "figures" / f"{name}.png", optimize=True)
    return f"`{name}`", f"{seconds:.1f}"


if __name__ == "__main__":
    names = re.findall(r"figures/(\w+)\.png", (ROOT / "docs" / "textbook.md").read_text("utf-8"))
    print_table(
        "The textbook's figures", ["Script", "Seconds"], map(measure, sys.argv[1:] or names)
    )
