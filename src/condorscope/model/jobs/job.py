"""A job, queued or finished, as a row of derived columns. `Job` names and explains them."""

from dataclasses import dataclass
from datetime import datetime

import pyarrow as pa
import pyarrow.compute as pc

from condorscope.model.ads.ad import KIB, MIB
from condorscope.model.ads.columns import AdColumns, Column, amount, table_of, when
from condorscope.model.ads.naming import Naming
from condorscope.model.jobs import counts, usage
from condorscope.model.jobs.dates import JobDates
from condorscope.model.jobs.reasons import REASON_ATTRIBUTES, reasons
from condorscope.model.rows import schema_of
from condorscope.model.vocabulary import DAG_STATUSES, UNKNOWN, Outcome, Role

# Ads count in whole seconds. The further digits of a quotient would only double its room on disk.
_DECIMALS = 9
_IMAGE_ATTRIBUTES = ("ContainerImage", "DockerImage", "SingularityImage")
# By column, the attribute in which DAGMan counts its nodes.
_DAG_COUNTS = {
    "dag_nodes": "DAG_NodesTotal",
    "dag_nodes_done": "DAG_NodesDone",
    "dag_nodes_failed": "DAG_NodesFailed",
    "dag_nodes_futile": "DAG_NodesFutile",
    "dag_nodes_ready": "DAG_NodesReady",
    "dag_nodes_pre": "DAG_NodesPrerun",
    "dag_nodes_post": "DAG_NodesPostrun",
    "dag_nodes_queued": "DAG_NodesQueued",
}
JOB_ATTRIBUTES = (
    *REASON_ATTRIBUTES,
    *_DAG_COUNTS.values(),
    *usage.USAGE_ATTRIBUTES,
    *_IMAGE_ATTRIBUTES,
    *("GlobalJobId", "ClusterId", "ProcId", "Owner", "Cmd", "RoutedToJobId"),
    *("ExitBySignal", "ExitCode", "ExitSignal", "JobSuccessExitCode"),
    *("RequestDisk", "RemoteHost", "LastRemoteHost", "MachineAttrMachine0"),
    *("DAGManJobId", "DAGNodeName", "JobBatchName", "NumHolds", "Iwd"),
    *("DAGParentNodeNames", "DAG_Status", "DAG_AdUpdateTime", "TotalSubmitProcs"),
    *("ActivationSetupDuration", "ActivationTeardownDuration"),
)


@dataclass(frozen=True)
class Job:
    """One job, queued or finished. None means unknown or not applicable, and never zero."""

    global_job_id: str
    # It has no GlobalJobId, as in an event log, so its key is made up until its ad comes.
    provisional: bool
    pool: str | None
    schedd: str | None
    job_id: str | None
    cluster_id: int | None
    proc_id: int | None
    owner: str | None
    project: str | None
    site: str | None
    entry_point: str | None
    machine: str | None
    role: str
    status: str
    # None while it is in the queue.
    outcome: str | None
    exit_code: int | None
    exit_signal: int | None
    # Of the hold that it is in, or was in when it was removed.
    hold_reason: str | None
    command: str | None
    container_image: str | None
    workflow: str | None
    dagman_cluster_id: int | None
    dag_node: str | None
    submitted_at: datetime | None
    started_at: datetime | None
    last_started_at: datetime | None
    status_since: datetime | None
    finished_at: datetime | None
    starts: int | None
    queue_wait_seconds: float | None
    wall_seconds: float | None
    last_wall_seconds: float | None
    wasted_seconds: float | None
    cpu_seconds: float | None
    # The mean over its attempts so far.
    cpu_efficiency: float | None
    cpu_implausible: bool
    cores: float | None
    gpus: float | None
    core_hours: float | None
    gpu_hours: float | None
    requested_cores: float | None
    requested_gpus: float | None
    memory_used_bytes: float | None
    memory_requested_bytes: float | None
    disk_used_bytes: float | None
    disk_requested_bytes: float | None
    gpu_efficiency: float | None
    idle_core_hours: float | None
    idle_memory_byte_hours: float | None
    idle_gpu_hours: float | None
    holds: int | None
    # For its latest event: a hold, a removal, or the release or eviction that left it idle.
    reason: str | None
    working_folder: str | None
    # On its schedd: dag:CLUSTER, batch:OWNER:NAME, run:OWNER or cluster:CLUSTER.
    workflow_id: str | None
    transfer_seconds: float | None
    dag_parents: str | None
    # Of a DAGMan job.
    dag_nodes: int | None
    dag_nodes_done: int | None
    dag_nodes_failed: int | None
    dag_nodes_futile: int | None
    dag_nodes_ready: int | None
    dag_nodes_pre: int | None
    dag_nodes_post: int | None
    dag_nodes_queued: int | None
    dag_status: str | None
    # When DAGMan last put these into its ad.
    dag_counted_at: datetime | None
    # The jobs that its cluster was submitted with, also those that are yet to be materialized.
    cluster_size: int | None
    # The latest sample of a running job.
    cpu_efficiency_now: float | None
    # What the slot of its last attempt had.
    memory_bytes: float | None
    # The text that goes with `hold_reason`.
    hold_message: str | None
    # A time in its ad cannot be true. That time is unknown here, and so is what follows from it.
    time_implausible: bool


