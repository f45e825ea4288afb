import json
import re
import socket
import subprocess

import pytest
import yaml

from condorscope.outputs.monitoring.alert_rules import rule_file
from condorscope.outputs.monitoring.folder import SHIPPED
from condorscope.problems.catalog import BUILT_IN
from monitoring.generate import generated
from tests.support.command import condorscope
from tests.support.dashboards import BOARDS, queries
from tests.support.needs import eventually, eventually_passes, free_port, program
from tests.support.services import node_exporter, prometheus

RULE_FILE = rule_file(BUILT_IN.values())
RULES = RULE_FILE["groups"][0]["rules"]
SLOTS = 'htcondor_source_up{pool="p",kind="slots"}'
NEGOTIATOR = 'htcondor_daemon_last_heard_timestamp_seconds{pool="p",daemon="negotiator"}'
DETAILS, COUNTS = (
    f'htcondor_source_up{{kind="{k}",source="s"}}' for k in ("job_details", "job_counts")
)
HOLDS = {"htcondor_jobs_newly_held": 25, 'htcondor_schedd_jobs{job_status="held"}': 500}
IDLE = {"htcondor_pool_free_cores": 10, "htcondor_pool_capacity_cores": 100}
IDLE['htcondor_oldest_idle_job_timestamp_seconds{schedd="s"}'] = 0
DISK = {"htcondor_store_disk_free_bytes": 9e9, "htcondor_store_disk_size_bytes": 1e11}
# Series on which it fires after an hour, and then changes that each silence it.
CASES = [
    ("ExporterDown", {'up{job="htcondor"}': 0}, [{'up{job="htcondor"}': 1}]),
    ("ExporterDown", {'up{job="node"}': 1}, []),
    ("CollectorDown", {"htcondor_collector_up": 0}, [{"htcondor_collector_up": 1}]),
    ("ScheddDown", {"htcondor_schedd_up": 0}, [{"htcondor_schedd_up": 1}]),
    ("StaleData", {DETAILS: 0, COUNTS: 1}, [{DETAILS: 1}, {COUNTS: 0}]),
    (
        "StaleData",
        {SLOTS: 0, 'htcondor_collector_up{pool="p"}': 1},
        [{'htcondor_collector_up{pool="p"}': 0}],
    ),
    (
        "ScheddOverloaded",
        {'htcondor_daemon_duty_cycle_ratio{daemon="schedd"}': 0.96},
        [{'htcondor_daemon_duty_cycle_ratio{daemon="schedd"}': 0.94}],
    ),
    (
        "NegotiatorStalled",
        {"htcondor_negotiator_cycle_end_timestamp_seconds": 0},
        [{"htcondor_negotiator_cycle_end_timestamp_seconds": 3000}],
    ),
    ("NegotiatorStalled", {SLOTS: 1}, [{NEGOTIATOR: 3500}, {SLOTS: 0}]),
    (
        "HoldSurge",
        HOLDS,
        [{"htcondor_jobs_newly_held": 24}, {'htcondor_schedd_jobs{job_status="idle"}': 1}],
    ),
    ("IdleBesideFreeCores", IDLE, [{"htcondor_pool_free_cores": 9}, {list(IDLE)[2]: 3000}]),
    ("BlackHole", {"htcondor_black_hole_lost_jobs": 12}, [{"htcondor_black_hole_lost_jobs": "_"}]),
    ("MachineMissing", {"htcondor_machine_missing": 1}, [{"htcondor_machine_missing": "_"}]),
    ("GpuMissing", {"gpu_card_missing": 1}, [{"gpu_card_missing": 0}]),
    (
        "GpuReadingOld",
        {"gpu_vram_collector_timestamp_seconds": 2600},
        [{"gpu_vram_collector_timestamp_seconds": 2710}],
    ),
    ("HistoryGap", {"htcondor_history_gaps": 1}, [{"htcondor_history_gaps": 0}]),
    ("FeedLagging", {"htcondor_feed_lag_seconds": 901}, [{"htcondor_feed_lag_seconds": 60}]),
    (
        "DiskFilling",
        DISK,
        [{"htcondor_store_disk_free_bytes": 11e9}, dict(zip(DISK, (9e11, 1e13), strict=True))],
    ),
    ("StoreFailing", {"htcondor_store_up": 0}, [{"htcondor_store_up": 1}]),
]


def promtool(*arguments):
    command = [program("promtool", "prometheus"), *arguments]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_shipped_files_are_what_the_generator_writes():
    assert {name: (SHIPPED / name).read_text() for name in generated()} == generated()
    assert {rule["alert"] for rule in RULES} == {f"HTCondor{case[0]}" for case in CASES}


