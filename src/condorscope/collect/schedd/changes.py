"""Keeps a large queue's jobs current between readings in full, by reading only what changed.

A schedd can pick out the jobs that are new or have another status, but not those that have left.
Those show as a difference from its counts, and then the ids of that owner and status are listed.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from condorscope.collect.intake import AdIntake
from condorscope.collect.schedd.reads import (
    QueueCounts,
    QueueDetail,
    queue_attributes,
    queued_rows,
    started_first,
)
from condorscope.model.tables import group_sums, rows_of, sharing_constants, where
from condorscope.model.vocabulary import UNKNOWN_NAME
from condorscope.sources.htcondor.pool_access import (
    JobStatusRow,
    PoolAccess,
    QueuePosition,
    ScheddAddress,
)
from condorscope.sources.htcondor.queue_constraints import with_ids

# An owner and a status.
Group = tuple[str, str]
_WAITING = ("idle", "held")
# Each reading of changes adds a batch of rows, and many small ones slow every query.
_MOST_BATCHES = 30


@dataclass(frozen=True)
class QueueChanges:
    """What brings the last reading of a queue up to `as_of`."""

    as_of: float | None
    # Rows of `Job` that are new, or replace those with the same id.
    jobs: pa.Table
    # The `job_keys` of the jobs that have left.
    gone: NDArray[np.int64]
    # How many ids the schedd had to list, which is most of what the reading cost it.
    listed: int


def job_keys(jobs: pa.Table) -> NDArray[np.int64]:
    """Each job's cluster and proc id as one number."""
    cluster, proc = (jobs[name].fill_null(0).to_numpy() for name in ("cluster_id", "proc_id"))
    keys: NDArray[np.int64] = cluster.astype(np.int64) << 32 | proc
    return keys


def outline(jobs: pa.Table) -> pa.Table:
    """The id, owner and status of each job, which is all that `read_changes` needs to be sent."""
    owners = jobs["owner"].fill_null(UNKNOWN_NAME)
    return pa.table({"key": job_keys(jobs), "owner": owners, "status": jobs["status"]})


def _sizes(outlined: pa.Table) -> Counter[Group]:
    groups = rows_of(group_sums(outlined, ["owner", "status"]))
    return Counter({(row["owner"], row["status"]): row["count"] for row in groups})


def _counted(counts: QueueCounts) -> Counter[Group]:
    sizes: Counter[Group] = Counter()
    for count in counts.counts:
        sizes[count.owner, count.status] += count.jobs
    return sizes


def expected_changes(known: pa.Table, counts: QueueCounts) -> int:
    """At least how many jobs are new or have another status, going by the counts."""
    return (_counted(counts) - _sizes(known)).total()


def _without(table: pa.Table, keys: NDArray[np.int64], dropped: NDArray[np.int64]) -> pa.Table:
    return table.filter(np.isin(keys, dropped, invert=True))


def _groups_in_doubt(ours: pa.Table, changed: pa.Table, counts: QueueCounts) -> dict[str, set[str]]:
    """For each status, the owners of whose jobs we have another number than the schedd counted.

    A busy queue moves on between its counts and our reading. The ids of waiting jobs are many, so
    they are not listed for a difference that the jobs which changed meanwhile can account for.
    """
    since_counts = changed.filter(pc.field("status_since") >= int(counts.as_of or 0))
    leeway = Counter(outline(since_counts)["owner"].to_pylist())
    have, counted = _sizes(ours), _counted(counts)
    doubts: dict[str, set[str]] = {}
    for owner, status in have.keys() | counted.keys():
        difference = abs(have[owner, status] - counted[owner, status])
        if difference > (leeway[owner] if status in _WAITING else 0):
            doubts.setdefault(status, set()).add(owner)
    return doubts


def _compare(
    ours: pa.Table, doubts: Mapping[str, set[str]], listed: Sequence[JobStatusRow]
) -> tuple[NDArray[np.int64], list[tuple[int, int]]]:
    """Returns the keys of the jobs that have left, and the ids of those that we have wrong."""
    theirs = {row.cluster_id << 32 | row.proc_id: row for row in listed}
    in_doubt = pa.concat_tables(
        where(ours, status=status).filter(pc.field("owner").isin(owners))
        for status, owners in doubts.items()
    )
    gone = np.setdiff1d(in_doubt["key"].to_numpy(), np.fromiter(theirs, np.int64))
    both = ours.filter(pc.is_in(ours["key"], pa.array(list(theirs), pa.int64())))
    statuses = dict(zip(both["key"].to_pylist(), both["status"].to_pylist(), strict=True))
    return gone, [row[:2] for key, row in theirs.items() if statuses.get(key) != row.status]


def read_changes(
    access: PoolAccess,
    schedd: ScheddAddress,
    known: pa.Table,
    known_as_of: float,
    counts: QueueCounts,
    intake: AdIntake,
    earlier_counts: QueueCounts | None = None,
) -> QueueChanges:
    """Reads what has changed since the jobs in `known`, an `outline`, were read.

    `earlier_counts` are the counts of that time. It runs in a worker process.
    """
    as_of, keys = access.as_of(schedd), known["key"].to_numpy()
    position = QueuePosition(known_as_of, int(keys.max(initial=0)) >> 32)
    wanted = queue_attributes(intake)
    expected = expected_changes(known, counts)
    changed = queued_rows(access.changed_job_pages(schedd, wanted, position, expected), intake)
    ours = pa.concat_tables([_without(known, keys, job_keys(changed)), outline(changed)])
    doubts = _groups_in_doubt(ours, changed, counts)
    # An old schedd does not date a factory's new jobs, which can make up for those that left.
    for owner, jobs in earlier_counts.unmaterialized.items() if earlier_counts else ():
        if counts.unmaterialized.get(owner) != jobs:
            doubts.setdefault("idle", set()).add(owner)
    if not doubts:
        return QueueChanges(as_of, changed, np.empty(0, np.int64), 0)

    listed = access.job_statuses(schedd, doubts, position)
    gone, wrong = _compare(ours, doubts, listed)
    if wrong:
        again = queued_rows(access.job_pages(schedd, wanted, with_ids(wrong), len(wrong)), intake)
        changed = pa.concat_tables([_without(changed, job_keys(changed), job_keys(again)), again])
    return QueueChanges(as_of, _without(changed, job_keys(changed), gone), gone, len(listed))


def with_changes(detail: QueueDetail, changes: QueueChanges) -> QueueDetail:
    """Brings a reading of a queue up to date."""
    jobs = detail.jobs
    if len(dropped := np.concatenate([changes.gone, job_keys(changes.jobs)])):
        jobs = pa.concat_tables([_without(jobs, job_keys(jobs), dropped), changes.jobs])
        jobs = jobs.combine_chunks() if jobs[0].num_chunks > _MOST_BATCHES else jobs
        jobs = sharing_constants(started_first(jobs))
    return QueueDetail(changes.as_of, jobs, detail.gauges, detail.full_as_of or detail.as_of)
