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
    "1 if the source is fresh, else 0. The kind is slots, collector, job_counts, job_details, "
    "history, or extra for other sources such as the workers' metrics.",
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
    "Job ads in the queue. The role is work, dagman, or access_point for other jobs that run on "
    "the access point.",
)
SCHEDD_JOBS = _metric(
    "schedd_jobs",
    "pool schedd job_status",
    "Job ads in the queue. Every status has a series, which is 0 if no job has that status.",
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
    "When the schedd's queue was last read in full. Jobs' usage and the declared gauges date from "
    "then.",
)
HELD = _metric("jobs_held", "pool schedd reason", "Held jobs, by the name of their HoldReasonCode.")
NEWLY_HELD = _metric(
    "jobs_newly_held",
    "pool schedd",
    "Held jobs that were put on hold in the last 15 minutes, except at their owner's request.",
)
OLDEST_IDLE = _metric(
    "oldest_idle_job_timestamp_seconds",
    "pool schedd",
    "Since when the longest-waiting job has been idle (EnteredCurrentStatus).",
)
REQUESTED = _per_resource(
    "jobs_requested",
    "pool schedd job_status",
    "requested by idle, running and held jobs whose role is work and whose request is a number.",
)
UNSIZED = _metric(
    "jobs_unsized",
    "pool schedd job_status resource",
    "Jobs left out of the htcondor_jobs_requested sums, because their request is missing or "
    "depends on the machine.",
)
CPU_EFFICIENCY = _metric(
    "owner_cpu_efficiency_ratio",
    "pool schedd owner",
    "The owner's busy cores divided by their measured cores, now. Above 1, the jobs use more "
    "cores than they were given.",
)
BUSY_CORES = _metric(
    "owner_busy_cores", "pool schedd owner", "Cores that running jobs keep busy now (CpusUsage)."
)
MEASURED_CORES = _metric(
    "owner_measured_cores",
    "pool schedd owner",
    "Cores allocated to those running jobs that report a plausible CpusUsage.",
)

_section("History")
FINISHED = _metric(
    "jobs_finished_total",
    "pool schedd outcome",
    "Jobs that have left the queue since the schedd's history was first read. The outcome is "
    "succeeded, failed, killed, removed or unknown. The count continues across restarts, and "
    "imports do not add to it.",
    "counter",
)
HISTORY_GAPS = _metric("history_gaps", "pool schedd", "Known gaps in the schedd's stored history.")
HISTORY_START = _metric(
    "history_start_timestamp_seconds",
    "pool schedd",
    "The time from which the schedd's history has been read.",
)
STORE_UP = _metric(
    "store_up", "", "1 if the store works. 0 if it does not answer, or its last write failed."
)
DISK_FREE = _metric("store_disk_free_bytes", "", "Free space on the embedded store's disk.")
DISK_SIZE = _metric("store_disk_size_bytes", "", "The size of the embedded store's disk.")

_section("Feeds")
FEED_UP = _metric("feed_up", "feed", "1 if the feed's last try succeeded, else 0.")
FEED_LAG = _metric(
    "feed_lag_seconds", "feed", "The time since the feed last had nothing left to deliver."
)
FEED_PENDING = _metric("feed_pending_jobs", "feed", "Stored jobs that the feed has yet to deliver.")
FEED_ERROR = _metric(
    "feed_last_error_timestamp_seconds",
    "feed cause",
    "When the feed last failed. The cause label says why.",
)

_section("Notices")
NOTICES_WAITING = _metric("notices_waiting", "address", "Notices in the outbox for the address.")
NOTICE_ADDRESS_UP = _metric(
    "notice_address_up",
    "address",
    "1 if the last delivery to the address succeeded, else 0. Absent before the first delivery.",
)

_section("Problems")
PROBLEMS = _metric(
    "problems",
    "rule state",
    "Problems in the log that have not ended. The state is open, or unknown while their source "
    "cannot be read. If several servers share a store, each counts the problems that it tracks.",
)

_section("Pools")
POOL_CAPACITY = _per_resource("pool_capacity", "pool", "in static and partitionable slots.")
POOL_ALLOCATED = _per_resource(
    "pool_allocated", "pool", "in claimed slots, not counting backfill slots."
)
FREE_CORES = _metric("pool_free_cores", "pool", "Unclaimed cores that a job could use.")
STRANDED_CORES = _metric(
    "pool_stranded_cores", "pool", "Unclaimed cores with under 128 MiB of memory left beside them."
)
GPU_CARDS = _metric(
    "pool_gpu_cards", "pool model", "Physical GPUs. A GPU that several slots share counts once."
)
MACHINES = _metric(
    "pool_machines", "pool", "Machines that have a slot, not counting offline machines."
)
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
MACHINE_ALLOCATED = _per_resource(
    "machine_allocated", "pool machine", "in the machine's claimed slots."
)
MACHINE_REQUESTED = _per_resource(
    "machine_requested",
    "pool machine",
    "requested by the jobs on the machine. Absent until all of those jobs have been read from "
    "their schedds.",
)

