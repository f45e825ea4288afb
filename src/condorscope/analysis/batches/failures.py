"""A batch's failed jobs, grouped by how they ended."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from condorscope.analysis.batches.inputs import BatchInputs
from condorscope.analysis.batches.stderr import StderrLine, last_stderr_lines
from condorscope.analysis.failures.endings import job_failure, mask_specifics
from condorscope.model.tables import Row

MOST_GROUPS = 10
_LISTED_JOBS = 10
# How the reason starts when a person or DAGMan removed a job, and no policy.
_WANTED_REMOVALS = ("via condor_rm", "Python-initiated", "Removed by", "removed because")


@dataclass(frozen=True)
class FailedJobs:
    """The jobs of one stage that failed in the same way."""

    stage: str
    # exit, signal, hold or removal.
    kind: str
    signature: str
    jobs: int
    # Of those, the ones that are still held in the queue.
    held: int
    machines: int
    # The first ten.
    job_ids: list[str]
    # The one that failed last. `message` and `stderr` are its own.
    example_job_id: str
    example: str
    message: str | None
    stderr: StderrLine

    @property
    def title(self) -> str:
        """How they failed, in the example's own words where HTCondor gave a reason."""
        return (
            f"{self.signature.partition(':')[0]}: {self.message}"
            if self.message
            else self.signature
        )


def failure_of(job: Row) -> tuple[str, str] | None:
    """A job's kind of failure and its signature. None if it has not failed."""
    kind, signature = job_failure(job, None) or (None, None)
    if kind and signature:
        return kind, signature
    reason = job["reason"] or ""
    if job["outcome"] == "removed" and reason and not reason.startswith(_WANTED_REMOVALS):
        return "removal", f"removed: {mask_specifics(reason)}"
    return None


def failure_groups(inputs: BatchInputs, failed: Mapping[str, Sequence[Row]]) -> list[FailedJobs]:
    """The largest groups among the failed jobs of each stage, the largest first."""
    members: dict[tuple[str, str, str], list[Row]] = {}
    for stage, jobs in failed.items():
        for job in jobs:
            if failure := failure_of(job):
                members.setdefault((stage, *failure), []).append(job)
    largest = sorted(members.items(), key=lambda group: -len(group[1]))[:MOST_GROUPS]
    examples = [
        max(jobs, key=lambda job: job["finished_at"] or job["status_since"] or 0)
        for _, jobs in largest
    ]
    lines = last_stderr_lines(inputs, examples) if examples else {}
    return [
        FailedJobs(
            stage=stage,
            kind=kind,
            signature=signature,
            jobs=len(jobs),
            held=sum(job["status"] == "held" for job in jobs),
            machines=len({job["machine"] for job in jobs} - {None}),
            job_ids=[job["job_id"] for job in jobs[:_LISTED_JOBS]],
            example_job_id=example["job_id"],
            example=example["global_job_id"],
            message=example["hold_message"] or (example["reason"] if kind == "removal" else None),
            stderr=lines[example["global_job_id"]],
        )
        for ((stage, kind, signature), jobs), example in zip(largest, examples, strict=True)
    ]
