"""Baird's counterexample (Sutton and Barto, figures 11.2 and 11.5).

Every true value is 0, and the features can say so. Yet off-policy semi-gradient TD diverges.
"""

from pathlib import Path

from kancil.agents import make
from kancil.envs import make_env
from kancil.evaluation import Scorer
from kancil.evaluation.scripts import new_figure, run_script, save_figure
from kancil.files import check_writable

AGENTS = {"td": {"alpha": 0.01}, "tdc": {"alpha": 0.005, "beta": 0.05}}


def main(steps=1000, out=Path("runs/baird"), overwrite=False):
    picture = check_writable(out / "baird.png", overwrite)
    env, (figure, panels), errors = make_env("kancil/Baird-v0"), new_figure(2), {}
    scorer = Scorer(env)
    for axes, (name, settings) in zip(panels, AGENTS.items(), strict=True):
        agent = make(name, env, seed=0, **settings, **env.unwrapped.example)
        weights, errors[name] = [], []
        for _ in range(steps):
            weights.append(agent.weights.copy())
            errors[name].append(scorer(agent).value_error)
            agent.learn(1)
        axes.plot(weights, linewidth=0.8, label=[f"w{i}" for i in range(1, 9)])
        axes.plot(errors[name], "k", label="error of the values")
        axes.axhline(0, color="black", linestyle=":", label="exact values")
        axes.set(title=name, xlabel="Steps")
        axes.legend(ncols=2, fontsize="small")
        print(f"{name}: the error goes from {errors[name][0]:.2f} to {errors[name][-1]:.2f}")
    save_figure(figure, picture, overwrite)
    return errors


if __name__ == "__main__":
    run_script(main)
