"""An office's spreadsheet, read as it was saved and turned into features and outcomes."""

from kancil.applicants.reading.history import History, prepare
from kancil.tables.formats import read_table
from kancil.tables.table import Table, tidy_column

__all__ = ["History", "Table", "prepare", "read_table", "tidy_column"]
