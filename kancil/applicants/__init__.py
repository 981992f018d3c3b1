"""An office's table of applicants: reading it, recommending, and the report."""

from typing import TYPE_CHECKING

from kancil.lazy import importer

if TYPE_CHECKING:
    from kancil.applicants.recommendation import Recommendation
    from kancil.applicants.recommending import recommend

__all__ = ["Recommendation", "recommend"]

_HOMES = {"Recommendation": "recommendation", "recommend": "recommending"}

__getattr__ = importer(__name__, _HOMES)
