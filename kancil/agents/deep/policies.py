"""Stable-Baselines3's policies, taught to obey masks and to speak the environment's own spaces.

A row holds an observation's numbers. It may go on with a 1 for each output that a mask forbids.
"""

from typing import Any

import gymnasium as gym
import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.dqn.policies import DQNPolicy
from torch import nn

from kancil.agents.policies.flat_actions import FlatActions
from kancil.inspection.contract import Action, Observation
from kancil.inspection.spaces import (
    batch_size,
    bounds,
    count_columns,
    finite_rows,
    has_channels_first,
    numeric_leaves,
)

FORBIDDEN = -1e8  # -inf would make the entropy NaN


class _RealSpaces:
    """`predict` takes the environment's observations and gives its actions."""

    def __init__(
        self, *arguments: object, real: tuple[gym.Space, FlatActions], **more: object
    ) -> None:
        super().__init__(*arguments, **more)
        self.real = real
        self._width = count_columns(real[0])
        self._forbidden = torch.zeros(0, 0)

    def predict(
        self,
        observation: Observation,
        state: object = None,
        episode_start: object = None,
        deterministic: bool = False,
    ) -> tuple[Action, object]:
        space, actions = self.real
        rows = torch.from_numpy(finite_rows(space, observation).astype(np.float32))
        with torch.no_grad():
            flat = self._predict(rows, deterministic).numpy()  # type: ignore[attr-defined]
        if batch_size(space, observation) is None:
            return actions.decode(flat[0]), state
        return actions.decode_batch(flat), state

    def _obey_masks(self, readers: list[torch.nn.Module], outputs: list[torch.nn.Module]) -> None:
        for reader in set(readers):
            reader.register_forward_pre_hook(self._take_off_mask)
        for output in outputs:
            output.register_forward_hook(self._apply_mask)

    def _take_off_mask(self, _: object, inputs: tuple[torch.Tensor]) -> torch.Tensor:
        self._forbidden = inputs[0][:, self._width :]
        return inputs[0][:, : self._width]

    def _apply_mask(self, _: object, __: object, outputs: torch.Tensor) -> torch.Tensor:
        if self._forbidden.shape != outputs.shape:
            return outputs
        return outputs.masked_fill(self._forbidden > 0, FORBIDDEN)


class ActorAndCritic(_RealSpaces, ActorCriticPolicy):
    def __init__(self, *arguments: Any, **more: Any) -> None:
        super().__init__(*arguments, **more)
        self._obey_masks(
            [self.pi_features_extractor, self.vf_features_extractor], [self.action_net]
        )


class QNetworks(_RealSpaces, DQNPolicy):
    def __init__(self, *arguments: Any, **more: Any) -> None:
        super().__init__(*arguments, **more)
        networks = [self.q_net, self.q_net_target]
        self._obey_masks([each.features_extractor for each in networks], list(networks))


# Bounds further apart than this stand for "unbounded", and say nothing about scale.
WIDEST_REAL_RANGE = 1e4
LARGEST_FEATURE_MAP = 16
# Faint inputs let a network's biases learn first. The values of all states then sink together,
# and an agent that pays for each step has no reason to try the states that it has not seen.
HOT_SPREAD, HOTTEST = 3.0, 25.0


class ColumnsExtractor(BaseFeaturesExtractor):
    """One-hot encodes discrete columns, and scales bounded Box columns to between -1 and 1."""

    def __init__(self, rows: spaces.Box, space: spaces.Space) -> None:
        low, high, _ = bounds(space)
        in_box = np.concatenate(
            [
                np.full(leaf.shape or (), isinstance(leaf, spaces.Box))
                for leaf, _ in numeric_leaves(space)
            ],
            None,
        )
        widths = np.where(in_box, 1, high - low + 1).astype(np.int64)
        super().__init__(rows, int(widths.sum()))
        scaled = in_box & (low < high) & (high - low < WIDEST_REAL_RANGE)
        least, most = np.where(scaled, low, -1), np.where(scaled, high, 1)
        self.has_discrete = not in_box.all()
        self.hot = torch.tensor(np.minimum(HOT_SPREAD * np.sqrt(widths), HOTTEST)).float()
        self.in_box = torch.tensor(in_box)
        self.centre = torch.tensor((most + least) / 2).float()
        self.radius = torch.tensor((most - least) / 2).float()
        self.first_place = torch.tensor(widths.cumsum() - widths - np.where(in_box, 0, low)).long()

    def forward(self, rows: torch.Tensor) -> torch.Tensor:
        scaled = (rows - self.centre) / self.radius
        if not self.has_discrete:
            return scaled
        places = self.first_place + torch.where(self.in_box, 0, rows).long()
        values = torch.where(self.in_box, scaled, self.hot)
        return rows.new_zeros(len(rows), self.features_dim).scatter_(1, places, values)


class SmallCNN(BaseFeaturesExtractor):
    """3×3 convolutions for pictures of any size. They halve a large picture, but keep a small one
    whole, since there a single pixel can be the agent.
    """

    def __init__(
        self,
        rows: spaces.Box,
        space: spaces.Box,
        channels: int = 8,
        channels_first: bool | None = None,
    ) -> None:
        is_first = has_channels_first(space) if channels_first is None else channels_first
        axes = (0, 1, 2) if is_first else (2, 0, 1)
        colours, height, width = (space.shape[axis] for axis in axes)
        layers: list[nn.Module] = [
            nn.Conv2d(colours, channels, 3, padding=1, bias=False),
            nn.ReLU(),
        ]
        while height * width > LARGEST_FEATURE_MAP**2:
            layers += [nn.Conv2d(channels, channels, 3, stride=2, padding=1, bias=False), nn.ReLU()]
            height, width = (height + 1) // 2, (width + 1) // 2
        super().__init__(rows, channels * height * width)
        self.shape, self.axes = space.shape, (0, *(axis + 1 for axis in axes))
        self.layers = nn.Sequential(*layers, nn.Flatten())
        self.background = nn.Buffer(torch.zeros(self.shape))
        self.contrast = nn.Buffer(torch.ones(()))

    def forward(self, rows: torch.Tensor) -> torch.Tensor:
        pictures = (rows.reshape(-1, *self.shape) / 255 - self.background) * self.contrast
        return self.layers(pictures.permute(self.axes))

    def set_background(self, rows: np.ndarray) -> None:
        """Subtract the mean of these pictures from now on, so that what moves stands out."""
        pictures = (
            torch.from_numpy(rows[:, : self.background.numel()]).reshape(-1, *self.shape) / 255
        )
        self.background[:] = pictures.mean(dim=0)
        # What moves, be it one pixel or all of them, gets the strength of one hot input.
        movement = (pictures - self.background).flatten(1).norm(dim=1).mean()
        self.contrast.fill_(HOTTEST / movement.clamp(min=1))
