"""Submits and watches the probe job of `site-check` through the bindings."""

import re
from pathlib import Path

from condorscope.model.ads.ad import Ad
from condorscope.sources.classad.expressions import BoundAd
from condorscope.sources.htcondor.diagnosis import diagnosed
from condorscope.sources.htcondor.live import bindings, configured_collectors
from condorscope.sources.htcondor.probe_description import (
    WATCHED,
    SubmitRefused,
    slot_constraint,
    submit_description,
)


class ScheddByBindings:
    """The `ProbeSchedd` of the full install."""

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
        description = submit_description(script, cores, memory_mb, minutes)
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
            found = self._schedd.query(f"ClusterId == {int(float(job_id))}", WATCHED)
        return next(map(BoundAd, found), None)

    def is_too_large(self, cores: int, memory_mb: int) -> bool:
        fits = slot_constraint(cores, memory_mb)
        with diagnosed(self._pool):
            kind = bindings().AdType.Startd
            return not self._collector.query(kind, fits, ["Name"]) and bool(
                self._collector.query(kind, "true", ["Name"])
            )

    def remove(self, job_id: str) -> None:
        with diagnosed(self._address):
            self._schedd.act(bindings().JobAction.Remove, [job_id], "site-check is done")
