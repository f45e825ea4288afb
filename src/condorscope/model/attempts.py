"""One run of a job on one machine, from an epoch record."""

from dataclasses import dataclass
from datetime import datetime

import pyarrow as pa

from condorscope.model import usage
from condorscope.model.columns import AdColumns, amount, instants, table_of, when
from condorscope.model.job_rows import machines
from condorscope.model.naming import Naming
from condorscope.model.rows import schema_of
from condorscope.model.vocabulary import UNKNOWN

ATTEMPT_ATTRIBUTES = (
    *usage.USAGE_ATTRIBUTES,
    *("GlobalJobId", "ClusterId", "ProcId", "Owner", "EpochWriteDate", "RemoteHost"),
    *("MachineAttrMachine0", "LastVacateTime", "VacateReason", "HoldReasonCode", "HoldReason"),
    *("ExitBySignal", "ExitCode", "ExitSignal"),
)


@dataclass(frozen=True)
class Attempt:
    global_job_id: str
    # From 1.
    number: int
    owner: str | None
    machine: str | None
    site: str | None
    entry_point: str | None
    started_at: datetime | None
    ended_at: datetime | None
    # exited, killed, evicted, held, running or unknown
    ending: str
    exit_code: int | None
    exit_signal: int | None
    reason: str | None
    cores: float | None
    gpus: float | None
    cpu_seconds: float | None
    memory_used_bytes: float | None


ATTEMPT_SCHEMA = schema_of(Attempt)


def attempt_table(ads: AdColumns, naming: Naming) -> pa.Table:
    started = instants(ads, "JobCurrentStartDate").otherwise(instants(ads, "ShadowBday"))
    ended = instants(ads, "EpochWriteDate")
    # The ad keeps how earlier attempts ended, so an eviction counts only if it ends this one.
    vacated = instants(ads, "LastVacateTime")
    evicted = (vacated > started) | (vacated.equals(started) & ~(ended > vacated + 1.0))
    held = ads.number("HoldReasonCode").known()
    own_end = ~(evicted.otherwise(False) | held)
    signalled = own_end & ads.flag("ExitBySignal").otherwise(False)
    code = ads.number("ExitCode").where(own_end & ~signalled)
    by_itself = when(signalled, "killed", when(code.known(), "exited", UNKNOWN))
    table = table_of(
        global_job_id=ads.text("GlobalJobId"),
        number=amount(ads, "NumShadowStarts").otherwise(amount(ads, "NumJobStarts")).whole(),
        owner=ads.text("Owner"),
        machine=machines(ads, "RemoteHost"),
        site=naming.sites(ads),
        entry_point=naming.entry_points(ads),
        started_at=started,
        ended_at=ended,
        ending=when(held, "held", when(evicted, "evicted", by_itself)),
        exit_code=code.whole(),
        exit_signal=ads.number("ExitSignal").where(signalled).whole(),
        reason=when(held, ads.text("HoldReason"), ads.text("VacateReason").where(evicted)),
        cores=usage.allocated_cores(ads),
        gpus=usage.allocated_gpus(ads),
        cpu_seconds=usage.cpu_seconds(ads),
        memory_used_bytes=usage.memory_used(ads),
    )
    return table.cast(ATTEMPT_SCHEMA)
