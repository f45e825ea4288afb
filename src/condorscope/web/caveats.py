"""Marks each answer with what its data lacks, so that no route can forget to.

A route gets the pools' state only as a parameter, which notes here the snapshot that it was given.
"""

import json
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import asdict

from fastapi import Request, Response

from condorscope.analysis.pool.caveats import caveats_of
from condorscope.analysis.pool.completeness import history_completeness
from condorscope.analysis.pool.health import SourceStatus
from condorscope.auth import policy
from condorscope.collect.freshness import clock
from condorscope.collect.snapshot import Snapshot
from condorscope.model.caveats import CAVEATS_HEADER, Caveat
from condorscope.model.errors import UserError
from condorscope.model.units.formatting import plural
from condorscope.model.units.times import parse_range


def note_snapshot(request: Request, snapshot: Snapshot, with_history: bool = False) -> None:
    """Records what a request is answered from."""
    request.state.snapshot = snapshot
    request.state.reads_history = with_history or getattr(request.state, "reads_history", False)


def note_past(request: Request, shortfalls: Iterable[str] = ()) -> None:
    """Records that a request is about the past, on which the sources' state now has no bearing."""
    request.state.past_caveats = [Caveat("missing", "past", [], 0, None, s) for s in shortfalls]


def _named_by(result: object) -> Iterator[tuple[str, str]]:
    """The sources that a result names itself, and that its page shows beside the figures."""
    history = getattr(result, "history", None)
    if getattr(history, "store_failure", None):
        yield "store", "store"
    for holder, name in ((result, "missing"), (result, "sources"), (history, "behind")):
        sources = getattr(holder, name, None)
        for source in sources if isinstance(sources, list) else ():
            if isinstance(source, SourceStatus):
                yield source.kind, source.name


def caveats_for(request: Request, results: Iterable[object] = ()) -> list[Caveat]:
    """The caveats of a request's answer, less those that the `results` on its page give."""
    snapshot: Snapshot | None = getattr(request.state, "snapshot", None)
    if snapshot is None or hasattr(request.state, "past_caveats"):
        return []
    if (pool := request.query_params.get("pool")) in [each.name for each in snapshot.pools]:
        snapshot = snapshot.of_pool(pool)
    interval = request.app.state.services.settings.interval
    shown = {source for result in results for source in _named_by(result)}
    found = caveats_of(snapshot, clock(), interval, request.state.reads_history, shown)
    # A machine's name is a detail.
    return [c for c in found if c.state != "silent" or policy.sees_details(request.state.viewer)]


def _of_range(request: Request) -> Iterator[Caveat]:
    """What the stored history lacks in the range asked for. A download has no field to say so."""
    query = request.query_params
    start, end = parse_range(query.get("since"), query.get("until"), time.time())
    history = history_completeness(request.state.snapshot, request.state.viewer, start, end)
    if words := history.start_in_words:
        yield Caveat("missing", "range", [], 0, None, words)
    if history.gap_count:
        text = (
            f"The history has {plural(history.gap_count, 'gap')}, so this may lack finished jobs."
        )
        yield Caveat("missing", "gaps", [], history.gap_count, None, text)


def add_caveats_header(request: Request, response: Response) -> None:
    """Gives JSON and downloads their caveats, where there are any."""
    if not request.url.path.startswith("/api/"):
        return
    caveats = [*caveats_for(request), *getattr(request.state, "past_caveats", ())]
    if "Content-Disposition" in response.headers and getattr(request.state, "reads_history", False):
        # The route has accepted the range, but may have read it by rules of its own.
        with suppress(UserError):
            caveats += _of_range(request)
    if caveats:
        response.headers[CAVEATS_HEADER] = json.dumps(list(map(asdict, caveats)))
