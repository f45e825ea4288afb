"""One run of a job on one machine, from an epoch record."""

from dataclasses import dataclass
from datetime import datetime

import pyarrow as pa

from condorscope.model.ads.columns import AdColumns, amount, table_of, when
from condorscope.model.ads.naming import Naming
from condorscope.model.jobs import usage
from condorscope.model.jobs.dates import JobDates
from condorscope.model.jobs.job import machines
from condorscope.model.rows import schema_of
from condorscope.model.vocabulary import (
    FIRST_VACATE_CODE,
    HOLD_REASONS,
    UNKNOWN,
    VACATED_BY_REMOVAL,
)

ATTEMPT_ATTRIBUTES = (
    *usage.USAGE_ATTRIBUTES,
    *("GlobalJobId", "ClusterId", "ProcId", "Owner", "EpochWriteDate", "RemoteHost"),
    *("MachineAttrMachine0", "LastVacateTime", "VacateReason", "VacateReasonCode"),
    *("HoldReasonCode", "HoldReason", "ExitBySignal", "ExitCode", "ExitSignal"),
)


@dataclass(frozen=True)
class Attempt:
    """One run of a job on one machine, and how it ended."""

    global_job_id: str
    # From 1.
    number: int
    owner: str | None
    machine: str | None
    site: str | None
    entry_point: str | None
    started_at: datetime | None
    ended_at: datetime | None
    # exited, killed, evicted, held, removed, running or unknown; or stopped, where the schedd
    # held or removed the job and the record does not say which.
    ending: str
    exit_code: int | None
    exit_signal: int | None
    reason: str | None
    cores: float | None
    gpus: float | None
    cpu_seconds: float | None
    memory_used_bytes: float | None
    # The name of the hold's code, if a hold ended it.
    hold_reason: str | None = None


ATTEMPT_SCHEMA = schema_of(Attempt)


def attempt_table(ads: AdColumns, naming: Naming, now: float) -> pa.Table:
    """Makes an `Attempt` row from each epoch record."""
    dates = JobDates(ads, now)
    started = dates["JobCurrentStartDate"].otherwise(dates["ShadowBday"])
    ended, vacated = dates["EpochWriteDate"], dates["LastVacateTime"]
    # A shadow clears the vacate reason as it starts, but LastVacateTime may be an earlier one's.
    cause, said = ads.number("VacateReasonCode"), ads.text("VacateReason")
    has_exit = ads.number("ExitCode").known() & ~ads.flag("ExitBySignal").otherwise(False)
    at_once = vacated.equals(started) & ~(ended > vacated + 1.0) & ~has_exit
    evicted = cause.known() | said.known() | ((vacated > started) | at_once).otherwise(False)
    hold = ads.number("HoldReasonCode").otherwise(
        cause.where((cause > 0) & (cause < FIRST_VACATE_CODE))
    )
    own_end = ~(evicted | hold.known())
    signalled = own_end & ads.flag("ExitBySignal").otherwise(False)
    code = ads.number("ExitCode").where(own_end & ~signalled)
    ending = when(signalled, "killed", when(code.known(), "exited", UNKNOWN))
    for condition, word in (
        (evicted, "evicted"),
        # As 23.x writes it when the schedd tells the shadow to stop.
        (cause.equals(0.0) & ~said.known(), "stopped"),
        (cause.equals(VACATED_BY_REMOVAL), "removed"),
        (hold.known(), "held"),
    ):
        ending = when(condition, word, ending)
    table = table_of(
        global_job_id=ads.text("GlobalJobId"),
        number=amount(ads, "NumShadowStarts").otherwise(amount(ads, "NumJobStarts")).whole(),
        owner=ads.text("Owner"),
        machine=machines(ads, "RemoteHost"),
        site=naming.sites(ads),
        entry_point=naming.entry_points(ads),
        started_at=started,
        ended_at=ended,
        ending=ending,
        exit_code=code.whole(),
        exit_signal=ads.number("ExitSignal").where(signalled).whole(),
        reason=ads.text("HoldReason").where(hold.known()).otherwise(said),
        cores=usage.allocated_cores(ads),
        gpus=usage.allocated_gpus(ads),
        cpu_seconds=usage.cpu_seconds(ads),
        memory_used_bytes=usage.memory_used(ads),
        hold_reason=hold.named(HOLD_REASONS),
    )
    return table.cast(ATTEMPT_SCHEMA)
