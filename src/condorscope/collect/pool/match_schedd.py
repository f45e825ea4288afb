"""What a schedd itself demands of a job before it starts it. The function runs in a worker."""

from dataclasses import dataclass, field

from condorscope.collect.pool.match_reads import defined_settings
from condorscope.model.ads.ad import Ad, number, text
from condorscope.model.causes import Failure
from condorscope.model.errors import SourceError
from condorscope.sources.classad.expressions import equals
from condorscope.sources.classad.to_texts import bound_ad, written_values
from condorscope.sources.htcondor.pool_access import AdKind, PoolAccess, ScheddAddress

_SETTINGS = r"(?i)START_VANILLA_UNIVERSE|ARCH|OPSYS|OPSYSVER|OPSYSANDVER"
_COUNTED_BY = ("User", "Owner", "ProjectName", "JobUniverse", "JobStatus")
# Running, transferring output, and suspended.
STARTED_STATUSES = (2, 6, 7)


@dataclass(frozen=True)
class UserJobCount:
    """How many jobs of one user, project, universe and status a queue has."""

    user: str
    project: str
    universe: int
    status: int
    jobs: int


@dataclass(frozen=True)
class ScheddPolicy:
    """A schedd's limits on starting jobs, and the jobs that count against them."""

    name: str = ""
    # Its whole ad in the collector, which has its limits as expressions.
    ad: dict[str, str] = field(default_factory=dict)
    # By name in upper case.
    settings: dict[str, str] = field(default_factory=dict)
    # Each MaxJobsRunning, by the name of its user or project in lower case.
    user_caps: dict[str, float] = field(default_factory=dict)
    project_caps: dict[str, float] = field(default_factory=dict)
    # The started jobs, and the others too if START_VANILLA_UNIVERSE can ask about them.
    counts: list[UserJobCount] = field(default_factory=list)
    # Why some of this could not be read.
    failure: str | None = None


def user_of(job: Ad) -> str:
    """The name under which a schedd counts a job against its user's limits, in lower case."""
    return (text(job, "User") or text(job, "Owner") or "").lower()


def _counts(access: PoolAccess, schedd: ScheddAddress, constraint: str) -> list[UserJobCount]:
    groups = ((bound_ad(g.ad), g.jobs) for g in access.like_jobs(schedd, constraint, _COUNTED_BY))
    return [
        UserJobCount(
            user=user_of(ad),
            project=(text(ad, "ProjectName") or "").lower(),
            universe=int(number(ad, "JobUniverse") or 0),
            status=int(number(ad, "JobStatus") or 0),
            jobs=jobs,
        )
        for ad, jobs in groups
    ]


def _caps(records: list[Ad], kind: str, named_by: str) -> dict[str, float]:
    return {
        name.lower(): cap
        for record in records
        if text(record, "MyType") == kind and (name := text(record, named_by))
        if (cap := number(record, "MaxJobsRunning")) is not None
    }


def read_schedd_policy(access: PoolAccess, schedd: ScheddAddress, collector: str) -> ScheddPolicy:
    """Reads a schedd's limits. Its settings and user records can need more rights than its jobs."""
    ads = access.collector_ads(collector, AdKind.SCHEDD, (), equals("Name", schedd.name))
    own = next(map(written_values, ads), {})
    settings, records, failure = {}, [], None if own else "the collector has no ad of it"
    try:
        settings = defined_settings(access.daemon_settings(schedd.address, _SETTINGS, schedd.pool))
        records = access.running_caps(schedd)
    except SourceError as error:
        failure = str(Failure(error.failure.cause))
    started = " || ".join(f"JobStatus == {status}" for status in STARTED_STATUSES)
    return ScheddPolicy(
        name=schedd.name,
        ad=own,
        settings=settings,
        user_caps=_caps(records, "Owner", "User"),
        project_caps=_caps(records, "Project", "Name"),
        counts=_counts(access, schedd, "true" if "START_VANILLA_UNIVERSE" in settings else started),
        failure=failure,
    )
