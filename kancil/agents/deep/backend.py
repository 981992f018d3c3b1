"""Building a Stable-Baselines3 model, running it reproducibly, and reading out its arrays."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import gymnasium as gym
import numpy as np
import stable_baselines3
import torch
from stable_baselines3.common.logger import Logger

from kancil.agents.deep.extractors import Columns, SmallCNN, is_image
from kancil.agents.saving import restore
from kancil.agents.spaces import bounds

_GLOBAL_STATE = threading.RLock()


@contextmanager
def one_thread() -> Iterator[None]:
    """Sums come out the same on any number of cores, and small networks run faster."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


@contextmanager
def drawing_from(rng: np.random.Generator) -> Iterator[None]:
    """Stable-Baselines3 draws from global generators: seed them from `rng`, then put them back."""
    with _GLOBAL_STATE:
        numpy_state, torch_state = np.random.get_state(), torch.get_rng_state()  # noqa: NPY002
        np.random.seed(rng.integers(2**32))  # noqa: NPY002
        torch.default_generator.manual_seed(int(rng.integers(2**63)))
        try:
            yield
        finally:
            np.random.set_state(numpy_state)  # noqa: NPY002
            torch.set_rng_state(torch_state)


def build_model(
    algorithm: str, observations: gym.Space, actions: gym.Space, arguments: dict[str, Any]
) -> Any:
    # The model needs only spaces, because the agent steps the real environment for it.
    stand_in: gym.Env = gym.Env()
    shape, sees_images = bounds(observations)[0].shape, is_image(observations)
    stand_in.action_space = actions
    stand_in.observation_space = (
        gym.spaces.Box(0, 255, shape, np.uint8)
        if sees_images
        else gym.spaces.Box(-np.inf, np.inf, shape)
    )
    policy = {
        "features_extractor_class": SmallCNN if sees_images else Columns,
        "features_extractor_kwargs": {"space": observations},
        "optimizer_class": torch.optim.Adam,
        "optimizer_kwargs": {"eps": 1e-5, "fused": True},
    }
    arguments = arguments | {"policy_kwargs": policy | arguments["policy_kwargs"]}
    model = getattr(stable_baselines3, algorithm)("MlpPolicy", stand_in, device="cpu", **arguments)
    model.set_logger(Logger(folder=None, output_formats=[]))
    return model


def set_background(policy: Any, rows: np.ndarray) -> None:
    for module in policy.modules():
        if isinstance(module, SmallCNN):
            module.set_background(rows)


def read_arrays(policy: Any) -> dict[str, np.ndarray]:
    """Copies of the weights and of the optimiser's state."""
    tensors = {f"weights.{name}": tensor for name, tensor in policy.state_dict().items()}
    for index, state in policy.optimizer.state_dict()["state"].items():
        tensors |= {f"optimiser.{index}.{name}": tensor for name, tensor in state.items()}
    return {name: tensor.numpy().copy() for name, tensor in tensors.items()}


def write_arrays(policy: Any, arrays: dict[str, Any]) -> None:
    for name, tensor in policy.state_dict().items():
        restore(tensor.numpy(), arrays[f"weights.{name}"])
    optimiser, parameters = (
        policy.optimizer.state_dict(),
        policy.optimizer.param_groups[0]["params"],
    )
    for key in arrays:
        if key.startswith("optimiser."):
            _, index, name = key.split(".")
            # The fused optimiser would not notice a wrong shape.
            tensor = torch.zeros(()) if name == "step" else torch.zeros_like(parameters[int(index)])
            restore(tensor.numpy(), arrays[key])
            optimiser["state"].setdefault(int(index), {})[name] = tensor
    policy.optimizer.load_state_dict(optimiser)
