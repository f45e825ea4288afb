"""The one job that Condorscope ever submits: the probe of `site-check`, on request."""

import re
from pathlib import Path

from condorscope.model.ads.ad import Ad
from condorscope.sources.classad.expressions import BoundAd
from condorscope.sources.htcondor.diagnosis import diagnosed
from condorscope.sources.htcondor.live import bindings, configured_collectors

_WATCHED = ["JobStatus", "HoldReason", "HoldReasonCode", "ExitCode"]


class SubmitRefused(Exception):
    """The schedd does not exist or did not accept the job. The message is the reason."""


class ProbeSchedd:
    """The schedd that the probe job goes to: the named one, or else this host's own."""

    def __init__(self, name: str | None) -> None:
        self._pool, condor = configured_collectors()[0], bindings()
        with diagnosed(self._pool):
            self._collector = condor.Collector()
            location = self._collector.locate(condor.DaemonType.Schedd, name)
            if location is None:
                raise SubmitRefused(f"the pool has no schedd named {name}")
            self._schedd = condor.Schedd(location)
        self._address = str(location["MyAddress"])
        self.version = "".join(re.findall(r"[0-9.]{5,}", location.get("CondorVersion", ""))[:1])

    def submit(self, script: Path, cores: int, memory_mb: int, minutes: int) -> str:
        """Submits the script with spooling, and returns the job's id."""
        description = {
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
        with diagnosed(self._address):
            self._schedd.query("false", ["ClusterId"])
        try:
            submitted = self._schedd.submit(bindings().Submit(description), spool=True)
        except bindings().HTCondorException as error:
            raise SubmitRefused(" ".join(str(error).split())) from None
        job_id = f"{submitted.cluster()}.0"
        try:
            with diagnosed(self._address):
                self._schedd.spool(submitted)
                self._schedd.reschedule()
        except BaseException:
            self.remove(job_id)
            raise
        return job_id

    def job(self, job_id: str) -> Ad | None:
        with diagnosed(self._address):
            found = self._schedd.query(f"ClusterId == {int(float(job_id))}", _WATCHED)
        return next(map(BoundAd, found), None)

    def is_too_large(self, cores: int, memory_mb: int) -> bool:
        """Tells whether no slot could hold the job even when empty.

        A pool with no slot at all may yet get some, so there the answer is no.
        """
        fits = f"(TotalSlotCpus ?: Cpus) >= {cores} && (TotalSlotMemory ?: Memory) >= {memory_mb}"
        with diagnosed(self._pool):
            kind = bindings().AdType.Startd
            return not self._collector.query(kind, fits, ["Name"]) and bool(
                self._collector.query(kind, "true", ["Name"])
            )

    def remove(self, job_id: str) -> None:
        with diagnosed(self._address):
            self._schedd.act(bindings().JobAction.Remove, [job_id], "site-check is done")
