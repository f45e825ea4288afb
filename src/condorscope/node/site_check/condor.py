"""The probe job under HTCondor, at this host's own schedd."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

from condorscope.model.ads.ad import number, text
from condorscope.model.errors import SourceError
from condorscope.model.vocabulary import JOB_STATUSES
from condorscope.node.site_check.batch import NoAnswer, ProbeRefused, ProbeRequest, ProbeState
from condorscope.sources.htcondor.probe_description import ProbeSchedd, SubmitRefused


@contextmanager
def _as_probe_errors() -> Iterator[None]:
    try:
        yield
    except SubmitRefused as error:
        raise ProbeRefused(str(error)) from None
    except SourceError as error:
        raise NoAnswer(str(error)) from None


def _open_schedd(name: str | None) -> ProbeSchedd:
    """Uses HTCondor's bindings, or its commands in the light install, which has no bindings."""
    if find_spec("condorscope.sources.htcondor.probe_job"):
        from condorscope.sources.htcondor.probe_job import ScheddByBindings

        return ScheddByBindings(name)
    from condorscope.sources.htcondor.probe_commands import ScheddByCommands

    return ScheddByCommands(name)


class HTCondor:
    """The `BatchSystem` that submits to a schedd."""

    caveat = " HTCondor declares no time limit, so check that your policy lets it run that long."

    def __init__(self, schedd: str | None) -> None:
        with _as_probe_errors():
            self._schedd = _open_schedd(schedd)

    def version(self) -> str:
        return f"HTCondor {self._schedd.version}"

    def submit(self, script: Path, shape: ProbeRequest) -> str:
        with _as_probe_errors():
            return self._schedd.submit(script, shape.cores, shape.memory_mb, shape.minutes)

    def progress(self, job_id: str, shape: ProbeRequest) -> ProbeState:
        with _as_probe_errors():
            if (job := self._schedd.job(job_id)) is None:
                return ProbeState("gone from the queue", ended=True)
            state = JOB_STATUSES.get(int(number(job, "JobStatus") or 0), "unknown")
            # Code 16 lasts while its script is handed over.
            if state == "held" and number(job, "HoldReasonCode") != 16:
                raise ProbeRefused(f"it was held: {text(job, 'HoldReason')}")
            if state == "idle" and self._schedd.is_too_large(shape.cores, shape.memory_mb):
                raise ProbeRefused("no slot of the pool is that large")
        code = number(job, "ExitCode")
        return ProbeState(
            state, state in ("completed", "removed"), None if code is None else int(code)
        )

    def remove(self, job_id: str) -> None:
        with _as_probe_errors():
            self._schedd.remove(job_id)
