"""What a study will run: environments × entrants, each an agent with its settings."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from kancil.agents import Agent
from kancil.agents.registry import build, resolve
from kancil.checks import unknown, whole_number
from kancil.envs.lookup import make_copyable
from kancil.evaluation.scoring import Scorer
from kancil.evaluation.studies.records import as_record, describe_class, describe_env, versions
from kancil.inspection.copies import copy_env
from kancil.inspection.layers import env_name
from kancil.inspection.manners import as_env
from kancil.planning.current import FOR_A_STUDY

FORMAT_VERSION = 1
MOST_ROWS = 20_000_000


class Task(NamedTuple):
    label: str
    scorer: Scorer
    varied: dict[str, Any]  # the arguments that a sweep gave it

    @property
    def reason(self) -> str | None:
        return None if self.scorer.judge else self.scorer.reason


class Entrant(NamedTuple):
    label: str
    agent: str  # its label without the settings
    cls: type[Agent]
    settings: dict[str, Any]
    varied: dict[str, Any]  # those of its settings that tell it from its like


@dataclass(frozen=True)
class Plan:
    tasks: list[Task]
    entrants: list[Entrant]
    seeds: list[int]
    checkpoints: list[int]

    def __post_init__(self) -> None:
        for kind, labelled in (("environment", self.tasks), ("agent", self.entrants)):
            labels = [each.label for each in labelled]
            if len(set(labels)) < len(labels):
                twice = next(label for label in labels if labels.count(label) > 1)
                raise ValueError(f"The {kind} {twice} is named twice.")
        check_size(len(self.tasks) * len(self.entrants) * len(self.seeds) * len(self.checkpoints))

    def record(self, **more: Any) -> dict[str, Any]:
        """The study as settings.json holds it. Building each agent reports a mistake early."""
        environments = {}
        for label, scorer, varied in self.tasks:
            full = {e.label: _full_settings(e, scorer) for e in self.entrants}
            environments[label] = describe_env(scorer) | {"varied": varied, "agents": full}
            environments[label]["index"] = len(environments) - 1
        entrants = {
            e.label: {
                "agent": e.agent,
                "class": describe_class(e.cls),
                "varied": e.varied,
                "index": index,
            }
            for index, e in enumerate(self.entrants)
        }
        sizes = {
            "steps": self.checkpoints[-1],
            "checkpoints": self.checkpoints,
            "seeds": self.seeds,
        }
        record = {"format_version": FORMAT_VERSION, **sizes, **more, "agents": entrants}
        return as_record(record | {"environments": environments, "versions": versions()})


def check_size(rows: int) -> None:
    if rows > MOST_ROWS:
        raise ValueError(
            f"This study would have {rows:,} rows of results, and the limit is {MOST_ROWS:,}. "
            "Use fewer settings, seeds or checkpoints."
        )


def make_tasks(
    envs: Any, gamma: float | None, env_args: Mapping[str, Any] | None, variations: Sequence[dict]
) -> list[Task]:
    """`envs` is one environment or name, a list of them, or a dictionary from labels to them."""
    if not isinstance(envs, Mapping):
        envs = envs if isinstance(envs, list | tuple) else [envs]
        labelled = [(_short(e, envs) if _is_name(e) else env_name(as_env(e)), e) for e in envs]
    else:
        labelled = list(envs.items())
    if not labelled:
        raise ValueError("Name at least one environment.")
    tasks = []
    for label, env in labelled:
        for varied in variations:
            arguments = {**(env_args or {}), **varied}
            if not _is_name(env) and arguments:
                raise ValueError(f"To set {next(iter(arguments))}, give the environment by name.")
            made = make_copyable(env, arguments) if _is_name(env) else copy_env(as_env(env))
            tasks.append(Task(_labelled(label, varied), Scorer(made, gamma, FOR_A_STUDY), varied))
            tasks[-1].scorer.current.lend_to(made)
    return tasks


def make_entrant(entry: Any, settings: dict[str, Any], varied: dict[str, Any]) -> Entrant:
    cls, implied = resolve(entry)
    settings = settings | varied | implied
    if "seed" in settings:
        raise ValueError("The seeds belong to the study, not to an agent's settings.")
    agent = cls.name if "model" in varied else cls.label_for(settings)
    return Entrant(_labelled(agent, varied), agent, cls, settings, varied)


def share_out(settings: Mapping[str, Any], agents: list[Any]) -> list[dict[str, Any]]:
    """Each agent's part: "alpha" goes to all that have it, and "sarsa.alpha" to that one alone."""
    resolved = [resolve(entry) for entry in agents]
    names = [
        {cls.name, cls.label_for(implied), str(e)}
        for e, (cls, implied) in zip(agents, resolved, strict=True)
    ]
    shares: list[dict[str, Any]] = [{} for _ in agents]
    for key in sorted(settings, key=lambda key: "." in key):
        owner, _, name = key.rpartition(".")
        meant = [i for i in range(len(agents)) if not owner or owner.replace("_", "-") in names[i]]
        if not meant:
            raise unknown("agent", owner, sorted(cls.name for cls, _ in resolved))
        able = [i for i in meant if name in resolved[i][0].setting_names()]
        if not able:
            known = {each for i in meant for each in resolved[i][0].setting_names()}
            raise unknown("setting", name, sorted(known))
        for i in able:
            shares[i][name] = settings[key]
    return shares


def seed_list(seeds: Any) -> list[int]:
    if np.ndim(seeds) == 0:
        return list(range(whole_number("seeds", seeds, 1, MOST_ROWS)))
    chosen = sorted(whole_number("seed", seed, 0, 2**62) for seed in seeds)
    if not chosen or len(set(chosen)) < len(chosen):
        raise ValueError("Give at least one seed, and none twice.")
    return chosen


def checkpoint_list(steps: int, checkpoints: int) -> list[int]:
    steps = whole_number("steps", steps, 1)
    count = min(whole_number("checkpoints", checkpoints, 1, 100_000), steps)
    return [steps * (index + 1) // count for index in range(count)]


def show(value: Any) -> str:
    """A setting's value, briefly."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}={show(item)}" for key, item in value.items()) + "}"
    return f"{value:.12g}" if isinstance(value, float) else str(value)


def _labelled(name: str, varied: dict[str, Any]) -> str:
    return " ".join([name, *(f"{key}={show(value)}" for key, value in varied.items())])


def _is_name(env: object) -> bool:
    return isinstance(env, str | os.PathLike)


def _short(name: Any, others: Sequence[Any]) -> str:
    """A maze file goes by its name, unless another has the same."""
    names = [Path(other).name for other in others if _is_name(other)]
    is_file = str(name) not in gym.registry and names.count(Path(name).name) == 1
    return Path(name).name if is_file else str(name)


def _full_settings(entrant: Entrant, scorer: Scorer) -> dict[str, Any]:
    agent = build(entrant.cls, scorer.env, {"gamma": scorer.gamma, "seed": 0} | entrant.settings)
    return {key: value for key, value in agent.settings.items() if key != "seed"}
