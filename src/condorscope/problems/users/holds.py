"""The held jobs of some owners, in a group for each workflow and cause."""

from collections.abc import Collection
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from condorscope.analysis.failures.hold_causes import hold_cause
from condorscope.model.tables import Row, rows_of, where

_KEYS = ("schedd", "owner", "workflow_id", "hold_reason", "hold_message")
_LARGEST = (
    *("status_since", "memory_bytes", "memory_requested_bytes", "memory_used_bytes"),
    *("disk_requested_bytes", "disk_used_bytes"),
)
_FIRST = ("job_id", "workflow", "command")
_ON_PURPOSE = ("submitted_on_hold", "spooling_input")


@dataclass
class HeldJobs:
    """The jobs of one workflow that are held for one cause."""

    schedd: str
    owner: str
    workflow_id: str
    # A sentence, such as "Each was held because its input could not be transferred."
    cause: str
    # One of them, with its `job_id`, `workflow`, `command`, `hold_reason` and `hold_message`.
    example: Row
    jobs: int
    # When the first and the last of them were held, by the schedd's clock.
    first_at: float
    last_at: float
    # If they ran out of memory or disk, the most that one of them had or used.
    known_bytes: float

    @property
    def key(self) -> str:
        return f"{self.schedd} {self.workflow_id} {self.cause}"


def _is_intended(group: Row) -> bool:
    """Whether the owner held these jobs themselves, which is no news to them."""
    by = (group["hold_message"] or "").rpartition("(by user ")[2].rstrip(")").partition("@")[0]
    is_own = group["hold_reason"] == "user_request" and by == group["owner"]
    return is_own or group["hold_reason"] in _ON_PURPOSE


def _known_bytes(group: Row, resource: str | None) -> float:
    sizes = [name for name in _LARGEST if resource and name.startswith(resource)]
    # A slot's size goes before the request, which may have been raised since.
    if resource == "memory" and group["memory_bytes_max"]:
        sizes.remove("memory_requested_bytes")
    return max((group[f"{name}_max"] or 0 for name in sizes), default=0)


def held_jobs(queued: pa.Table, owners: Collection[str]) -> list[HeldJobs]:
    """Groups the held jobs of these owners, but for those that they held on purpose."""
    held = where(queued.select(["status", *_KEYS, *_LARGEST, *_FIRST]), status="held")
    held = held.filter(pc.is_in(held["owner"], pa.array(owners, pa.string())))
    sums = [([], "count_all"), ("status_since", "min"), *((name, "max") for name in _LARGEST)]
    groups = held.group_by(list(_KEYS), use_threads=False)
    found: dict[str, HeldJobs] = {}
    for group in rows_of(groups.aggregate([*sums, *((name, "first") for name in _FIRST)])):
        if _is_intended(group):
            continue
        cause = hold_cause(group["hold_reason"], group["hold_message"])
        new = HeldJobs(
            *(group["schedd"], group["owner"], group["workflow_id"], cause.sentence),
            example=group | {name: group[f"{name}_first"] for name in _FIRST},
            jobs=group["count_all"],
            first_at=group["status_since_min"] or 0,
            last_at=group["status_since_max"] or 0,
            known_bytes=_known_bytes(group, cause.exceeded),
        )
        # HTCondor's own text differs from job to job, as it names the slot.
        if (same := found.setdefault(new.key, new)) is not new:
            same.jobs += new.jobs
            same.first_at = min(same.first_at, new.first_at)
            same.last_at = max(same.last_at, new.last_at)
            same.known_bytes = max(same.known_bytes, new.known_bytes)
    return list(found.values())
