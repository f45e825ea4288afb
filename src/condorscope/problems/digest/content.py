"""Makes the digest of a period, from the analyses that the pages use."""

import math
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TypeVar, get_args
from zoneinfo import ZoneInfo

import pyarrow.compute as pc

from condorscope.analysis.accounting.gaps import gaps_in_words
from condorscope.analysis.accounting.report import UsageReport, usage_report
from condorscope.analysis.accounting.usage_totals import UsageInputs, UsageTotals
from condorscope.analysis.failures.evidence import FailureInputs
from condorscope.analysis.failures.report import report_failures
from condorscope.analysis.jobs.queued import queued_jobs
from condorscope.analysis.jobs.waste import Resource, waste_report
from condorscope.auth import policy
from condorscope.auth.viewer import Viewer
from condorscope.collect.job_reader import JobReader
from condorscope.model.errors import LimitExceeded, UsageError, about_field
from condorscope.model.problems import Problem
from condorscope.model.tables import rows_of, where
from condorscope.model.units.formatting import dates_in, percent, plural
from condorscope.model.units.times import DAY, iso_time, parse_range
from condorscope.problems.digest.figures import (
    WATCHED_THROUGHOUT,
    CapacityUse,
    Digest,
    FailureSummary,
    ProblemsOfRule,
    QueueWaits,
    WasteSummary,
)
from condorscope.problems.log import ProblemLog
from condorscope.settings.schema import Settings
from condorscope.store.query import Selection, Sum

T = TypeVar("T")
_TOP_USERS, _TOP_GROUPS, _TOP_WASTERS = 5, 5, 3
_MOST_SORTED = 300_000
_SEVERITIES = ("critical", "warning", "info")


@dataclass(frozen=True)
class DigestInputs:
    """What a digest is worked out from."""

    usage: UsageInputs
    failures: FailureInputs
    problems: ProblemLog
    settings: Settings
    is_simulated: bool = False


def _instant(seconds: float) -> datetime:
    return datetime.fromtimestamp(int(seconds), UTC)


def range_of(since: float, until: float) -> tuple[str, str]:
    """Writes a period as the `since` and `until` that analyses and pages take."""
    return iso_time(since), iso_time(until)


def asked_period(settings: Settings, since: str | None, until: str | None) -> tuple[int, int]:
    """The period that someone asked for. By default the last day, or week if it is weekly."""
    now = time.time()
    start, end = parse_range(since, until, now, settings.zone_of(settings.digest))
    last = int(min(now if end is None else end, now))
    usual = 7 * DAY if settings.digest.every == "week" else DAY
    if (first := max(0, last - usual) if start is None else int(start)) >= last:
        with about_field("since"):
            raise UsageError("A digest is of the past. Give an earlier start, such as --since 24h.")
    return first, last


def _capacity(totals: UsageTotals, earlier: UsageTotals) -> list[CapacityUse]:
    now, before = totals.slot_hours, earlier.slot_hours
    is_comparable = min(totals.watched_share, earlier.watched_share) >= WATCHED_THROUGHOUT
    return [
        CapacityUse(
            resource,
            capacity_hours=round(now(resource, "capacity"), 6),
            allocated_hours=round(now(resource, "allocated"), 6),
            share=now(resource, "allocated") / now(resource, "capacity"),
            earlier_share=before(resource, "allocated") / before(resource, "capacity")
            if is_comparable and before(resource, "capacity")
            else None,
        )
        for resource in ("cores", "gpus")
        if now(resource, "capacity")
    ]


def _by_rule(problems: Iterable[Problem], until: datetime) -> list[ProblemsOfRule]:
    def end_of(problem: Problem) -> datetime | None:
        return problem.until if problem.until and problem.until <= until else None

    groups: dict[str, list[Problem]] = {}
    for problem in problems:
        groups.setdefault(problem.rule, []).append(problem)
    rows = []
    for rule, own in groups.items():
        longest = max(own, key=lambda problem: (end_of(problem) or until) - problem.since)
        rows.append(
            ProblemsOfRule(
                *(rule, longest.severity, len(own), sum(end_of(each) is None for each in own)),
                *(longest.summary, longest.since, end_of(longest)),
                is_end_unknown=longest.unknown_since is not None,
            )
        )
    return sorted(rows, key=lambda row: (_SEVERITIES.index(row.severity), -row.open, row.since))


