"""What each dashboard shows."""

from typing import Any

from monitoring.panels import board, chart, figure
from monitoring.queries import (
    HOST,
    OWNER,
    POOL,
    SCHEDD,
    of_exporter,
    of_gpus,
    of_host,
    of_queues,
    of_slots,
    once,
    per_pool,
    per_schedd,
    slot_total,
)

_RATIO, _BYTES, _SECONDS = "percentunit", "bytes", "s"


def _sum(series: str, by: str = "") -> str:
    return f"sum by ({by}) ({once(series)})"


def _jobs(status: str) -> str:
    return of_queues(_sum(f'htcondor_schedd_jobs{{{SCHEDD}, job_status="{status}"}}'))


def _overview() -> list[Any]:
    def resource(title: str, name: str, unit: str = "short") -> Any:
        totals = {w: slot_total(f"htcondor_pool_{w}_{name}") for w in ("capacity", "allocated")}
        return chart(title, totals, "/mosaic", unit)

    statuses = _sum(
        f'htcondor_schedd_jobs{{{SCHEDD}, job_status=~"idle|running|held"}}', "job_status"
    )
    waited = f"time() - htcondor_oldest_idle_job_timestamp_seconds{{{SCHEDD}}}"
    return [
        figure("Running jobs", _jobs("running"), "/jobs?status=running"),
        figure("Idle jobs", _jobs("idle"), "/waiting"),
        figure("Held jobs", _jobs("held"), "/jobs?status=held"),
        figure("Cores", slot_total("htcondor_pool_capacity_cores"), "/mosaic"),
        figure("Free cores", slot_total("htcondor_pool_free_cores"), "/mosaic"),
        figure("Missing machines", slot_total("htcondor_pool_machines_missing"), "/machines"),
        chart("Jobs", {"{{job_status}}": of_queues(statuses)}, "/jobs"),
        resource("Cores", "cores"),
        resource("Memory", "memory_bytes", _BYTES),
        resource("GPUs", "gpus"),
        chart(
            "Slots", {"{{state}}": of_slots(_sum(f"htcondor_slots{{{POOL}}}", "state"))}, "/mosaic"
        ),
        chart("Longest wait", {"{{schedd}}": per_schedd(waited)}, "/waiting", _SECONDS),
    ]


def _users() -> list[Any]:
    def jobs(status: str, by: str = "") -> str:
        series = f'htcondor_jobs{{{OWNER}, job_status="{status}"}}'
        return of_queues(_sum(series, by), or_zero=not by)

    busy, measured = (
        _sum(f"htcondor_owner_{cores}_cores{{{OWNER}}}", "owner") for cores in ("busy", "measured")
    )
    user = f'{{{POOL}, user=~"(.*[.])?($owner)(@.*)?"}}'
    pages = {s: f"/jobs?status={s}" for s in ("running", "idle", "held")}
    return [
        *(figure(f"{s.title()} jobs", jobs(s), page).span(8) for s, page in pages.items()),
        *(
            chart(f"{s.title()} jobs by owner", {"{{owner}}": jobs(s, "owner")}, p)
            for s, p in pages.items()
        ),
        chart(
            "CPU efficiency",
            {"{{owner}}": of_queues(f"{busy} / {measured}", "job_details")},
            "/waste",
            _RATIO,
        ),
        chart(
            "Priority (lower goes first)",
            {"{{user}}": per_pool(f"htcondor_user_priority{user}")},
            "/shares",
        ),
        chart(
            "Weighted use",
            {"{{user}}": per_pool(f"htcondor_user_weighted_resources{user}")},
            "/shares",
        ),
    ]


def _machines() -> list[Any]:
    def ad(name: str) -> str:
        return f"htcondor_machine_{name}{{{POOL}, machine=~{HOST}}}"

    def allocated(name: str) -> str:
        return per_pool(f"{ad(f'allocated_{name}')} / ({ad(f'capacity_{name}')} > 0)")

    idle = 'avg by (instance) (rate(node_cpu_seconds_total{mode="idle"}[$__rate_interval]))'
    unallocated = per_pool(f"{ad('capacity_memory_bytes')} - {ad('allocated_memory_bytes')}")
    available = of_host("node_memory_MemAvailable_bytes")
    page = "/machines"
    return [
        figure("Machines", slot_total("htcondor_pool_machines"), page).span(6),
        figure("Missing", slot_total("htcondor_pool_machines_missing"), page).span(6),
        figure("Unwell", slot_total("htcondor_pool_machines_unwell"), page).span(6),
        figure("Stranded cores", slot_total("htcondor_pool_stranded_cores"), "/mosaic").span(6),
        chart("Cores allocated by HTCondor", {"{{machine}}": allocated("cores")}, page, _RATIO),
        chart(
            "Host CPU busy", {"{{nodename}}": of_host(f"clamp_min(1 - {idle}, 0)")}, page, _RATIO
        ),
        chart("Memory not allocated by HTCondor", {"{{machine}}": unallocated}, page, _BYTES),
        chart("Host memory available", {"{{nodename}}": available}, page, _BYTES),
    ]


