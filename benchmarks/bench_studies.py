"""How a study scales with workers and with the number of runs.

Each line is one whole `kancil compare` command, start-up and files included. Memory is the peak of
the main process, which holds the results.
"""

from timing import print_table  # isort: skip

import subprocess
import sys
import tempfile
import time

COMMAND = """
import atexit, resource
from kancil.cli import main
atexit.register(lambda: print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024))
main()
"""


def measure(line):
    with tempfile.TemporaryDirectory() as folder:
        began = time.perf_counter()
        arguments = [sys.executable, "-c", COMMAND, "compare", *line.split(), "--out", folder]
        printed = subprocess.run(arguments, check=True, capture_output=True, text=True).stdout
        return time.perf_counter() - began, float(printed.split()[-1])


if __name__ == "__main__":
    measure("classic --seeds 1 --steps 10")  # warms the compile cache
    one, two = (measure(f"Taxi-v4 --seeds 30 --steps 20000000 --workers {n}")[0] for n in (1, 2))
    print_table(
        "Two agents × 30 seeds × 20M steps on Taxi",
        ["Workers", "Seconds", "Speed-up"],
        [(1, f"{one:.1f}", ""), (2, f"{two:.1f}", f"{one / two:.2f}×")],
    )
    few, many = (measure(f"classic --seeds {n} --steps 5000 --checkpoints 4") for n in (500, 5000))
    print_table(
        "Short runs: 5,000 steps and four checkpoints on the classic maze, two workers",
        ["Runs", "Seconds", "Peak MB"],
        [
            ("1,000", f"{few[0]:.1f}", f"{few[1]:.0f}"),
            (
                "10,000",
                f"{many[0]:.1f} ({many[0] / few[0]:.1f}×)",
                f"{many[1]:.0f} ({many[1] / few[1]:.2f}×)",
            ),
        ],
    )
