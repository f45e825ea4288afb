"""What the Explore page needs worked out."""

from urllib.parse import urlencode

from condorscope.analysis.questions.slow_machines import FALSE_ALARM_CHANCE, LEAST_RATIO
from condorscope.analysis.questions.transfers import ANY_FAILED
from condorscope.analysis.stats.bins import PERIODS
from condorscope.analysis.stats.question import MOST_KEYS
from condorscope.analysis.stats.result import MeasureName, Stats, StatsRow
from condorscope.outputs.stats_columns import figure_text, key_cells, key_headings, partly_known
from condorscope.web.routes.explore.chart import drawing
from condorscope.web.routes.explore.questions import READY_QUESTIONS
from condorscope.web.routes.jobs.view import active_filters

# The templates use these as they are.
__all__ = [
    "ANY_FAILED",
    "FALSE_ALARM_CHANCE",
    "LEAST_RATIO",
    "READY_QUESTIONS",
    "active_filters",
    "drawing",
    "figure_text",
    "key_cells",
    "key_headings",
    "partly_known",
]
DATES = {"finished_at": "Finished", "submitted_at": "Submitted", "started_at": "Started"}
PERIOD_OPTIONS = {"": "no period", **{period: period for period in PERIODS}}
MOST_TABLE_ROWS, MOST_ANSWER_ROWS = 500, 50
# By verdict, why more room would not help a job.
OTHER_WAITS = {
    "will_start": "They fit in what is free now, or can preempt.",
    "busy": "They fit only on machines that are down.",
    "limit": "A quota, a limit or a deferral holds them back.",
    "no_match": "They match no machine, even an empty one.",
    "refused": "The machines that they match refuse them.",
    "held": "They are held.",
    "unknown": "Why they wait is unknown.",
}


def key_inputs(typed: list[str]) -> list[str]:
    """Returns what stands in each of the form's fields for a key."""
    return [*typed, *[""] * (MOST_KEYS - len(typed))]


def drawn_measure(stats: Stats, name: str | None) -> MeasureName:
    return next((measure for measure in stats.measures if measure.name == name), stats.measures[0])


def largest(stats: Stats, measure: MeasureName) -> float:
    return max((row.figures[measure.name].value or 0 for row in stats.rows), default=0)


def members_address(stats: Stats, row: StatsRow) -> str | None:
    """Returns the list of a group's jobs or machines, if there is one."""
    if row.search is None:
        return None
    return f"/{stats.of}?{urlencode(row.search, doseq=True)}"
