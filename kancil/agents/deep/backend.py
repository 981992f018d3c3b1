"""Building a Stable-Baselines3 model, running it reproducibly, and reading out its arrays."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import gymnasium as gym
import numpy as np
import stable_baselines3
import torch
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.buffers import BaseBuffer, ReplayBuffer
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.policies import BasePolicy

from kancil.agents.base import Settings
from kancil.agents.deep.policies import ActorAndCritic, ColumnsExtractor, QNetworks, SmallCNN
from kancil.agents.policies.flat_actions import FlatActions
from kancil.agents.saving.file import State, restore
from kancil.checks import one_of
from kancil.inspection.spaces import bounds, is_image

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
    algorithm: str, observations: gym.Space, actions: FlatActions, arguments: Settings
) -> BaseAlgorithm:
    # The model needs only spaces, because the agent steps the real environment for it.
    stand_in: gym.Env = gym.Env()
    shape, sees_images = bounds(observations)[0].shape, is_image(observations)
    stand_in.action_space = actions.flat
    stand_in.observation_space = (
        gym.spaces.Box(0, 255, shape, np.uint8)
        if sees_images
        else gym.spaces.Box(-np.inf, np.inf, shape)
    )
    policy = arguments["policy_kwargs"] | {"real": (observations, actions)}
    for key, package in (("activation_fn", torch.nn), ("optimizer_class", torch.optim)):
        if isinstance(policy.get(key), str):  # as the command line gives it
            names = [name for name, each in vars(package).items() if isinstance(each, type)]
            policy[key] = getattr(package, one_of(key, policy[key], names))
    if policy.setdefault("optimizer_class", torch.optim.Adam) is torch.optim.Adam:
        policy.setdefault("optimizer_kwargs", {"eps": 1e-5, "fused": True})
    if "features_extractor_class" not in policy:
        policy["features_extractor_class"] = SmallCNN if sees_images else ColumnsExtractor
        given = policy.get("features_extractor_kwargs", {})
        policy["features_extractor_kwargs"] = given | {"space": observations}
    model = getattr(stable_baselines3, algorithm)(
        QNetworks if algorithm == "DQN" else ActorAndCritic,
        stand_in,
        device="cpu",
        **arguments | {"policy_kwargs": policy},
    )
    model.set_logger(Logger(folder=None, output_formats=[]))
    return model


def widened(rows: np.ndarray, width: int) -> np.ndarray:
    """Rows with room for a mask, which forbids nothing."""
    missing = width - rows.shape[-1]
    return np.pad(rows, [(0, 0)] * (rows.ndim - 1) + [(0, missing)]) if missing else rows


def make_room(buffer: BaseBuffer, width: int) -> None:
    """Let a buffer hold rows with masks, once the environment has given one."""
    if width > buffer.obs_shape[0]:
        buffer.obs_shape = (width,)
        for name in {"observations", "next_observations"} & set(vars(buffer)):
            setattr(buffer, name, widened(getattr(buffer, name), width))


def carry_over_replay(old: ReplayBuffer, new: ReplayBuffer) -> None:
    """Fill a new replay buffer with the latest steps of the old one."""
    count = min(old.size(), new.buffer_size)
    latest = (old.pos - count + np.arange(count)) % old.buffer_size
    make_room(new, old.obs_shape[0])
    for name in ("observations", "next_observations", "actions", "rewards", "dones", "timeouts"):
        getattr(new, name)[:count] = getattr(old, name)[latest]
    new.pos, new.full = count % new.buffer_size, count == new.buffer_size


def set_background(policy: BasePolicy, rows: np.ndarray) -> None:
    for module in policy.modules():
        if isinstance(module, SmallCNN):
            module.set_background(rows)


def read_arrays(policy: BasePolicy) -> dict[str, np.ndarray]:
    """Copies of the weights and of the optimiser's state."""
    tensors = {f"weights.{name}": tensor for name, tensor in policy.state_dict().items()}
    for index, state in policy.optimizer.state_dict()["state"].items():
        tensors |= {f"optimiser.{index}.{name}": tensor for name, tensor in state.items()}
    return {
        name: np.array(each.numpy() if torch.is_tensor(each) else each)
        for name, each in tensors.items()
        if each is not None
    }


def write_arrays(policy: BasePolicy, arrays: State) -> None:
    for name, tensor in policy.state_dict().items():
        restore(tensor.numpy(), arrays[f"weights.{name}"])
    optimiser = policy.optimizer.state_dict()
    parameters = policy.optimizer.param_groups[0]["params"]
    for key in arrays:
        if key.startswith("optimiser."):
            _, index, name = key.split(".")
            # The fused optimiser would not notice a wrong shape.
            is_number = np.ndim(arrays[key]) == 0 and not name.startswith(("exp_avg", "max_exp"))
            tensor = torch.zeros(()) if is_number else torch.zeros_like(parameters[int(index)])
            restore(tensor.numpy(), arrays[key])
            optimiser["state"].setdefault(int(index), {})[name] = tensor
    policy.optimizer.load_state_dict(optimiser)
