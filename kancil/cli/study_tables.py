"""A study's tables in the terminal."""

from typing import Any

import pandas as pd

from kancil.cli.printing import figure, interval, print_table
from kancil.evaluation.studies.measures import MEASURES

NO_INTERVAL = "Where all seeds gave the same number there is no interval: a rare seed may differ."


def print_summary(summary: pd.DataFrame, objective: str, who: str = "Agent") -> None:
    rows = summary.to_dict("records")
    columns: dict[str, list[Any]] = {who: list(summary.agent), "Seeds": list(summary.seeds)}
    columns["Policy"] = list(summary.policy)
    columns[MEASURES[objective].title] = list(map(figure, summary[objective]))
    columns["95% interval"] = [
        "all equal"
        if row["all_equal"]
        else interval(row[f"{objective}_low"], row[f"{objective}_high"])
        for row in rows
    ]
    others = {"value": "Value", "optimum": "Optimum", "gap": "Gap", "optimal": "Optimal seeds"}
    others |= {"episode_return": "Episode return", "average_reward": "Average reward"}
    for name, title in (others | {"never_ends": "Never ends"}).items():
        if title not in columns and (name == "episode_return" or summary[name].notna().any()):
            columns[title] = list(map(figure, summary[name]))
    print_table(list(columns), zip(*columns.values(), strict=True))
    if summary.all_equal.any():
        print(NO_INTERVAL)
    if summary.settings.any():
        print("Settings that differ, defaults included:")
        for row in rows:
            print(f"  {row['agent']}: {row['settings'] or 'it has none of these'}")


def print_differences(differences: pd.DataFrame, objective: str) -> None:
    if differences.empty:
        return
    has_many, confidence = differences.environment.nunique() > 1, differences.confidence.iloc[0]
    pairs = [
        (
            f"{row['agent']} - {row['other']}" + f" on {row['environment']}" * has_many,
            figure(row["difference"]),
            interval(row["low"], row["high"]),
            figure(round(row["chance_of_winning"], 2)),
        )
        for row in differences.to_dict("records")
    ]
    header = ["Pair", f"Difference in {MEASURES[objective].title.lower()}"]
    print_table([*header, f"{100 * confidence:.4g}% interval", "Chance that the first wins"], pairs)
    if confidence > 0.951:
        print("The intervals are widened for the number of pairs, to hold together at 95%.")
    if (differences.low.isna() & differences.difference.abs().lt(float("inf"))).any():
        print("A pair has no interval if its difference is the same for every seed.")
    print()
