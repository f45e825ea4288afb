"""Waits for a job, a cluster or a DAG, through restarts of its schedd or of the server."""

import logging
import math
import os
import re
import time
from contextlib import suppress
from functools import partial

from cachetools import TTLCache, cached

from condorscope.analysis.status.answer import Batch, BatchList
from condorscope.analysis.status.waiting import (
    Until,
    WaitResult,
    progress_in_words,
    releases_itself,
    result_of,
)
from condorscope.collect.direct import open_direct_pool
from condorscope.collect.freshness import clock
from condorscope.connection.batches import BatchQuestion, BatchSource, open_batches
from condorscope.connection.target import Target
from condorscope.connection.why import parse_job_id
from condorscope.model.errors import NotFound, RateLimited, Unavailable, UsageError, UserError
from condorscope.model.units.formatting import span

# A job is in neither the queue nor the history for so many readings as it moves between them.
_READINGS_IN_TRANSIT = 12
# A mistyped id cannot be told from one on a schedd that is down, so that wait has an end.
_LONGEST_SEARCH = 900
_RETRY_SECONDS, _SHORTEST_DEADLINE = 3, 5

log = logging.getLogger(__name__)


class _Waiter:
    """Keeps the time of one wait, and says each thing that holds it up once."""

    def __init__(self, timeout: float | None) -> None:
        self.timeout, self.started, self._said = timeout, clock(), ""

    @property
    def left(self) -> float:
        return math.inf if self.timeout is None else self.started + self.timeout - clock()

    def sleep(self, seconds: float) -> bool:
        """Sleeps, and returns False at once if the time is up."""
        if self.left <= 0:
            return False
        time.sleep(max(0, min(seconds, self.left)))
        return True

    def say(self, lapse: str) -> None:
        if lapse and lapse != self._said:
            log.warning("%s Still waiting.", lapse)
        self._said = lapse

    def timed_out(self, standing: str, batch: Batch | None = None) -> WaitResult:
        return WaitResult("timeout", f"Gave up after {span(self.timeout or 0)}. {standing}", batch)


def _is_passing(source: BatchSource, schedd: str, job_id: str) -> bool:
    try:
        return releases_itself(source.ad_of(job_id, schedd))
    except (Unavailable, NotFound):
        # The next reading tells.
        return True


def _follow(source: BatchSource, until: Until, waiter: _Waiter) -> WaitResult:
    is_passing: TTLCache[tuple[str, str], bool] = TTLCache(100, 10)
    ask = cached(is_passing)(partial(_is_passing, source))

    def judge(at_once: bool) -> tuple[BatchList, WaitResult | None]:
        try:
            found = source.read(explains=False, at_once=at_once)
        except (Unavailable, RateLimited, NotFound) as error:
            return BatchList([], None, None, None, notes=[str(error)]), None
        if not found.batches:
            return found, None
        return found, result_of(found.batches, until, partial(ask, found.batches[0].schedd))

    # An unknown id is an error now. Later it is a job on its way from the queue to the history.
    found, unseen = source.read(explains=False), 0
    while True:
        found, result = judge(at_once=False)
        if result:
            # A log can be mistaken, so the schedd has the last word. It may be down just now.
            confirmed, answer = judge(at_once=True)
            found, result = (confirmed, answer) if confirmed.batches else (found, result)
        is_unseen = found.batches[0].state == "unknown" if found.batches else bool(found.as_of)
        unseen = unseen + 1 if is_unseen and not found.unread_schedds else 0
        if result and not 0 < unseen < _READINGS_IN_TRANSIT:
            return result
        if unseen >= _READINGS_IN_TRANSIT:
            return WaitResult("failed", "It has left the queue with no record of how it ended.")
        waiter.say("" if found.batches else " ".join(found.notes))
        if not waiter.sleep(source.pause):
            break
    if found.batches:
        with suppress(UserError):
            found = explained if (explained := source.read()).batches else found
        lacking = *found.notes, *(caveat.text for caveat in source.caveats)
        standing = " ".join([progress_in_words(found.batches[0]), *lacking])
        return waiter.timed_out(standing, found.batches[0])
    return waiter.timed_out(" ".join(found.notes))


def _wait_for_id(
    target: Target, question: BatchQuestion, until: Until, waiter: _Waiter
) -> WaitResult:
    while True:
        deadline = None if waiter.timeout is None else max(waiter.left, _SHORTEST_DEADLINE)
        try:
            with open_batches(target, question, True, deadline) as source:
                return _follow(source, until, waiter)
        except Unavailable as error:
            if clock() - waiter.started > _LONGEST_SEARCH:
                raise
            waiter.say(str(error))
            if not waiter.sleep(_RETRY_SECONDS):
                return waiter.timed_out(str(error))


def _wait_for_file(target: Target, named: str, until: Until, waiter: _Waiter) -> WaitResult:
    from condorscope.analysis.status.dag_waiting import DagFileWait
    from condorscope.connection.workflows import dag_path

    def is_passing(job_id: str) -> bool:
        with suppress(UserError), open_direct_pool(target.given, _SHORTEST_DEADLINE) as pool:
            return releases_itself(pool.find(job_id, None).ad)
        return False

    dag = DagFileWait(dag_path(named), until, cached(TTLCache(100, 30))(is_passing))
    while True:
        started = clock()
        if result := dag.result():
            return result
        if not waiter.sleep(max(1, 10 * (clock() - started))):
            return waiter.timed_out(dag.progress)


def wait_for(
    target: Target, named: str, schedd: str | None, until: Until, timeout: float | None
) -> WaitResult:
    """Waits for a job, a cluster, a DAGMan job's DAG, or the DAG in a file."""
    if timeout is not None and not 0 <= timeout < math.inf:
        raise UsageError("The timeout must be a number of seconds, 0 or more.")
    waiter = _Waiter(timeout)
    if os.path.isfile(named) or not re.fullmatch(r"([^#]+#)?[0-9.#\s]+", named):
        return _wait_for_file(target, named, until, waiter)
    key, own_schedd = parse_job_id(named)
    question = BatchQuestion(job_id=key, alone=True, schedd=schedd or own_schedd)
    return _wait_for_id(target, question, until, waiter)
