"""What the Explore page needs worked out."""

from urllib.parse import urlencode

from condorscope.analysis.stats.question import MOST_KEYS, StatsQuestion
from condorscope.analysis.stats.result import MeasureName, Stats, StatsRow
from condorscope.analysis.terms import listed_terms

__all__ = [
    *("PERIODS", "READY_QUESTIONS", "active_filters", "drawing", "figure_text", "key_cells"),
    *("key_headings", "partly_known"),
]
DATES = {"finished_at": "Finished", "submitted_at": "Submitted", "started_at": "Started"}
MOST_TABLE_ROWS = 500


def key_inputs(question: StatsQuestion) -> list[str]:
    """Returns what stands in each of the form's fields for a key."""
    keys = listed_terms(question.by)
    return [*keys, *[""] * (MOST_KEYS - len(keys))]


def drawn_measure(stats: Stats, name: str | None) -> MeasureName:
    return next((measure for measure in stats.measures if measure.name == name), stats.measures[0])


def largest(stats: Stats, measure: MeasureName) -> float:
    return max((row.figures[measure.name].value or 0 for row in stats.rows), default=0)


def members_address(stats: Stats, row: StatsRow) -> str | None:
    """Returns the list of a group's jobs or machines, if there is one."""
    if row.search is None:
        return None
    return f"/{stats.of}?{urlencode(row.search, doseq=True)}"
