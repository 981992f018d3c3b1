"""Files as they are handed in. They run in this process, which is quicker than a process each."""

import pytest

from kancil.checking.algorithms import watching
from kancil.checking.algorithms.scripts import check_file
from tests.checking.programs import CLASS, MONTE_CARLO, SCRIPT, VALUE_ITERATION, edited

LAKE = "Taxi-v3", "FrozenLake-v0", "500, 6", "16, 4"
OLD_API = "gymnasium as gym", "gym", "reset()[0]", "reset()", "terminated, truncated, _", "terminated, _", " or truncated", ""  # fmt: skip
OWN_CLASS = """
class Grid:
    def reset(self):
        self.at = [0, 0]
        return tuple(self.at)
    def step(self, a):
        self.at[a % 2] = min(3, max(0, self.at[a % 2] + (1 if a < 2 else -1)))
        return tuple(self.at), -1, self.at == [3, 3]
def main(env, Q=np.zeros((4, 4, 4))):
    for _ in range(500):
        s, done = env.reset(), False
        while not done:
            a = random.randrange(4)
            s2, r, done = env.step(a)
            Q[s][a] += 0.2 * (r + 0.8 * Q[s2].max() - Q[s][a])
            s = s2
main(Grid())
"""
OWN_LOOP = """
Q = {(s, a): 0.0 for s in range(6) for a in "LR"}
def learn(s, a, reward, s2):
    Q[s, a] += 0.2 * (
        reward + 0.8 * max(Q[s2, b] for b in "LR") - Q[s, a]
    )
for _ in range(200):
    s = random.randrange(5)
    while s < 5:
        a = random.choice("LR")
        s2 = s + 1 if a == "R" else max(s - 1, 0)
        learn(s, a, 10 if s2 == 5 else -1, s2)
        s = s2
"""
IN_BINS = "Taxi-v3", "MountainCar-v0", "500, 6", "50, 3", "env.reset()[0]", "int(env.reset()[0][0] * 20) + 30", "visits[s, a] += 1", "s2 = int(s2[0] * 20) + 30"  # fmt: skip
DELAYED = (
    *("s, done = env.reset(), False", "s, done, last = env.reset(), False, None"),
    "Q[s][a] += 0.2 * (r + 0.8 * Q[s2].max() - Q[s][a])",
    """if last: Q[last] += 0.2 * (-1 + 0.8 * Q[s][a] - Q[last])
            last = (*s, a)
            if done: Q[last] += 0.2 * (r - Q[last])""",
)
MAKES = "import gymnasium as gym\nenv = gym.make('FrozenLake-v1')\n"
BOTH = SCRIPT.replace("10**6", "50") + CLASS.replace("train", "then") + "then(env, 0.5, 0.9)"
PLANS = (
    MAKES + VALUE_ITERATION.replace("train", "solve").replace("1e-3", "1e-8") + "solve(env, 0.9)"
)
FEW_SWEEPS = """
def value_iteration(P, gamma=0.9, max_iterations=3):
    V = [0] * len(P)
    for _ in range(max_iterations):
        V = [max(sum(p * (r + gamma * V[t] * (not d)) for p, t, r, d in row) for row in P[s].values()) for s in P]
    return V
"""
IN_ARRAYS = """
rng = np.random.default_rng(0)
T, R, V = rng.dirichlet([1] * 6, (2, 6)), rng.normal(size=(6, 2)), np.zeros(6)
for _ in range(200):
    V = (R + 0.9 * (T @ V).T).max(axis=1)
"""
AVERAGES = MAKES + MONTE_CARLO.replace("train", "run").replace("300", "3000").replace("0.3", "1") + "run(env, 0.9)"  # fmt: skip

