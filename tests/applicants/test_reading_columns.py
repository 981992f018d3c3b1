"""Numbers, categories, labels and columns that must stay out. Every table here is synthetic."""

from itertools import cycle, islice
from math import nan

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from kancil.applicants.reading import Table, prepare, tidy_column


def table_of(cells, header="X", labels=("Ya", "Tidak")):
    hasil, sks = (list(islice(cycle(each), len(cells))) for each in (labels, ["18", "24"]))
    return Table.from_frame(pd.DataFrame({header: cells, "SKS": sks, "Hasil": hasil}), "t.csv")


def history_of(*cells, **options):
    return prepare(table_of(cells), "Hasil", features="X", **options)


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["3,15", " 3.2 ", "-", "", "-1"], [3.15, 3.2, nan, nan, -1]),
        (["Rp750.000", "Rp. 1.500.000,-", "IDR 2,000", "Rp 9.000,50"], [75e4, 15e5, 2e3, 9000.5]),
        (["1,250,000.5", "1 250 000", "2,5 juta", "500rb"], [1250000.5, 125e4, 25e5, 5e5]),
        (["750.000", "1.500.000", "0"], [75e4, 15e5, 0]),
        (["3.125", "3,15", "2,875"], [3.125, 3.15, 2.875]),
        (["0.125", "1,5E+06"], [0.125, 15e5]),
        (["85%", "7,5 %"], [0.85, 0.075]),
    ],
)
def test_numbers(cells, numbers):
    assert_array_equal(history_of(*cells).features["X"], numbers)


@given(st.integers(0, 10**12), st.sampled_from(["Rp{}", "Rp. {},00", "rp {},-"]))
def test_any_rupiah_amount(amount, form):
    text = form.format(f"{amount:,}".replace(",", "."))
    assert history_of(text, "1").features["X"][2] == amount


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1.234", "2.500"], "t.csv, line 2, column X: '1.234' could be 1.234 .* or 1234"),
        (["2", "1.234", "2000"], "line 3, column X: '1.234' could be"),
        (["20", "cuti", "18"], "line 3, column X: 'cuti' is not a number"),
        (["3.1", "3.2", "3.1.5"], "line 4, column X: '3.1.5' is not a number"),
        (["3.1", "3.2", "1e999"], "'1e999' is not a number"),
        (["85%", "90"], "line 3, column X: '90' has no % sign"),
        (["", "-"], "the column X is empty"),
    ],
)
def test_doubtful_numbers_are_errors(cells, message):
    with pytest.raises(ValueError, match=message):
        history_of(*cells)


def test_applicants_are_read_as_the_history_was():
    applicants = table_of(["3.125", ""], header=" x")
    grades, amounts = history_of("2,5", "3,9"), history_of("2500", "3900")
    assert_array_equal(grades.features_of(applicants)["X"], [3.125, nan])
    assert_array_equal(amounts.features_of(applicants)["X"], [3125, nan])
    for other, message in [
        (table_of(["3", "4"]), "another scale"),
        (table_of(["a", "b"]), "line 2, column X: 'a' is not a number"),
        (table_of(["", ""]), "the column X is empty"),
        (table_of(["3000"], header="Other"), "The history has this column as a feature"),
    ]:
        with pytest.raises(ValueError, match=message):
            amounts.features_of(other)


def test_bands_and_words_are_categories_in_the_spelling_of_the_history():
    history = history_of("2-5jt", "2 - 5 JT", "Tidak  Ada", "0", "0", "0", "0", "0", "2-5jt")
    assert history.features["X"].tolist()[:4] == ["2-5jt", "2-5jt", "Tidak Ada", "0"]
    new = history.features_of(table_of(["TIDAK ADA ", "0.0", ">5jt", "-"]))["X"]
    assert new.dtype == object
    assert new.fillna("blank").tolist() == ["Tidak Ada", "0", ">5jt", "blank"]
    assert history_of("1", "2.0", categorical="x").features["X"].tolist() == ["1", "2.0"]


