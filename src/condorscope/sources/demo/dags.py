"""A DAGMan for the simulated pool. It works out a whole run at once, by the real one's rules."""

import heapq
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from condorscope.sources.demo.job_ads import cluster_ad, requirements
from condorscope.sources.demo.jobs import (
    COMPLETED,
    RUNNING,
    START,
    USAGE,
    Cluster,
    Fate,
    SimulatedJob,
    Values,
    chance,
)
from condorscope.sources.demo.story_times import NEVER
from condorscope.sources.demo.workloads import ASTRO
from condorscope.sources.demo.world import TICK, JobLane

RETRIES = 2
_DAG_STATUS_NODE_FAILED = 2
_NODE_REQUIREMENTS = requirements("LINUX", 'regexp("^survey", TARGET.Machine)')


class DagNode(NamedTuple):
    """A node with one job. `stage` names its program and its submit file."""

    name: str
    stage: str
    minutes: int
    parents: tuple[str, ...] = ()
    memory_mb: int = ASTRO.memory_mb


class SimulatedDag(NamedTuple):
    """A DAG file. Each node comes after its parents."""

    file_name: str
    nodes: Sequence[DagNode]


class NodeTry(NamedTuple):
    """One submission of a node's job. The first has the number 0."""

    node: DagNode
    number: int
    job: SimulatedJob


@dataclass(eq=False)
class DagRun:
    """What one DAGMan job does. `cluster` is its own, and `premarked` is from a rescue file."""

    dag: SimulatedDag
    cluster: Cluster
    # It is throttled to one job for each of these.
    lanes: Sequence[JobLane]
    premarked: Collection[str] = ()
    tries: list[NodeTry] = field(default_factory=list)
    leaves_at: int = NEVER

    @property
    def global_job_id(self) -> str:
        return self.cluster.global_job_id(0)

    @property
    def starts_at(self) -> int:
        return self.cluster.submitted_at

    @property
    def batch_name(self) -> str:
        return f"{self.dag.file_name}+{self.cluster.id}"

    @property
    def path(self) -> str:
        return f"{self.cluster.folder}/{self.dag.file_name}"

    @property
    def arguments(self) -> list[str]:
        name = self.dag.file_name
        return ["-Lockfile", f"{name}.lock", "-Dag", name, "-MaxJobs", str(len(self.lanes))]

    @property
    def exit_code(self) -> int:
        return int("Failed" in self.node_states(self.leaves_at).values())

    def node_states(self, now: float) -> dict[str, str]:
        """Returns each node's state, by the word that follows `DAG_Nodes` in DAGMan's ad."""
        latest = {
            each.node.name: each for each in self.tries if each.job.cluster.submitted_at <= now
        }
        states: dict[str, str] = {}
        for node in self.dag.nodes:
            last, above = latest.get(node.name), {states[parent] for parent in node.parents}
            if last and now < last.job.ends_at:
                states[node.name] = "Queued"
            elif node.name in self.premarked or (last and not last.job.result):
                states[node.name] = "Done"
            elif last and last.number == RETRIES:
                states[node.name] = "Failed"
            elif above & {"Failed", "Futile"}:
                states[node.name] = "Futile"
            else:
                states[node.name] = "Ready" if above <= {"Done"} else "Unready"
        return states

    def ad(self, now: float) -> Values:
        """Returns the ad of the DAGMan job: in the queue, or once it has left, in the history."""
        at, name = int(min(now, self.leaves_at)), self.dag.file_name
        counts = Counter(self.node_states(at).values())
        states = "Done", "Prerun", "Queued", "Postrun", "Ready", "Unready", "Failed", "Futile"
        ad = cluster_ad(self.cluster) | {
            "ProcId": 0,
            "GlobalJobId": self.global_job_id,
            "Cmd": "/usr/bin/condor_dagman",
            "Arguments": " ".join(["-f", "-l", ".", *self.arguments]),
            "UserLog": f"{self.path}.dagman.log",
            "Out": f"{name}.lib.out",
            "Err": f"{name}.lib.err",
            "JobBatchName": self.batch_name,
            "JobUniverse": 7,
            "RequestMemory": 128,
            "RequestDisk": 1024,
            "NumJobStarts": 1,
            **dict.fromkeys(("JobStartDate", "JobCurrentStartDate"), self.starts_at),
            **{f"DAG_Nodes{state}": counts[state] for state in states},
            "DAG_NodesTotal": len(self.dag.nodes),
            "DAG_Status": _DAG_STATUS_NODE_FAILED if counts["Failed"] else 0,
            "DAG_AdUpdateTime": at,
        }
        if now < self.leaves_at:
            return ad | {"JobStatus": RUNNING, "ShadowBday": self.starts_at, "ServerTime": at}
        return ad | {
            "JobStatus": COMPLETED,
            "LastJobStatus": RUNNING,
            **dict.fromkeys(("EnteredCurrentStatus", "CompletionDate"), at),
            "RemoteWallClockTime": float(at - self.starts_at),
            "ExitBySignal": False,
            "ExitCode": self.exit_code,
        }


