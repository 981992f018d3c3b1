"""What `kancil solve` prints where state is hidden."""

from collections import defaultdict
from typing import TYPE_CHECKING

from kancil.cli.printing import figure, print_json, print_table

if TYPE_CHECKING:
    from kancil.evaluation.solving.bounded import BoundedOptimum

MOST_NODES = 40


def report_controller(env: str, best: "BoundedOptimum", as_json: bool) -> None:
    from kancil.evaluation.time_limits import EpisodeOptimum

    if as_json:
        question = {"environment": env, "gamma": best.gamma, "horizon": best.horizon}
        answer = {"start_value": best.bounds.optimum, "bounds": best.bounds}
        print_json(question | answer | {"actions": best.node_labels, "edges": best.edges})
        return
    print(
        "Part of the state is hidden, so the policy needs a memory. It is a controller with "
        f"{best.n_nodes:,} node{'s' if best.n_nodes > 1 else ''}."
    )
    if best.n_nodes <= MOST_NODES:
        moves = defaultdict(list)
        for node, seen, after in best.edges:
            moves[node].append(f"{seen} → {after}")
        rows = [("first", "", -1), *((str(x), name, x) for x, name in enumerate(best.node_labels))]
        cells = [[node, action, ", ".join(moves[x])] for node, action, x in rows]
        print_table(["Node", "Action", "Observation → next node"], cells, left=3)
    else:
        print("--out FILE.csv writes it.")
    print(f"\n{best.criterion}: {best.bounds.in_words()}")
    print(
        f"This controller earns {figure(best.bounds.lower)}. No agent earns more than "
        f"{figure(best.bounds.upper)}."
    )
    if not best.bounds.meet:
        print("A larger --budget brings these closer.")
    episode = EpisodeOptimum(best.mdp, best.horizon)
    if episode.ignored_limit:
        print(f"These values and the controller ignore {episode.limit_name}.")
