"""The probes. In each, a right learner prefers one action, and one with a known bug the other.

A probe has four states, so that it fits a network that was written for CartPole. Its rewards lie
between -1 and 1, so that clipping them changes nothing.
"""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from kancil.planning import MDP, solve

N_STATES = 4
END = N_STATES  # the observation after most endings
TEST, CONTROL, GOOD, BAD = range(N_STATES)
SMALL_REWARD = 0.3
LEAST_GAMMA = 0.5  # below it, the small reward comes close to the difference of GOOD and BAD
MOST_GAMMA_PROBED = 0.99  # above it, a network's own errors are as large as the discount


class ProbeOutcome(NamedTuple):
    reward: float
    state: int = END
    ending: Literal["terminated", "truncated", None] = "terminated"
    chance: float = 1.0


class ProbeState(NamedTuple):
    """What the right action and the other one lead to. `action` is the right one's number."""

    right: tuple[ProbeOutcome, ...]
    wrong: tuple[ProbeOutcome, ...]
    action: int = 0


@dataclass(frozen=True)
class DeepProbe:
    """A tiny MDP, and what a wrong choice in it means.

    Attributes:
        kind: the finding, if the learner is wrong in all `tests` and right in all `controls`.
        story: what the actions do in the first of the tests.
        controls: states in which the right action shows that the learner has had time.
        slow_looks_wrong: a right learner also chooses wrongly at first.
        length: an episode terminates after this many steps at the latest.
        start_follows: after an episode that ends from TEST, the next starts in BAD or GOOD, as
            the last action was right or wrong. That changes no value, since values end with the
            episode. The last action "given" may be one that an automatic reset ignored.
    """

    name: str
    kind: str
    story: str
    advice: str
    states: tuple[ProbeState, ...]
    tests: tuple[int, ...] = (TEST,)
    controls: tuple[int, ...] = (CONTROL,)
    starts: tuple[int, ...] = (TEST, CONTROL, GOOD, BAD)
    slow_looks_wrong: bool = False
    length: int | None = None
    start_follows: Literal["taken", "given", None] = None

    def values(self, gamma: float) -> np.ndarray:
        """For each state, the optimal values of its right action and of the other."""
        transitions = np.zeros((2, END + 1, END + 1))
        transitions[:, END, END] = 1
        rewards = np.zeros((END + 1, 2))
        for number, state in enumerate(self.states):
            for choice, steps in enumerate((state.right, state.wrong)):
                for step in steps:
                    after = END if step.ending == "terminated" else step.state
                    transitions[choice, number, after] += step.chance
                    rewards[number, choice] += step.chance * step.reward
        return solve(MDP.from_arrays(transitions, rewards, axes="ASS"), gamma).q[:END]


def _choice(right: ProbeOutcome, wrong: ProbeOutcome, action: int) -> ProbeState:
    return ProbeState((right,), (wrong,), action)


def _no_choice(*steps: ProbeOutcome) -> ProbeState:
    return ProbeState(steps, steps)


def _to_any_state(reward: float) -> tuple[ProbeOutcome, ...]:
    return tuple(ProbeOutcome(reward, state, None, 1 / N_STATES) for state in range(N_STATES))


# A control's right action has the same number as its test's. So a learner that leans to one
# action everywhere is never right in the control and wrong in the test.
_LOOK_AHEAD = _choice(ProbeOutcome(0, GOOD, None), ProbeOutcome(SMALL_REWARD, BAD, None), 0)
_GOOD_AND_BAD = (_no_choice(ProbeOutcome(1)), _no_choice(ProbeOutcome(-1)))