def test_groups_have_one_spelling():
    table = table_of(["Jawa Barat", "JAWA  BARAT ", "-"])
    assert tidy_column(table, "x").tolist() == ["Jawa Barat", "Jawa Barat", ""]


@pytest.mark.parametrize(
    "pair",
    [
        *("Iya/TIDAK.", "Terima/Tidak", "Layak/Tidak Layak", "Disetujui/Ditolak"),
        *("Menerima/Tidak Menerima", "1/0", "1.0/0.0", "Y/T", "yes/no"),
    ],
)
def test_known_labels(pair):
    yes, no = pair.split("/")
    history = prepare(table_of([1, 2, 3, 4], labels=[no, yes, " ", yes]), "hasil")
    assert (history.outcomes.tolist(), history.positive) == ([False, True, True], yes)
    assert history.features.index.tolist() == [2, 3, 5]
    assert history.notes == ["Left out 1 row (line 4) with a blank Hasil."]


def test_unclear_labels_ask_for_the_positive_one():
    table = table_of([1, 2, 3], labels=["Ya", "Tidak", "Cadangan"])
    with pytest.raises(ValueError, match=r"line 4, column Hasil: 'Cadangan'.*--positive"):
        prepare(table, "Hasil")
    assert prepare(table, "Hasil", positive="ya").outcomes.tolist() == [True, False, False]
    with pytest.raises(ValueError, match="Did you mean 'Cadangan'"):
        prepare(table, "Hasil", positive="cadang")
    with pytest.raises(ValueError, match="is the label"):
        prepare(table, "Hasil", "Ya", features="x, hasil")


@pytest.mark.parametrize(("label", "message"), [("", "Hasil is empty"), ("Ya", "Both outcomes")])
def test_both_outcomes_are_needed(label, message):
    with pytest.raises(ValueError, match=message):
        prepare(table_of([1, 2], labels=[label]), "Hasil")


@pytest.mark.parametrize(
    "header",
    [
        *("No.", "#", "No Urut", "Unnamed: 0", "N.I.M", "StudentID", "no_pendaftaran", "NISN"),
        *("Nama Lengkap", "Full name", "No. HP", "E-mail", "Alamat Rumah", "Jenis_Kelamin"),
        *("JK", "L/P", "Sex", "AGAMA", "Religion", "Tgl Lahir", "Keterangan"),
    ],
)
def test_columns_left_out_by_header_can_still_be_named(header):
    table = table_of([7, 9, 9, 7], header)
    assert list(prepare(table, "Hasil").unused) == [header]
    assert list(prepare(table, "Hasil", features=[header]).features) == [header]


@pytest.mark.parametrize(
    ("cells", "reason"),
    [
        ([*range(30, 0, -1)], "row number"),
        ([*range(1, 16), *range(1, 16)], "row number"),
        ([20250000 + n * n for n in range(30)], "identifier"),
        ([f"00{n * 7 + 10}" for n in range(30)], "identifier"),
        ([f"0800-0000-{n:04}" for n in range(30)], "phone"),
        ([f"Pendaftar {n}" for n in range(30)], "names"),
        (["L", "p", "P", "L"], "gender"),
        (["Islam", "Katolik", "Hindu", "Islam"], "religion"),
        (["Jl. Contoh 1", "Jalan Contoh 2"], "address"),
        (["2025", "2025"], "the same"),
    ],
)
def test_columns_left_out_by_content(cells, reason):
    assert reason in prepare(table_of(cells), "Hasil").unused["X"]


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("Penghasilan", [1_000_000 + 5000 * n for n in range(30)]),
        ("Number of siblings", [1, 2, 3, 1]),
        ("Nama Prodi", ["Fisika", "Kimia"]),
        ("Transportasi", ["Jalan kaki", "Jalan kaki", "Jalan Kaki", "jalan kaki", "Sepeda"]),
    ],
)
def test_real_features_stay_unless_excluded(header, cells):
    table = table_of(cells, header)
    assert prepare(table, "Hasil").unused == {}
    assert prepare(table, "Hasil", exclude=[header]).unused == {header: "the group column"}
