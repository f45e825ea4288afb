"""Joins the lines of the sources that are fresh now. Each reading is rendered only once."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from condorscope import __version__
from condorscope.analysis.failures.black_holes import BlackHole
from condorscope.analysis.pool.health import SourceKind, named_sources, schedd_load
from condorscope.collect.freshness import Reading, derived
from condorscope.collect.snapshot import PoolState, ScheddState, Snapshot
from condorscope.model.problems import AddressState
from condorscope.outputs.metrics import catalog
from condorscope.outputs.metrics.compatibility import compatibility_lines
from condorscope.outputs.metrics.daemons import add_daemon, add_schedd, negotiation_samples
from condorscope.outputs.metrics.declared import declared_metrics, declared_samples
from condorscope.outputs.metrics.feeds import feed_samples
from condorscope.outputs.metrics.history import history_samples
from condorscope.outputs.metrics.jobs import count_samples, detail_samples
from condorscope.outputs.metrics.notices import notice_samples
from condorscope.outputs.metrics.presence import black_hole_samples, presence_samples
from condorscope.outputs.metrics.samples import Lines, Samples, header
from condorscope.outputs.metrics.slots import request_samples, slot_samples
from condorscope.settings.schema import Settings

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"


class Exposition:
    """Renders a snapshot in Prometheus's text format."""

    def __init__(self, settings: Settings) -> None:
        self._caps = settings.metrics
        self._declared = declared_metrics(settings)
        self._headers = {m: header(m) for m in (*catalog.ALL, *self._declared.values())}

    def render(
        self,
        snapshot: Snapshot,
        now: float,
        black_holes: list[BlackHole] | None = None,
        addresses: Sequence[AddressState] = (),
        problems: Samples | None = None,
    ) -> bytes:
        """The body of `/metrics`. With `black_holes` as None, their series are left out."""
        parts = [*self.parts(snapshot, now), black_hole_samples(black_holes, self._caps).lines()]
        parts.append(notice_samples(addresses).lines())
        parts += [problems.lines()] if problems else []
        body = []
        for metric, metric_header in self._headers.items():
            if lines := [found for part in parts if (found := part.get(metric))]:
                body += [metric_header, *lines]
        return b"".join(body)

    def parts(self, snapshot: Snapshot, now: float) -> list[Lines]:
        """Renders the sample lines of each source that is fresh, without their headers."""
        parts = [_source_samples(snapshot, now).lines(), history_samples(snapshot, now).lines()]
        parts.append(feed_samples(snapshot).lines())
        for pool in snapshot.pools:
            parts += self._pool_lines(snapshot, pool, now)
        for schedd in snapshot.schedds:
            parts += self._schedd_lines(schedd, now)
        fresh = [reading for pool in snapshot.pools if (reading := pool.fresh_slots(now))]
        known = tuple((pool.update_interval, pool.limits.fresh(now)) for pool in snapshot.pools)
        parts.append(
            self._once(
                fresh, (snapshot.expected, known), presence_samples, snapshot, now, self._caps
            )
        )
        if self._caps.compatibility:
            parts += compatibility_lines(snapshot, now)
        return parts

    def _once(
        self,
        readings: Sequence[Reading[Any]],
        labels: object,
        build: Callable[..., Samples],
        *given: object,
    ) -> Lines:
        """Renders `build(*given)`, and reuses the lines while the readings and labels last."""
        return derived(readings, (self, build, labels), lambda: build(*given).lines())

    def _pool_lines(self, snapshot: Snapshot, pool: PoolState, now: float) -> Iterator[Lines]:
        name, caps = pool.name, self._caps
        if ads := pool.ads.fresh(now):
            down = frozenset(s.name for s in snapshot.schedds if not s.counts.fresh(now))
            yield self._once([ads], (name, down), negotiation_samples, ads.value, name, down, caps)
        if ads := pool.fresh_slots(now):
            queues = [detail for s in snapshot.schedds if (detail := s.fresh_detail(now))]
            declared = ads.value.gauges, self._declared, (name,), caps.max_groups
            yield self._once([ads], name, slot_samples, ads, name, caps)
            # In a large pool some queue changes at every moment, so this follows only the slots.
            basis: list[Reading[Any]] = [ads] if snapshot.is_large else [ads, *queues]
            yield self._once(basis, (name, len(queues)), request_samples, ads, queues, name, caps)
            yield self._once([ads], name, declared_samples, *declared)

    def _schedd_lines(self, schedd: ScheddState, now: float) -> Iterator[Lines]:
        labels, caps = (schedd.pool, schedd.name), self._caps
        if counts := schedd.counts.fresh(now):
            yield self._once([counts], labels, count_samples, counts.value, labels, caps)
        if detail := schedd.fresh_detail(now):
            declared = detail.value.gauges, self._declared, labels, caps.max_groups
            yield self._once([detail], labels, detail_samples, detail, labels, caps)
            yield self._once([detail], labels, declared_samples, *declared)


def _source_samples(snapshot: Snapshot, now: float) -> Samples:
    samples = Samples()
    samples.set(catalog.INFO, (__version__, snapshot.mode.value), 1)
    for named in named_sources(snapshot, now):
        labels, source = (named.pool, named.kind.value, named.name), named.source
        reading = source.fresh(now)
        samples.set(catalog.SOURCE_UP, labels, reading is not None)
        samples.set(catalog.SOURCE_LAST_SUCCESS, labels, source.last.as_of if source.last else None)
        samples.set(catalog.SOURCE_DURATION, labels, source.query_seconds)
        if named.kind is SourceKind.JOB_COUNTS:
            samples.set(catalog.SCHEDD_UP, (named.pool, named.name), reading is not None)
        elif named.kind is SourceKind.COLLECTOR:
            samples.set(catalog.COLLECTOR_UP, (named.pool, named.name), reading is not None)
            if reading and reading.value.collector:
                add_daemon(samples, named.pool, "collector", named.name, reading.value.collector)
    for schedd in snapshot.schedds:
        if load := schedd_load(snapshot, schedd, now):
            add_schedd(samples, schedd.pool, load)
    return samples
