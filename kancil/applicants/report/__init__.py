"""One self-contained HTML page about a recommendation."""

from kancil.applicants.report.page import render

__all__ = ["render"]
