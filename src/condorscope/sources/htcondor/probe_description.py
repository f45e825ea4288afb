"""The one job that Condorscope ever submits: the probe of `site-check`, on request."""

from pathlib import Path
from typing import Protocol

from condorscope.model.ads.ad import Ad

WATCHED = ["JobStatus", "HoldReason", "HoldReasonCode", "ExitCode"]


class SubmitRefused(Exception):
    """The schedd does not exist or did not accept the job. The message is the reason."""


class ProbeSchedd(Protocol):
    """The schedd that the probe job goes to: the named one, or else this host's own."""

    version: str

    def submit(self, script: Path, cores: int, memory_mb: int, minutes: int) -> str:
        """Submits the script with spooling, and returns the job's id."""

    def job(self, job_id: str) -> Ad | None:
        """Returns the job's `WATCHED` attributes, or None once it has left the queue."""

    def is_too_large(self, cores: int, memory_mb: int) -> bool:
        """Tells whether no slot could hold the job even when empty.

        A pool with no slot at all may yet get some, so there the answer is no.
        """

    def remove(self, job_id: str) -> None: ...


def submit_description(script: Path, cores: int, memory_mb: int, minutes: int) -> dict[str, str]:
    return {
        "executable": str(script),
        "initialdir": str(script.parent),
        "batch_name": "site-check",
        "request_cpus": str(cores),
        "request_memory": str(memory_mb),
        "MY.MaxRuntime": str(60 * minutes),
        "transfer_output_files": '""',
        # Long enough to read its exit code. It then leaves, also if we were killed.
        "leave_in_queue": "JobStatus == 4 && time() - CompletionDate < 600",
    }


def slot_constraint(cores: int, memory_mb: int) -> str:
    """Returns the constraint for slots that could hold such a job when empty."""
    return f"(TotalSlotCpus ?: Cpus) >= {cores} && (TotalSlotMemory ?: Memory) >= {memory_mb}"