def test_each_alert_fires_and_stays_silent(tmp_path):
    def case(alert, series, firing):
        count = f'count(ALERTS{{alertname="HTCondor{alert}", alertstate="firing"}}) or vector(0)'
        expected = [{"labels": "{}", "value": firing}]
        return {
            "name": f"{alert} {series}",
            "interval": "1m",
            "input_series": [
                {"series": name, "values": " ".join([str(value)] * 61)}
                for name, value in series.items()
            ],
            "promql_expr_test": [{"expr": count, "eval_time": "1h", "exp_samples": expected}],
        }

    tests = [case(alert, series, 1) for alert, series, _ in CASES]
    tests += [case(alert, series | one, 0) for alert, series, changes in CASES for one in changes]
    file = tmp_path / "tests.yml"
    (tmp_path / "rules.yml").write_text(yaml.safe_dump(RULE_FILE))
    file.write_text(json.dumps({"rule_files": ["rules.yml"], "tests": tests}))
    promtool("test", "rules", file)


def test_one_command_writes_a_folder_that_prometheus_accepts(tmp_path):
    workers = {"CONDORSCOPE_HOSTS_TARGETS": "node[1-2].example"}
    condorscope("monitoring", tmp_path, "--url", "https://scope.example/pool", environment=workers)
    promtool("check", "config", tmp_path / "prometheus.yml")
    jobs = yaml.safe_load((tmp_path / "prometheus.yml").read_text())["scrape_configs"]
    assert {job["job_name"]: job["static_configs"][0]["targets"] for job in jobs} == {
        "htcondor": ["scope.example"],
        "node": ["node1.example:9100", "node2.example:9100"],
    }
    assert '"https://scope.example/pool"' in (tmp_path / "dashboards/gpus.json").read_text()
    assert "--overwrite" in condorscope("monitoring", tmp_path, status=1).stderr
    condorscope("monitoring", tmp_path, "--overwrite")


@pytest.mark.parametrize("board", sorted(BOARDS))
def test_links_lead_to_pages_and_no_gap_is_drawn_over(board, demo):
    for page in set(re.findall(r'\$\{condorscope:raw\}([^"]*)', json.dumps(BOARDS[board]))):
        demo.get(page)
    for panel in BOARDS[board]["panels"]:
        if panel["type"] == "stat":
            assert all(target["instant"] and not target["range"] for target in panel["targets"])
        else:
            assert panel["fieldConfig"]["defaults"]["custom"]["spanNulls"] is False


def test_the_share_that_failed_is_unknown_with_no_ended_job_or_no_history(tmp_path):
    every = queries("failures", __rate_interval="5m")
    (query,) = (query for (title, _), query in every.items() if title == "Share that failed")

    def case(failed, succeeded, is_up, *expected):
        counter = 'htcondor_jobs_finished_total{{pool="p", schedd="ap", outcome="{}"}}'.format
        series = {
            counter("failed"): f"0+{failed}x10",
            counter("succeeded"): f"0+{succeeded}x10",
            'htcondor_source_up{pool="p", source="ap", kind="history"}': f"{is_up}+0x10",
        }
        samples = [{"labels": "{}", "value": value} for value in expected]
        return {
            "interval": "1m",
            "input_series": [{"series": name, "values": values} for name, values in series.items()],
            "promql_expr_test": [{"expr": query, "eval_time": "10m", "exp_samples": samples}],
        }

    file = tmp_path / "tests.yml"
    file.write_text(json.dumps({"tests": [case(4, 4, 1, 0.5), case(0, 0, 1), case(4, 4, 0)]}))
    promtool("test", "rules", file)


def test_every_query_gives_data_and_none_once_its_source_is_gone(serve, driver, tmp_path):
    server, port = serve("--demo", "--demo-cores", 400, "--interval", 3), free_port()
    driver.gpu("--textfile", tmp_path / "gpu_vram.prom")
    jobs = {"htcondor": [server.url.removeprefix("http://")], "node": [f"127.0.0.1:{port}"]}
    every = {(board, *key): query for board in BOARDS for key, query in queries(board).items()}

    def titles(with_data):
        return {key[1] for key, query in every.items() if bool(scraper.query(query)) == with_data}

    def all_have_data():
        # A demo sends no feed, and minutes can pass before one of its jobs ends.
        assert titles(with_data=False) - {"Share that failed"} == {"Feed lag"}

    with prometheus(tmp_path, jobs) as scraper:
        with node_exporter(tmp_path, port):
            eventually_passes(all_have_data, 150)
            host = socket.gethostname().partition(".")[0]
            busy = "Host CPU busy", "{{nodename}}"
            assert 0 <= scraper.values(queries("machines", host=host)[busy])[0] <= 1
            assert scraper.values(queries("machines", host="other")[busy]) == []
            assert scraper.values(queries("users", owner="nobody")["Held jobs", None]) == [0]
        server.stop()
        eventually(lambda: titles(with_data=True) == {"Sources up"})
