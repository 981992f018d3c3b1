"""The base of agents that run on the engine's loop."""

from typing import Any, cast

from kancil.agents.base import Agent
from kancil.agents.engine.runner import Runner, SavedRun
from kancil.agents.saving import State


class RunningAgent(Agent, abstract=True):
    """A subclass makes `_runner`, and says in `_run` what to run."""

    def _use_runner(self, runner: Runner) -> None:
        self._runner = runner
        self._model_changed()

    @property
    def compiled(self) -> bool:
        """Whether learning runs compiled over the model, and so never calls `env.step`."""
        return self._runner.is_compiled

    @property
    def earned(self) -> float:
        return self.episodes.total + self._runner.cursor.episode_return

    def render(self) -> Any:
        return self._runner.render()

    def state_dict(self) -> State:
        return {**super().state_dict(), **self._runner.state_dict()}

    def load_state_dict(self, saved: State) -> None:
        super().load_state_dict(saved)
        self._model.look_again(self.steps - 1)
        self._model_changed()
        self._runner.load_state_dict(cast(SavedRun, saved))

    def _run(self, steps: int) -> None:
        raise NotImplementedError

    def _learn(self, steps: int) -> None:
        self._stop_if_enough_episodes()
        last_step, self._runner.last_episode = self.steps + steps, self._last_episode
        try:
            while (look := self._model.next_look) is not None and look < last_step:
                self._run(max(0, look - self._runner.cursor.steps))
                self._stop_if_enough_episodes()
                if self._model.look_again(max(look, self._runner.cursor.steps)):
                    self._model_changed()
            self._run(last_step - self._runner.cursor.steps)
        finally:
            self.steps = self._runner.cursor.steps

    def _model_changed(self) -> None:
        mdp = self._model.mdp if self.n_actions else None
        self._runner.use_model(mdp, self._model.must_be_stepped)