REWARD = DeepProbe(
    "reward",
    "wrong-sign",
    "one action costs 1 and the other nothing, and the observation shows which",
    "It learns to take the worse action. Look at the sign of the loss, the advantage and the "
    "reward, and for a min in the place of a max.",
    tuple(ProbeState(_to_any_state(0), _to_any_state(-1), action) for action in (1, 0, 0, 0)),
    tests=tuple(range(N_STATES)),
    controls=(),
    slow_looks_wrong=True,
    length=8,  # some programs normalise the returns of each episode, which needs several steps
)
BOOTSTRAP = DeepProbe(
    "bootstrap",
    "no-bootstrap",
    f"one action pays 0 and leads to a state that pays 1, and the other pays {SMALL_REWARD} and "
    "leads to a state that pays -1",
    "It learns the next reward, and nothing of what follows. Look at whether the target adds "
    "gamma times the next value, and at the mask for endings.",
    (_LOOK_AHEAD, _choice(ProbeOutcome(SMALL_REWARD), ProbeOutcome(0), 0), *_GOOD_AND_BAD),
    slow_looks_wrong=True,
)
TERMINATION = DeepProbe(
    "termination",
    "bootstraps-at-terminal",
    f"both actions terminate the episode. One pays {SMALL_REWARD}. The other pays 0, but its last "
    "observation and the next episode's first are those of a good state",
    "It counts value after a termination. Multiply the next value, and any advantage or return "
    "that is carried back, by 1 - terminated of this same step.",
    (
        _choice(ProbeOutcome(SMALL_REWARD, BAD), ProbeOutcome(0, GOOD), 0),
        _LOOK_AHEAD,
        *_GOOD_AND_BAD,
    ),
    start_follows="taken",
)
TRUNCATION = DeepProbe(
    "truncation",
    "no-bootstrap-at-truncation",
    "a time limit cuts the episode after either action. One pays 0 and leads to a state that "
    f"would pay 1, and the other pays {SMALL_REWARD} and leads to a state that would pay -1",
    "It leaves out the value of the state in which an episode is truncated. Well-known code does "
    "so too, and it matters where many episodes reach their time limit. Bootstrap from the last "
    "observation unless `terminated` is true.",
    (
        _choice(
            ProbeOutcome(0, GOOD, "truncated"), ProbeOutcome(SMALL_REWARD, BAD, "truncated"), 0
        ),
        _LOOK_AHEAD,
        *_GOOD_AND_BAD,
    ),
    slow_looks_wrong=True,
)
RESET = DeepProbe(
    "reset",
    "learns-across-reset",
    "both actions stay in the same state, and a time limit cuts the episode. One costs "
    f"{SMALL_REWARD}, but the next episode then starts in a good state",
    "It learns from the step between two episodes. Gymnasium's vector environments reset on the "
    "step after an ending and ignore its action: leave that step out. Where the reset comes in "
    "the same step, bootstrap from the final observation. Carry no return back past a truncation.",
    (
        _choice(
            ProbeOutcome(0, TEST, "truncated"), ProbeOutcome(-SMALL_REWARD, TEST, "truncated"), 0
        ),
        _LOOK_AHEAD,
        *_GOOD_AND_BAD,
    ),
    start_follows="given",
)


def discount_probe(gamma: float) -> DeepProbe:
    """A gain now or a larger one later, and the same with losses.

    Overestimated values, or a bonus for each step, make a learner wait in both. Only too little
    discounting makes it wait for the gain and hurry to the loss.
    """
    wait = min(max(round(0.3 / (1 - gamma)), 2), 10)  # on average
    later = gamma / wait / (1 - gamma * (1 - 1 / wait))
    now = (1 + later) / 2

    def waiting(state: int, reward: float) -> ProbeState:
        return _no_choice(
            ProbeOutcome(reward, chance=1 / wait), ProbeOutcome(0, state, None, 1 - 1 / wait)
        )

    return DeepProbe(
        "discount",
        "no-discount",
        f"one action pays {now:.3g} now, and the other pays 1 after {wait} steps on average",
        f"It discounts less than a gamma of {gamma:g} does. Look at whether the target and the "
        "returns are multiplied by gamma, and whether that is the program's gamma.",
        (
            _choice(ProbeOutcome(now), ProbeOutcome(0, GOOD, None), 0),
            _choice(ProbeOutcome(0, BAD, None), ProbeOutcome(-now), 1),
            waiting(GOOD, 1),
            waiting(BAD, -1),
        ),
        tests=(0, 1),
        controls=(),
        starts=(0, 1) * 3 + (GOOD, BAD),
    )
