"""The one way to find the legal actions.

A mask is a boolean array, true for what is legal. For actions of several parts it either has an
axis for each part, or holds the masks of the parts end to end, as sb3-contrib's do.
"""

import functools
from collections.abc import Mapping
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.envs.toy_text import TaxiEnv

from kancil.inspection.actions import Actions
from kancil.inspection.contract import Action, Observation
from kancil.inspection.spaces import leaves
from kancil.inspection.wrappers import layers

KEY = "action_mask"


class MaskReader:
    """Reads `env.action_masks()`, `info["action_mask"]` and `observation["action_mask"]`."""

    def __init__(self, env: gym.Env, actions: Actions) -> None:
        self._actions = actions
        self._owner = next(
            (each for each in layers(env) if _may_have_method(each, "action_masks")), None
        )
        # Taxi's mask is only advice: its table allows every action, and so do we.
        self._reads_info = not isinstance(env.unwrapped, TaxiEnv)
        self._reads_observation = is_in_observation(env.observation_space)

    def __call__(self, observation: Observation, info: object) -> np.ndarray | None:
        """What every source allows. None if there is no source, or if nothing would be legal."""
        found = []
        if info and self._reads_info and isinstance(info, dict):
            found = [info[key] for key in (KEY, "action_masks") if key in info][:1]
        if not (found or self._reads_observation or self._owner is not None):
            return None
        if self._reads_observation:
            found.append(observation[KEY])
        if self._owner is not None:
            method = self._owner.action_masks  # type: ignore[attr-defined]
            found.append(method() if callable(method) else method)
        found = [each for each in found if each is not None]
        if not (found and self._actions.sizes):
            return None
        masks = [checked_mask(self._actions, each) for each in found]
        if len({mask.shape for mask in masks}) > 1:
            masks = [by_action(self._actions, each).reshape(self._actions.sizes) for each in masks]
        mask = functools.reduce(np.logical_and, masks)
        return mask if _allows_some(self._actions, mask) else None


def is_in_observation(space: spaces.Space) -> bool:
    return isinstance(space, spaces.Dict) and KEY in space.spaces


def checked_mask(actions: Actions, given: object) -> np.ndarray:
    """One step's mask, from any of the forms in which environments give it."""
    sizes = actions.sizes
    if isinstance(given, Mapping) or (len(sizes) > 1 and _is_nested(given)):
        given = np.concatenate(
            [checked_mask(Actions(leaf), part) for leaf, part in _parts(actions.space, given)], None
        )
    mask = np.asarray(given)
    if mask.dtype.kind in "biuf":
        if isinstance(actions.space, spaces.MultiBinary) and mask.shape == actions.space.shape:
            return np.stack([mask != 1, mask != 0], axis=-1).ravel()  # Gymnasium's: 2 is "either"
        if mask.shape == sizes or mask.size == sum(sizes):
            return (mask if mask.shape == sizes else mask.ravel()) != 0
        if mask.size == actions.n:
            return mask.reshape(sizes) != 0
    raise ValueError(
        f"An action mask for {actions.space} needs {sum(sizes)} values, true for what is legal, "
        f"not {given!r}."
    )


def checked_masks(actions: Actions, given: Any, count: int) -> np.ndarray:
    """The masks of `count` observations, with a leading axis. One mask will do for all."""
    if not actions.sizes:
        raise ValueError(f"Actions from {actions.space} cannot have a mask.")
    is_regular = isinstance(given, np.ndarray) and given.dtype.kind in "biuf"
    if is_regular and given.shape in ((count, *actions.sizes), (count, sum(actions.sizes))):
        masks = given != 0
    else:
        try:
            masks = np.repeat(checked_mask(actions, given)[None], count, axis=0)
        except ValueError:
            if np.isscalar(given) or len(given) != count or np.isscalar(given[0]):
                raise
            masks = np.array([checked_mask(actions, each) for each in given])
    masks[~masks.reshape(count, -1).any(axis=1)] = True  # as at the end of an episode
    return masks


def by_action(actions: Actions, mask: np.ndarray) -> np.ndarray:
    """One step's mask, with an entry for each numbered action."""
    if mask.shape == actions.sizes:
        return mask.ravel()
    return functools.reduce(np.logical_and.outer, split(actions, mask)).ravel()


def by_part(actions: Actions, mask: np.ndarray) -> np.ndarray | None:
    """The masks of the parts, end to end. None if what is legal for one depends on another."""
    if mask.ndim == 1:
        return mask
    axes = set(range(mask.ndim))
    parts = np.concatenate([mask.any(axis=tuple(axes - {axis})) for axis in sorted(axes)])
    return parts if np.array_equal(by_action(actions, parts), mask.ravel()) else None


def split(actions: Actions, joined: np.ndarray) -> list[np.ndarray]:
    """An array for each part, from a last axis that holds them end to end."""
    return np.split(joined, np.cumsum(actions.sizes)[:-1], axis=-1)


def random_legal(actions: Actions, mask: np.ndarray, rng: np.random.Generator) -> Action:
    """One of the legal actions, each as likely as the others."""
    if mask.shape == actions.sizes:
        return actions.numbered(rng.choice(np.flatnonzero(mask)))
    return actions.from_parts(rng.choice(np.flatnonzero(part)) for part in split(actions, mask))


def _allows_some(actions: Actions, mask: np.ndarray) -> bool:
    if mask.shape == actions.sizes:
        return bool(mask.any())
    return all(part.any() for part in split(actions, mask))


def _may_have_method(layer: gym.Env, name: str) -> bool:
    """A property is not called here: before the first reset it may fail."""
    return vars(layer).get(name, getattr(type(layer), name, None)) is not None


def _is_nested(given: object) -> bool:
    """Gymnasium's form: a tuple with an array for each part."""
    return isinstance(given, tuple) and not np.isscalar(given[0])


def _parts(space: spaces.Space, given: Any) -> list[tuple[spaces.Space, Any]]:
    if isinstance(space, spaces.MultiDiscrete):
        return list(zip(map(spaces.Discrete, space.nvec.ravel()), given, strict=True))
    return list(leaves(space, given))
