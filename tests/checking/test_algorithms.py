import pytest

import kancil
from tests.checking.programs import (
    ARRAY,
    CLASS,
    EVALUATION,
    EXPECTED,
    MONTE_CARLO,
    PAIRS,
    POLICY_ITERATION,
    TD,
    VALUE_ITERATION,
    program,
)

EXPECT = {
    ARRAY: "q-learning",
    PAIRS: "q-learning",
    CLASS: "sarsa",
    EXPECTED: "expected-sarsa",
    TD: "td",
    MONTE_CARLO: "monte-carlo",
    VALUE_ITERATION: "value-iteration",
    POLICY_ITERATION: "policy-iteration",
    EVALUATION: "policy-evaluation",
}
ZEROS, UPDATE = (
    "np.zeros((env.observation_space.n, env.action_space.n))",
    "(r + gamma * ahead - Q[s, a])",
)
FIRST_VISIT, MEAN = "(s, a) not in [x[:2] for x in steps[:t]]", "(G - Q[s][a]) / N[s, a]"
TESTING = "for _ in range(3):\n        s, done = env.reset()[0], False\n        while not done:\n            s, _, done, _, _ = env.step(Q[s].argmax())\n    return Q"

RIGHT = [
    *((text,) for text in EXPECT),
    (ARRAY, ZEROS, f"{ZEROS} + 5"),
    (ARRAY, ZEROS, f"{ZEROS}.astype(np.float32)", "return Q", "return Q.T, {'episodes': episodes}"),
    (ARRAY, ZEROS, f"np.random.uniform(-1, 1, {ZEROS}.shape)"),
    (ARRAY, ZEROS, f"{ZEROS} + [[random.SystemRandom().random() for _ in range(3)] for _ in range(24)]"),
    (ARRAY, "return Q", "print(Q)"),
    (ARRAY, "def train(env,", "def train(env, Q,", f"Q = {ZEROS}", "pass", "return Q", ""),
    (ARRAY, "alpha=0.1, gamma=0.99, ", "", "alpha * (r + gamma", "0.5 * (r + 0.9"),
    (ARRAY, "Q[s, a] += alpha", "Q[s, a] += (episode % 10 > 0) * alpha"),
    (ARRAY, ZEROS, "np.zeros((16, 4))", "done = False", "done = False; assert env.action_space.n == 4"),
    (VALUE_ITERATION, "env.unwrapped.P", "env", "train(env,", "train(P, nS, nA,", "env.observation_space.n", "nS", "env.action_space.n", "nA", "env.n", "n", "backup(env, V, s, a, gamma) for", "backup(P, V, s, a, gamma) for"),
    (VALUE_ITERATION, "gamma=1.0, theta=1e-3):", "theta=1e-3):\n    gamma = 0.9"),
    (ARRAY, "ahead = 0 if terminated else", "Q[s2] *= not terminated; ahead ="),
    (ARRAY, "episodes=400", "episodes=25", "return Q", TESTING),
    (ARRAY, "episodes=400", "episodes=1"),
    (PAIRS, ", 0.0)", ", 2.5)"),
    (CLASS, "np.zeros(n, np.float32)", "np.random.rand(n)"),
    (EXPECTED, "epsilon * Q[s2].mean()", "epsilon * (Q[s2].sum() - Q[s2].max()) / (len(Q[s2]) - 1)"),
    (TD, "policy(s)", "np.random.choice(3, p=policy[s])"),
    (TD, "policy, ", "", "policy(s)", "env.action_space.sample()", "[0.0] * env.observation_space.n", "defaultdict(float)"),
    (MONTE_CARLO, FIRST_VISIT, "True"),
    (MONTE_CARLO, FIRST_VISIT, "True", MEAN, "alpha * (G - Q[s][a])"),
    (VALUE_ITERATION, "return policy, V", "return V.astype(np.float32), dict(enumerate(policy)), 17", "1e-3", "1e-2"),
    (EVALUATION, "sum(p * backup(env, V, s, a, gamma) for a, p in enumerate(policy[s]))", "backup(env, V, s, policy[s], gamma)"),
    (EVALUATION, "policy, env", "env", "policy[s]", "[1 / env.nA] * env.nA"),
]  # fmt: skip
FRAGILE = [
    ("bootstraps-at-terminal", ARRAY, "0 if terminated else ", ""),
    ("bootstraps-at-terminal", PAIRS, " * (1 - term)", ""),
    ("bootstraps-at-terminal", CLASS, "r if terminated else ", ""),
    ("bootstraps-at-terminal", TD, " * (not terminated)", ""),
    ("bootstraps-at-terminal", VALUE_ITERATION, " * (not done)", ""),
    ("bootstraps-at-terminal", POLICY_ITERATION, " * (not done)", ""),
    ("wrong-step-size", ARRAY, "alpha * (", "alpha * 0.99**episode * ("),
    ("no-bootstrap-at-truncation", ARRAY, "s, _ = env.reset()", "s = env.reset()", "terminated, truncated, _ = env.step(a)", "terminated, info = env.step(a); truncated = False"),
    ("never-explores", ARRAY, "np.random.rand() < epsilon", "False"),
]  # fmt: skip
WRONG = [
    ("bootstraps-at-terminal", ARRAY, "0 if terminated else ", "", ZEROS, f"{ZEROS} + 5"),
    ("ignores-truncation", ARRAY, "done = terminated or truncated", "done = terminated"),
    ("one-step-episodes", ARRAY, "s = s2", "break"),
    ("stops-early", ARRAY, "    return Q", "        return Q"),
    ("misplaced-bracket", ARRAY, UPDATE, UPDATE[1:-1]),
    ("stops-early", VALUE_ITERATION, "abs(best - V[s])", "best - V[s]"),
    ("ignores-probabilities", VALUE_ITERATION, "P[s][a]:", "P[s][a][:1]:"),
    ("no-discount", POLICY_ITERATION, "gamma) for a in range(env.nA)] for", "1) for a in range(env.nA)] for", "return policy", "return policy, V"),
    ("no-bootstrap-at-truncation", ARRAY, "0 if terminated", "0 if done"),
    ("no-bootstrap-at-truncation", CLASS, "r if terminated", "r if terminated or truncated"),
    ("no-bootstrap-at-truncation", EXPECTED, "0 if terminated", "0 if done"),
    ("no-bootstrap-at-truncation", TD, "(not terminated)", "(not (terminated or truncated))"),
    ("other-algorithm", CLASS, "agent.q[s2][a2]", "agent.q[s2].max()"),
    ("other-algorithm", ARRAY, "np.max(Q[s2])", "(1 - epsilon) * Q[s2].max() + epsilon * Q[s2].mean()"),
    ("stale-state", ARRAY, "s = s2", "pass"),
    ("stale-state", PAIRS, "state = new", "pass"),
    ("stale-state", MONTE_CARLO, "s, done = s2, term", "done = term"),
    ("stale-action", CLASS, "s, a = s2, a2", "s = s2"),
    ("next-action-not-played", CLASS, "s, a = s2, a2", "s, a = s2, agent.act(s2)"),
    ("state-moved-too-early", ARRAY, "done = terminated or truncated", "s, done = s2, terminated or truncated"),
    ("no-discount", ARRAY, "gamma * ", ""),
    ("no-discount", MONTE_CARLO, "gamma * G", "G"),
    ("no-discount", VALUE_ITERATION, "gamma * ", ""),
    ("wrong-discount", PAIRS, "g * future", "0.99 * future"),
    ("wrong-step-size", ARRAY, "alpha * (", "0.1 * ("),
    ("wrong-step-size", ARRAY, "alpha * (r + gamma", "gamma * (r + alpha"),
    ("wrong-step-size", CLASS, "learning_rate * ", ""),
    ("wrong-step-size", MONTE_CARLO, " / N[s, a]", ""),
    ("missing-old-value", ARRAY, " - Q[s, a])", ")"),
    ("missing-old-value", ARRAY, "Q[s, a] +=", "Q[s, a] ="),
    ("missing-old-value", TD, "V[s] + alpha", "alpha"),
    ("missing-old-value", MONTE_CARLO, MEAN, "G"),
    ("misplaced-bracket", ARRAY, UPDATE, "(r + gamma * (ahead - Q[s, a]))"),
    ("wrong-sign", ARRAY, "Q[s, a] +=", "Q[s, a] -="),
    ("argmax-for-max", ARRAY, "np.max(Q[s2])", "np.argmax(Q[s2])"),
    ("same-action", ARRAY, "np.max(Q[s2])", "Q[s2, a]"),
    ("wrong-next-state", ARRAY, "np.max(Q[s2])", "np.max(Q[s])"),
    ("skips-last-step", ARRAY, "ahead =", "if done: break\n            ahead ="),
    ("inverted-ending", PAIRS, "(1 - term)", "term"),
    ("total-reward", PAIRS, "(reward + g", "(total + g"),
    ("integer-table", ARRAY, ZEROS, f"{ZEROS}.astype(int)"),
    ("shared-rows", CLASS, "defaultdict(lambda: np.zeros(n, np.float32))", "[np.zeros(n)] * 24"),
    ("does-not-learn", ARRAY, "done = False", "done = False; Q *= 0"),
    ("wrong-probabilities", EXPECTED, "(1 - epsilon) * Q[s2].max() + epsilon *", ""),
    ("wrong-return", MONTE_CARLO, "reversed(range(len(steps)))", "range(len(steps))"),
    ("wrong-return", MONTE_CARLO, "r + gamma * G", "G + gamma**t * r"),
    ("last-visit", MONTE_CARLO, "steps[:t]", "steps[t + 1 :]"),
    ("no-discount other-algorithm", CLASS, "discount_factor * agent.q[s2][a2]", "agent.q[s2].max()"),
    ("wrong-step-size", ARRAY, "0 if terminated else ", "", "alpha * (", "0.3 * ("),
    ("last-outcome-only", EVALUATION, "total +=", "total ="),
    ("ignores-probabilities", POLICY_ITERATION, "p * (r", "0.25 * (r"),
    ("stops-early", VALUE_ITERATION, "delta < theta", "delta > theta"),
    ("wrong-policy", VALUE_ITERATION, "np.argmax", "np.argmin"),
    ("other-algorithm", EVALUATION, "sum(p * backup", "max(backup"),
    ("unexplained", VALUE_ITERATION, "(r + gamma", "(r + 3 + gamma"),
    ("unexplained", CLASS, "agent.q[s2][a2]", "np.median(agent.q[s2]) * 1.01"),
    ("crash", ARRAY, "s, _ = env.reset()", "s = env.reset()"),
    ("no-reset", TD, "env.reset()[0] if terminated or truncated else ", ""),
    ("wrong-result", VALUE_ITERATION, "return policy, V", "print(V)"),
    ("does-not-play", ARRAY, "range(episodes)", "()"),
]  # fmt: skip


