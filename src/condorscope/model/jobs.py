"""Job ads as typed columns."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import pyarrow as pa

from condorscope.model.ad import KIB, MIB, Ad, number
from condorscope.model.columns import AdColumns, AdList, Column, amount, instants, table_of, when
from condorscope.model.vocabulary import (
    HOLD_REASONS,
    JOB_STATUSES,
    LOCAL_UNIVERSE,
    SCHEDULER_UNIVERSE,
    UNKNOWN,
    UNKNOWN_NAME,
    Role,
)

QUEUE_ATTRIBUTES = (
    *("GlobalJobId", "ClusterId", "ProcId", "Owner", "JobStatus", "JobUniverse", "Cmd"),
    *("QDate", "EnteredCurrentStatus", "HoldReasonCode", "CpusUsage", "MachineAttrDetectedCpus0"),
    *("RequestCpus", "RequestMemory", "RequestDisk", "RequestGPUs"),
)
FACTORY_ATTRIBUTES = (
    *("Owner", "JobMaterializeLimit", "JobMaterializeNextProcId", "JobMaterializePaused"),
    *("JobFactoryPaused", "JobFactoryTotalProcs", "TotalSubmitProcs"),
)
# Stands in for the machine's size where the ad does not give it.
LARGEST_MACHINE_CORES = 512.0
_FACTORY_ENDED = (2, 3)  # out of items; removed


class JobCount(NamedTuple):
    owner: str
    status: str
    role: str
    jobs: int


def owners(ads: AdColumns) -> Column:
    return ads.text("Owner").otherwise(UNKNOWN_NAME)


def statuses(ads: AdColumns) -> Column:
    return ads.number("JobStatus").named(JOB_STATUSES).otherwise(UNKNOWN)


def roles(ads: AdColumns) -> Column:
    universe = ads.number("JobUniverse")
    runs_dagman = ads.text("Cmd").call(
        "match_substring_regex", pattern=r"(?i)(^|[/\\])condor_dagman(\.exe)?$"
    )
    return when(
        universe.equals(SCHEDULER_UNIVERSE) & runs_dagman,
        Role.DAGMAN.value,
        when(
            universe.among([SCHEDULER_UNIVERSE, LOCAL_UNIVERSE]),
            Role.ACCESS_POINT.value,
            Role.WORK.value,
        ),
    )


def hold_reasons(ads: AdColumns) -> Column:
    held = statuses(ads).equals("held")
    return ads.number("HoldReasonCode").named(HOLD_REASONS).otherwise(UNKNOWN).where(held)


def beyond_the_machine(busy_cores: Column, cores: Column, ads: AdColumns) -> Column:
    """True where a job reports more CPU than its machine could give."""
    machine = amount(ads, "MachineAttrDetectedCpus0").otherwise(LARGEST_MACHINE_CORES)
    return (busy_cores > machine.call("max_element_wise", cores) * 1.1).otherwise(False)


def queue_table(ads: AdColumns) -> pa.Table:
    status = statuses(ads)
    cores = amount(ads, "RequestCpus")
    # The starter measures CPU and wall time together. The ad's own CPU seconds lag by up
    # to 20 minutes, so dividing them by the time since the start would read too low.
    busy = amount(ads, "CpusUsage").where(status.equals("running"))
    return table_of(
        global_job_id=ads.text("GlobalJobId"),
        cluster_id=ads.number("ClusterId").whole(),
        proc_id=ads.number("ProcId").whole(),
        owner=owners(ads),
        status=status,
        role=roles(ads),
        hold_reason=hold_reasons(ads),
        status_since=instants(ads, "EnteredCurrentStatus").otherwise(instants(ads, "QDate")),
        requested_cores=cores,
        requested_memory_bytes=amount(ads, "RequestMemory") * MIB,
        requested_disk_bytes=amount(ads, "RequestDisk") * KIB,
        requested_gpus=amount(ads, "RequestGPUs").otherwise(0.0),
        busy_cores=busy.where(~beyond_the_machine(busy, cores, ads)),
    )


def count_jobs(groups: Sequence[tuple[Ad, int]]) -> list[JobCount]:
    """From ads that each stand for some number of like jobs."""
    ads = AdList([ad for ad, _ in groups])
    keys = (column.array.to_pylist() for column in (owners(ads), statuses(ads), roles(ads)))
    counts: Counter[tuple[str, str, str]] = Counter()
    for owner, status, role, (_, jobs) in zip(*keys, groups, strict=True):
        counts[owner, status, role] += jobs
    return [JobCount(*key, jobs) for key, jobs in sorted(counts.items()) if jobs]


def count_unmaterialized(factories: Sequence[Ad]) -> dict[str, int]:
    """Jobs that late materialization has yet to give an ad, by owner."""
    counts: Counter[str] = Counter()
    for owner, ad in zip(owners(AdList(factories)).array.to_pylist(), factories, strict=True):
        if any(
            number(ad, name) in _FACTORY_ENDED
            for name in ("JobMaterializePaused", "JobFactoryPaused")
        ):
            continue
        # JobMaterializeLimit is not the size: it caps how many are in the queue at once.
        size = number(ad, "JobFactoryTotalProcs") or number(ad, "TotalSubmitProcs") or 0
        counts[owner] += max(0, int(size - (number(ad, "JobMaterializeNextProcId") or 0)))
    return dict(+counts)
