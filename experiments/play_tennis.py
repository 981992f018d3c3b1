"""ID3, C4.5 and naive Bayes on the fourteen days of Quinlan (1986), as Mitchell (1997) has them."""

from pathlib import Path

import pandas as pd

from kancil.components import C45, ID3, NaiveBayes
from kancil.components.trees import entropy
from kancil.evaluation.scripts import run_script, save_figure
from kancil.files import check_writable

DAYS = pd.DataFrame(
    [
        ("sunny", "hot", "high", "weak", "no"),
        ("sunny", "hot", "high", "strong", "no"),
        ("overcast", "hot", "high", "weak", "yes"),
        ("rain", "mild", "high", "weak", "yes"),
        ("rain", "cool", "normal", "weak", "yes"),
        ("rain", "cool", "normal", "strong", "no"),
        ("overcast", "cool", "normal", "strong", "yes"),
        ("sunny", "mild", "high", "weak", "no"),
        ("sunny", "cool", "normal", "weak", "yes"),
        ("rain", "mild", "normal", "weak", "yes"),
        ("sunny", "mild", "normal", "strong", "yes"),
        ("overcast", "mild", "high", "strong", "yes"),
        ("overcast", "hot", "normal", "weak", "yes"),
        ("rain", "mild", "high", "strong", "no"),
    ],
    columns=["outlook", "temperature", "humidity", "wind", "play"],
)
WEATHER, PLAY = DAYS.drop(columns="play"), DAYS["play"]
NEW_DAY = ("sunny", "cool", "high", "strong")


def main(out=Path("runs/play_tennis"), overwrite=False):
    picture = check_writable(out / "tree.png", overwrite)
    id3, c45 = ID3().fit(WEATHER, PLAY), C45().fit(WEATHER, PLAY)
    bits = entropy(PLAY.value_counts().to_numpy())
    print(f"Entropy {bits:.4f} bits (published 0.9403)\n")
    gains = {
        "gain": id3.gain_,
        "published gain": [0.2467, 0.0292, 0.1518, 0.0481],
        "ratio": c45.gain_ratio_,
        "published ratio": [0.1564, 0.0188, 0.1518, 0.0488],
    }
    print(pd.DataFrame(gains, index=WEATHER.columns).round(4))
    print("\nID3", *id3.rules(), "\nC4.5", *c45.rules(), sep="\n")

    working = NaiveBayes(smoothing=0).fit(WEATHER, PLAY).explain(NEW_DAY)
    no = working.loc["posterior", "no"]
    print("\nNaive Bayes", working.round(4), f"P(no) {no:.4f} (published 0.7954)", sep="\n")
    save_figure(id3.draw(), picture, overwrite)
    return {"entropy": bits, "gain": id3.gain_, "gain ratio": c45.gain_ratio_, "P(no)": no}


if __name__ == "__main__":
    run_script(main)
