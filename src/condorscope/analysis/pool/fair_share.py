"""Who gets how much of the pool, and which concurrency limits are reached?"""

from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import datetime

from condorscope.analysis.pool.health import SourceKind, SourceStatus, lapsed_sources
from condorscope.analysis.pool.overview import narrow_to_pool
from condorscope.analysis.pool.trends import Chart, Series, chart_by_name, series_chart, trend_range
from condorscope.analysis.why.situation import why_no_negotiator
from condorscope.auth.viewer import Viewer
from condorscope.collect.freshness import clock
from condorscope.collect.pool.shares import (
    LimitUse,
    SubmitterShare,
    limit_use,
    shares,
    silent_schedds,
)
from condorscope.collect.snapshot import Snapshot
from condorscope.collect.trend_samples import LIMITS, PRESENT, SHARES
from condorscope.model.units.times import moment
from condorscope.store.trends import TrendStore

_LINES = 6
_SOURCES = (SourceKind.SLOTS, SourceKind.JOB_COUNTS)


@dataclass(frozen=True)
class FairShare:
    """One pool's submitters with their priority, use and demand, and its concurrency limits."""

    pool: str | None
    pools: list[str]
    missing: list[SourceStatus]
    shares: list[SubmitterShare]
    limits: list[LimitUse]
    # Why the limits' caps are not known, if they are not.
    caps_unknown: str | None
    charts: dict[str, Chart]
    # When the negotiator last reported use and priorities.
    use_as_of: datetime | None = None
    # Why no negotiator runs, if none does. Use and priorities are then unknown.
    no_negotiator: str | None = None


def _known_despite_schedds(chart: Chart, names: Collection[str] | None = None) -> Chart:
    """Unmarks lines as partial, since priorities and quotas depend on no schedd's answer."""

    def whole(line: Series) -> Series:
        if line.at_least is None or (names is not None and line.name not in names):
            return line
        pairs = zip(line.values, line.at_least, strict=True)
        return Series(line.name, [part if value is None else value for value, part in pairs], None)

    return replace(chart, series=list(map(whole, chart.series)))


def fair_share(
    everything: Snapshot,
    store: TrendStore,
    viewer: Viewer,
    pool: str | None,
    name: str | None,
    since: str | None,
    until: str | None,
) -> FairShare:
    """Describes the fair share of one pool, by default the first.

    Pools are never joined, since each has its own negotiator and priorities have no sum. The charts
    are of the submitter `name`, or else of those who use the most.
    """
    now, pools = clock(), [known.name for known in everything.pools]
    snapshot = narrow_to_pool(everything, pool or next(iter(pools), None))
    state = snapshot.pools[0] if snapshot.pools else None
    reading = state.ads.fresh(now) if state else None
    caps = state.limits.fresh(now) if state else None
    found = shares(reading.value, silent_schedds(snapshot.schedds, now)) if reading else []
    no_negotiator = why_no_negotiator(snapshot, state) if state and reading else None
    if no_negotiator:
        found = [replace(share, use=None, priority=None) for share in found]
    reported = (account.heard_at or 0 for account in (reading.value.accounts if reading else ()))
    limits = limit_use(reading.value, caps.value if caps else None) if reading else []
    query = trend_range(store, SHARES, since, until, state.name if state else None)
    if name:
        named_query = replace(query, name=name)
        charts = {"use": series_chart(store, named_query, ("use", "idle_demand"), ("quota",))}
        charts["priority"] = series_chart(store, named_query, (), ("priority",), needs=PRESENT)
    else:
        users = [share.name for share in found if not share.is_group][:_LINES]
        charts = {
            series: chart_by_name(
                store, query, series, users, PRESENT if series == "priority" else None
            )
            for series in ("use", "idle_demand", "priority")
        }
    charts["priority"] = _known_despite_schedds(charts["priority"])
    if name:
        charts["use"] = _known_despite_schedds(charts["use"], ["quota"])
    if limits:
        fullest = sorted(limits, key=lambda limit: -limit.used)[:_LINES]
        charts["limits"] = chart_by_name(
            store, replace(query, topic=LIMITS), "use", [f.name for f in fullest]
        )
    return FairShare(
        pool=state.name if state else None,
        pools=pools,
        missing=[s for s in lapsed_sources(snapshot, now, viewer) if s.kind in _SOURCES],
        shares=found,
        limits=limits,
        caps_unknown=None if caps or not state else str(state.limits.failure or "no recent answer"),
        charts=charts,
        use_as_of=moment(max(reported, default=0) or None),
        no_negotiator=no_negotiator,
    )