CASES = [
    ("", "q-learning", SCRIPT),
    ("", "q-learning", SCRIPT, *LAKE, *OLD_API),
    ("", "q-learning", SCRIPT, *IN_BINS),
    ("", "q-learning", SCRIPT, "step * (", "visits[s, a] ** -0.6 * ("),
    ("", "q-learning", SCRIPT, *LAKE, "visits[s, a] += 1", "r = r or -0.01 - terminated"),
    ("", "q-learning", OWN_CLASS),
    ("", "q-learning", SCRIPT, "truncated, _", "truncated, info", "Q[s2].max()", "Q[s2][info['action_mask'] == 1].max()"),
    ("", "q-learning", SCRIPT, " or truncated", ""),
    ("", "sarsa", OWN_CLASS, *DELAYED),
    ("", "sarsa", BOTH),
    ("", "q-learning", OWN_LOOP),
    ("", "q-learning", OWN_LOOP, "reward", "hadiah"),
    ("", "q-learning", SCRIPT, *OLD_API[:4], 'Taxi-v3"', 'Taxi-v3", new_step_api=True'),
    ("unexplained", "sarsa", OWN_LOOP),
    ("unexplained", "q-learning", OWN_LOOP, "max(Q", "min(Q"),
    ("unexplained", "q-learning", OWN_CLASS, "0.2 * (r + 0.8 * Q[s2].max() - Q[s][a])", "0.005"),
    ("no-bootstrap", "q-learning", SCRIPT, *LAKE, "10**6", "500", "Q[s2].max()", "0"),
    ("", "value-iteration", PLANS),
    ("", "value-iteration", FEW_SWEEPS),
    ("", "value-iteration", IN_ARRAYS),
    ("unexplained", "value-iteration", IN_ARRAYS, ".max(", ".mean("),
    ("", "monte-carlo", AVERAGES),
    ("wrong-return", "monte-carlo", AVERAGES, "r + gamma * G", "G + gamma**t * r"),
    ("other-algorithm", "sarsa", SCRIPT, "10**6", "50"),
    ("no-discount", "q-learning", SCRIPT, "10**6", "50", "y * ", "", " y =", " gamma ="),
    ("argmax-for-max", "q-learning", SCRIPT, "10**6", "50", ".max()", ".argmax()"),
    ("stale-state", "q-learning", SCRIPT, "10**6", "50", "s, done = s2,", "done ="),
    ("misplaced-bracket", "q-learning", OWN_CLASS, "0.8 * Q[s2].max() - Q[s][a])", "0.8 * (Q[s2].max() - Q[s][a]))"),
    ("no-bootstrap-at-truncation", "q-learning", SCRIPT, "10**6", "50", 'Taxi-v3"', 'CliffWalking-v1", max_episode_steps=20', "500, 6", "48, 4", "(not terminated)", "(not (terminated or truncated))"),
    ("misplaced-bracket", "value-iteration", PLANS, "p * (r + gamma", "r + p * (gamma"),
    ("unexplained", "q-learning", SCRIPT, "10**6", "9", "s, done = s2,", "Q *= 0.999; s, done = s2,"),
    ("unexplained", "q-learning", "import a_package_of_its_author"),
    ("unexplained", "q-learning", "from gymnasium.envs.toy_text import TaxiEnv\nenv = TaxiEnv()\nenv.reset()\ns, r, done, _ = env.step(0)"),
    ("crash", "q-learning", SCRIPT, "Q[s2].max()", "nothing"),
]  # fmt: skip


@pytest.fixture
def checked(tmp_path, monkeypatch):
    monkeypatch.setattr(watching, "MOST_CHANGES", 700)

    def checked(expect, text, *edits, **settings):
        (file := tmp_path / "work.py").write_text(edited(text, *edits))
        return check_file(file, expect, "", settings)

    return checked


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case[0] or 'right'} {case[1]}")
def test_a_script_is_judged_unchanged(checked, case):
    assert checked(*case[1:]).kinds == set(case[0].split())


def test_the_settings_are_read_and_what_could_hide_is_named(checked):
    check = checked("q-learning", SCRIPT, *LAKE, "10**6", "1000", alpha=0.25, gamma=0.9)
    (finding,) = check.findings
    assert "The step size is 0.5, and should be 0.25" in finding.message
    assert (finding.expected, finding.got) == pytest.approx((0.25, 0.5))  # the first reward
    check = checked("q-learning", SCRIPT, *LAKE)
    assert "alpha is 0.5, and gamma is 0.9" in check.notes[0]
    assert not check.exhaustive and "bootstraps-at-terminal" in check.notes[1]
