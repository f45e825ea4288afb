"""The jobs that the simulated pool's stories are about: its DAGs, and those that are in trouble."""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from condorscope.sources.demo import story_times
from condorscope.sources.demo.dags import DagNode, DagRun, SimulatedDag, play
from condorscope.sources.demo.job_ads import expression, requirements
from condorscope.sources.demo.jobs import ENDING, Cluster, Fate, SimulatedJob, Values, chance
from condorscope.sources.demo.story_times import HOUR, MINUTE, NEVER
from condorscope.sources.demo.workloads import (
    ASTRO,
    CHEM,
    CLIMATE,
    ECON,
    GENOMICS,
    VISION,
    Workload,
)
from condorscope.sources.demo.world import TICK, SimulatedWorld

_SURVEY_PERIOD = 6 * HOUR
# For each of the first two schedds: when one of its survey DAGs is submitted, and on which lanes
# they run. One of the two is always at work. The odd seconds keep their cluster ids apart.
_SURVEYS = ((-50 * MINUTE + 1, slice(0, 6)), (-200 * MINUTE + 4, slice(6, 12)))
_OTHER_DAGS_LANES, _OTHER_DAGS_SECOND, _BATCHES_SECOND = slice(12, 16), 2, 3
CORRUPT_NODE = "stack_07"
_WITH_GPUS = requirements(
    "LINUX", "countMatches(MY.RequireGPUs, TARGET.AvailableGPUs) >= RequestGPUs"
)
# The jobs that never start: whose they are, how many are queued, and what they ask for.
_STUCK: tuple[tuple[Workload, int, Values], ...] = (
    (GENOMICS, 12, {"RequestMemory": 512_000}),
    (CHEM, 30, {"Requirements": requirements("LINUX", 'TARGET.OpSysAndVersion == "Rocky9"')}),
    (VISION, 4, {"RequireGPUs": expression("Capability >= 9.0"), "Requirements": _WITH_GPUS}),
    (CLIMATE, 6, {"ProjectName": "Unfunded"}),
    # Its schedd materializes no more of them while 20 are idle.
    (ECON, 20, {"ConcurrencyLimits": "matlab:60", "TotalSubmitProcs": 260}),
)


class StoryWork(NamedTuple):
    """All that is submitted from one folder: a cluster, or the runs of a DAG."""

    jobs: list[SimulatedJob]
    dag_runs: tuple[DagRun, ...] = ()

    @property
    def first_cluster(self) -> Cluster:
        return (self.dag_runs or self.jobs)[0].cluster


class Stories(NamedTuple):
    """The work that is submitted only once."""

    rescued_dag: StoryWork
    stuck_dag: StoryWork
    # Its last job hangs.
    assembly: StoryWork
    stuck_clusters: list[StoryWork]


def _stacking_dag(file_name: str, stacks: int, *last: DagNode) -> SimulatedDag:
    """Calibrates a night's frames, stacks each field, and joins each six fields into a mosaic."""
    fields = [DagNode(f"stack_{n:02}", "stack", 55, ("calibrate",)) for n in range(stacks)]
    mosaics = [
        DagNode(f"mosaic_{n // 6}", "mosaic", 35, tuple(node.name for node in fields[n : n + 6]))
        for n in range(0, stacks, 6)
    ]
    nodes = [DagNode("calibrate", "calibrate", 15), *fields, *mosaics]
    parents = tuple(node.name for node in mosaics)
    for node in (*last, DagNode("publish", "publish", 10)):
        nodes.append(node._replace(parents=parents))
        parents = (node.name,)
    return SimulatedDag(file_name, nodes)


_SURVEY_DAG = _stacking_dag("stack_frames.dag", 18)


def _new_run(
    world: SimulatedWorld, dag: SimulatedDag, schedd: int, time: int, lanes: slice
) -> DagRun:
    workload, submitted = replace(ASTRO, command=dag.file_name), world.origin + time
    cluster = Cluster(workload, world.schedds[schedd], world.origin, submitted, 1)
    return DagRun(dag, cluster, world.story_lanes[ASTRO.owner][lanes])


def _work_of(*runs: DagRun) -> StoryWork:
    return StoryWork([each.job for run in runs for each in run.tries], runs)


