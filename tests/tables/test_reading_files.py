"""Files and their layouts. Every table here is synthetic."""

import csv
import datetime
import zipfile

import pandas as pd
import pytest
import xlsxwriter
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from kancil.applicants.reading import Table, prepare, read_table
from kancil.tables import limits
from kancil.tables.bands import read_band

HEADER = "NIM,IP,SKS,Beasiswa\n"
ROWS = "0071,3.5,20,Ya\n0072,2.75,18,Tidak\n0073,3.1,24,Ya\n"
CLEAN = HEADER + ROWS
shared_folder = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


@pytest.fixture
def read(tmp_path):
    def write_and_read(content, name="t.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(tmp_path / name)

    return write_and_read


def write_workbook(path, **sheets):
    with xlsxwriter.Workbook(path, {"default_date_format": "yyyy-mm-dd"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for at, row in enumerate(rows):
                sheet.write_row(at, 0, row)
            if name == "Hidden":
                book.add_worksheet("Blank").activate()
                sheet.hide()
    return path


FORMS = {
    "clean": CLEAN,
    "semicolons": "\ufeff" + CLEAN.replace(",", ";").replace(".", ",").replace("\n", "\r\n"),
    "tabs": CLEAN.replace(",", "\t"),
    "separator hint": "sep=|\n" + CLEAN.replace(",", "|"),
    "quoted commas": CLEAN.replace("3.5", '"3,5"'),
    "title": "Seleksi Beasiswa,,,\nTahun:,2025,,\n,,,\n" + CLEAN,
    "title with commas": "Seleksi, 2025\nTahap 1, Reguler\n" + CLEAN.replace(",", ";"),
    "empty columns": "".join(f",{line.replace(',', ',,', 1)},\n" for line in CLEAN.split()),
    "empty rows": CLEAN.replace("\n", "\n,,,\n\n"),
    "merged header": "NIM,Akademik,,Beasiswa\n,IP,SKS,\n" + ROWS,
    "grouped header": "Data,Akademik,,Hasil\n" + CLEAN,
    "numbered columns": HEADER + "(1),(2),(3),(4)\n" + ROWS,
    "repeated header": CLEAN.replace("0073", HEADER + "0073"),
    "totals": CLEAN.replace("0073", "Subtotal,,38,\n0073") + "Jumlah,,62,2\nRata-rata,3.1,20,\n",
    "signature": CLEAN + ',,,\n,,"Bogor, 3 Mei 2025",\n,,Ketua Panitia,\n\n,,NIP. 000,\n',
    "closing note": CLEAN + "Catatan: data sementara\n",
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_clean_result(read, form):
    table = read(FORMS[form])
    history = prepare(table, "beasiswa")
    assert table.cells[table.find("nim")].tolist() == ["0071", "0072", "0073"]
    assert history.features.to_numpy().tolist() == [[3.5, 20], [2.75, 18], [3.1, 24]]
    assert history.outcomes.tolist() == [True, False, True]
    assert history.features_of(read(CLEAN)).to_numpy().tolist()[1] == [2.75, 18]


def test_skipped_rows_are_counted_aloud(read):
    assert read("Judul\n" + CLEAN + "Total,,62,\n\nMengetahui\n").notes == [
        "Skipped 1 title row (line 1).",
        "Skipped 1 empty row (line 7).",
        "Skipped 1 footer row (line 8).",
        "Skipped 1 totals row (line 6).",
    ]


def test_an_applicant_with_blank_cells_is_no_footer_and_no_header(read):
    assert read(CLEAN + "\n0074,,,\n").cells.index.tolist() == [2, 3, 4, 6]
    assert read(CLEAN + "\nA11.74,,,\n").cells.index.tolist() == [2, 3, 4, 6]
    assert read(",Kerja,Hasil\na,Guru,\nb,Tani,Ya\nc,Guru,Ya\n").cells.index.tolist() == [2, 3, 4]


def test_the_index_is_the_line_even_after_quoted_line_breaks(read):
    cells = read('A; b \n"x\r\ny"; 007 \n\nz;\n').cells
    assert cells.to_dict("index") == {2: {"A": "x\r\ny", " b ": " 007 "}, 5: {"A": "z", " b ": ""}}


@shared_folder
@example(pairs=[("\n\t", "\n\t")], separator=",")
@given(
    st.lists(st.tuples(*[st.text('ab01 ,;"\n\té', max_size=6)] * 2), min_size=1, max_size=6),
    st.sampled_from(",;\t"),
)
def test_cells_come_back_unchanged(tmp_path, pairs, separator):
    rows = [[f"00{at}", *pair] for at, pair in enumerate(pairs)]
    with (tmp_path / "t.csv").open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, delimiter=separator, quoting=csv.QUOTE_ALL)
        writer.writerows([["NIM", "X", "Y"], *rows])
    table = read_table(tmp_path / "t.csv")
    assert (table.cells.to_numpy().tolist(), table.separator) == (rows, separator)


@shared_folder
@given(st.text('aY1.,;"\n -', max_size=60))
def test_any_text_is_read_or_refused_by_name(read, text):
    try:
        table = read(text)
        prepare(table, table.cells.columns[-1], positive="Y")
    except ValueError as error:
        assert "t.csv" in str(error)


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("", "t.csv", "is empty"),
        (HEADER, "t.csv", "header on line 1, but no rows"),
        (ROWS, "t.csv", "line 1: expected a header"),
        (CLEAN.replace("2.75", "2,75"), "t.csv", "line 3: the row has 5 cells"),
        (CLEAN.replace("2.75", '"2.75'), "t.csv", "line 3: a cell's quotation marks"),
        (bytes(range(256)), "t.csv", "CSV UTF-8"),
        (CLEAN, "t.xlsx", "not an XLSX file"),
        (CLEAN, "t.xls", "Save As"),
    ],
)
def test_bad_files_are_refused_with_the_cause(read, content, name, message):
    with pytest.raises(ValueError, match=message):
        read(content, name)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("word", ["Jum\u2019at", "Café", "½ juta"])
def test_what_excel_saves_is_read(read, encoding, word):
    text = CLEAN.replace("Tidak", word).replace(",", "\t")
    assert read(text.encode(encoding), "t.txt").cells.at[3, "Beasiswa"] == word


def test_cells_merged_downwards_fill_their_rows(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row("A1", ["Prodi", "IP"])
        sheet.write_column("B2", [3.0, 3.1, 3.2, 3.3])
        sheet.merge_range("A2:A4", "Hukum")
    assert read_table(tmp_path / "t.xlsx").cells.Prodi.tolist() == ["Hukum"] * 3 + [""]


def test_an_open_document_sheet_is_read(tmp_path):
    def row(*texts):
        cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
        return f"<table:table-row>{''.join(map(cell.format, texts))}</table:table-row>"

    with zipfile.ZipFile(tmp_path / "t.ods", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest:manifest></manifest:manifest>")
        sheet = f'<table:table table:name="A">{row("NIM", "IP")}{row("07", "3,5")}</table:table>'
        book.writestr("content.xml", f"<office:spreadsheet>{sheet}</office:spreadsheet>")
    assert read_table(tmp_path / "t.ods").cells.to_numpy().tolist() == [["07", "3,5"]]


@pytest.mark.parametrize(
    ("text", "inside", "outside"),
    [
        ("< 2 juta", 1_999_999, 2e6),
        ("2 - 4 juta", 2e6, 4_000_001),
        ("500 - 1 jt", 5e5, 499_999),
        ("Rp500.000 s/d Rp1.000.000", 1e6, 1000),
        ("Lebih dari Rp 4.000.000", 4_000_001, 4e6),
        (">= 3,5", 3.5, 3.49),
        ("5 juta ke atas", 5e6, 4e6),
    ],
)
def test_bands(text, inside, outside):
    low, high = read_band(text)
    assert low <= inside <= high and not low <= outside <= high


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(ValueError, match=r"Cannot read .*absent\.csv"):
        read_table(tmp_path / "absent.csv")


def test_headers_are_found_in_any_case_and_repeats_are_never_guessed(read):
    table = read("Uang  Saku ,IP,IP\n1,2,3\n")
    assert table.find("uang_saku") == "Uang  Saku "
    assert table.cells[table.find("ip (column c)")].tolist() == ["3"]
    with pytest.raises(ValueError, match=r"could be 'IP \(column B\)' or 'IP \(column C\)'"):
        table.find("ip")
    with pytest.raises(ValueError, match="Did you mean 'Uang"):
        table.find("uang sakku")


def test_a_workbook_keeps_types_and_rows_and_says_which_sheet_was_read(tmp_path):
    day = datetime.date(2025, 5, 3)
    rows = [[], ["NIM", "IP", "Hari", "Hasil"], ["007", 3.125, day, 1], ["008", 2.875, None, 0]]
    path = write_workbook(tmp_path / "t.xlsx", Cover=[["Judul"]], Hidden=rows[:3], Data=rows)
    table = read_table(path)
    assert table.cells.loc[3].tolist() == ["007", "3.125", "2025-05-03", "1"]
    assert table.native.loc[3].tolist() == ["007", 3.125, day, 1]
    assert "Read the sheet 'Data' and skipped 'Cover'" in table.notes[0]
    assert prepare(table, "hasil").features.to_dict("list") == {"IP": [3.125, 2.875]}


def test_a_frame_keeps_its_numbers():
    frame = pd.DataFrame({"IP": [3.125, None, 2.875], "ok": [True, False, False]})
    table = Table.from_frame(frame, "frame")
    assert table.cells["IP"].to_dict() == {2: "3.125", 3: "", 4: "2.875"}
    assert prepare(table, "ok", positive=True).features["IP"][4] == 2.875


def test_too_many_lines_are_refused(read):
    assert limits.MAX_LINES > 1_000_000
    with pytest.raises(ValueError, match="limit is 2,000,000 lines"):
        read("a,b\n" * 2_000_001)


def test_a_workbook_that_would_fill_memory_is_refused(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "far.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "IP")
        sheet.write("XFD1000000", 1)
    with pytest.raises(ValueError, match="cells, counting empty ones"):
        read_table(tmp_path / "far.xlsx")
    with zipfile.ZipFile(tmp_path / "packed.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", b" " * 30_000_000)
    with pytest.raises(ValueError, match="once unpacked"):
        read_table(tmp_path / "packed.xlsx")


def test_the_uci_file_reads(data_folder):
    table = read_table(data_folder / "uci_dropout.csv")
    history = prepare(table, "target", positive="graduate", categorical="course")
    assert (len(history.outcomes), history.outcomes.sum()) == (4424, 2209)
    assert history.unused == {"Gender": "gender"}
    assert history.features.at[2, "Course"] == "171"


@pytest.mark.parametrize("form", ["semicolons", "title-row", "as-typed", "sorted-by-label"])
def test_office_tables_agree_with_pandas_on_the_clean_one(data_folder, form):
    clean = pd.read_csv(data_folder / "tables/history.csv")
    expected = zip(clean.IP, clean.SKS, clean.Penghasilan, clean.Beasiswa == "Ya", strict=True)
    history = prepare(read_table(data_folder / f"tables/history-{form}.csv"), "Beasiswa")
    found = history.features.assign(outcome=history.outcomes).itertuples(index=False)
    assert sorted(found) == sorted(expected)
