import csv
import datetime
import re
import zipfile

import pandas as pd
import pytest
from python_calamine import CalamineWorkbook

from kancil.tables.writing import write_csv, write_xlsx

FORMULAS = ["=1+1", "+62", "-1+2", "@A1", "\tx", "\rx", " =1"]
HARMLESS = ["007", "-3", "-2,5", "-", "{=1}", "a=b", "<r>x</r>", "é"]


def test_csv_defuses_formulas_and_nothing_else(tmp_path):
    write_csv(pd.DataFrame({"=head": FORMULAS + HARMLESS}), tmp_path / "t.csv", ",")
    with (tmp_path / "t.csv").open(encoding="utf-8-sig", newline="") as file:
        cells = [cell for (cell,) in csv.reader(file)]
    assert cells == ["'=head", *(f"'{each}" for each in FORMULAS), *HARMLESS]


@pytest.mark.parametrize(
    ("grade", "separator", "line"),
    [("3,5", ";", "3,5;0,250000"), ("3.5", ";", "3.5;0.250000"), ("3.5", ",", "3.5,0.250000")],
)
def test_csv_follows_the_input(tmp_path, grade, separator, line):
    write_csv(pd.DataFrame({"IP": [grade], "p": [0.25]}), tmp_path / "t.csv", separator)
    assert (tmp_path / "t.csv").read_bytes() == f"\ufeffIP{separator}p\r\n{line}\r\n".encode()


def test_xlsx_keeps_text_and_types(tmp_path):
    cells = [*FORMULAS, *HARMLESS, 3.5, True, datetime.date(2025, 8, 17)]
    write_xlsx(pd.DataFrame({"=head": cells}), tmp_path / "t.xlsx")
    rows = (
        CalamineWorkbook.from_path(tmp_path / "t.xlsx")
        .get_sheet_by_index(0, load_merged_cells=False)
        .to_python()
    )
    assert [cell for (cell,) in rows] == ["=head", *cells]
    with zipfile.ZipFile(tmp_path / "t.xlsx") as book:
        assert not re.search(rb"<f[ >]", book.read("xl/worksheets/sheet1.xml"))


def test_xlsx_refuses_to_cut_a_cell_short(tmp_path):
    with pytest.raises(ValueError, match="Line 9, column Esai"):
        write_xlsx(pd.DataFrame({"Esai": ["x" * 40_000]}, [9]), tmp_path / "t.xlsx")


def test_a_long_number_is_shown_whole(tmp_path):
    write_xlsx(pd.DataFrame({"NIK": [3201234567890123.0, 2500000.0]}), tmp_path / "t.xlsx")
    rows = (
        CalamineWorkbook.from_path(tmp_path / "t.xlsx")
        .get_sheet_by_index(0, load_merged_cells=False)
        .to_python()
    )
    assert rows[1:] == [["3201234567890123"], [2500000]]


def test_a_failed_write_is_a_clear_error(tmp_path):
    with pytest.raises(ValueError, match="Cannot write the workbook"):
        write_xlsx(pd.DataFrame({"IP": [3.0]}), tmp_path / "absent" / "t.xlsx")