@lru_cache(maxsize=128)
def _survey(world: SimulatedWorld, schedd: int, number: int) -> StoryWork:
    """One of the DAGs that the survey submits every six hours. A node fails now and then."""
    time, lanes = _SURVEYS[schedd]
    run = _new_run(world, _SURVEY_DAG, schedd, time + number * _SURVEY_PERIOD, lanes)
    return _work_of(play(run, lambda _, retry, salt: not retry and chance(salt, ENDING) < 0.04))


def _rescued_dag(world: SimulatedWorld) -> StoryWork:
    """A corrupt frame fails one node for good. Its owner replaces the frame, and submits again."""
    dag = _stacking_dag("reprocess.dag", 12)
    time = story_times.DAG_IS_SUBMITTED + _OTHER_DAGS_SECOND
    first = _new_run(world, dag, 0, time, _OTHER_DAGS_LANES)
    play(first, lambda node, *_: node.name == CORRUPT_NODE)
    done = [name for name, state in first.node_states(NEVER).items() if state == "Done"]
    again = world.origin + story_times.DAG_IS_RESCUED + _OTHER_DAGS_SECOND
    cluster = replace(first.cluster, submitted_at=again, attributes={"Iwd": first.cluster.folder})
    return _work_of(first, play(DagRun(dag, cluster, first.lanes, done), _never))


def _never(*_: object) -> bool:
    return False


def _stuck_dag(world: SimulatedWorld) -> StoryWork:
    """One of its nodes asks for more memory than any machine has."""
    dag = _stacking_dag("deep_field.dag", 6, DagNode("coadd", "coadd", 90, memory_mb=409_600))
    time = story_times.STUCK_DAG_IS_SUBMITTED + _OTHER_DAGS_SECOND
    return _work_of(play(_new_run(world, dag, 1, time, _OTHER_DAGS_LANES), _never))


def _assembly(world: SimulatedWorld) -> StoryWork:
    """Eight jobs take turns in one lane. Two run out of memory, and the last one hangs."""
    submitted = world.origin + story_times.ASSEMBLY_IS_SUBMITTED + _BATCHES_SECOND
    workload, (lane,) = replace(GENOMICS, command="assemble"), world.story_lanes[GENOMICS.owner]
    name: Values = {"JobBatchName": "assemble-wheat"}
    cluster = Cluster(workload, world.schedds[0], world.origin, submitted, 8, name)
    jobs, start = [], submitted + 40
    for proc_id in range(cluster.size):
        fate = {2: Fate.OUT_OF_MEMORY, 5: Fate.OUT_OF_MEMORY, 7: Fate.HANGS}.get(proc_id)
        salt = proc_id * 0x9E3779B1
        end = NEVER if fate is Fate.HANGS else start + int((5.5 + chance(salt, ENDING)) * HOUR)
        jobs.append(SimulatedJob(cluster, proc_id, lane, start, end, fate or Fate.SUCCEEDS, salt))
        start = end + 2
    return StoryWork(jobs)


def _stuck_clusters(world: SimulatedWorld) -> Iterator[StoryWork]:
    first = world.origin + story_times.STUCK_JOBS_ARE_SUBMITTED + _BATCHES_SECOND
    for number, (usual, size, wants) in enumerate(_STUCK):
        schedd, submitted = world.schedds[(number + 1) % 2], first + number * 700 * TICK
        workload = replace(usual, command="experiment")
        cluster = Cluster(workload, schedd, world.origin, submitted, size, wants)
        yield StoryWork([SimulatedJob(cluster, proc_id) for proc_id in range(size)])


@lru_cache(maxsize=1)
def stories_of(world: SimulatedWorld) -> Stories | None:
    """Returns the work that is submitted only once, or None if the pool is too small for it."""
    if not world.story_lanes:
        return None
    stuck = list(_stuck_clusters(world))
    return Stories(_rescued_dag(world), _stuck_dag(world), _assembly(world), stuck)


def story_work(
    world: SimulatedWorld, since: float, until: float, schedd: str | None = None
) -> list[StoryWork]:
    """Returns all work that is in a queue between two times, and some that is not."""
    if not (stories := stories_of(world)):
        return []
    found = [stories.rescued_dag, stories.stuck_dag, stories.assembly, *stories.stuck_clusters]
    for place, (time, _) in enumerate(_SURVEYS):
        first, last = (int((t - world.origin - time) // _SURVEY_PERIOD) for t in (since, until))
        found += (_survey(world, place, number) for number in range(first, last + 1))
    return [work for work in found if schedd in (None, work.first_cluster.schedd)]
