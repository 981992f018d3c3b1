"""The arguments that several commands share."""

import ast
import os
import re
import sys
import tomllib
from contextlib import ExitStack, redirect_stdout
from pathlib import Path
from typing import Annotated, Any

import gymnasium as gym
from typer import Argument, Option

from kancil.files import check_writable, keep_apart

Env = Annotated[
    str, Argument(metavar="ENV", help="A Gymnasium id, a maze, or your own file.py[:Class].")
]
EnvArgs = Annotated[
    list[str] | None,
    Option("--env-arg", metavar="KEY=VALUE", help="An argument of the environment: slip=0.1."),
]
Settings = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="A setting of the agent: alpha=0.5."),
]
Gamma = Annotated[float | None, Option(help="The discount.  [default: 0.99, or the task's own]")]
Steps = Annotated[int, Option(help="How many steps to learn from.")]
Policy = Annotated[
    str | None, Option(help="greedy, or own with its exploring.  [default: the agent's usual one]")
]
Episodes = Annotated[int | None, Option(help="How many to play for a sampled score.")]
Json = Annotated[bool, Option("--json", help="Print JSON, for programs.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace files that already exist.")]

until_the_end = ExitStack()  # of the command


def open_env(name: str, env_args: list[str] | None) -> gym.Env:
    print_numbering(env := open_quietly(name, env_args))
    return env


def open_quietly(name: str, env_args: list[str] | None) -> gym.Env:
    from kancil.envs.lookup import opened

    with redirect_stdout(sys.stderr):  # what the file prints must not spoil the JSON
        return until_the_end.enter_context(opened(name, **pairs(env_args)))


def print_numbering(env: gym.Env) -> None:
    from kancil.inspection.api import numbering_note

    if note := numbering_note(env):
        print(note, file=sys.stderr)


def given(**flags: object) -> dict[str, Any]:
    """Those that the user gave."""
    return {name: value for name, value in flags.items() if value is not None}


def protect_inputs(outputs: list[Path | None], names: list[Any], *texts: list[str] | None) -> None:
    """No output may be one of these files, or a file that a KEY=VALUE argument names."""
    values = [value for each in texts for value in pairs(each).values()]
    values += [str(name).rpartition(":")[0] for name in names]  # as in shop.py:Shop
    keep_apart(outputs, [name for name in (*names, *values) if os.path.isfile(str(name))])  # noqa: PTH113


def check_picture_file(path: Path, overwrite: bool) -> None:
    if path.suffix.lower() not in (".png", ".pdf", ".svg"):
        raise ValueError(f"A picture is written as .png, .pdf or .svg, so it cannot be {path}.")
    check_writable(path, overwrite)


def pairs(texts: list[str] | None) -> dict[str, Any]:
    """KEY=VALUE arguments as a dictionary."""
    return {key: _value(text) for key, text in _split(texts).items()}


def lists(texts: list[str] | None) -> dict[str, list[Any]]:
    """KEY=A,B arguments as a dictionary of lists. Commas inside brackets do not separate."""
    found: dict[str, list[Any]] = {}
    for key, text in (pair for each in texts or [] for pair in _split([each]).items()):
        values = found.setdefault(key, [])
        for value in (_value(item.strip()) for item in re.split(r",(?![^\[({]*[\])}])", text)):
            if value not in values:
                values.append(value)
    return found


def _split(texts: list[str] | None) -> dict[str, str]:
    parsed = {}
    for text in texts or []:
        key, equals, value = text.partition("=")
        if not (equals and key.strip()):
            raise ValueError(f"{text!r} is not of the form KEY=VALUE.")
        owner, dot, name = key.strip().rpartition(".")
        parsed[owner + dot + name.replace("-", "_")] = value.strip()
    return parsed


def _value(text: str) -> Any:
    """A value as Python or TOML writes it; anything else is text."""
    words = {"true": True, "false": False, "none": None}
    if text.lower() in words:
        return words[text.lower()]
    try:
        return tomllib.loads(f"v = {text}")["v"] if text[:1] == "{" else ast.literal_eval(text)
    except (ValueError, SyntaxError, RecursionError, MemoryError, TypeError):
        return text
