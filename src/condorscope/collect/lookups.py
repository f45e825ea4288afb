"""Reads one job, one machine or one group of jobs. Each function here runs in a worker."""

from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa

from condorscope.collect.intake import AdIntake
from condorscope.collect.schedd.reads import QueueDetail
from condorscope.model.ads.ad import Ad, text
from condorscope.model.ads.naming import Naming
from condorscope.model.ads.secrets import is_hidden, without_secrets
from condorscope.model.history import HistoryKind
from condorscope.model.jobs.attempts import ATTEMPT_ATTRIBUTES
from condorscope.model.jobs.job import Job
from condorscope.model.slots import SLOT_ATTRIBUTES, machine_of, read_slot
from condorscope.model.tables import Row
from condorscope.sources.classad.expressions import equals, is_job
from condorscope.sources.classad.to_texts import texts_of
from condorscope.sources.htcondor.pool_access import (
    AdKind,
    HistoryQuery,
    LikeJobs,
    PoolAccess,
    ScheddAddress,
)


@dataclass(frozen=True)
class QueuedAds:
    """Queued jobs as rows, and the whole ad of each."""

    detail: QueueDetail
    ads: list[dict[str, str]]


def read_queued_ads(
    access: PoolAccess, schedd: ScheddAddress, intake: AdIntake, constraint: str
) -> QueuedAds:
    """Reads the whole ad of one job that meets a constraint. It runs in a worker."""
    found = access.whole_job(schedd, constraint)
    ads = without_secrets(texts_of([found] if found else []))
    detail = QueueDetail(access.as_of(schedd), intake.queued(ads), {})
    return QueuedAds(detail, [ads.ad(row) for row in range(len(ads))])


def _without_secrets(ad: Ad | None) -> dict[str, str] | None:
    return without_secrets(texts_of([ad])).ad(0) if ad else None


def read_queued_ad(
    access: PoolAccess, schedd: ScheddAddress, constraint: str
) -> dict[str, str] | None:
    return _without_secrets(access.whole_job(schedd, constraint))


def read_finished_ad(
    access: PoolAccess, schedd: ScheddAddress, constraint: str, since: float | None = None
) -> dict[str, str] | None:
    query = HistoryQuery(HistoryKind.JOBS, 1, constraint=constraint, not_before=since)
    return _without_secrets(next(iter(access.history(schedd, query, ())), None))


def read_machines_meeting(access: PoolAccess, collector: str, constraint: str) -> list[str]:
    ads = access.collector_ads(collector, AdKind.SLOT, ("Name", "Machine"), constraint)
    return sorted(set(map(machine_of, ads)))


def read_ads_of_machine(
    access: PoolAccess, collector: str, machine: str
) -> dict[str, dict[str, str]]:
    constraint = equals("Machine", machine, any_case=True)
    found = list(access.collector_ads(collector, AdKind.SLOT, (), constraint))
    ads = without_secrets(texts_of(found))
    return dict(sorted((text(ad, "Name") or "", ads.ad(row)) for row, ad in enumerate(found)))


def read_like_jobs(
    access: PoolAccess, schedd: ScheddAddress, constraint: str, attributes: Sequence[str]
) -> list[LikeJobs]:
    return access.like_jobs(
        schedd, constraint, [name for name in attributes if not is_hidden(name)]
    )


def read_attempts(
    access: PoolAccess, schedd: ScheddAddress, intake: AdIntake, job: Job
) -> pa.Table:
    """Reads the attempts of one job from its schedd's epoch history, the first one first."""
    constraint = f"ClusterId == {job.cluster_id} && {is_job(job.global_job_id)}"
    query = HistoryQuery(HistoryKind.EPOCHS, job.starts or 1, constraint=constraint)
    records = access.history(schedd, query, (*ATTEMPT_ATTRIBUTES, *intake.naming.site_attributes))
    attempts = intake.attempts(texts_of(records)).batch.attempts
    return attempts.sort_by("number")


def read_slots_of_job(access: PoolAccess, collector: str, global_job_id: str) -> list[Row]:
    """Reads the slots that a job runs in, as rows of `Slot`."""
    ads = access.collector_ads(collector, AdKind.SLOT, SLOT_ATTRIBUTES, is_job(global_job_id))
    return [read_slot(ad, Naming())._asdict() for ad in ads]
