groups:
- name: condorscope
  rules:
  - alert: HTCondorExporterDown
    expr: up{job="htcondor"} == 0 or absent(up{job="htcondor"})
    for: 2m
    labels:
      severity: critical
    annotations:
      summary: Prometheus cannot scrape Condorscope {{ $labels.instance }}
      runbook: No other HTCondor alert can fire meanwhile. Check that `condorscope serve` runs, and that
        its `listen` address is the one that Prometheus scrapes.
  - alert: HTCondorCollectorDown
    expr: htcondor_collector_up == 0
    for: 2m
    labels:
      severity: critical
    annotations:
      summary: Collector {{ $labels.collector }} of {{ $labels.pool }} is down
      runbook: Run `condorscope doctor` for the cause. Running jobs go on, but with no collector left
        nothing new is matched.
  - alert: HTCondorScheddDown
    expr: htcondor_schedd_up == 0
    for: 2m
    labels:
      severity: critical
    annotations:
      summary: Schedd {{ $labels.schedd }} is down
      runbook: Run `condorscope doctor`, then read SchedLog and MasterLog there. Its running jobs are
        lost if it stays down past their lease, 40 minutes by default.
  - alert: HTCondorStaleData
    expr: (htcondor_source_up{kind=~"job_details|history"} == 0 unless on (instance, pool, source) htcondor_source_up{kind="job_counts"}
      == 0) or (htcondor_source_up{kind="slots"} == 0 and on (instance, pool) htcondor_collector_up ==
      1)
    for: 10m
    labels:
      severity: warning
    annotations:
      summary: The {{ $labels.kind }} of {{ $labels.source }} are not current
      runbook: The daemon answers, but this query fails or is slow. The overview's Sources table gives
        the cause. If it times out, raise `deadline`.
  - alert: HTCondorScheddOverloaded
    expr: htcondor_daemon_duty_cycle_ratio{daemon="schedd"} > 0.95
    for: 15m
    labels:
      severity: warning
    annotations:
      summary: Schedd {{ $labels.name }} is overloaded
      runbook: Look for scripts that loop on `condor_q`, floods of very short jobs, and a slow disk under
        its job queue log.
  - alert: HTCondorNegotiatorStalled
    expr: time() - htcondor_negotiator_cycle_end_timestamp_seconds > 1200 or (htcondor_source_up{kind="slots"}
      == 1 unless on (instance, pool) htcondor_daemon_last_heard_timestamp_seconds{daemon="negotiator"})
    for: 10m
    labels:
      severity: critical
    annotations:
      summary: The negotiator of {{ $labels.pool }} ends no cycle
      runbook: 'No job gets a new match. Read NegotiatorLog: it often waits for a schedd that hangs.'
  - alert: HTCondorHoldSurge
    expr: htcondor_jobs_newly_held >= 25 and htcondor_jobs_newly_held >= 0.05 * sum without (job_status)
      (htcondor_schedd_jobs)
    for: 2m
    labels:
      severity: warning
    annotations:
      summary: Many jobs on {{ $labels.schedd }} were put on hold in the last 15 minutes
      runbook: Open /failures, which groups the holds by cause. Holds of many users at once point to a
        file server, a credential or a machine.
  - alert: HTCondorIdleBesideFreeCores
    expr: htcondor_pool_free_cores > 0 and htcondor_pool_free_cores >= 0.1 * htcondor_pool_capacity_cores
      and on (instance, pool) time() - htcondor_oldest_idle_job_timestamp_seconds > 1800
    for: 15m
    labels:
      severity: info
    annotations:
      summary: Jobs are idle while {{ $labels.pool }} has free cores
      runbook: Open /waiting, which says for each group of idle jobs what keeps it from the free slots.
  - alert: HTCondorBlackHole
    expr: htcondor_black_hole_lost_jobs > 0
    for: 1m
    labels:
      severity: critical
    annotations:
      summary: '{{ $labels.machine }} fails jobs fast'
      runbook: Read the evidence at /failures. Stop the machine taking jobs with `condor_off -peaceful
        -startd MACHINE`, then check its disk and mounts.
  - alert: HTCondorMachineMissing
    expr: htcondor_machine_missing > 0
    for: 10m
    labels:
      severity: warning
    annotations:
      summary: '{{ $labels.machine }} is missing from {{ $labels.pool }}'
      runbook: Check its power, network and `condor_master`. If it is meant to be away, mark it `maintenance`
        or `retired` in the node list.
  - alert: HTCondorGpuMissing
    expr: gpu_card_missing == 1
    for: 5m
    labels:
      severity: warning
    annotations:
      summary: '{{ $labels.machine }} has lost the GPU {{ $labels.gpu_uuid }}'
      runbook: 'Look for Xid errors in `dmesg` there, and drain the machine: HTCondor still offers the
        card to jobs.'
  - alert: HTCondorGpuReadingOld
    expr: time() - gpu_vram_collector_timestamp_seconds > 900
    for: 1m
    labels:
      severity: warning
    annotations:
      summary: The GPU reading of {{ $labels.machine }} is older than 15 minutes
      runbook: Run `condorscope gpu` there. If it fails, the driver hangs. If not, check the timer that
        writes the file.
  - alert: HTCondorHistoryGap
    expr: htcondor_history_gaps > 0
    for: 1m
    labels:
      severity: warning
    annotations:
      summary: The stored history of {{ $labels.schedd }} has a gap
      runbook: Import that schedd's history files before they rotate away. The overview gives the command,
        and the setting to raise.
  - alert: HTCondorFeedLagging
    expr: htcondor_feed_lag_seconds > 900
    for: 5m
    labels:
      severity: warning
    annotations:
      summary: The feed {{ $labels.feed }} is behind
      runbook: The overview's Feeds table has its last error. Finished jobs wait in the store, and are
        sent once the other side takes them.
  - alert: HTCondorDiskFilling
    expr: htcondor_store_disk_free_bytes < 0.1 * htcondor_store_disk_size_bytes and htcondor_store_disk_free_bytes
      < 53687091200
    for: 10m
    labels:
      severity: warning
    annotations:
      summary: The data disk of Condorscope {{ $labels.instance }} is nearly full
      runbook: Free some space, move the data folder, or set `retention.job_days`.
  - alert: HTCondorStoreFailing
    expr: htcondor_store_up == 0
    for: 5m
    labels:
      severity: critical
    annotations:
      summary: Condorscope {{ $labels.instance }} cannot store finished jobs
      runbook: The overview gives the cause. No job is lost while the schedds still have it in their history.
