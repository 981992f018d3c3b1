"""Figures that need no pyplot, and so no window. This is slow to import."""

import io

import matplotlib.figure


class Figure(matplotlib.figure.Figure):
    def _repr_png_(self) -> bytes:
        """A notebook shows matplotlib's own figures only once pyplot has drawn one."""
        self.savefig(file := io.BytesIO(), format="png")
        return file.getvalue()
