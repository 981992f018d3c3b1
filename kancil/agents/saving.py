"""The agent file: a zip of NumPy arrays and one JSON header, with no pickle in it."""

import json
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import gymnasium as gym
import numpy as np

from kancil.agents import saved_estimators
from kancil.agents.spaces import bounds
from kancil.files import FilePath, atomic_path
from kancil.planning.env_model import env_name, layers

if TYPE_CHECKING:
    from kancil.agents.base import Agent

FORMAT = "kancil-agent"
VERSION = 1
MOST_BYTES = 8 * 2**30
DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, LookupError, TypeError, RuntimeError)


def write_agent(agent: "Agent", path: FilePath, overwrite: bool) -> None:
    state = agent.state_dict()
    arrays = {key: value for key, value in state.items() if isinstance(value, np.ndarray)}
    header = {
        "format": FORMAT,
        "version": VERSION,
        "agent": agent.name,
        "settings": agent.saved_settings(),
        "environment": env_name(agent.env),
        "spaces": describe_spaces(agent.env),
        "normalisers": [[each.mean, each.var, each.count] for each in normalisers(agent.env)],
        "state": {key: value for key, value in state.items() if key not in arrays},
    }
    with (
        atomic_path(path, overwrite) as temporary,
        zipfile.ZipFile(temporary, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):

        def as_json(value: Any) -> Any:
            if isinstance(value, np.generic | np.ndarray):
                return value.tolist()
            if not hasattr(value, "get_params"):
                raise ValueError(
                    f"{value!r} cannot be saved: use numbers, text, lists or estimators."
                )
            name = f"estimator-{len(archive.namelist())}.skops"
            archive.writestr(name, saved_estimators.dumps(value))
            return {"skops": name}

        archive.writestr("header.json", json.dumps(header, indent=1, default=as_json))
        for key, array in arrays.items():
            with archive.open(f"{key}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def read_agent(path: FilePath, trusted: Sequence[Any]) -> dict[str, Any]:
    """The header, with the arrays put back into its "state"."""
    if not Path(path).is_file():
        raise ValueError(f"There is no file {path}.")
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MOST_BYTES:
                raise ValueError(f"it unpacks to more than {MOST_BYTES // 2**30} GiB")
            header = json.loads(archive.read("header.json"))
            if header["format"] != FORMAT:
                raise ValueError(f"its format is {header['format']!r}")
            if header["version"] <= VERSION:
                header = _with_estimators(header, archive, trusted)
                for name in archive.namelist():
                    if name.endswith(".npy"):
                        with archive.open(name) as member:
                            array = np.lib.format.read_array(member, allow_pickle=False)
                        header["state"][name.removesuffix(".npy")] = array
                return header
    except saved_estimators.UntrustedError as error:
        raise ValueError(f"Cannot load {path}: {error}") from error
    except (*DAMAGE, ValueError, OSError, MemoryError) as error:
        raise ValueError(f"{path} is damaged or is not a saved agent: {error}") from error
    raise ValueError(
        f"{path} has format version {header['version']}, and this Kancil reads up to {VERSION}. "
        "Upgrade Kancil to open it."
    )


def _with_estimators(value: Any, archive: zipfile.ZipFile, trusted: Sequence[Any]) -> Any:
    if isinstance(value, list):
        return [_with_estimators(item, archive, trusted) for item in value]
    if not isinstance(value, dict):
        return value
    if list(value) == ["skops"]:
        return saved_estimators.loads(archive.read(value["skops"]), trusted)
    return {key: _with_estimators(item, archive, trusted) for key, item in value.items()}


def describe_spaces(env: gym.Env) -> dict[str, Any]:
    """The spaces, in a form that does not depend on how Gymnasium or NumPy print them."""

    def describe(space: gym.Space) -> dict[str, Any]:
        low, high, whole = bounds(space)
        ranges = [[int(a), int(b)] for a, b in zip(low[whole][:16], high[whole], strict=False)]
        return {"columns": len(low), "whole_ranges": ranges}

    described = {
        "observations": describe(env.observation_space),
        "actions": describe(env.action_space),
    }
    names = getattr(env.unwrapped, "observation_names", None)
    return described | ({"names": [name.casefold() for name in names]} if names else {})


def check_spaces(learned: dict[str, Any], learned_on: str, env: gym.Env) -> None:
    """Refuse an environment whose numbers would mean something else to the agent."""
    here = describe_spaces(env)
    if learned.get("names") and here.get("names") and learned["names"] != here["names"]:
        raise ValueError(
            f"The agent learned from the columns {learned['names']}, and these are "
            f"{here['names']}. They must be the same, in the same order: see `features`."
        )
    if learned != here:
        raise ValueError(
            f"The agent learned on a {learned_on} with other observations or actions than this "
            f"{env_name(env)}, which has {env.observation_space} and {env.action_space}."
        )


def normalisers(env: gym.Env) -> list[Any]:
    """The running means of NormalizeObservation wrappers, which are part of what was learned."""
    return [vars(layer)["obs_rms"] for layer in layers(env) if "obs_rms" in vars(layer)]


def restore(target: np.ndarray, saved: np.ndarray) -> None:
    """Copy a saved array into place. Compiled code would not notice a wrong shape."""
    if np.shape(saved) != target.shape:
        raise ValueError(f"an array has the shape {np.shape(saved)}, not {target.shape}")
    target[...] = saved
