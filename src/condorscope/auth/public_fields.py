"""The fields of others' jobs that a signed-in user may see. A field that is not listed is private.

What is left out are the texts that an owner chose, and those that can quote a path.
"""

# fmt: off
JOB = frozenset((
    "global_job_id", "provisional", "pool", "schedd", "job_id", "cluster_id", "proc_id",
    "cluster_size", "owner", "project", "site", "entry_point", "machine", "role", "status",
    "outcome", "exit_code", "exit_signal", "hold_reason", "holds", "starts", "submitted_at",
    "started_at", "last_started_at", "status_since", "finished_at", "time_implausible",
    "queue_wait_seconds", "wall_seconds", "last_wall_seconds", "wasted_seconds",
    "transfer_seconds", "cpu_seconds", "cpu_efficiency", "cpu_efficiency_now", "cpu_implausible",
    "gpu_efficiency", "cores", "gpus", "memory_bytes", "core_hours", "gpu_hours",
    "requested_cores", "requested_gpus", "memory_used_bytes", "memory_requested_bytes",
    "disk_used_bytes", "disk_requested_bytes", "idle_core_hours", "idle_memory_byte_hours",
    "idle_gpu_hours", "dagman_cluster_id", "dag_status", "dag_counted_at", "dag_nodes",
    "dag_nodes_done", "dag_nodes_failed", "dag_nodes_futile", "dag_nodes_ready", "dag_nodes_pre",
    "dag_nodes_post", "dag_nodes_queued",
))
ATTEMPT = frozenset((
    "global_job_id", "number", "owner", "machine", "site", "entry_point", "started_at",
    "ended_at", "ending", "exit_code", "exit_signal", "hold_reason", "cores", "gpus",
    "cpu_seconds", "memory_used_bytes",
))
GPU_PROCESS = frozenset((
    "pid", "used_bytes", "origin", "owner", "slot", "job_id", "global_job_id", "mig_uuid",
))
# Of a group of idle or held jobs. Its other texts can quote requirements or a hold's path.
WAITING_GROUP = frozenset((
    "verdict", "cause", "side", "example_job_id", "example_schedd", "jobs", "owners",
))
# fmt: on
# What the failures of an incident can be said to have in common.
INCIDENT_TRAITS = frozenset(("schedd", "site", "system"))
