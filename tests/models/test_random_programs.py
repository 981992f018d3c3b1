"""The model builder gives a random program's known table or no model, and changes nothing.

`benchmarks/fuzz_builder.py` tries further seeds. A seed means another program once an ingredient is
added, so keep a failure from there by the names that it prints, in `MIXES`.
"""

from dataclasses import replace

import pytest

from tests.models.draws import DRAWS
from tests.models.ingredients import INGREDIENTS
from tests.models.programs import program_with, random_program
from tests.models.verdicts import judge

MIXES = [
    ("equal clock", "rejection with a cap"),
    ("uint8 clock", "best so far"),
    ("formatted in info", "global counter"),
    ("text as clock", "type"),
    ("float32 stalls", "uint8 clock", "type"),
    ("clock in reward", "truncating clock"),
    ("episode read by the clock", "terminating clock"),
    ("pure dict cache", "rejection with tries"),
    ("uint8 clock", "clock in reward"),
    ("uint8 clock", "episode read by the clock"),
]
NAMES = [*INGREDIENTS, *(name for name, draw in DRAWS.items() if not draw.is_slow)]


def assert_passes(program, folder):
    verdict = judge(program, folder)
    assert not verdict.is_failure, f"{verdict.kind}: {verdict.detail}\n\n{program.source()}"


@pytest.mark.parametrize("name", NAMES)
def test_each_ingredient_alone(name, tmp_path):
    assert_passes(program_with(name), tmp_path)


@pytest.mark.parametrize("names", MIXES, ids=" and ".join)
def test_a_mix_that_once_failed(names, tmp_path):
    assert_passes(program_with(*names), tmp_path)


def test_a_generator_whose_seed_is_the_one_that_anybody_would_choose(tmp_path):
    """Validation must not draw its actions in step with it."""
    program = program_with("space")
    (die,) = [row for row in program.table[-1] if row.draw]
    die = die._replace(outcomes=[(0, float(k), False) for k in range(3)])
    plain = replace(program, table=[[die] * 3], forward=[0], masks=[[True] * 3])
    assert_passes(replace(plain, start=die._replace(draw=None)), tmp_path)


@pytest.mark.parametrize("draw", ["float", "searchsorted"])
def test_draws_made_ahead_after_a_first_draw_that_is_given_to_a_function(draw, tmp_path):
    program = program_with(draw, "episode read by the clock", "truncating clock")
    (row,) = [row for row in program.table[-1] if row.draw]
    start = row._replace(outcomes=[(0, 0.0, False)] * len(row.chances))
    assert_passes(replace(program, start=start), tmp_path)


def test_a_printed_counter_in_code_that_has_no_source(tmp_path):
    assert_passes(replace(program_with("printed counter"), has_source=False), tmp_path)


@pytest.mark.parametrize("seed", range(30))
def test_a_random_mix(seed, tmp_path):
    assert_passes(random_program(seed), tmp_path)
