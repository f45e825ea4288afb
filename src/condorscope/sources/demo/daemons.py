"""The ads of the simulated pool's daemons and accounts."""

import math
from collections import Counter
from collections.abc import Iterator

from condorscope.sources.demo.constraint_filter import ConstraintFilter
from condorscope.sources.demo.jobs import HELD, IDLE, RUNNING, Values, count_by_status
from condorscope.sources.demo.world import DOMAIN, SimulatedWorld

CENTRAL_MANAGER = f"cm.{DOMAIN}"

SETTINGS = {"UPDATE_INTERVAL": "120", "MATLAB_LIMIT": "50", "SOLVER_LIMIT": "10000"}


def _wave(now: float, phase: int) -> float:
    return (1 + math.sin(now / 700 + phase * 2.1)) / 2


def _daemon(kind: str, name: str, number: int, now: float) -> Values:
    return {
        "MyType": kind,
        "Name": name,
        "MyAddress": f"<192.0.2.{number % 250 + 1}:9618?sock={kind.lower()}{number}>",
        "LastHeardFrom": int(now) // 30 * 30,
        "DaemonStartTime": int(now) // 604_800 * 604_800,
        "RecentDaemonCoreDutyCycle": 0.05 + 0.5 * _wave(now, number),
    }


def collector_ads(world: SimulatedWorld, now: float) -> Iterator[Values]:
    yield _daemon("Collector", CENTRAL_MANAGER, 0, now)


def negotiator_ads(world: SimulatedWorld, now: float) -> Iterator[Values]:
    yield _daemon("Negotiator", CENTRAL_MANAGER, 1, now) | {
        "LastNegotiationCycleDuration0": 2 + int(9 * _wave(now, 1)),
        "LastNegotiationCycleEnd0": int(now) // 60 * 60,
        "LastNegotiationCycleMatches0": int(len(world.machines) * _wave(now, 2)),
        "LastNegotiationCycleRejections0": len(world.streams),
    }


def schedd_ads(world: SimulatedWorld, now: float, ad_filter: ConstraintFilter) -> Iterator[Values]:
    for number, name in enumerate(world.schedds, 2):
        if not ad_filter.may_pass({"Name": name}):
            continue
        streams = (stream for stream in world.streams if stream.schedd == name)
        waiting = max(0, int(30 * _wave(now, number)) - 20)
        yield _daemon("Scheduler", name, number, now) | {
            "MaxJobsRunning": 10_000,
            "ShadowsRunning": sum(count_by_status(stream, now)[RUNNING] for stream in streams),
            "TransferQueueNumUploading": int(20 * _wave(now, number)),
            "TransferQueueNumWaitingToUpload": waiting,
            "TransferQueueUploadWaitTime": 4 * waiting,
            "TransferQueueNumDownloading": int(8 * _wave(now, number + 1)),
            "TransferQueueNumWaitingToDownload": 0,
            "TransferQueueDownloadWaitTime": 0,
        }


def submitter_ads(world: SimulatedWorld, now: float) -> Iterator[Values]:
    for stream in world.streams:
        jobs = count_by_status(stream, now)
        yield {
            "MyType": "Submitter",
            "Name": f"{stream.workload.owner}@{DOMAIN}",
            "ScheddName": stream.schedd,
            "LastHeardFrom": int(now),
            "IdleJobs": jobs[IDLE],
            "WeightedIdleJobs": jobs[IDLE] * stream.workload.cores,
            "RunningJobs": jobs[RUNNING],
            "HeldJobs": jobs[HELD],
        }


def account_ads(world: SimulatedWorld, now: float) -> Iterator[Values]:
    used: Counter[str] = Counter()
    usual: Counter[str] = Counter()
    for stream in world.streams:
        running = count_by_status(stream, now)[RUNNING]
        used[stream.workload.owner] += running * stream.workload.cores
        usual[stream.workload.owner] += len(stream.lanes) * stream.workload.cores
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
