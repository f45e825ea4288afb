"""The ads of schedds, negotiators, collectors, submitters and the accountant as typed rows."""

import re
from dataclasses import dataclass

from condorscope.model.ads.ad import Ad, instant, is_set, number, text

DAEMON_ATTRIBUTES = (
    *("Name", "MyAddress", "CondorVersion", "LastHeardFrom", "DaemonStartTime"),
    *("MyCurrentTime", "MonitorSelfAge", "MonitorSelfTime", "RecentDaemonCoreDutyCycle"),
)
SCHEDD_ATTRIBUTES = (
    *DAEMON_ATTRIBUTES,
    *("MaxJobsRunning", "ShadowsRunning", "TotalRunningJobs"),
    *("TransferQueueNumUploading", "TransferQueueNumWaitingToUpload"),
    *("TransferQueueNumDownloading", "TransferQueueNumWaitingToDownload"),
    *("TransferQueueUploadWaitTime", "TransferQueueDownloadWaitTime"),
)
NEGOTIATOR_ATTRIBUTES = (
    *DAEMON_ATTRIBUTES,
    *(f"LastNegotiationCycle{part}0" for part in ("Duration", "End", "Matches", "Rejections")),
)
SUBMITTER_ATTRIBUTES = (
    *("Name", "ScheddName", "LastHeardFrom", "SkipMatchmaking"),
    *("IdleJobs", "RunningJobs", "HeldJobs", "WeightedIdleJobs"),
)
ACCOUNT_ATTRIBUTES = (
    *("Name", "NegotiatorName", "LastHeardFrom", "IsAccountingGroup"),
    *("Priority", "PriorityFactor", "WeightedResourcesUsed"),
    *("EffectiveQuota", "SubtreeQuota", "SurplusPolicy", "Ceiling"),
)
# The root of the groups, which holds whoever is in none.
NO_GROUP = "<none>"
# Daemons report every 300 s by default, and the collector keeps a dead one's ad for 900 s.
TWO_MISSED_UPDATES = 660.0


def is_overdue(heard_at: float | None, now: float | None) -> bool:
    """Tells whether a daemon has missed two updates of its ad."""
    return heard_at is not None and now is not None and now - heard_at > TWO_MISSED_UPDATES


@dataclass(frozen=True)
class Daemon:
    """What every daemon's ad says of it."""

    name: str
    address: str | None
    version: str | None
    heard_at: float | None
    started_at: float | None
    duty_cycle: float | None


@dataclass(frozen=True)
class TransferQueue:
    """A schedd's file transfers in one direction."""

    active: float | None
    waiting: float | None
    longest_wait_seconds: float | None


@dataclass(frozen=True)
class Schedd:
    """A schedd's load and limits, from its ad in the collector."""

    daemon: Daemon
    shadows: float | None
    max_running_jobs: float | None
    uploads: TransferQueue
    downloads: TransferQueue
    running_jobs: float | None


@dataclass(frozen=True)
class Negotiator:
    """A negotiator and its last cycle."""

    daemon: Daemon
    cycle_seconds: float | None
    cycle_ended_at: float | None
    matches: float | None
    rejections: float | None


@dataclass(frozen=True)
class Submitter:
    """One user's job counts on one schedd, as that schedd reports them to the collector."""

    name: str
    schedd: str
    heard_at: float | None
    jobs: dict[str, float]
    idle_weight: float
    skips_matchmaking: bool = False


@dataclass(frozen=True)
class AccountantRecord:
    """The negotiator's priority, usage and quota for one user or accounting group."""

    name: str
    negotiator: str
    is_group: bool
    heard_at: float | None
    priority: float | None
    priority_factor: float | None
    weighted_use: float | None
    quota: float | None
    accepts_surplus: bool | None
    ceiling: float | None
    # The quota of a group and its subgroups together.
    subtree_quota: float | None = None
    # Its jobs negotiate a second time, as if they were in no group.
    regroups: bool = False


