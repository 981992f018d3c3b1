"""A person playing the maze, scored against the optimum."""

from kancil.evaluation import Scorer
from kancil.rendering.maze import Overlays
from kancil.viewer.captions import DIRECTIONS, figure
from kancil.viewer.snapshot import Board
from kancil.viewer.walker import Walker


class Player:
    def __init__(self, scorer: Scorer) -> None:
        self.scorer = scorer
        self.walker = Walker(scorer.env)
        self._begin()

    def move(self, action: int) -> None:
        if self.walker.ended:
            self.walker.restart()
            self._begin()
            return
        best, state = self.scorer.solution, self._state
        loss = best.values[state] - best.q[state, action]
        self.remark = "That was a best move."
        if loss > 2 * best.error_bound + 1e-9 * abs(best.values[state]):
            self.mistakes += 1
            better = DIRECTIONS[best.policy[state]]
            self.remark = f"That cost {figure(loss)} against going {better}."
        self.walker.move(action)
        self.route.append(self._state)

    def board(self) -> Board:
        walker, best = self.walker, self.scorer.best_return
        caption = f"Return: {figure(walker.total)}."
        if best is not None:
            caption += f" The best possible, on average: {figure(best)}."
        caption += f"\n{'Done. An arrow key starts again.' if walker.ended else self.remark}"
        return Board(
            f"you: {walker.steps} moves",
            f"{self.mistakes} not optimal",
            caption,
            walker.state,
            walker.heading,
            Overlays(route=list(self.route)),
        )

    @property
    def _state(self) -> int:
        assert self.walker.state is not None
        return self.walker.state

    def _begin(self) -> None:
        self.mistakes, self.remark = 0, "Move with the arrow keys."
        self.route = [self._state]
