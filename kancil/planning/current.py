"""The model that agents learn in and are scored on, kept up to date with its environment."""

import gymnasium as gym

from kancil.inspection.layers import env_name
from kancil.inspection.model import NoModelError, Stamp
from kancil.planning.mdp import MDP


class CurrentModel:
    """`mdp` is the model if it says where episodes start and what agents see, or else `reason`.

    `to_plan_with` is the same, but need not know where episodes start.
    """

    def __init__(self, env: gym.Env) -> None:
        self._env = env
        self._read()

    def refresh(self) -> bool:
        """Read the model again if the environment has been edited, and say whether it was."""
        # Stepping for real is right whatever was edited.
        if self._stamp is None or self._stamp.holds_for(self._env):
            return False
        self._read()
        return True

    def _read(self) -> None:
        self.mdp: MDP | None = None
        self.to_plan_with: MDP | None = None
        self.has_illegal_actions = False
        self.reason: str | None = None
        self._stamp: Stamp | None = None
        try:
            mdp = MDP.from_env(self._env)
        except NoModelError as error:
            self.reason = str(error)
            return
        if mdp.observations is None:
            self.reason = f"What {env_name(self._env)} shows depends on more than its state."
            return
        self.to_plan_with, self._stamp = mdp, Stamp(self._env)
        self.has_illegal_actions = mdp.has_illegal_actions
        if mdp.start_known:
            self.mdp = mdp
        else:
            self.reason = f"{env_name(self._env)} does not say where its episodes start."