def checked(text, *edits, expect=None, alpha=0.5):
    settings = {"gamma": 0.9} | (
        {"alpha": alpha} if "total +=" not in text or text is PAIRS else {}
    )
    return kancil.check_algorithm(program(text, *edits), expect or EXPECT[text], **settings)


@pytest.mark.parametrize("case", RIGHT, ids=lambda case: EXPECT[case[0]])
def test_no_right_program_is_accused(case):
    assert checked(*case).findings == []


@pytest.mark.parametrize("case", WRONG, ids=lambda case: f"{case[0]} in {EXPECT[case[1]]}")
def test_every_planted_mistake_is_named(case):
    check = checked(*case[1:])
    assert not check.ok
    assert sorted(each.kind for each in check.findings if each.is_error) == case[0].split()


def test_sarsa_is_not_q_learning_and_the_example_adds_up():
    (finding,) = checked(CLASS, expect="Q_learning", alpha=0.1).findings
    assert finding.kind == "other-algorithm" and "This is SARSA" in finding.message
    sum_, result = finding.message.split(" should be ")[-1].split(". This")[0].split(" = ")
    assert eval(sum_.replace("×", "*")) == pytest.approx(float(result), abs=1e-3)
    assert finding.expected == pytest.approx(float(result), abs=1e-3) != finding.got