def _node_cluster(run: DagRun, node: DagNode, submitted_at: int) -> Cluster:
    attributes: Values = {
        "Iwd": run.cluster.folder,
        "Args": node.name,
        "UserLog": f"{run.path}.nodes.log",
        "DAGManNodesLog": f"{run.path}.nodes.log",
        "DAGManJobId": run.cluster.id,
        "DAGNodeName": node.name,
        "DAGParentNodeNames": ",".join(node.parents),
        "JobBatchName": run.batch_name,
        "Requirements": _NODE_REQUIREMENTS,
    }
    workload = replace(ASTRO, command=node.stage, memory_mb=node.memory_mb)
    return replace(run.cluster, workload=workload, submitted_at=submitted_at, attributes=attributes)


def play(run: DagRun, fails: Callable[[DagNode, int, int], bool]) -> DagRun:
    """Fills in a run's tries and its end. `fails` is given a node, a try's number and its salt."""
    nodes, free_at = run.dag.nodes, dict.fromkeys(run.lanes, 0)
    done_at = dict.fromkeys(run.premarked, run.starts_at)
    # Each entry has the time at which a node became ready, its place in the DAG and its try.
    ready: list[tuple[int, int, int]] = []
    unready = {place for place, node in enumerate(nodes) if node.name not in done_at}
    tick = run.starts_at
    while True:
        for place in [p for p in unready if done_at.keys() >= set(nodes[p].parents)]:
            unready.remove(place)
            since = max((done_at[parent] for parent in nodes[place].parents), default=tick)
            heapq.heappush(ready, (since, place, 0))
        if not ready:
            break
        since, place, number = heapq.heappop(ready)
        node, lane = nodes[place], min(free_at, key=free_at.__getitem__)
        # It submits one job in each cycle.
        tick += TICK * (1 + max(0, since - tick, free_at[lane] - tick) // TICK)
        job = SimulatedJob(cluster := _node_cluster(run, node, tick), 0)
        if node.memory_mb <= lane.machine.hardware.memory_mb:
            salt = cluster.id * 0x9E3779B1
            start = tick + 10 + int(50 * chance(salt, START))
            seconds = 60 * node.minutes * (0.85 + 0.3 * chance(salt, USAGE))
            fate = Fate.BAD_INPUT if fails(node, number, salt) else Fate.SUCCEEDS
            end = free_at[lane] = start + int(seconds if fate is Fate.SUCCEEDS else seconds / 5)
            job = SimulatedJob(cluster, 0, lane, start, end, fate, salt)
            if fate is Fate.SUCCEEDS:
                done_at[node.name] = end
            elif number < RETRIES:
                heapq.heappush(ready, (end, place, number + 1))
        run.tries.append(NodeTry(node, number, job))
    run.leaves_at = min(NEVER, max(each.job.ends_at for each in run.tries) + 1)
    return run
