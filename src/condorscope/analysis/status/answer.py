"""The types of an answer to how a user's batches and DAGs stand."""

from dataclasses import dataclass, field
from datetime import datetime

from condorscope.analysis.forecasts.answer import Forecast


@dataclass(frozen=True)
class Trouble:
    """Why some jobs of a batch are not running, or did not succeed, in a few words."""

    # idle, held, failed, removed, unknown or paused; or dagman, for DAGMan's own job.
    kind: str
    jobs: int
    text: str
    # One of those jobs, to ask `why` or `job` about.
    job_id: str | None = None
    # False where nothing is wrong, as when all machines that fit are busy.
    is_wrong: bool = True
    # False for a node's failure that DAGMan has not counted yet, and may still try again.
    is_certain: bool = True
    # Set for a verdict on running jobs, such as `stalled`. `kind` is then running or idle.
    finding: str | None = None

    def __str__(self) -> str:
        return self.text if self.kind == "dagman" else f"{self.jobs:,} {self.kind}: {self.text}"


@dataclass(frozen=True)
class Batch:
    """A batch, a cluster or a DAG. A DAG's figures count nodes, and any other's count jobs."""

    name: str
    schedd: str
    owner: str | None
    # Its first cluster, or its DAGMan job's.
    cluster_id: int | None
    workflow_id: str
    # queued, running, stuck, halted, done, failed, removed or unknown
    state: str
    # None until DAGMan has read its file.
    total: int | None
    done: int
    failed: int
    running: int
    idle: int
    held: int
    # Jobs that are yet to be materialized, or nodes that have no job in the queue yet.
    pending: int
    removed: int
    # Nodes that will never run, since one before them failed.
    futile: int
    # Jobs that have left the queue, and of whose end there is no record.
    unknown: int
    cpu_efficiency: float | None
    submitted_at: datetime | None
    finished_at: datetime | None
    troubles: list[Trouble]
    # The cluster of the DAG that runs this one as a sub-DAG.
    parent: int | None = None
    # Only from a server, and only while nothing holds it up.
    forecast: Forecast | None = None

    @property
    def is_dag(self) -> bool:
        return self.workflow_id.startswith("dag:")

    @property
    def is_over(self) -> bool:
        return self.state not in ("queued", "running", "stuck", "halted")


@dataclass(frozen=True)
class BatchList:
    """The batches and DAGs that are in the queues, or that ended lately, the oldest first."""

    batches: list[Batch]
    # Whose they are. None if they are everyone's.
    owners: list[str] | None
    # When the oldest of these figures was true.
    as_of: datetime | None
    # Work that ended before this is left out.
    since: datetime | None
    # The schedds whose jobs are missing, since they cannot be read.
    unread_schedds: list[str] = field(default_factory=list)
    # What else the answer lacks, in sentences.
    notes: list[str] = field(default_factory=list)
