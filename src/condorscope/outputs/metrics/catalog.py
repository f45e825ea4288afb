"""Every metric. The reference in the docs is generated from this."""

from typing import Literal

from condorscope.outputs.metrics.samples import Metric

SECTIONS: dict[str, list[Metric]] = {}
_UNITS = {"cores": "Cores", "memory_bytes": "Memory", "disk_bytes": "Disk", "gpus": "GPUs"}


def _section(title: str) -> None:
    SECTIONS[title] = []


def _metric(
    name: str, labels: str, help_text: str, kind: Literal["gauge", "counter"] = "gauge"
) -> Metric:
    metric = Metric(f"htcondor_{name}", tuple(labels.split()), help_text, kind)
    SECTIONS[next(reversed(SECTIONS))].append(metric)
    return metric


def _per_resource(prefix: str, labels: str, help_text: str) -> dict[str, Metric]:
    return {
        r: _metric(f"{prefix}_{r}", labels, f"{word} {help_text}") for r, word in _UNITS.items()
    }


_section("Sources")
INFO = _metric(
    "exporter_info",
    "version mode",
    "Always 1. The mode is live, demo or replay. All figures are read in the background; "
    "htcondor_source_last_success_timestamp_seconds gives their age.",
)
SCHEDD_UP = _metric("schedd_up", "pool schedd", "1 if the schedd's job counts are fresh, else 0.")
COLLECTOR_UP = _metric("collector_up", "pool collector", "1 if the collector answers, else 0.")
SOURCE_UP = _metric(
    "source_up",
    "pool kind source",
    "1 if the source is fresh, else 0. "
    "The kind is slots, collector, job_counts, job_details, history, or extra, "
    "as for the workers' metrics.",
)
SOURCE_LAST_SUCCESS = _metric(
    "source_last_success_timestamp_seconds", "pool kind source", "When the source last answered."
)
SOURCE_DURATION = _metric(
    "source_query_duration_seconds", "pool kind source", "How long the source's last query took."
)

_section("Jobs, from the counts")
JOBS = _metric(
    "jobs",
    "pool schedd owner job_status role",
    "Job ads in the queue. The role is work, dagman, or access_point for others that run there.",
)
SCHEDD_JOBS = _metric(
    "schedd_jobs", "pool schedd job_status", "Job ads in the queue, with a true 0 for each status."
)
UNMATERIALIZED = _metric(
    "jobs_unmaterialized",
    "pool schedd owner",
    "Jobs that late materialization has yet to put in the queue.",
)

_section("Jobs, from the details")
FULL_READING = _metric(
    "job_usage_timestamp_seconds",
    "pool schedd",
    "When all jobs were last read. The usage of jobs, and declared gauges, are as of then.",
)
HELD = _metric("jobs_held", "pool schedd reason", "Held jobs, by the name of their HoldReasonCode.")
NEWLY_HELD = _metric(
    "jobs_newly_held",
    "pool schedd",
    "Held jobs that were put on hold in the last 15 minutes, other than at their owner's wish.",
)
OLDEST_IDLE = _metric(
    "oldest_idle_job_timestamp_seconds",
    "pool schedd",
    "Since when the longest-waiting job has been idle (EnteredCurrentStatus).",
)
REQUESTED = _per_resource(
    "jobs_requested",
    "pool schedd job_status",
    "that idle, running and held work asks for, where the request is a number.",
)
UNSIZED = _metric(
    "jobs_unsized",
    "pool schedd job_status resource",
    "Jobs left out of the requested sums, as their request is missing or depends on the machine.",
)
CPU_EFFICIENCY = _metric(
    "owner_cpu_efficiency_ratio",
    "pool schedd owner",
    "Busy over measured cores, now. Above 1, jobs use more cores than they were given.",
)
BUSY_CORES = _metric(
    "owner_busy_cores", "pool schedd owner", "Cores that running jobs keep busy now (CpusUsage)."
)
MEASURED_CORES = _metric(
    "owner_measured_cores",
    "pool schedd owner",
    "Cores allocated to the running jobs that have a believable CpusUsage.",
)

