"""What the macros in `templates/` need worked out. Every template has this module as `common`."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import TypeVar

from starlette.datastructures import QueryParams

from condorscope.analysis.gpus.cards import Gpu
from condorscope.analysis.pool.completeness import HistoryCompleteness
from condorscope.analysis.pool.health import SourceStatus
from condorscope.model.caveats import Caveat
from condorscope.model.jobs.job import Job
from condorscope.model.units.formatting import label
from condorscope.outputs.job_columns import JobColumn
from condorscope.web import links

T = TypeVar("T")

# The class in style.css that colours each state. Any other state is grey.
_TONES = {
    "presence": {
        "online": "fresh",
        "missing": "down",
        "absent": "down",
        "unwell": "down",
        **dict.fromkeys(("maintenance", "draining", "drained", "partly_draining"), "stale"),
    },
    "run": {
        "done": "fresh",
        "running": "going",
        "failed": "down",
        "stuck": "down",
        "halted": "stale",
        "held": "stale",
    },
    "verdict": {
        "no_match": "down",
        "refused": "down",
        "held": "stale",
        "limit": "stale",
        "will_start": "fresh",
    },
    "blame": {"infrastructure": "down", "user": "stale"},
}
_GPU_WARNINGS = {
    "missing": ("down", "missing"),
    "faulty": ("down", "faulty"),
    "stale": ("stale", "stale"),
    "outside": ("stale", "in use outside HTCondor"),
    "assigned_idle": ("stale", "assigned but idle"),
    "no_share": ("", "free memory, no share left"),
}


def tone(kind: str, state: str) -> str:
    """Returns the CSS class that colours a machine's presence, a run, a verdict or a blame."""
    return _TONES[kind].get(state, "")


def words(code: str) -> str:
    """Writes a code such as `no_match` as lower-case words."""
    return label(code).lower()


def first_few(items: Collection[T], most: int | None) -> tuple[list[T], int]:
    """Returns the first `most` items, or all for None, and the number that were left out."""
    shown = list(islice(items, most))
    return shown, len(items) - len(shown)


def ratio(part: float | None, whole: float | None) -> float | None:
    """Divides, and returns None where a figure is unknown or the whole is zero."""
    return part / whole if part is not None and whole else None


def bar_segments(
    parts: Iterable[tuple[str, float | None]], whole: float | None
) -> Iterator[tuple[str, float, float]]:
    """Yields the class, left edge and width of each part of a bar, in percent of the whole."""
    left: float = 0
    for kind, amount in parts:
        if whole and amount:
            width = min(100 * amount / whole, 100 - left)
            yield kind, round(left, 2), round(width, 2)
            left += width


def source_name(source: SourceStatus) -> str:
    kind = {"slots": "Pool", "collector": "Collector", "extra": "Source"}.get(source.kind, "Schedd")
    return f"{kind} {source.name}"


def missing_tone(missing: Iterable[SourceStatus]) -> str:
    """Sources that have only not answered yet get a calm notice, and any other a red one."""
    return "waiting" if all(source.cause == "starting" for source in missing) else "down"


def caveats_tone(caveats: Iterable[Caveat]) -> str:
    """The colour of the gravest caveat. Data that is only old or still being read is calm."""
    states = {caveat.state for caveat in caveats}
    return "down" if "missing" in states else "stale" if "silent" in states else "waiting"


def gap_remedies(history: HistoryCompleteness) -> list[str]:
    return list(dict.fromkeys(gap.remedy for gap in history.gaps or ()))


def shown_outcomes(outcomes: dict[str, int]) -> dict[str, int]:
    """Leaves out the outcome `unknown` where no job has it."""
    return {outcome: jobs for outcome, jobs in outcomes.items() if jobs or outcome != "unknown"}


def other_parameters(query: QueryParams, names: Collection[str]) -> list[tuple[str, str]]:
    """Returns the page's parameters that have a value and are not among `names`."""
    return [(name, value) for name, value in query.multi_items() if value and name not in names]


def is_filtered(query: QueryParams) -> bool:
    return any(value for name, value in query.items() if name != "time_zone")


def is_chosen_age(query: QueryParams, age: str, usual: str | None) -> bool:
    """Tells whether the page shows the last `age`. With no range given, it shows `usual`."""
    return (query.get("since") or usual) == age and not query.get("until")


def sorting(name: str, sort: str | None, is_number: bool) -> tuple[str | None, str]:
    """Returns a column's present direction, if any, and the order that its header leads to."""
    if sort == name:
        return "ascending", f"-{name}"
    if sort == f"-{name}":
        return "descending", name
    return None, f"-{name}" if is_number or name.endswith("_at") else name


@dataclass(frozen=True)
class Paging:
    """A page's place in a longer list. Rows count from 1, and offsets from 0."""

    first_row: int
    last_row: int
    # None is the start of the list.
    previous_offset: int | None
    # None where no later page can be shown.
    next_offset: int | None


def paging(offset: int, shown: int, found: int, size: int, deepest: int | None) -> Paging | None:
    """Returns None where one page holds the whole list. `deepest` is the largest offset allowed."""
    if not offset and found <= shown:
        return None
    has_next = offset + shown < found and (not deepest or offset + size <= deepest)
    previous = max(offset - size, 0) or None
    return Paging(offset + 1, offset + shown, previous, offset + size if has_next else None)


def cell_address(job: Job, column: str) -> str | None:
    """Returns the page that a cell of a table of jobs leads to, if there is one."""
    if not (value := getattr(job, column)):
        return None
    if column in ("workflow", "workflow_id") and job.schedd and job.workflow_id:
        return links.workflow(job.workflow_id, job.schedd)
    return links.named(column, value) if column in ("owner", "machine", "project", "site") else None


def local_time_columns(
    columns: Iterable[JobColumn], jobs: Sequence[Job]
) -> dict[str, tuple[str, list[str]]]:
    """Returns, for each column of times, its heading with the reader's zone, and its cells."""
    return {column.name: column.in_local_time(jobs) for column in columns if column.is_time}


def gpu_warning(code: str) -> tuple[str, str]:
    """Returns the CSS class and the words of a warning about a card."""
    return _GPU_WARNINGS[code]


def gpu_short_id(gpu: Gpu) -> str:
    return gpu.ids[0][:16] if len(gpu.ids) == 1 else (gpu.uuid or "")[:12]


def gpu_reading_tone(gpu: Gpu) -> str:
    """Colours a reading that is not fresh. It is grey where none was set up."""
    if gpu.reading in ("no_target", "no_source", "no_file", "ambiguous"):
        return ""
    return "stale" if gpu.call_outs else "down"
