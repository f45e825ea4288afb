"""What kind of job an ad stands for, and counts by kind."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from condorscope.model.ads.ad import Ad, number
from condorscope.model.ads.columns import AdColumns, AdList, Column, when
from condorscope.model.vocabulary import (
    JOB_STATUSES,
    LOCAL_UNIVERSE,
    SCHEDULER_UNIVERSE,
    UNKNOWN,
    UNKNOWN_NAME,
    Role,
)

FACTORY_ATTRIBUTES = (
    *("Owner", "JobMaterializeLimit", "JobMaterializeNextProcId", "JobMaterializePaused"),
    *("JobFactoryPaused", "JobFactoryTotalProcs", "TotalSubmitProcs"),
)
_FACTORY_ENDED = (2, 3)  # out of items; removed


class JobCount(NamedTuple):
    """The number of queued jobs with one owner, status and role."""

    owner: str
    status: str
    role: str
    jobs: int


def owners(ads: AdColumns) -> Column:
    return ads.text("Owner").otherwise(UNKNOWN_NAME)


def statuses(ads: AdColumns) -> Column:
    return ads.number("JobStatus").named(JOB_STATUSES).otherwise(UNKNOWN)


def roles(ads: AdColumns) -> Column:
    """Each job's `Role`, from its universe and command. Routed jobs are not told apart here."""
    universe = ads.number("JobUniverse")
    runs_dagman = ads.text("Cmd").matches(r"(?i)(^|[/\\])condor_dagman(\.exe)?$")
    return when(
        universe.equals(SCHEDULER_UNIVERSE) & runs_dagman,
        Role.DAGMAN.value,
        when(
            universe.among([SCHEDULER_UNIVERSE, LOCAL_UNIVERSE]),
            Role.ACCESS_POINT.value,
            Role.WORK.value,
        ),
    )


def count_jobs(groups: Sequence[tuple[Ad, int]]) -> list[JobCount]:
    """Counts jobs by owner, status and role. Each ad comes with how many jobs it stands for."""
    ads = AdList([ad for ad, _ in groups])
    keys = (column.array.to_pylist() for column in (owners(ads), statuses(ads), roles(ads)))
    counts: Counter[tuple[str, str, str]] = Counter()
    for owner, status, role, (_, jobs) in zip(*keys, groups, strict=True):
        counts[owner, status, role] += jobs
    return [JobCount(*key, jobs) for key, jobs in sorted(counts.items()) if jobs]


def jobs_to_come(factory: Ad) -> int:
    """How many jobs of a cluster late materialization has yet to give an ad."""
    names = "JobMaterializePaused", "JobFactoryPaused"
    if any(number(factory, name) in _FACTORY_ENDED for name in names):
        return 0
    # JobMaterializeLimit is not the size: it caps how many are in the queue at once.
    size = number(factory, "JobFactoryTotalProcs") or number(factory, "TotalSubmitProcs") or 0
    return max(0, int(size - (number(factory, "JobMaterializeNextProcId") or 0)))


def count_unmaterialized(factories: Sequence[Ad]) -> dict[str, int]:
    """Counts, by owner, the jobs that late materialization has yet to give an ad."""
    counts: Counter[str] = Counter()
    for owner, ad in zip(owners(AdList(factories)).array.to_pylist(), factories, strict=True):
        counts[owner] += jobs_to_come(ad)
    return dict(+counts)