def _waits(reader: JobReader, viewer: Viewer, since: float, until: float) -> QueueWaits:
    wait = "queue_wait_seconds"
    sums = {"started": Sum((), (wait,)), "all": Sum((wait,)), "most": Sum((wait,), largest=True)}
    middle: list[float | None] = [None, None]
    with reader.select(Selection({"role": ["work"]}, since, until)) as selected:
        (row,) = rows_of(selected.sums(["role"], sums)) or [dict.fromkeys((*sums, "jobs"))]
        if (started := int(row["started"] or 0)) and row["jobs"] <= _MOST_SORTED:
            waits = selected.fields([wait], _MOST_SORTED)[wait].drop_null().sort()
            middle = [waits[math.ceil(part * len(waits)) - 1].as_py() for part in (0.5, 0.9)]
    queues = queued_jobs(reader, viewer)
    idle = where(queues.jobs.select(["role", "status", "status_since"]), role="work", status="idle")
    is_whole = reader.includes_queues and not queues.missing
    first = pc.min(idle["status_since"]).as_py() if is_whole else None
    return QueueWaits(
        started,
        mean_seconds=row["all"] / started if started else None,
        longest_seconds=row["most"] if started else None,
        median_seconds=middle[0],
        ninetieth_percentile_seconds=middle[1],
        idle_now=len(idle) if is_whole else None,
        longest_idle_seconds=first and max(0, int(time.time() - first)),
    )


def _failures(inputs: FailureInputs, viewer: Viewer, period: tuple[str, str]) -> FailureSummary:
    report = report_failures(inputs, viewer, *period)
    largest = sorted(report.groups, key=lambda group: -group.jobs)
    return FailureSummary(
        report.jobs,
        report.failed,
        groups=largest[:_TOP_GROUPS],
        more_groups=len(largest[_TOP_GROUPS:]) + report.more_groups,
        black_holes=sorted({hole.machine for hole in report.black_holes}),
        only_own=report.only_own,
    )


def _waste(inputs: DigestInputs, viewer: Viewer, period: tuple[str, str]) -> list[WasteSummary]:
    reader, young = inputs.usage.jobs, inputs.settings.mosaic.young
    reports = (waste_report(reader, young, viewer, r, None, *period) for r in get_args(Resource))
    return [WasteSummary(r.resource, r.users[:_TOP_WASTERS], r.unmeasured_jobs) for r in reports]


def _lacks_jobs(report: UsageReport) -> bool:
    basis = report.basis
    return basis.is_partial or bool(basis.history.store_failure) or not basis.includes_queues


def _gaps(report: UsageReport, watched_share: float, zone: ZoneInfo) -> list[str]:
    with dates_in(zone):
        gaps = list(gaps_in_words(report.basis))
    if not report.basis.includes_queues:
        gaps.append("No server is running, so these are finished jobs only.")
    if untimed := report.total.untimed_jobs:
        gaps.append(f"The hours lack {plural(untimed, 'job')} with no usable run time.")
    if watched_share < WATCHED_THROUGHOUT:
        gaps.append(
            f"The slots were watched for {percent(watched_share)} of the period. Capacity in the "
            "rest is unknown, and problems in it may have gone unseen."
        )
    return gaps


def make_digest(inputs: DigestInputs, viewer: Viewer, since: int, until: int) -> Digest:
    """Sums up a period, with only what the viewer may see."""
    period, zone = range_of(since, until), inputs.settings.zone_of(inputs.settings.digest)
    totals = UsageTotals(inputs.usage, viewer, *period)
    earlier = UsageTotals(inputs.usage, viewer, *range_of(max(0, 2 * since - until), since or 1))
    now, before = (usage_report(each, "owner", {}, over_time=False) for each in (totals, earlier))
    gaps = _gaps(now, totals.watched_share, zone)
    is_comparable = not any(_lacks_jobs(r) or r.total.untimed_jobs for r in (now, before))

    def unless_too_slow(title: str, make: Callable[[], T]) -> T | None:
        try:
            return make()
        except LimitExceeded as error:
            gaps.append(f"The {title} could not be worked out. {error}")
            return None

    problems, read_at = inputs.problems.between(since, until), now.basis.running_as_of
    users = [row for row in now.rows if row.core_hours or row.jobs]
    return Digest(
        *(_instant(since), _instant(until), zone.key, inputs.is_simulated),
        watched_share=totals.watched_share,
        capacity=_capacity(totals, earlier),
        usage=now.total,
        is_partial=_lacks_jobs(now),
        counts_running_jobs=bool(read_at and read_at.timestamp() < until),
        earlier_usage=before.total if is_comparable else None,
        top_users=users[:_TOP_USERS],
        more_users=len(users[_TOP_USERS:]),
        problems=_by_rule(
            (p for p in problems if policy.sees_problem_subject(viewer, p.owner, p.link)),
            _instant(until),
        ),
        waits=unless_too_slow("waits", lambda: _waits(inputs.usage.jobs, viewer, since, until)),
        failures=unless_too_slow("failures", lambda: _failures(inputs.failures, viewer, period)),
        waste=unless_too_slow("waste", lambda: _waste(inputs, viewer, period)),
        gaps=gaps,
    )
