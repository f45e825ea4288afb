"""The alert rules, each with its runbook entry."""

from typing import Any, NamedTuple

from condorscope.analysis.pool import conditions as limits
from condorscope.analysis.pool.conditions import Condition


class Rule(NamedTuple):
    expr: str
    lasting: str
    severity: str
    summary: str
    runbook: str


_NEGOTIATED = "htcondor_negotiator_cycle_end_timestamp_seconds"
RULES = {
    Condition.EXPORTER_DOWN: Rule(
        'up{job="htcondor"} == 0 or absent(up{job="htcondor"})',
        "2m",
        "critical",
        "Prometheus cannot scrape Condorscope {{ $labels.instance }}",
        "No other HTCondor alert can fire meanwhile. Check that `condorscope serve` runs, and that "
        "its `listen` address is the one that Prometheus scrapes.",
    ),
    Condition.COLLECTOR_DOWN: Rule(
        "htcondor_collector_up == 0",
        "2m",
        "critical",
        "Collector {{ $labels.collector }} of {{ $labels.pool }} is down",
        "Run `condorscope doctor` for the cause. Running jobs go on, but with no collector left "
        "nothing new is matched.",
    ),
    Condition.SCHEDD_DOWN: Rule(
        "htcondor_schedd_up == 0",
        "2m",
        "critical",
        "Schedd {{ $labels.schedd }} is down",
        "Run `condorscope doctor`, then read SchedLog and MasterLog there. Its running jobs are "
        "lost if it stays down past their lease, 40 minutes by default.",
    ),
    Condition.STALE_DATA: Rule(
        '(htcondor_source_up{kind=~"job_details|history"} == 0 unless on (instance, pool, source) '
        'htcondor_source_up{kind="job_counts"} == 0) or (htcondor_source_up{kind="slots"} == 0 '
        "and on (instance, pool) htcondor_collector_up == 1)",
        "10m",
        "warning",
        "The {{ $labels.kind }} of {{ $labels.source }} are not current",
        "The daemon answers, but this query fails or is slow. The overview's Sources table gives "
        "the cause. If it times out, raise `deadline`.",
    ),
    Condition.SCHEDD_OVERLOADED: Rule(
        f'htcondor_daemon_duty_cycle_ratio{{daemon="schedd"}} > {limits.BUSY_DUTY_CYCLE}',
        "15m",
        "warning",
        "Schedd {{ $labels.name }} is overloaded",
        "Look for scripts that loop on `condor_q`, floods of very short jobs, and a slow disk "
        "under its job queue log.",
    ),
    Condition.NEGOTIATOR_STALLED: Rule(
        f"time() - {_NEGOTIATED} > {limits.NO_CYCLE_SECONDS} or "
        '(htcondor_source_up{kind="slots"} == 1 unless on (instance, pool) '
        'htcondor_daemon_last_heard_timestamp_seconds{daemon="negotiator"})',
        "10m",
        "critical",
        "The negotiator of {{ $labels.pool }} ends no cycle",
        "No job gets a new match. Read NegotiatorLog: it often waits for a schedd that hangs.",
    ),
    Condition.HOLD_SURGE: Rule(
        f"htcondor_jobs_newly_held >= {limits.SURGE_JOBS} and htcondor_jobs_newly_held >= "
        f"{limits.SURGE_SHARE} * sum without (job_status) (htcondor_schedd_jobs)",
        "2m",
        "warning",
        "Many jobs on {{ $labels.schedd }} were put on hold in the last 15 minutes",
        "Open /failures, which groups the holds by cause. Holds of many users at once point to a "
        "file server, a credential or a machine.",
    ),
    Condition.IDLE_BESIDE_FREE_CORES: Rule(
        f"htcondor_pool_free_cores > 0 and htcondor_pool_free_cores >= {limits.FREE_SHARE} * "
        "htcondor_pool_capacity_cores and on (instance, pool) "
        f"time() - htcondor_oldest_idle_job_timestamp_seconds > {limits.LONG_IDLE_SECONDS}",
        "15m",
        "info",
        "Jobs are idle while {{ $labels.pool }} has free cores",
        "Open /waiting, which says for each group of idle jobs what keeps it from the free slots.",
    ),
    Condition.BLACK_HOLE: Rule(
        "htcondor_black_hole_lost_jobs > 0",
        "1m",
        "critical",
        "{{ $labels.machine }} fails jobs fast",
        "Read the evidence at /failures. Stop the machine taking jobs with "
        "`condor_off -peaceful -startd MACHINE`, then check its disk and mounts.",
    ),
    Condition.MACHINE_MISSING: Rule(
        "htcondor_machine_missing > 0",
        "10m",
        "warning",
        "{{ $labels.machine }} is missing from {{ $labels.pool }}",
        "Check its power, network and `condor_master`. If it is meant to be away, mark it "
        "`maintenance` or `retired` in the node list.",
    ),
    Condition.GPU_MISSING: Rule(
        "gpu_card_missing == 1",
        "5m",
        "warning",
        "{{ $labels.machine }} has lost the GPU {{ $labels.gpu_uuid }}",
        "Look for Xid errors in `dmesg` there, and drain the machine: HTCondor still offers the "
        "card to jobs.",
    ),
    Condition.GPU_READING_OLD: Rule(
        f"time() - gpu_vram_collector_timestamp_seconds > {limits.OLD_GPU_READING_SECONDS}",
        "1m",
        "warning",
        "The GPU reading of {{ $labels.machine }} is older than 15 minutes",
        "Run `condorscope gpu` there. If it fails, the driver hangs. If not, check the timer that "
        "writes the file.",
    ),
    Condition.HISTORY_GAP: Rule(
        "htcondor_history_gaps > 0",
        "1m",
        "warning",
        "The stored history of {{ $labels.schedd }} has a gap",
        "Import that schedd's history files before they rotate away. The overview gives the "
        "command, and the setting to raise.",
    ),
    Condition.FEED_LAGGING: Rule(
        f"htcondor_feed_lag_seconds > {limits.FEED_LAG_SECONDS}",
        "5m",
        "warning",
        "The feed {{ $labels.feed }} is behind",
        "The overview's Feeds table has its last error. Finished jobs wait in the store, and are "
        "sent once the other side takes them.",
    ),
    Condition.DISK_FILLING: Rule(
        f"htcondor_store_disk_free_bytes < {limits.LOW_DISK_SHARE} * "
        "htcondor_store_disk_size_bytes and "
        f"htcondor_store_disk_free_bytes < {limits.LOW_DISK_BYTES}",
        "10m",
        "warning",
        "The data disk of Condorscope {{ $labels.instance }} is nearly full",
        "Free some space, move the data folder, or set `retention.job_days`.",
    ),
    Condition.STORE_FAILING: Rule(
        "htcondor_store_up == 0",
        "5m",
        "critical",
        "Condorscope {{ $labels.instance }} cannot store finished jobs",
        "The overview gives the cause. No job is lost while the schedds still have it in their "
        "history.",
    ),
}


def rule_file() -> dict[str, Any]:
    rules = [
        {
            "alert": "HTCondor" + condition.value.title().replace("_", ""),
            "expr": rule.expr,
            "for": rule.lasting,
            "labels": {"severity": rule.severity},
            "annotations": {"summary": rule.summary, "runbook": rule.runbook},
        }
        for condition, rule in RULES.items()
    ]
    return {"groups": [{"name": "condorscope", "rules": rules}]}