def test_an_unknown_mistake_gets_the_shortest_run():
    (finding,) = checked(ARRAY, "(r + gamma", "(2 * r + gamma").findings
    assert (finding.kind, len(finding.actions)) == ("unexplained", 1)
    assert finding.got == 2 * finding.expected != 0


@pytest.mark.parametrize("case", FRAGILE, ids=lambda case: f"{case[0]} in {EXPECT[case[1]]}")
def test_what_is_right_but_fragile_is_warned_of(case):
    check = checked(*case[1:])
    assert check.ok and [each.kind for each in check.findings] == [case[0]]


def test_a_changed_reward_is_named_in_a_note():
    check = checked(ARRAY, "ahead =", "r = -7 if terminated and r == 0 else r; ahead =")
    assert check.findings == [] and "0 at an ending becomes -7" in " ".join(check.notes)


def test_it_says_what_it_could_not_rule_out():
    assert checked(ARRAY).exhaustive
    check = kancil.check_algorithm(program(ARRAY), "q-learning", gamma=1)
    assert check.ok and not check.exhaustive and "no-discount" in check.notes[0]
    with pytest.raises(ValueError, match="Say which alpha"):
        kancil.check_algorithm(program(PAIRS), "q-learning", gamma=1)


def test_a_learner_may_drop_the_time_limit_by_unwrapping():
    assert checked(ARRAY, "env.step", "env.unwrapped.step", " or truncated", "").findings == []
