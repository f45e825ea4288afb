"""Asks each pool's collector once, and no other daemon."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, TypeVar

from condorscope.collect.freshness import Reading, Source
from condorscope.collect.plan import plan_live
from condorscope.collect.polling import SourcePoller
from condorscope.collect.pool.expected_machines import MachineRoster
from condorscope.collect.pool.match_reads import read_update_interval
from condorscope.collect.pool.reads import read_pool
from condorscope.collect.snapshot import Mode, PoolState, Snapshot
from condorscope.collect.workers import worker_pool
from condorscope.model.errors import SourceError, Unavailable, UserError
from condorscope.model.units.times import DAY
from condorscope.settings.schema import Settings
from condorscope.settings.sections.pools import PoolSettings

T = TypeVar("T")


@contextmanager
def live_poller(settings: Settings) -> Iterator[SourcePoller]:
    """Starts the workers that ask the pools in the settings, or this host's own pool."""
    with worker_pool(settings.workers, settings.worker_memory_mb) as workers:
        try:
            plan = plan_live(settings, workers)
        except SourceError as error:
            raise UserError(
                "No server is named, nothing is stored that answers this, and no pool was found: "
                f"{error.failure.detail}. {error.failure.advice}"
            ) from None
        yield SourcePoller(plan, settings, workers)


def ask_once(
    poller: SourcePoller, function: Callable[..., T], *arguments: object, deadlines: int = 1
) -> Source[T]:
    """Calls a read function in a worker, for at most so many times a query's deadline.

    No later reading replaces this one, so it stays fresh however long the others take.
    """
    seconds = deadlines * poller.settings.query_deadline
    try:
        answer = poller.workers.call(function, poller.plan.access, *arguments, deadline=seconds)
    except SourceError as error:
        return Source(failure=error.failure)
    reading = Reading(answer.value, getattr(answer.value, "as_of", None), DAY, answer.seconds)
    return Source[T]().answered(reading, answer.seconds)


def _read(poller: SourcePoller, pool: PoolSettings) -> PoolState:
    for collector in pool.collectors:
        ads = ask_once(poller, read_pool, collector, (), poller.intake.naming)
        if ads.last:
            break
    greeting: Source[Any] = ads
    state = PoolState(pool.name, ads, {collector: greeting}, ads.last is not None)
    # The interval tells which startds have stopped reporting.
    interval, own = poller.settings.machines.update_interval, ads.last and ads.last.value.collector
    if not interval and own and own.address:
        said = ask_once(poller, read_update_interval, own.address, pool.name).last
        interval = said.value if said else None
    return replace(state, update_interval=interval)


def read_collectors(poller: SourcePoller) -> Snapshot:
    """Returns a snapshot with the pools' slots and no schedd. Raises if no collector answers."""
    pools = tuple(_read(poller, pool) for pool in poller.plan.pools)
    if (failure := pools[0].ads.failure) and not any(pool.ads.last for pool in pools):
        raise Unavailable(
            f"The collector of {pools[0].name} gives no answer ({failure}). {failure.advice}"
        )
    expected = MachineRoster(poller.settings.machines, None).update(pools)
    return Snapshot(Mode.LIVE, pools, (), expected=expected)