def _gpus() -> list[Any]:
    def cards(title: str, metric: str, unit: str) -> Any:
        query = of_gpus(f"{metric}{{machine=~{HOST}}}")
        return chart(title, {"{{machine}} {{gpu_name}} {{gpu_uuid}}": query}, "/gpus", unit)

    read_at = f"gpu_vram_collector_timestamp_seconds{{machine=~{HOST}}}"
    age = f"time() - {read_at} and on (instance) up == 1"
    return [
        figure("GPUs offered", slot_total("htcondor_pool_capacity_gpus"), "/gpus").span(8),
        figure("GPUs allocated", slot_total("htcondor_pool_allocated_gpus"), "/gpus").span(8),
        figure("Oldest reading", f"max({age})", "/gpus", _SECONDS).span(8),
        cards("Free memory by card", "gpu_vram_free_bytes", _BYTES),
        chart("Age of the reading", {"{{machine}}": age}, "/gpus", _SECONDS),
        cards("Utilization", "gpu_utilization_ratio", _RATIO),
        cards("Temperature", "gpu_temperature_celsius", "celsius"),
        cards("Power", "gpu_power_watts", "watt"),
        cards("Missing cards", "gpu_card_missing", "short"),
    ]


def _failures() -> list[Any]:
    def finished(outcomes: str, by: str = "") -> str:
        counter = f'htcondor_jobs_finished_total{{{SCHEDD}, outcome=~"{outcomes}"}}'
        return _sum(f"rate({counter}[$__rate_interval])", by)

    held, page = _sum(f"htcondor_jobs_held{{{SCHEDD}}}", "reason"), "/failures"
    newly_held = of_queues(_sum(f"htcondor_jobs_newly_held{{{SCHEDD}}}"), "job_details")
    gaps = of_queues(_sum(f"htcondor_history_gaps{{{SCHEDD}}}"), "history")
    per_minute = of_queues(f"60 * {finished('.*', 'outcome')}", "history")
    share = of_queues(f"{finished('failed|killed')} / ({finished('.*')} > 0)", "history")
    lost = once(of_exporter("htcondor_black_hole_lost_jobs"))
    return [
        figure("Held jobs", _jobs("held"), "/jobs?status=held").span(6),
        figure("Held in the last 15 minutes", newly_held, page).span(6),
        figure("Black holes", once(of_exporter("htcondor_black_holes")), page).span(6),
        figure("History gaps", gaps, "/").span(6),
        chart("Finished jobs a minute", {"{{outcome}}": per_minute}, "/jobs"),
        chart("Share that failed", {"failed or killed": share}, page, _RATIO),
        chart("Held jobs by reason", {"{{reason}}": of_queues(held, "job_details")}, page),
        chart("Jobs lost to black holes", {"{{machine}}": lost}, page),
    ]


def _daemons() -> list[Any]:
    def source(metric: str, form: str = "{}") -> dict[str, str]:
        return {
            "{{source}} {{kind}}": of_exporter(form.format(f"htcondor_source_{metric}{{{POOL}}}"))
        }

    def negotiator(metric: str) -> dict[str, str]:
        return {"{{negotiator}}": per_pool(f"htcondor_negotiator_cycle_{metric}{{{POOL}}}")}

    duty = once(of_exporter(f"htcondor_daemon_duty_cycle_ratio{{{POOL}}}"))
    transfers = per_schedd(f"htcondor_schedd_transfers{{{SCHEDD}}}")
    return [
        chart("Sources up", {**source("up"), "scrape of {{instance}}": 'up{job="htcondor"}'}, "/"),
        chart(
            "Age of each source",
            source("last_success_timestamp_seconds", "time() - {}"),
            "/",
            _SECONDS,
        ),
        chart("Duty cycle", {"{{daemon}} {{name}}": duty}, "/", _RATIO),
        chart("Query time", source("query_duration_seconds"), "/", _SECONDS),
        chart("Negotiation cycle", negotiator("duration_seconds"), "/", _SECONDS),
        chart("Matches in the last cycle", negotiator("matches"), "/waiting"),
        chart("Transfer queue", {"{{schedd}} {{direction}} {{state}}": transfers}, "/"),
        chart("Feed lag", {"{{feed}}": of_exporter("htcondor_feed_lag_seconds")}, "/", _SECONDS),
    ]


def dashboards() -> dict[str, Any]:
    contents = {
        "overview": ("Pool overview", "/", "pool schedd", _overview()),
        "users": ("Users", "/shares", "pool schedd owner", _users()),
        "machines": ("Machines", "/machines", "pool host", _machines()),
        "gpus": ("GPUs", "/gpus", "pool host", _gpus()),
        "failures": ("Failures", "/failures", "pool schedd", _failures()),
        "daemons": ("Daemon health", "/", "pool schedd", _daemons()),
    }
    return {name: board(name, *content) for name, content in contents.items()}
