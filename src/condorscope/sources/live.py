"""A real pool, through the bindings. Its calls hold the GIL, so they run only in workers."""

import math
import os
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from condorscope.model.ad import Ad, number
from condorscope.model.failure import Cause, SourceError
from condorscope.model.jobs import FACTORY_ATTRIBUTES
from condorscope.model.vocabulary import SCHEDULER_UNIVERSE
from condorscope.sources.access import AdKind, ScheddAddress
from condorscope.sources.diagnosis import diagnosed
from condorscope.sources.expressions import BoundAd

# Nothing in the bindings streams, so a query's size is what bounds a worker's memory.
JOBS_PER_PAGE = 25_000
# The schedd's flag for "skip the jobs", which the bindings do not name. A schedd that
# does not know it scans them, with the same answer.
_NO_PROC_ADS = 0x40
_AD_TYPES = {
    AdKind.SLOT: "Startd",
    AdKind.SCHEDD: "Schedd",
    AdKind.NEGOTIATOR: "Negotiator",
    AdKind.COLLECTOR: "Collector",
    AdKind.SUBMITTER: "Submitter",
    AdKind.ACCOUNT: "Accounting",
}


def bindings() -> Any:
    """Imported late: that reads the host's configuration, and exits if it is broken."""
    import htcondor2

    return htcondor2


def configured_collectors() -> list[str]:
    """The collectors that this host's own HTCondor configuration names."""
    named = os.environ.get("CONDOR_CONFIG")
    if named not in (None, "ONLY_ENV") and not os.access(str(named), os.R_OK):
        raise SourceError(
            Cause.NO_CONFIGURATION, f"CONDOR_CONFIG names {named}, which is unreadable"
        )
    hosts: list[str] = str(bindings().param.get("COLLECTOR_HOST") or "").replace(",", " ").split()
    if not hosts:
        raise SourceError(Cause.NO_CONFIGURATION, "this host's HTCondor settings name no pool")
    return hosts


def connect(schedd: ScheddAddress) -> Any:
    import classad2

    location = {
        "Name": schedd.name,
        "MyAddress": schedd.address,
        "CondorVersion": schedd.version or bindings().version(),
    }
    return bindings().Schedd(classad2.ClassAd(location))


def _query(
    schedd: ScheddAddress, constraint: str, attributes: Sequence[str], options: int = 0
) -> list[Ad]:
    with diagnosed(schedd.address):
        ads = connect(schedd).query(constraint, projection=list(attributes), opts=options)
    return [BoundAd(ad) for ad in ads]


def _groups(
    schedd: ScheddAddress, constraint: str, attributes: Sequence[str]
) -> list[tuple[Ad, int]]:
    ads = _query(schedd, constraint, attributes, bindings().QueryOpt.GroupBy)
    # A schedd that cannot group answers with the jobs themselves.
    return [(ad, int(number(ad, "JobCount") or 1)) for ad in ads]


@dataclass(frozen=True)
class LivePool:
    def collector_ads(
        self, collector: str, kind: AdKind, attributes: Sequence[str], constraint: str = "true"
    ) -> Iterable[Ad]:
        ad_type = getattr(bindings().AdType, _AD_TYPES[kind])
        with diagnosed(collector):
            ads = bindings().Collector(collector).query(ad_type, constraint, list(attributes))
        return map(BoundAd, ads)

    def job_groups(self, schedd: ScheddAddress) -> list[tuple[Ad, int]]:
        # Each attribute costs the schedd about a third more, so Cmd, which tells DAGMan
        # apart, is asked only of the few jobs that could be DAGMan.
        attributes = ["Owner", "JobStatus", "JobUniverse"]
        groups = _groups(schedd, "true", attributes)
        others = [group for group in groups if group[0].get("JobUniverse") != SCHEDULER_UNIVERSE]
        if len(others) == len(groups):
            return groups
        return others + _groups(
            schedd, f"JobUniverse == {SCHEDULER_UNIVERSE}", [*attributes, "Cmd"]
        )

    def factory_ads(self, schedd: ScheddAddress) -> list[Ad]:
        return _query(
            schedd,
            "ProcId is undefined && JobMaterializeDigestFile isnt undefined",
            FACTORY_ATTRIBUTES,
            bindings().QueryOpt.IncludeClusterAd | _NO_PROC_ADS,
        )

    def job_pages(
        self,
        schedd: ScheddAddress,
        attributes: Sequence[str],
        constraint: str = "true",
        expected_jobs: int = 0,
    ) -> Iterator[list[Ad]]:
        pages = max(1, math.ceil(expected_jobs / JOBS_PER_PAGE))
        for page in range(pages):
            # By id, so that a job which changes between pages is still read exactly once.
            part = f"(ClusterId + ProcId) % {pages} == {page} && ({constraint}\n)"
            yield _query(schedd, part if pages > 1 else constraint, attributes)

    def as_of(self, schedd: ScheddAddress | None = None) -> float:
        return time.time()
