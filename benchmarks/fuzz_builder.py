"""Test the model builder on random programs for as long as you like.

    python benchmarks/fuzz_builder.py --minutes 60 --first-seed 1000

Each program must give its known table or no model. A failing one is made as plain as it can be
while it still fails, and its source is written to a folder. The programs run in a second process,
so a hang or an abort is one more failure.
"""

import argparse
import itertools
import multiprocessing
import re
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.models.programs import Program, random_program
from tests.models.verdicts import Verdict, judge

SLOW_DRAWS_EVERY, BATCHES_EVERY = 10, 3  # the programs are too small to meet a batch unasked


def serve(connection) -> None:
    with suppress(EOFError):  # the run is over
        while True:
            connection.send(judge(*connection.recv()))


class Worker:
    """A process that judges programs. It is replaced when it hangs or dies."""

    def __init__(self, patience: float) -> None:
        self.patience = patience
        self.start()

    def start(self) -> None:
        context = multiprocessing.get_context("spawn")
        self.connection, theirs = context.Pipe()
        self.process = context.Process(target=serve, args=(theirs,), daemon=True)
        self.process.start()
        theirs.close()

    def judge(self, program: Program, in_batches: bool) -> Verdict:
        with tempfile.TemporaryDirectory() as folder:
            self.connection.send((program, Path(folder), in_batches))
            try:
                if self.connection.poll(self.patience):
                    return self.connection.recv()
                verdict = Verdict("hang", f"no answer in {self.patience:g} s")
            except (EOFError, ConnectionError):
                verdict = Verdict("abort", "the process died")
            self.process.kill()
            self.process.join()
        self.start()
        return verdict


def shrink(
    judge: Callable[[Program], Verdict], program: Program, verdict: Verdict
) -> tuple[Program, Verdict]:
    for name in program.names:
        plainer = program.without(name)
        if name not in plainer.names and (found := judge(plainer)).kind == verdict.kind:
            program, verdict = plainer, found
    return program, verdict


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--minutes", type=float, default=1)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--patience", type=float, default=60, help="seconds for one program")
    parser.add_argument("--no-shrink", action="store_true")
    parser.add_argument("--out", type=Path, help="where to make the folder of failing programs")
    options = parser.parse_args()
    if options.out:
        options.out.mkdir(parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix="failing-programs-", dir=options.out))
    worker, kinds, reasons = Worker(options.patience), Counter(), Counter()
    deadline, failures = time.monotonic() + 60 * options.minutes, 0
    for seed in itertools.count(options.first_seed):
        if time.monotonic() > deadline:
            break
        program = random_program(seed, with_slow_draws=seed % SLOW_DRAWS_EVERY == 0)
        judge_there = partial(worker.judge, in_batches=seed % BATCHES_EVERY == 0)
        verdict = judge_there(program)
        kinds[verdict.kind] += 1
        if verdict.kind == "refusal":
            reason = verdict.detail.partition("model: ")[2] or verdict.detail
            reasons[re.sub(r"`[^`]*`|\S*\d\S*", "_", reason)[:90]] += 1
        if verdict.is_failure:
            failures += 1
            if verdict.kind != "hang" and not options.no_shrink:
                program, verdict = shrink(judge_there, program, verdict)
            (folder / f"seed_{seed}.py").write_text(program.source(), encoding="utf-8")
            print(f"Seed {seed}, {verdict.kind}: {verdict.detail} {program.names}", flush=True)
    print(f"\n{kinds.total()} programs, {failures} failures. Their sources are in {folder}")
    for title, tally in (("Results", kinds), ("Refusals", reasons)):
        print(f"\n{title}")
        for name, count in tally.most_common():
            print(f"{count:7} {name}")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