def _started_at(ad: Ad) -> float | None:
    # A collector's own ad has no DaemonStartTime.
    sampled_at, age = instant(ad, "MonitorSelfTime"), number(ad, "MonitorSelfAge")
    return instant(ad, "DaemonStartTime") or (
        sampled_at - age if sampled_at is not None and age is not None else None
    )


def read_daemon(ad: Ad) -> Daemon:
    duty = number(ad, "RecentDaemonCoreDutyCycle")
    return Daemon(
        name=text(ad, "Name") or "",
        address=text(ad, "MyAddress"),
        version=text(ad, "CondorVersion"),
        heard_at=instant(ad, "LastHeardFrom"),
        started_at=_started_at(ad),
        duty_cycle=duty if duty is not None and 0 <= duty <= 1 else None,
    )


def _transfers(ad: Ad, direction: str) -> TransferQueue:
    return TransferQueue(
        active=number(ad, f"TransferQueueNum{direction}ing"),
        waiting=number(ad, f"TransferQueueNumWaitingTo{direction}"),
        longest_wait_seconds=number(ad, f"TransferQueue{direction}WaitTime"),
    )


def read_schedd(ad: Ad) -> Schedd:
    return Schedd(
        daemon=read_daemon(ad),
        shadows=number(ad, "ShadowsRunning"),
        max_running_jobs=number(ad, "MaxJobsRunning"),
        uploads=_transfers(ad, "Upload"),
        downloads=_transfers(ad, "Download"),
        running_jobs=number(ad, "TotalRunningJobs"),
    )


def read_negotiator(ad: Ad) -> Negotiator:
    return Negotiator(
        daemon=read_daemon(ad),
        cycle_seconds=number(ad, "LastNegotiationCycleDuration0"),
        cycle_ended_at=instant(ad, "LastNegotiationCycleEnd0"),
        matches=number(ad, "LastNegotiationCycleMatches0"),
        rejections=number(ad, "LastNegotiationCycleRejections0"),
    )


def read_submitter(ad: Ad) -> Submitter:
    counts = {status: number(ad, f"{status.title()}Jobs") for status in ("idle", "running", "held")}
    return Submitter(
        name=text(ad, "Name") or "",
        schedd=text(ad, "ScheddName") or "",
        heard_at=instant(ad, "LastHeardFrom"),
        jobs={status: count for status, count in counts.items() if count is not None},
        idle_weight=number(ad, "WeightedIdleJobs") or counts["idle"] or 0.0,
        skips_matchmaking=is_set(ad, "SkipMatchmaking"),
    )


def limit_amounts(written: str | None) -> dict[str, float]:
    """Parses a ConcurrencyLimits value, such as `db,matlab:2`, into amounts by lower-case name."""
    found = re.findall(r"([\w.]+)(?::([0-9]{1,15}(?:\.[0-9]+)?))?", (written or "").lower())
    return {name: float(amount or 1) for name, amount in found}


def read_account(ad: Ad) -> AccountantRecord:
    surplus, ceiling = text(ad, "SurplusPolicy"), number(ad, "Ceiling")
    return AccountantRecord(
        name=text(ad, "Name") or "",
        negotiator=text(ad, "NegotiatorName") or "",
        is_group=is_set(ad, "IsAccountingGroup"),
        heard_at=instant(ad, "LastHeardFrom"),
        priority=number(ad, "Priority"),
        priority_factor=number(ad, "PriorityFactor"),
        weighted_use=number(ad, "WeightedResourcesUsed"),
        quota=number(ad, "EffectiveQuota"),
        accepts_surplus=None if surplus is None else surplus != "no",
        ceiling=ceiling if ceiling is not None and ceiling >= 0 else None,
        subtree_quota=number(ad, "SubtreeQuota"),
        regroups=surplus == "regroup",
    )
