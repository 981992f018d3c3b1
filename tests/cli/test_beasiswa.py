import re
from pathlib import Path

import pandas as pd
import pytest

from kancil.applicants.cohort import synthetic_cohort


@pytest.fixture
def files(tmp_path):
    table = synthetic_cohort(60).table.assign(**{"<i>Prodi": ["<script>$x$", "Hukum"] * 30})
    table["Penghasilan"] = [750_000, 2_500_000, 4_000_000] * 20
    table.to_csv(tmp_path / "old.csv", index=False)
    table.drop(columns="Beasiswa").to_csv(tmp_path / "new.csv", index=False)
    return table


@pytest.mark.parametrize("form", ["", "-semicolons", "-title-row", "-as-typed", "-sorted-by-label"])
def test_the_known_probabilities(kancil_command, data_folder, form):
    tables = data_folder / "tables"
    status, printed = kancil_command(
        f"beasiswa {tables}/history{form}.csv {tables}/applicants.csv --features IP,SKS --out r.csv"
        " --model naive-bayes"
    )
    assert status == 0, printed
    result = pd.read_csv("r.csv", dtype={"NIM": str})
    assert result.NIM.tolist() == ["005001", "005002", "005003", "005004"]
    assert result.probability.tolist() == pytest.approx([0.7073, 0.0097, 0.5844, 0.4551], abs=5e-5)
    assert result.recommended.tolist() == ["yes", "no", "yes", "no"]


def test_every_form_of_the_history_gives_one_result(kancil_command, data_folder):
    tables, results = data_folder / "tables", set()
    for history in tables.glob("history*.csv"):
        _, printed = kancil_command(
            f"beasiswa {history} {tables}/applicants.csv --out r.csv --overwrite"
        )
        validation = printed[printed.index("Cross-validated") :]
        results.add((Path("r.csv").read_text(encoding="utf-8").lower(), validation))
    assert len(results) == 1


def test_no_files_means_the_synthetic_cohort(kancil_command):
    status, printed = kancil_command("beasiswa")
    assert status == 0 and "synthetic" in printed and "Not used:   NIM" in printed
    assert "is better than the majority baseline" in printed


def test_xlsx_and_report(kancil_command, files):
    status, printed = kancil_command(
        "beasiswa old.csv new.csv --group '<i>Prodi' --group SKS --out r.xlsx --report r.html"
    )
    assert status == 0, printed
    assert pd.read_excel("r.xlsx", engine="calamine", dtype=str).NIM.tolist() == files.NIM.tolist()
    page = Path("r.html").read_text(encoding="utf-8")
    assert "<script" not in page and "<i>Prodi" not in page and "&lt;script&gt;$x$" in page
    assert re.findall(r'(?:src|href)="(?!data:)', page) == []
    for part in (
        "Confusion matrix",
        "Calibration",
        "rates by SKS",
        "Hosmer",
        "(millions)",
        "Reasons",
    ):
        assert part in page


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("old.csv new.csv --out new.csv --overwrite", "is an input"),
        ("old.csv new.csv --out r.csv --report ./old.csv --overwrite", "is an input"),
        ("old.csv new.csv --out r.csv --report r.csv", "both"),
        ("absent.csv old.csv --out new.csv", "already exists"),
        ("old.csv new.csv --out r.txt", ".csv or .xlsx"),
        ("old.csv new.csv", "--out"),
        ("old.csv --out r.csv", "A history alone"),
        ("old.csv new.csv --out r.csv --quota -1", "quota"),
        ("old.csv new.csv --out r.csv --model naive", "naive-bayes"),
        ("old.csv new.csv --out r.csv --group Kota", "Kota"),
    ],
)
def test_a_refusal_changes_no_file(kancil_command, files, arguments, cause):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    status, printed = kancil_command(f"beasiswa {arguments}")
    assert status == 1 and cause in printed
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_history_alone_is_checked_and_reported(kancil_command, files):
    status, printed = kancil_command("beasiswa old.csv --report r.html")
    assert status == 0 and "Cross-validated" in printed and "Recommended" not in printed
    assert "Confusion matrix" in Path("r.html").read_text(encoding="utf-8")


def test_the_report_opens_with_the_chosen_and_speaks_indonesian(kancil_command, files):
    new = files.drop(columns="Beasiswa").assign(Nama=[f"Pendaftar {n}" for n in range(60)])
    new.to_csv("new.csv", index=False)
    status, printed = kancil_command(
        "beasiswa old.csv new.csv --lang id --quota 2 --quota hukum=3 --quota-by '<i>Prodi'"
        " --reserve 1 --require 'IP>=2,5' --tie-break SKS --out r.csv --report r.html"
    )
    assert status == 0 and "Direkomendasikan: 5 dari 60" in printed
    page, result = Path("r.html").read_text(encoding="utf-8"), pd.read_csv("r.csv", dtype=str)
    opening = page[page.index("<body>") : page.index("Daftar cadangan")]
    for name in result.Nama[result.recommended == "yes"]:
        assert f">{name}<" in opening
    assert "Rp750.000" in page and "<script" not in page
    assert re.findall(r"\b(?:the|of|and|is)\b", printed + page[page.index("<body>") :]) == []