JOB_SCHEMA = schema_of(Job)
REQUESTED = {
    "cores": "requested_cores",
    "memory_bytes": "memory_requested_bytes",
    "disk_bytes": "disk_requested_bytes",
    "gpus": "requested_gpus",
}


def have_started(jobs: pa.Table) -> pa.ChunkedArray:
    """Returns a mask of the queued jobs that are neither idle nor held."""
    return pc.invert(pc.is_in(jobs["status"], pa.array(["idle", "held"])))


def machines(ads: AdColumns, *slot_attributes: str) -> Column:
    """Each job's machine in lower case, from the first of these attributes that names a slot."""
    slot = Column.unknown(len(ads), "string").otherwise(*map(ads.text, slot_attributes))
    host = slot.extract(r"(?P<it>[^@]+)$").otherwise(ads.text("MachineAttrMachine0"))
    return host.call("utf8_lower")


def outcomes(ads: AdColumns, completed: Column) -> tuple[Column, Column, Column]:
    """Returns each job's outcome, exit code and signal.

    An ad keeps the exit of an earlier attempt, so a code or a signal counts only if it `completed`.
    """
    signalled = completed & ads.flag("ExitBySignal").otherwise(False)
    code = ads.number("ExitCode").where(completed & ~signalled)
    by_code = when(
        code.equals(ads.number("JobSuccessExitCode").otherwise(0.0)),
        Outcome.SUCCEEDED.value,
        when(code.known(), Outcome.FAILED.value, UNKNOWN),
    )
    outcome = when(signalled, Outcome.KILLED.value, when(completed, by_code, Outcome.REMOVED.value))
    return outcome, code.whole(), ads.number("ExitSignal").where(signalled).whole()


def workflow_ids(ads: AdColumns, role: Column) -> Column:
    """Each job's `workflow_id`."""
    owner, cluster = counts.owners(ads), ads.number("ClusterId").whole().as_text()
    return (
        ads.number("DAGManJobId")
        .whole()
        .as_text()
        .prefixed("dag:")
        .otherwise(
            cluster.prefixed("dag:").where(role.equals(Role.DAGMAN.value)),
            owner.call("binary_join_element_wise", ads.text("JobBatchName"), ":").prefixed(
                "batch:"
            ),
            owner.prefixed("run:").where(ads.text("Cmd").matches(r"\.condor_run\.[0-9]+$")),
            cluster.prefixed("cluster:"),
        )
    )


