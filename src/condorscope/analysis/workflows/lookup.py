"""Where a workflow is read from, and how a command with no server finds its jobs and files."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Protocol, TypeVar

import pyarrow as pa

from condorscope.analysis.jobs.found import FoundJob
from condorscope.analysis.workflows.keys import workflow_key
from condorscope.collect.direct import DirectPool
from condorscope.collect.direct_schedds import LocatedAd
from condorscope.collect.intake import AdIntake
from condorscope.model.ads.texts import AdTexts
from condorscope.model.errors import NotFound
from condorscope.model.jobs.job import Job
from condorscope.model.rows import from_table, with_column
from condorscope.model.tables import Row, rows_of
from condorscope.model.units.times import moment
from condorscope.sources.classad.expressions import equals

if TYPE_CHECKING:
    from condorscope.analysis.pool.health import SourceStatus
    from condorscope.collect.files.dag_runs import RunSource
    from condorscope.store.workflows import WorkflowStore

T = TypeVar("T")


def latest_use(jobs: list[Row]) -> list[Row]:
    """Drops the jobs of earlier clusters with the same id, as a schedd with a new spool gives."""
    firsts = [job["submitted_at"] for job in jobs if job["proc_id"] == 0 and job["submitted_at"]]
    if len(firsts) < 2:
        return jobs
    return [job for job in jobs if job["submitted_at"] and job["submitted_at"] >= max(firsts)]


class JobLookup(Protocol):
    """All that `why` and `dag` need to know of jobs, wherever those come from."""

    # What a run that is pieced together from these jobs may lack.
    caveats: Sequence[str]

    def job(self, key: str, schedd: str | None) -> FoundJob:
        """Finds job 123.0. For a cluster, 123, it finds the first job that waits, or else any."""

    def cluster(self, cluster: int, schedd: str | None) -> list[Row]:
        """The queued and finished jobs of a cluster, with the queue as it is now."""

    def workflow_of(self, job: Job) -> str:
        """The id of the workflow that a job runs, or is part of."""

    def dagman(self, schedd: str, cluster: int) -> Row | None: ...

    def ad_of(self, dagman: Row) -> dict[str, str]: ...

    def jobs_of(self, schedd: str, workflow_id: str, fields: Sequence[str]) -> list[Row]:
        """At least these fields of the jobs with that `workflow_id`, in order of submission."""

    def unread_queues(self, schedd: str) -> list[SourceStatus]:
        """The queues of that name in which a job that was not found may still be."""


class ScheddLookup:
    """Asks the schedd's queue and history. It remembers each job, so it serves one answer."""

    caveats: Sequence[str] = (
        "Finished jobs are those that the schedd's history still has within its reach.",
    )

    def __init__(self, pool: DirectPool, is_strict: bool = False) -> None:
        self._pool, self._is_strict = pool, is_strict
        self._found: dict[tuple[str, str | None], LocatedAd] = {}
        self._jobs: dict[tuple[str, str], list[Row]] = {}

    def _find(self, job_id: str, schedd: str | None) -> tuple[LocatedAd, pa.Table]:
        found = self._found.get((job_id, schedd)) or self._pool.find(
            job_id, schedd, self._is_strict
        )
        row = AdIntake().rows(AdTexts.from_dicts([found.ad]))
        self._found[row["job_id"][0].as_py(), found.schedd] = found
        return found, with_column(row, "schedd", pa.array([found.schedd]))

    def job(self, key: str, schedd: str | None) -> FoundJob:
        found, row = self._find(key, schedd)
        job = replace(from_table(Job, row)[0], pool=found.pool)
        return FoundJob(job, found.ad, moment(time.time()) if found.in_queue else None)

    def cluster(self, cluster: int, schedd: str | None) -> list[Row]:
        found, row = self._find(str(cluster), schedd)
        if row["cluster_size"][0].as_py() == 1:
            # That spares a search of the whole history.
            return rows_of(row)
        jobs = self._pool.jobs(found.schedd, f"ClusterId == {cluster}")
        return latest_use([job | {"schedd": found.schedd} for job in jobs]) or rows_of(row)

    def workflow_of(self, job: Job) -> str:
        """A batch counts as its one cluster, since its others could be anywhere in the history."""
        key = workflow_key(job)
        return key if key.startswith("dag:") else f"cluster:{job.cluster_id}"

    def dagman(self, schedd: str, cluster: int) -> Row | None:
        with suppress(NotFound):
            (job,) = rows_of(self._find(f"{cluster}.0", schedd)[1])
            return job if job["role"] == "dagman" else None
        return None

    def ad_of(self, dagman: Row) -> dict[str, str]:
        return self._find(dagman["job_id"], dagman["schedd"])[0].ad

    def jobs_of(self, schedd: str, workflow_id: str, fields: Sequence[str]) -> list[Row]:
        if (schedd, workflow_id) not in self._jobs:
            self._jobs[schedd, workflow_id] = self._read_jobs(schedd, workflow_id)
        return self._jobs[schedd, workflow_id]

    def _read_jobs(self, schedd: str, workflow_id: str) -> list[Row]:
        kind, _, rest = workflow_id.partition(":")
        if kind == "dag":
            return self._pool.jobs(schedd, f"DAGManJobId == {int(rest)}")
        if kind == "cluster":
            return latest_use(self._pool.jobs(schedd, f"ClusterId == {int(rest)}"))
        owner, _, name = rest.partition(":")
        which = equals("JobBatchName", name) if kind == "batch" else 'regexp("condor_run", Cmd)'
        jobs = self._pool.jobs(schedd, f"{equals('Owner', owner)} && {which}")
        return [job for job in jobs if job["workflow_id"] == workflow_id]

    def unread_queues(self, schedd: str) -> list[SourceStatus]:
        """None, since a schedd that does not answer has raised an error by now."""
        return []


class DagFiles(Protocol):
    """Reads a DAG's files: `AccessPointFiles` in a server, and `OwnDagFiles` in a command."""

    def locate(self, dagman: Row, ad: Callable[[], Mapping[str, str]]) -> RunSource | None: ...

    def read(self, function: Callable[..., T], *arguments: object) -> T: ...


@dataclass(frozen=True)
class WorkflowSources:
    """Where workflows are read from. With no server there are no stored runs."""

    jobs: JobLookup
    files: DagFiles
    stored: WorkflowStore | None


def direct_sources(pool: DirectPool) -> WorkflowSources:
    """The sources of a command with no server. They serve one answer, and then turn stale."""
    return WorkflowSources(ScheddLookup(pool), OwnDagFiles(), None)


class OwnDagFiles:
    """The files that the user who runs a command can read, opened in that command's process."""

    def locate(self, dagman: Row, ad: Callable[[], Mapping[str, str]]) -> RunSource | None:
        from condorscope.collect.files.dag_runs import dag_place
        from condorscope.sources.files.user_files import OwnFiles

        return dag_place(OwnFiles(), ad())

    def read(self, function: Callable[..., T], *arguments: object) -> T:
        return function(*arguments)
