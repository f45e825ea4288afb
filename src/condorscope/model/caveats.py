"""What a reader must know about an answer's data: what it lacks, and what in it is old."""

from dataclasses import dataclass

# The header in which a server sends an answer's caveats, as a JSON list.
CAVEATS_HEADER = "Condorscope-Caveats"


@dataclass(frozen=True)
class Caveat:
    """One way in which some sources' data is missing or old."""

    # missing, starting (not read yet), old, or silent (startds that have stopped reporting).
    state: str
    # What the sources are read for, as in a source's status; or job_usage, store, range, gaps
    # or past.
    kind: str
    # The first few of the `count` sources.
    names: list[str]
    count: int
    # Of the oldest. Null where there is nothing to show.
    age_seconds: int | None
    text: str
