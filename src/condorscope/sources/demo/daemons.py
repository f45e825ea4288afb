"""The ads of the simulated pool's daemons and accounts."""

import math
from collections import Counter
from collections.abc import Iterator

from condorscope.model.units.times import DAY
from condorscope.sources.demo import story_times
from condorscope.sources.demo.constraint_filter import ConstraintFilter
from condorscope.sources.demo.jobs import HELD, IDLE, RUNNING, Values
from condorscope.sources.demo.machines import DOMAIN
from condorscope.sources.demo.queues import SimulatedQueue
from condorscope.sources.demo.workloads import ASTRO
from condorscope.sources.demo.world import SimulatedWorld

CENTRAL_MANAGER = f"cm.{DOMAIN}"

SETTINGS = {"UPDATE_INTERVAL": "120", "MATLAB_LIMIT": "50", "SOLVER_LIMIT": "10000"}


def _wave(now: float, phase: int) -> float:
    return (1 + math.sin(now / 700 + phase * 2.1)) / 2


def _address(kind: str, number: int) -> str:
    return f"<192.0.2.{number % 250 + 1}:9618?sock={kind.lower()}{number}>"


def schedd_address(name: str) -> str:
    return _address("Scheduler", 1 + int(name.partition(".")[0].removeprefix("ap")))


def is_hanging(world: SimulatedWorld, schedd: str, now: float) -> bool:
    """Whether a schedd answers no query at that time."""
    return schedd == world.schedds[1] and story_times.SCHEDD_HANGS.covers(now - world.origin)


def _daemon(world: SimulatedWorld, kind: str, name: str, number: int, now: float) -> Values:
    is_overloaded = name == world.schedds[1] and any(
        period.covers(now - world.origin) for period in story_times.SCHEDD_OVERLOADS
    )
    return {
        "MyType": kind,
        "Name": name,
        "MyAddress": _address(kind, number),
        "LastHeardFrom": int(now) // 30 * 30,
        "DaemonStartTime": world.origin - 9 * DAY,
        "RecentDaemonCoreDutyCycle": 0.98 if is_overloaded else 0.05 + 0.5 * _wave(now, number),
    }


def collector_ads(world: SimulatedWorld, now: float) -> Iterator[Values]:
    yield _daemon(world, "Collector", CENTRAL_MANAGER, 0, now)


def negotiator_ads(world: SimulatedWorld, now: float) -> Iterator[Values]:
    yield _daemon(world, "Negotiator", CENTRAL_MANAGER, 1, now) | {
        "LastNegotiationCycleDuration0": 2 + int(9 * _wave(now, 1)),
        "LastNegotiationCycleEnd0": int(now) // 60 * 60,
        "LastNegotiationCycleMatches0": int(len(world.machines) * _wave(now, 2)),
        "LastNegotiationCycleRejections0": len(world.streams),
    }


def schedd_ads(world: SimulatedWorld, now: float, ad_filter: ConstraintFilter) -> Iterator[Values]:
    for number, name in enumerate(world.schedds, 2):
        if not ad_filter.may_pass({"Name": name}):
            continue
        counts = SimulatedQueue(world, name, now).counts()
        waiting = max(0, int(30 * _wave(now, number)) - 20)
        yield _daemon(world, "Scheduler", name, number, now) | {
            "MaxJobsRunning": 10_000,
            "ShadowsRunning": sum(n for (_, status), n in counts.items() if status == RUNNING),
            "TransferQueueNumUploading": int(20 * _wave(now, number)),
            "TransferQueueNumWaitingToUpload": waiting,
            "TransferQueueUploadWaitTime": 4 * waiting,
            "TransferQueueNumDownloading": int(8 * _wave(now, number + 1)),
            "TransferQueueNumWaitingToDownload": 0,
            "TransferQueueDownloadWaitTime": 0,
        }


def _totals_by_owner(
    world: SimulatedWorld, schedd: str, now: float
) -> dict[str, tuple[Counter[int], Counter[int]]]:
    """Returns each owner's jobs on a schedd, and the cores that they ask for, by JobStatus."""
    totals: dict[str, tuple[Counter[int], Counter[int]]] = {}
    for (workload, status), count in SimulatedQueue(world, schedd, now).counts().items():
        jobs, cores = totals.setdefault(workload.owner, (Counter(), Counter()))
        jobs[status] += count
        cores[status] += count * workload.cores
    return totals


def submitter_ads(world: SimulatedWorld, now: float) -> Iterator[Values]:
    for schedd in world.schedds:
        for owner, (jobs, cores) in _totals_by_owner(world, schedd, now).items():
            yield {
                "MyType": "Submitter",
                "Name": f"{owner}@{DOMAIN}",
                "ScheddName": schedd,
                "LastHeardFrom": int(now),
                "IdleJobs": jobs[IDLE],
                "WeightedIdleJobs": cores[IDLE],
                "RunningJobs": jobs[RUNNING],
                "HeldJobs": jobs[HELD],
            }


def account_ads(world: SimulatedWorld, now: float) -> Iterator[Values]:
    used: Counter[str] = Counter()
    for schedd in world.schedds:
        for owner, (_, by_status) in _totals_by_owner(world, schedd, now).items():
            used[owner] += by_status[RUNNING]
    usual = Counter({ASTRO.owner: 8} if world.story_lanes else {})
    for stream in world.streams:
        lanes = len(stream.lanes) - int(stream.columns.on_black_hole.sum())
        usual[stream.workload.owner] += lanes * stream.workload.cores
    usual |= Counter(dict.fromkeys(used, 1))
    for owner, cores in usual.items():
        yield {
            "MyType": "Accounting",
            "Name": f"{owner}@{DOMAIN}",
            "NegotiatorName": CENTRAL_MANAGER,
            "LastHeardFrom": int(now),
            "IsAccountingGroup": False,
            "Priority": 1000 * max(0.5, 0.8 * cores + 0.05 * used[owner]),
            "PriorityFactor": 1000.0,
            "WeightedResourcesUsed": float(used[owner]),
        }
