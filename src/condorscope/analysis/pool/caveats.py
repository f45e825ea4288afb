"""Finds what is missing or old in a snapshot, for the layers that every answer passes through."""

from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence

from condorscope.analysis.pool.health import NamedSource, SourceKind, named_sources
from condorscope.collect.polling import STALE_AFTER_INTERVALS
from condorscope.collect.snapshot import Mode, Snapshot
from condorscope.model.caveats import Caveat
from condorscope.model.tables import values_where
from condorscope.model.units.formatting import duration

_MOST_NAMES = 5
_SHOWN_ONLY_IF_FRESH = (SourceKind.SLOTS, SourceKind.JOB_COUNTS, SourceKind.JOB_DETAILS)
# What each kind of source gives. A collector gives nothing that its pool's slots do not stand for.
_GIVES = {
    SourceKind.SLOTS: "slots",
    SourceKind.JOB_COUNTS: "queued jobs",
    SourceKind.JOB_DETAILS: "details of the queued jobs",
    SourceKind.HISTORY: "latest finished jobs",
    SourceKind.EXTRA: "readings",
}


def _caveat(state: str, kind: str, names: Iterable[str], age: float | None, text: str) -> Caveat:
    """Words a caveat. In `text`, `{names}` and `{age}` are filled in."""
    shown = (every := sorted(set(names)))[:_MOST_NAMES]
    listed = ", ".join(shown) + (f" and {more} more" if (more := len(every) - len(shown)) else "")
    seconds = None if age is None else int(age)
    words = text.format(names=listed, age=duration(seconds))
    return Caveat(state, kind, shown, len(every), seconds, words)


def _missing(sources: Sequence[NamedSource], now: float) -> Iterator[Caveat]:
    lapsed = [named for named in sources if not named.source.fresh(now)]
    # That a schedd gives no counts says that it gives no details either.
    down = {named.name for named in lapsed if named.kind is SourceKind.JOB_COUNTS}
    for kind, gives in _GIVES.items():
        own = [n for n in lapsed if n.kind is kind]
        own = [n for n in own if kind is not SourceKind.JOB_DETAILS or n.name not in down]
        if names := [named.name for named in own if not named.source.starting]:
            text = f"The {gives} of {{names}} cannot be read now, so this may lack them."
            yield _caveat("missing", kind, names, None, text)
        if names := [named.name for named in own if named.source.starting]:
            text = f"The {gives} of {{names}} are still being read, so this may lack them."
            yield _caveat("starting", kind, names, None, text)


def _old(sources: Sequence[NamedSource], now: float, oldest: float) -> Iterator[Caveat]:
    """A source that is slow to read stays fresh for longer than users would expect."""
    for kind in _SHOWN_ONLY_IF_FRESH:
        readings = ((n.name, n.source.fresh(now)) for n in sources if n.kind is kind)
        ages = {name: age for name, r in readings if r and (age := r.age(now) or 0) > oldest}
        if ages:
            text = f"The {_GIVES[kind]} of {{names}} are up to {{age}} old."
            yield _caveat("old", kind, ages, max(ages.values()), text)


def _old_usage(snapshot: Snapshot, now: float, oldest: float) -> Iterator[Caveat]:
    ages = {}
    for schedd in snapshot.schedds:
        if (reading := schedd.fresh_detail(now)) and (full := reading.value.full_as_of):
            ages[schedd.name] = (reading.age(now) or 0) + (reading.as_of or full) - full
    if ages := {name: age for name, age in ages.items() if age > oldest}:
        text = "The usage and requests of queued jobs on {names} are up to {age} old."
        yield _caveat("old", "job_usage", ages, max(ages.values()), text)


def _store(snapshot: Snapshot) -> Iterator[Caveat]:
    if snapshot.store and snapshot.store.failure:
        text = "The store cannot be used, so this may lack the latest finished jobs."
        yield _caveat("missing", "store", ["store"], None, text)


def _silent(snapshot: Snapshot, now: float) -> Iterator[Caveat]:
    """Pages of slots say themselves what they leave out. Any page of jobs can list these.

    Glideins are not named, since they vanish all the time.
    """
    readings = filter(None, (pool.fresh_slots(now) for pool in snapshot.pools))
    silent = (reading.value.silent.slots for reading in readings)
    busy = (
        values_where(slots, "machine", glidein=False, runs_job=True) for slots in silent if slots
    )
    if names := [name for machines in busy for name in machines.to_pylist()]:
        text = (
            "Slots on {names} have stopped reporting, and are left out. Jobs that are listed as "
            "running there may not be."
        )
        yield _caveat("silent", SourceKind.SLOTS, names, None, text)


def caveats_of(
    snapshot: Snapshot,
    now: float,
    interval: float,
    with_history: bool,
    already_shown: Collection[tuple[str, str]] = (),
) -> list[Caveat]:
    """Lists what an answer from this snapshot lacks, and what in it is old.

    `already_shown` has the kind and name of each missing source that the answer names by itself.
    """
    # A dump is shown with its own date, and lacks what was not saved.
    if snapshot.mode is Mode.REPLAY:
        return []
    sources = [n for n in named_sources(snapshot, now) if with_history or n.kind != "history"]
    queues = {name for kind, name in already_shown if kind in ("job_counts", "job_details")}
    shown = {*already_shown, *((k, name) for name in queues for k in ("job_counts", "job_details"))}
    oldest = STALE_AFTER_INTERVALS * interval
    return [
        *_missing([named for named in sources if (named.kind, named.name) not in shown], now),
        *(_store(snapshot) if with_history and ("store", "store") not in shown else ()),
        *_silent(snapshot, now),
        *_old(sources, now, oldest),
        *_old_usage(snapshot, now, oldest),
    ]


def health_key(snapshot: Snapshot, now: float) -> Hashable:
    """Differs whenever something goes down or comes back, so that no cache outlives that.

    It leaves out what changes all the time in a large pool: single machines, and sources other than
    slots and queues that are only late. A cached page gives its own age.
    """
    store, hosts = snapshot.store, snapshot.hosts and snapshot.hosts.last

    def health(named: NamedSource) -> object:
        source = named.source
        return source.state(now) if named.kind in _SHOWN_ONLY_IF_FRESH else source.failure is None

    return (
        tuple((named.kind, named.name, health(named)) for named in named_sources(snapshot, now)),
        store and store.failure and store.failure.cause,
        store and store.ledger and len(store.ledger.gaps),
        tuple(feed.is_up for feed in snapshot.feeds),
        hosts and hosts.value.trouble,
    )
