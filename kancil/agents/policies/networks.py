"""A torch module as a function from an observation to a number for each action."""

import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import gymnasium as gym
import numpy as np

from kancil.inspection.actions import Actions
from kancil.inspection.contract import Observation

if TYPE_CHECKING:
    from torch.nn import Module


def is_torch_module(given: object) -> bool:
    return "torch" in sys.modules and isinstance(given, sys.modules["torch"].nn.Module)


def outputs_of(module: "Module", env: gym.Env) -> Callable[[Observation], np.ndarray]:
    """The module gets a batch of one. Its first layer tells in which form."""
    import torch

    space, n_actions = env.observation_space, Actions(env.action_space).n
    first = next((each for each in module.modules() if list(each.parameters(False))), None)
    weight = next(module.parameters(), torch.zeros(()))
    dtype = torch.long if isinstance(first, torch.nn.Embedding) else weight.dtype
    is_flat = space.is_np_flattenable and isinstance(first, torch.nn.Linear)
    is_flat = is_flat and getattr(first, "in_features", None) == gym.spaces.flatdim(space)

    def outputs(observation: Observation) -> np.ndarray:
        modes = {each: each.training for each in module.modules()}
        try:
            numbers: Any = gym.spaces.flatten(space, observation) if is_flat else observation
            batch = torch.tensor(np.atleast_1d(numbers)[None], dtype=dtype, device=weight.device)
            with torch.no_grad():
                return module.eval()(batch).reshape(n_actions).cpu().double().numpy()
        except (AttributeError, RuntimeError, TypeError, ValueError) as error:
            raise ValueError(
                f"{type(module).__name__} does not give {n_actions} numbers for the observation "
                f"{observation!r}: {error}. Give a function that prepares it and calls the module."
            ) from error
        finally:
            for each, was_training in modes.items():
                each.training = was_training

    return outputs