MACHINES_MISSING = _metric(
    "pool_machines_missing",
    "pool",
    "Expected machines that have missed two updates, or have no ad. Absent while that is unknown.",
)
MACHINE_MISSING = _metric(
    "machine_missing",
    "pool machine",
    "1 for each expected machine that has missed two updates, or has no ad.",
)
MACHINES_UNWELL = _metric(
    "pool_machines_unwell",
    "pool",
    "Machines whose startd reports that they are unhealthy, or that a slot is broken.",
)

BLACK_HOLES = _metric(
    "black_holes",
    "",
    "Ongoing black holes: machines that fail jobs fast, judged from the last 24 hours.",
)
BLACK_HOLE_JOBS = _metric(
    "black_hole_lost_jobs", "machine", "Jobs that have failed because the machine is a black hole."
)

_section("Daemons and users")
LIMIT_USED = _metric(
    "concurrency_limit_used",
    "pool limit",
    "How much of the concurrency limit the claimed slots hold.",
)
LIMIT_CAP = _metric(
    "concurrency_limit_cap",
    "pool limit",
    "The concurrency limit's cap in the negotiator's configuration.",
)
DUTY_CYCLE = _metric(
    "daemon_duty_cycle_ratio",
    "pool daemon name",
    "The share of recent time that a collector, negotiator or schedd was busy.",
)
LAST_HEARD = _metric(
    "daemon_last_heard_timestamp_seconds",
    "pool daemon name",
    "When the daemon last reported to the collector.",
)
STARTED = _metric("daemon_start_timestamp_seconds", "pool daemon name", "When the daemon started.")
SHADOWS = _metric("schedd_shadows", "pool schedd", "Running shadows (ShadowsRunning).")
MAX_RUNNING = _metric("schedd_max_running_jobs", "pool schedd", "The schedd's MaxJobsRunning.")
TRANSFERS = _metric(
    "schedd_transfers",
    "pool schedd direction state",
    "Jobs in the transfer queue. The direction is upload or download, and the state is active or "
    "waiting.",
)
TRANSFER_WAIT = _metric(
    "schedd_transfer_wait_seconds",
    "pool schedd direction",
    "The longest wait in the transfer queue.",
)
CYCLE_DURATION = _metric(
    "negotiator_cycle_duration_seconds",
    "pool negotiator",
    "How long the last negotiation cycle took.",
)
CYCLE_END = _metric(
    "negotiator_cycle_end_timestamp_seconds",
    "pool negotiator",
    "When the last negotiation cycle ended.",
)
CYCLE_MATCHES = _metric(
    "negotiator_cycle_matches", "pool negotiator", "Matches in the last negotiation cycle."
)
CYCLE_REJECTIONS = _metric(
    "negotiator_cycle_rejections", "pool negotiator", "Rejections in the last negotiation cycle."
)
SUBMITTER_JOBS = _metric(
    "submitter_jobs",
    "pool schedd submitter job_status",
    "Idle, running and held jobs, as schedds report them to the negotiator.",
)
USER_PRIORITY = _metric(
    "user_priority",
    "pool negotiator user",
    "The user's effective priority; lower goes first. Users beyond metrics.max_owners have no "
    "series, because priorities cannot be summed.",
)
USER_PRIORITY_FACTOR = _metric(
    "user_priority_factor", "pool negotiator user", "The user's PriorityFactor."
)
USER_WEIGHTED_USE = _metric(
    "user_weighted_resources",
    "pool negotiator user",
    "The user's WeightedResourcesUsed, which is in cores unless SLOT_WEIGHT says otherwise.",
)

_section("Declared gauges")
UNEVALUATED = _metric(
    "declared_unevaluated_ads",
    "pool source metric",
    "Ads for which a declared gauge's sum expression gave no number. The group of such an ad has "
    "no series.",
)

_section("Compatibility")
ALLUSERS_JOBS = _metric(
    "allusers_jobs_by_owner_status",
    "schedd owner job_status",
    "Job ads in the queue. Left out unless every watched schedd is fresh.",
)
ALLUSERS_UP = _metric(
    "schedd_allusers_up",
    "",
    "1 if htcondor_allusers_jobs_by_owner_status is complete and fresh, else 0.",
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
