"""The words for HTCondor's numeric codes. They are label and JSON values, so they never change."""

from enum import StrEnum

JOB_STATUSES = {
    0: "unexpanded",
    1: "idle",
    2: "running",
    3: "removed",
    4: "completed",
    5: "held",
    6: "transferring_output",
    7: "suspended",
}
UNKNOWN = "unknown"
UNKNOWN_NAME = "(unknown)"
OTHERS = "(other)"

SCHEDULER_UNIVERSE = 7
GRID_UNIVERSE = 9
PARALLEL_UNIVERSE = 11
LOCAL_UNIVERSE = 12


class Role(StrEnum):
    """What a job is for. Only `work` runs in a slot and counts as usage."""

    WORK = "work"
    DAGMAN = "dagman"
    # Scheduler and local universe jobs other than DAGMan: they run in no slot.
    ACCESS_POINT = "access_point"
    # The job router runs a copy in its place. Only a job's own row tells this apart from work.
    ROUTED = "routed"


class Outcome(StrEnum):
    """How a job that has left the queue ended."""

    SUCCEEDED = "succeeded"
    FAILED = "failed"
    # By a signal.
    KILLED = "killed"
    REMOVED = "removed"
    UNKNOWN = "unknown"


# Holds that are no failure.
WANTED_HOLDS = ("user_request", "submitted_on_hold", "spooling_input")
RESOURCES = ("cores", "memory_bytes", "disk_bytes", "gpus")

HOLD_REASONS = {
    0: "unspecified",
    1: "user_request",
    3: "job_policy",
    4: "corrupted_credential",
    5: "job_policy_undefined",
    6: "failed_to_create_process",
    7: "unable_to_open_output",
    8: "unable_to_open_input",
    9: "unable_to_open_output_stream",
    10: "unable_to_open_input_stream",
    11: "invalid_transfer_ack",
    12: "transfer_output_error",
    13: "transfer_input_error",
    14: "iwd_error",
    15: "submitted_on_hold",
    16: "spooling_input",
    17: "job_shadow_mismatch",
    18: "invalid_transfer_go_ahead",
    19: "hook_prepare_job_failure",
    20: "missed_deferred_execution_time",
    21: "startd_held_job",
    22: "unable_to_init_user_log",
    23: "failed_to_access_user_account",
    24: "no_compatible_shadow",
    25: "invalid_cron_settings",
    26: "system_policy",
    27: "system_policy_undefined",
    32: "max_transfer_input_size_exceeded",
    33: "max_transfer_output_size_exceeded",
    34: "job_out_of_resources",
    35: "invalid_docker_image",
    36: "failed_to_checkpoint",
    **dict.fromkeys(range(37, 43), "ec2_error"),
    43: "pre_script_failed",
    44: "post_script_failed",
    45: "singularity_test_failed",
    46: "job_duration_exceeded",
    47: "job_execute_exceeded",
    48: "hook_shadow_prepare_job_failure",
    49: "cannot_switch_primary_group",
}
# A VacateReasonCode below this is the code of the hold that stopped the attempt.
FIRST_VACATE_CODE = 1000
VACATED_BY_REMOVAL = 1023
# By a DAGMan job's DAG_Status.
DAG_STATUSES = {
    0: "ok",
    1: "error",
    2: "node_failed",
    3: "aborted",
    4: "removed",
    5: "cycle",
    6: "halted",
}
