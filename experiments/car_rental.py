"""Jack's car rental (Sutton and Barto, example 4.2): each policy of policy iteration."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from kancil.envs import make_env
from kancil.evaluation.scripts import print_beside, run_script, save_figure
from kancil.files import check_writable
from kancil.planning import MDP, policy_iteration_sweeps

SIDE, MAX_MOVE = 21, 5  # 0 to 20 cars at each location


def main(out=Path("runs/car_rental"), overwrite=False):
    picture = check_writable(out / "policies.png", overwrite)
    mdp = MDP.from_env(make_env("kancil/CarRental-v0", max_cars=SIDE - 1, max_move=MAX_MOVE))
    move_none = np.full(mdp.n_states, MAX_MOVE)
    sweeps = list(policy_iteration_sweeps(mdp, gamma=0.9, policy=move_none))
    moves = [s.policy.reshape(SIDE, SIDE) - MAX_MOVE for s in sweeps if s.phase == "evaluation"]
    values = sweeps[-1].values.reshape(SIDE, SIDE)
    print_beside("published", {"Improvements": (len(moves) - 1, 4)})
    rows = {"No cars": (values[0, 0], 421.414), "20 and 20": (values[-1, -1], 636.990)}
    print_beside("recomputed", rows)

    figure = Figure(figsize=(12, 7), layout="constrained")
    *panels, last = figure.subplots(2, len(moves) // 2 + 1, sharex=True, sharey=True).flat
    for number, (axes, move) in enumerate(zip(panels, moves, strict=False)):
        image = axes.imshow(move, origin="lower", cmap="RdBu", vmin=-MAX_MOVE, vmax=MAX_MOVE)
        axes.set(title=f"Policy {number}", xticks=range(0, SIDE, 5), yticks=range(0, SIDE, 5))
    figure.colorbar(image, ax=panels[len(panels) // 2], label="Cars moved from first to second")
    figure.colorbar(last.imshow(values, origin="lower"), label="Value")
    last.set_title("Optimal values")
    figure.supxlabel("Cars at the second location")
    figure.supylabel("Cars at the first location")
    save_figure(figure, picture, overwrite)
    return {"moves": moves, "values": values}


if __name__ == "__main__":
    run_script(main)
