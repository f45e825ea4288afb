"""Marks each answer with what its data lacks, so that no route can forget to.

A route gets the pools' state only as a parameter, which notes here the snapshot that it was given.
"""

import json
from collections.abc import Iterable, Iterator
from dataclasses import asdict

from fastapi import Request, Response

from condorscope.analysis.pool.caveats import caveats_of
from condorscope.analysis.pool.health import SourceStatus
from condorscope.collect.freshness import clock
from condorscope.collect.snapshot import Snapshot
from condorscope.model.caveats import CAVEATS_HEADER, Caveat


def note_snapshot(request: Request, snapshot: Snapshot, with_history: bool = False) -> None:
    """Records what a request is answered from."""
    request.state.snapshot = snapshot
    request.state.reads_history = with_history or getattr(request.state, "reads_history", False)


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
    if snapshot is None:
        return []
    if (pool := request.query_params.get("pool")) in [each.name for each in snapshot.pools]:
        snapshot = snapshot.of_pool(pool)
    interval = request.app.state.services.settings.interval
    shown = {source for result in results for source in _named_by(result)}
    return caveats_of(snapshot, clock(), interval, request.state.reads_history, shown)


def add_caveats_header(request: Request, response: Response) -> None:
    """Gives JSON and downloads their caveats, where there are any."""
    if request.url.path.startswith("/api/") and (caveats := caveats_for(request)):
        response.headers[CAVEATS_HEADER] = json.dumps(list(map(asdict, caveats)))