def job_table(ads: AdColumns, naming: Naming, now: float) -> pa.Table:
    """Makes a `Job` row from each ad. It leaves `pool` unknown, and the key if the ad has none."""
    dates = JobDates(ads, now)
    status, role, time = counts.statuses(ads), counts.roles(ads), usage.times(dates)
    key, left = ads.text("GlobalJobId"), status.among(["completed", "removed"])
    cluster, proc = (ads.number(name).whole() for name in ("ClusterId", "ProcId"))
    completion, changed = dates["CompletionDate"], dates["EnteredCurrentStatus"]
    # A job whose output was spooled completes, and is removed once that has been fetched.
    completed = status.equals("completed") | (
        left & completion.known() & ads.number("LastJobStatus").equals(4).otherwise(False)
    )
    outcome, exit_code, exit_signal = outcomes(ads, completed)
    finished = when(completed, completion, changed).otherwise(changed, completion)
    submitted = dates["QDate"]
    last_started = dates["JobCurrentStartDate"]
    started = dates["JobStartDate"].otherwise(last_started.where(time.starts <= 1))
    never_ran = (time.starts.equals(0) & ~(time.wall > 0).otherwise(False)).otherwise(False)
    # A job that the router copied only mirrors its copy's usage.
    role = when(ads.text("RoutedToJobId").known(), Role.ROUTED.value, role)
    in_slot = role.equals(Role.WORK.value)
    cores, gpus = usage.allocated_cores(ads), usage.allocated_gpus(ads)
    dagman = ads.number("DAGManJobId").whole()
    wait = started - submitted
    memory = usage.memory_used(ads).where(~never_ran)
    memory_held = usage.memory_held(ads).where(in_slot & ~never_ran)
    why = reasons(ads, status, completed)
    busy_gpus = amount(ads, "GPUsAverageUsage").where(gpus > 0)
    table = table_of(
        global_job_id=key,
        provisional=~key.known(),
        pool=Column.unknown(len(ads), "string"),
        schedd=key.extract(r"^(?P<it>[^#]+)#"),
        job_id=cluster.as_text().call("binary_join_element_wise", proc.as_text(), "."),
        cluster_id=cluster,
        proc_id=proc,
        owner=ads.text("Owner"),
        project=naming.projects(ads),
        site=naming.sites(ads),
        entry_point=naming.entry_points(ads),
        machine=machines(ads, "RemoteHost", "LastRemoteHost"),
        role=role,
        status=status,
        outcome=outcome.where(left),
        exit_code=exit_code,
        exit_signal=exit_signal,
        hold_reason=why.hold_name,
        command=ads.text("Cmd").extract(r"(?P<it>[^/\\]+)$"),
        container_image=ads.text(_IMAGE_ATTRIBUTES[0]).otherwise(
            *map(ads.text, _IMAGE_ATTRIBUTES[1:])
        ),
        workflow=ads.text("JobBatchName").otherwise(dagman.as_text().prefixed("DAG ")),
        dagman_cluster_id=dagman,
        dag_node=ads.text("DAGNodeName"),
        submitted_at=submitted,
        started_at=started,
        last_started_at=last_started,
        status_since=changed.otherwise(submitted).where(~left),
        finished_at=finished.where(left),
        starts=time.starts.whole(),
        queue_wait_seconds=wait.where(wait >= 0),
        wall_seconds=time.wall,
        last_wall_seconds=time.last_wall,
        wasted_seconds=when(in_slot, time.wasted, 0.0),
        cpu_seconds=time.cpu,
        cpu_efficiency=(time.busy_cores / cores).where(in_slot).rounded(_DECIMALS),
        cpu_implausible=time.cpu_implausible,
        cores=cores,
        gpus=gpus,
        core_hours=when(in_slot, cores * time.wall / 3600.0, 0.0).rounded(_DECIMALS),
        gpu_hours=when(in_slot & (gpus > 0), gpus * time.wall / 3600.0, 0.0),
        requested_cores=amount(ads, "RequestCpus"),
        requested_gpus=amount(ads, "RequestGPUs").otherwise(0.0),
        memory_used_bytes=memory,
        memory_requested_bytes=amount(ads, "RequestMemory") * MIB,
        disk_used_bytes=usage.disk_used(ads).where(~never_ran),
        disk_requested_bytes=amount(ads, "RequestDisk") * KIB,
        gpu_efficiency=busy_gpus / gpus,
        idle_core_hours=usage.idle(cores, time.busy_cores, time.wall)
        .where(in_slot)
        .rounded(_DECIMALS),
        # Earlier attempts may have had other slots, of which the ad says nothing.
        idle_memory_byte_hours=usage.idle(memory_held, memory, time.last_wall).rounded(0),
        idle_gpu_hours=usage.idle(gpus, busy_gpus, time.wall).where(in_slot),
        holds=amount(ads, "NumHolds").whole(),
        reason=why.latest,
        working_folder=ads.text("Iwd"),
        workflow_id=workflow_ids(ads, role),
        transfer_seconds=amount(ads, "ActivationSetupDuration")
        + amount(ads, "ActivationTeardownDuration").otherwise(0.0),
        dag_parents=ads.text("DAGParentNodeNames"),
        **{column: amount(ads, name).whole() for column, name in _DAG_COUNTS.items()},
        dag_status=ads.number("DAG_Status").named(DAG_STATUSES),
        dag_counted_at=dates["DAG_AdUpdateTime"],
        cluster_size=amount(ads, "TotalSubmitProcs").whole(),
        cpu_efficiency_now=(time.busy_cores_now / cores).where(in_slot),
        memory_bytes=memory_held,
        hold_message=why.hold_message,
        time_implausible=time.time_implausible | dates.is_impossible("QDate"),
    )
    return table.cast(JOB_SCHEMA)
