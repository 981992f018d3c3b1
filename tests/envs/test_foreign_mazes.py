import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from kancil.envs import Maze, generate_maze, make_env, read_maze
from kancil.planning import MDP, solve

ENDS = {"start": "0,0", "goal": [2, 4]}
MATRIX = np.array([[0, 1, 0, 0, 0], [0, 1, 0, 1, 0], [0, 0, 0, 1, 0]])
DRAWN = "#######\n#S#   #\n# # # #\n#   #G#\n#######\n"
MAP = "type octile\nheight 3\nwidth 5\nmap\nGT...\n.@S@.\n...W.\n"
PAC_MAN = DRAWN.translate(str.maketrans("#SG", "%P."))
FORMS = {
    "spaces": (DRAWN, {}),
    "a to b": (DRAWN.replace("S", "a").replace("G", "b"), {}),
    "blocks and a title": ("Week two maze\n\n" + DRAWN.replace("#", "█").replace("G", "E"), {}),
    "spread out": ("\n".join(map(" ".join, DRAWN.split("\n"))), {}),
    "ends cut off": ("S#\n # #\n   #G", {}),
    "a sheet": ("S;#;;;\n;#;;#;\n;;;#;G\n", {}),
    "pac-man": (PAC_MAN, {}),
    "pac-man with food": (PAC_MAN.replace("%   %\n", "%.G.%\n"), {"goal": (3, 5)}),
    "lake": ("SHFFF\nFHFHF\nFFFHG\n", {}),
    "lake as a list": ('["SHFFF", "FHFHF", "FFFHG"]', {}),
    "movingai": (MAP, ENDS),
    "commas": (pd.DataFrame(MATRIX).to_csv(index=False, header=False), ENDS),
    "tabs and empty rows": ("0\t1\t0\t0\t0\n\t\t\n0\t1\t0\t1\t0\n0\t0\t0\t1\t0\n", ENDS),
    "lists": (str(MATRIX.tolist()), ENDS),
    "printed floats": (str(MATRIX * 1.0), ENDS),
    "inverted": ("10111\n10101\n11101", ENDS | {"invert": True}),
    "marked matrix": ("S 1 0 0 0\n0 1 0 1 0\n0 0 0 1 G", {}),
    "our own, unmarked": (".#...\n.#.#.\n...#.", ENDS),
}


def steps(path, **arguments):
    mdp = MDP.from_env(make_env(path, **arguments))
    return -mdp.start_value(solve(mdp, 1).values)


@pytest.mark.parametrize(("encoding", "ending"), [("utf-8", "\n"), ("utf-16", "\r\n")])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_is_the_same_ten_steps(form, encoding, ending, tmp_path):
    text, arguments = FORMS[form]
    (tmp_path / "maze").write_text(text, encoding, newline=ending)
    assert steps(tmp_path / "maze", **arguments) == pytest.approx(10)


@pytest.mark.parametrize(("mode", "scale"), [("1", 1), ("L", 7), ("RGBA", 20), ("P", 3)])
def test_a_picture(mode, scale, tmp_path):
    pixels = np.repeat(255 - 255 * MATRIX[..., None], 3, axis=2).astype(np.uint8)
    pixels[0, 0] = (200, 0, 0) if mode == "RGBA" else 255  # a dark red mark is no wall
    image = Image.fromarray(pixels.repeat(scale, 0).repeat(scale, 1))
    image.convert(mode).save(tmp_path / "maze.png")
    assert steps(tmp_path / "maze.png", **ENDS) == pytest.approx(10)


def test_a_workbook_on_the_command_line(kancil_command):
    pd.DataFrame(MATRIX).to_excel("maze.xlsx", index=False, header=False)
    printed = kancil_command("solve maze.xlsx --gamma 1 --env-arg start=0,0 --env-arg goal=2,4")[1]
    assert "at gamma 1: -10 " in printed


@pytest.mark.parametrize(
    ("text", "arguments", "cause"),
    [
        (MAP, {}, "no start.*start=ROW,COLUMN"),
        (MAP.replace("height 3", "height 4"), ENDS, "height is stated as 4, but is 3"),
        (MAP, ENDS | {"goal": "4,2"}, "outside the maze"),
        (MAP, ENDS | {"goal": "0,1"}, "line 5, column 2: The goal 0,1 is on a wall"),
        (MAP, ENDS | {"goal": "0,0"}, "on the start"),
        (MAP, ENDS | {"goal": -1}, "a row and a column"),
        (PAC_MAN.replace(" ", "."), {}, "10 dots"),
        (pd.DataFrame(MATRIX).to_csv(), ENDS, "line 1 has a 2"),
        ("0,,0\n0,1,0", ENDS, "line 1 has an empty cell"),
        ("NaN,1,0\n0,0,0\n0,0,0", {"start": "0,0", "goal": "1,1"}, "line 1"),
        ("S. #\n..#G", {}, "Unknown character ' '"),
    ],
)
def test_what_is_unclear_is_refused(text, arguments, cause, tmp_path):
    (tmp_path / "maze").write_text(text)
    with pytest.raises(ValueError, match=cause):
        read_maze(tmp_path / "maze", **arguments)


@given(st.integers(2, 9), st.integers(2, 9), st.integers(0, 99), st.sampled_from(["", "  ", "\t"]))
def test_our_own_form_keeps_its_meaning(rows, columns, seed, indent):
    maze = generate_maze(rows, columns, seed=seed)
    assert Maze.parse("\n".join(indent + row.lower() for row in maze.grid)).grid == maze.grid