_section("History")
FINISHED = _metric(
    "jobs_finished_total",
    "pool schedd outcome",
    "Jobs that left the queue since its history was first read: succeeded, failed, killed, "
    "removed or unknown. It goes on across restarts, and imports do not add to it.",
    "counter",
)
HISTORY_GAPS = _metric("history_gaps", "pool schedd", "Known holes in the stored history.")
HISTORY_START = _metric(
    "history_start_timestamp_seconds", "pool schedd", "From when on its history was read."
)
STORE_UP = _metric("store_up", "", "0 if the store does not answer, or its last write failed.")
DISK_FREE = _metric("store_disk_free_bytes", "", "Free space on the embedded store's disk.")
DISK_SIZE = _metric("store_disk_size_bytes", "", "The size of that disk.")

_section("Feeds")
FEED_UP = _metric("feed_up", "feed", "1 if the feed's last try succeeded, else 0.")
FEED_LAG = _metric("feed_lag_seconds", "feed", "How long ago it last had nothing left to deliver.")
FEED_PENDING = _metric("feed_pending_jobs", "feed", "Stored jobs that it has yet to deliver.")
FEED_ERROR = _metric(
    "feed_last_error_timestamp_seconds", "feed cause", "When it last failed, and why."
)

_section("Notices")
NOTICES_WAITING = _metric("notices_waiting", "address", "Notices in the outbox for the address.")
NOTICE_ADDRESS_UP = _metric(
    "notice_address_up", "address", "1 if the last delivery succeeded, else 0. Absent before any."
)

_section("Problems")
PROBLEMS = _metric(
    "problems",
    "rule state",
    "Problems in the log that have not ended: open, or unknown while their source cannot be read. "
    "Of several servers on one store, each counts those that it follows.",
)

_section("Pools")
POOL_CAPACITY = _per_resource("pool_capacity", "pool", "in static and partitionable slots.")
POOL_ALLOCATED = _per_resource("pool_allocated", "pool", "in claimed slots, backfill slots aside.")
FREE_CORES = _metric("pool_free_cores", "pool", "Unclaimed cores that a job could use.")
STRANDED_CORES = _metric(
    "pool_stranded_cores", "pool", "Unclaimed cores with under 128 MiB of memory left beside them."
)
GPU_CARDS = _metric("pool_gpu_cards", "pool model", "Distinct GPUs; a shared one counts once.")
MACHINES = _metric("pool_machines", "pool", "Distinct machines with a slot, offline ones aside.")
GLIDEINS = _metric("pool_glideins", "pool", "Startds that are glideins.")
SLOTS = _metric(
    "slots",
    "pool platform slot_type backfill state activity",
    "Slot ads. The slot_type is static, partitionable or dynamic.",
)
UNCOUNTED_SLOTS = _metric(
    "pool_uncounted_slots",
    "pool reason",
    "Slot ads left out of capacity and allocation: malformed, offline, orphaned "
    "(a dynamic slot without its parent), or silent (its startd has stopped reporting).",
)

_section("Machines")
MACHINE_CAPACITY = _per_resource("machine_capacity", "pool machine", "in the machine's slots.")
MACHINE_ALLOCATED = _per_resource("machine_allocated", "pool machine", "in its claimed slots.")
MACHINE_REQUESTED = _per_resource(
    "machine_requested", "pool machine", "that its jobs asked for, once all are in the job details."
)

MACHINES_MISSING = _metric(
    "pool_machines_missing",
    "pool",
    "Expected machines that have missed two updates, or have no ad. Left out while "
    "that is unknown.",
)
MACHINE_MISSING = _metric("machine_missing", "pool machine", "1 for each of those machines.")
MACHINES_UNWELL = _metric(
    "pool_machines_unwell", "pool", "Machines whose startd says it is unwell."
)

