"""Sends counts of jobs and slots to Carbon, in its plaintext protocol."""

import hashlib
import math
import re
import socket
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator

from cachetools import TTLCache

from condorscope.analysis.pool.capacity import SLOT_STATES
from condorscope.analysis.pool.queues import JobTally, tally_jobs
from condorscope.collect.freshness import clock
from condorscope.collect.snapshot import Snapshot
from condorscope.model.address import parse_address
from condorscope.model.causes import Cause
from condorscope.model.errors import SourceError
from condorscope.model.tables import group_sums, rows_of
from condorscope.outputs.feeds.feed import Feed, FeedInputs
from condorscope.settings.sections.graphite_feed import GraphiteFeedSettings

_PORT, _SECONDS = 2003, 30
# For so long, an owner with no job left is sent as 0.
_OWNER_SECONDS = 3600
_PLAIN = re.compile(r"[A-Za-z0-9-]+([._][A-Za-z0-9-]+)*")
_LONGEST_PART = 100
Point = tuple[str, int]


def path_part(name: str) -> str:
    """Turns a name into one safe part of a path. Two names never get the same part."""
    if _PLAIN.fullmatch(name) and len(name) <= _LONGEST_PART:
        return name.replace("_", "__").replace(".", "_")
    digest = hashlib.sha256(name.encode(errors="replace")).hexdigest()[:8]
    return f"{re.sub(r'[^A-Za-z0-9-]+', '_', name)[:_LONGEST_PART]}___{digest}"


def _jobs(path: str, jobs: JobTally) -> Iterator[Point]:
    return ((f"{path}{status}", count) for status, count in jobs.by_status.items())


def _totals(path: str, snapshot: Snapshot, now: float) -> Iterator[Point]:
    """Yields the totals of jobs and of slots, each only if all that it sums is known."""
    if snapshot.queues_are_whole(now):
        yield from _jobs(path, _tally(snapshot, now)[0])
    readings = [reading for pool in snapshot.pools if (reading := pool.fresh_slots(now))]
    if len(readings) == len(snapshot.pools):
        states = Counter(dict.fromkeys(SLOT_STATES, 0))
        for reading in readings:
            rows = rows_of(group_sums(reading.value.slots, ["state"]))
            states.update({row["state"]: row["count"] for row in rows})
        yield from ((f"{path}slots.{path_part(state)}", n) for state, n in states.items())


def _tally(snapshot: Snapshot, now: float) -> tuple[JobTally, dict[str, JobTally]]:
    return tally_jobs(
        [counts for schedd in snapshot.schedds if (counts := schedd.counts.fresh(now))]
    )


def points(snapshot: Snapshot, now: float, earlier_owners: Iterable[str] = ()) -> Iterator[Point]:
    """Yields every path with its count. Those of `earlier_owners` who have no job get 0."""
    yield from _totals("", snapshot, now)
    for pool in snapshot.pools:
        yield from _totals(f"pools.{path_part(pool.name)}.", snapshot.of_pool(pool.name), now)
    for name in dict.fromkeys(schedd.name for schedd in snapshot.schedds):
        # Two pools can each have a schedd of one name.
        queues = [schedd.counts.fresh(now) for schedd in snapshot.schedds if schedd.name == name]
        if all(queues):
            yield from _jobs(f"schedds.{path_part(name)}.", tally_jobs([*filter(None, queues)])[0])
    if snapshot.queues_are_whole(now):
        owners = dict.fromkeys(earlier_owners, JobTally()) | _tally(snapshot, now)[1]
        for owner, jobs in owners.items():
            yield from _jobs(f"owners.{path_part(owner)}.", jobs)


def feeds(inputs: FeedInputs) -> Iterator[Feed]:
    yield GraphiteFeed(inputs.settings.graphite_feed, inputs.snapshot)


class GraphiteFeed(Feed):
    """Sends the present counts to Carbon once in each interval."""

    def __init__(self, settings: GraphiteFeedSettings, snapshot: Callable[[], Snapshot]) -> None:
        super().__init__("graphite", settings.interval)
        self._settings, self._snapshot = settings, snapshot
        self._owners: TTLCache[str, None] = TTLCache(math.inf, _OWNER_SECONDS)

    def _deliver(self) -> float | None:
        snapshot, now, date = self._snapshot(), clock(), int(time.time())
        self._owners.update(dict.fromkeys(_tally(snapshot, now)[1]))
        prefix, written = self._settings.prefix, self._settings.address or ""
        lines = (f"{prefix}.{path} {n} {date}\n" for path, n in points(snapshot, now, self._owners))
        address = parse_address(written, _PORT)
        assert address is not None
        try:
            with socket.create_connection((address.host, address.port), _SECONDS) as carbon:
                carbon.sendall("".join(lines).encode())
        except (OSError, UnicodeError) as error:
            raise SourceError(Cause.NO_CONNECTION, f"{written}: {error}") from None
        return None if snapshot.ready else 1
