"""Submits and watches the probe job of `site-check` through HTCondor's commands.

The light install does without the bindings, which would double its size.
"""

import json
import re
from pathlib import Path

from condorscope.model.ads.ad import Ad, PlainAd
from condorscope.model.causes import Cause
from condorscope.model.errors import SourceError
from condorscope.runtime.deadline import ProgramResult, run_program
from condorscope.sources.htcondor.probe_description import (
    WATCHED,
    SubmitRefused,
    slot_constraint,
    submit_description,
)

_SECONDS = 60


def _run(*command: str) -> ProgramResult:
    try:
        return run_program(command, _SECONDS)
    except TimeoutError:
        raise SourceError(Cause.OTHER, f"{command[0]} gave no answer in {_SECONDS} s") from None
    except FileNotFoundError:
        raise SourceError(Cause.OTHER, f"{command[0]} is not on the PATH") from None
    except OSError as error:
        raise SourceError(Cause.OTHER, f"{command[0]}: {error.strerror}") from None


def _complaint(ended: ProgramResult) -> str:
    """Returns the first paragraph of a command's errors. The later ones are general advice."""
    return " ".join(ended.err.strip().partition("\n\n")[0].split())[:400] or ended.last_line


def _output(*command: str) -> str:
    if (ended := _run(*command)).status:
        raise SourceError(Cause.OTHER, f"{command[0]}: {_complaint(ended)}")
    return ended.out


class ScheddByCommands:
    """The `ProbeSchedd` of the light install."""

    def __init__(self, name: str | None) -> None:
        self._named = ("-name", name) if name else ()
        listed = (name,) if name else ()
        said = _output("condor_status", "-schedd", *listed, "-af", "CondorVersion")
        if name and not said.strip():
            raise SubmitRefused(f"the pool has no schedd named {name}")
        # This host's own schedd is of the same release as its commands.
        said = said if name else _output("condor_version")
        self.version = "".join(re.findall(r"[0-9.]{5,}", said)[:1])

    def submit(self, script: Path, cores: int, memory_mb: int, minutes: int) -> str:
        # Tells a schedd that cannot be asked from one that refuses the job.
        _output("condor_q", *self._named, "-constraint", "false", "-af", "ClusterId")
        description = submit_description(script, cores, memory_mb, minutes)
        lines = (f"{key} = {value}" for key, value in description.items())
        ended = _run("condor_submit", *self._named, "-spool", "-terse", *lines, "-queue", "1")
        found = re.search(r"^[0-9]+\.0", ended.out, re.M)
        if found and not ended.status:
            return found[0]
        if found:
            self.remove(found[0])
        raise SubmitRefused(_complaint(ended))

    def job(self, job_id: str) -> Ad | None:
        said = _output("condor_q", *self._named, job_id, "-json", "-attributes", ",".join(WATCHED))
        return next(map(PlainAd, json.loads(said.strip() or "[]")), None)

    def is_too_large(self, cores: int, memory_mb: int) -> bool:
        fits = _output("condor_status", "-af", slot_constraint(cores, memory_mb)).split()
        return bool(fits) and "true" not in fits

    def remove(self, job_id: str) -> None:
        # condor_rm fails for a job that has left the queue already.
        if _run("condor_rm", *self._named, job_id).status and self.job(job_id):
            raise SourceError(Cause.OTHER, "condor_rm failed")