BLACK_HOLES = _metric("black_holes", "", "Machines that fail jobs fast, by the last 24 hours.")
BLACK_HOLE_JOBS = _metric(
    "black_hole_lost_jobs", "machine", "The jobs that each of those has cost."
)

_section("Daemons and users")
LIMIT_USED = _metric(
    "concurrency_limit_used", "pool limit", "What claimed slots hold of the limit."
)
LIMIT_CAP = _metric("concurrency_limit_cap", "pool limit", "The negotiator's cap on it.")
DUTY_CYCLE = _metric(
    "daemon_duty_cycle_ratio",
    "pool daemon name",
    "The share of recent time that a collector, negotiator or schedd was busy.",
)
LAST_HEARD = _metric(
    "daemon_last_heard_timestamp_seconds", "pool daemon name", "When it last told the collector."
)
STARTED = _metric("daemon_start_timestamp_seconds", "pool daemon name", "When it started.")
SHADOWS = _metric("schedd_shadows", "pool schedd", "Running shadows (ShadowsRunning).")
MAX_RUNNING = _metric("schedd_max_running_jobs", "pool schedd", "The schedd's MaxJobsRunning.")
TRANSFERS = _metric(
    "schedd_transfers",
    "pool schedd direction state",
    "Jobs in the transfer queue: upload or download, active or waiting.",
)
TRANSFER_WAIT = _metric(
    "schedd_transfer_wait_seconds",
    "pool schedd direction",
    "The longest wait in the transfer queue.",
)
CYCLE_DURATION = _metric(
    "negotiator_cycle_duration_seconds", "pool negotiator", "How long the last cycle took."
)
CYCLE_END = _metric(
    "negotiator_cycle_end_timestamp_seconds", "pool negotiator", "When the last cycle ended."
)
CYCLE_MATCHES = _metric("negotiator_cycle_matches", "pool negotiator", "Matches in the last cycle.")
CYCLE_REJECTIONS = _metric(
    "negotiator_cycle_rejections", "pool negotiator", "Rejections in the last cycle."
)
SUBMITTER_JOBS = _metric(
    "submitter_jobs",
    "pool schedd submitter job_status",
    "Idle, running and held jobs, as schedds report them to the negotiator.",
)
USER_PRIORITY = _metric(
    "user_priority",
    "pool negotiator user",
    "Effective priority; lower goes first. Users past the cap have none: priorities have no sum.",
)
USER_PRIORITY_FACTOR = _metric("user_priority_factor", "pool negotiator user", "PriorityFactor.")
USER_WEIGHTED_USE = _metric(
    "user_weighted_resources",
    "pool negotiator user",
    "WeightedResourcesUsed: cores, unless SLOT_WEIGHT says otherwise.",
)

_section("Declared gauges")
UNEVALUATED = _metric(
    "declared_unevaluated_ads",
    "pool source metric",
    "Ads for which a declared sum gave no number. Their group has no series.",
)

_section("Compatibility")
ALLUSERS_JOBS = _metric(
    "allusers_jobs_by_owner_status",
    "schedd owner job_status",
    "Job ads in the queue. Left out unless every watched schedd is fresh.",
)
ALLUSERS_UP = _metric(
    "schedd_allusers_up", "", "1 if htcondor_allusers_jobs_by_owner_status is whole and fresh."
)
JOBS_RUNNING = _metric(
    "jobs_running", "", "Running jobs on all watched schedds. Left out unless every one is fresh."
)
POOL_UP = _metric("pool_up", "", "1 if the slot ads of every pool are fresh, else 0.")
ALLOCATION_RATIO = {
    resource: _metric(
        f"machine_{word}_allocation_ratio",
        "ip",
        f"(capacity - remaining) / capacity of the worker's {word}. Left out when unknown.",
    )
    for resource, word in (("cores", "cpu"), ("memory_bytes", "memory"))
}

ALL = [metric for metrics in SECTIONS.values() for metric in metrics]
