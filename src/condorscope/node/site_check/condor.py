"""The probe job under HTCondor, at this host's own schedd."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from condorscope.model.ad import number, text
from condorscope.model.failure import SourceError
from condorscope.model.vocabulary import JOB_STATUSES
from condorscope.node.site_check.batch import NoAnswer, Progress, Refused, Shape
from condorscope.sources.probe_job import ProbeSchedd, SubmitRefused


@contextmanager
def _answering() -> Iterator[None]:
    try:
        yield
    except SubmitRefused as error:
        raise Refused(str(error)) from None
    except SourceError as error:
        raise NoAnswer(str(error)) from None


class HTCondor:
    caveat = " HTCondor declares no time limit, so check that your policy lets it run that long."

    def __init__(self, schedd: str | None) -> None:
        with _answering():
            self._schedd = ProbeSchedd(schedd)

    def version(self) -> str:
        return f"HTCondor {self._schedd.version}"

    def submit(self, script: Path, shape: Shape) -> str:
        with _answering():
            return self._schedd.submit(script, shape.cores, shape.memory_mb, shape.minutes)

    def progress(self, job_id: str, shape: Shape) -> Progress:
        with _answering():
            if (job := self._schedd.job(job_id)) is None:
                return Progress("gone from the queue", ended=True)
            state = JOB_STATUSES.get(int(number(job, "JobStatus") or 0), "unknown")
            # Code 16 lasts while its script is handed over.
            if state == "held" and number(job, "HoldReasonCode") != 16:
                raise Refused(f"it was held: {text(job, 'HoldReason')}")
            if state == "idle" and self._schedd.is_too_large(shape.cores, shape.memory_mb):
                raise Refused("no slot of the pool is that large")
        code = number(job, "ExitCode")
        return Progress(
            state, state in ("completed", "removed"), None if code is None else int(code)
        )

    def remove(self, job_id: str) -> None:
        with _answering():
            self._schedd.remove(job_id)
