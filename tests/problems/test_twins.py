"""Each rule with a PromQL twin fires in the same minutes as Prometheus, on one recorded history."""

import json
import subprocess
from collections import defaultdict
from dataclasses import replace

import yaml

from condorscope.analysis.failures.black_holes import BlackHole
from condorscope.collect.freshness import clock
from condorscope.collect.snapshot import ExpectedMachine, ExpectedMachines, FeedState, StoreState
from condorscope.model.gpus import Card
from condorscope.model.history import Coverage, Gap, GapCause, Ledger
from condorscope.model.hosts import HostReading, ScrapeTarget
from condorscope.outputs.metrics.exposition import Exposition
from condorscope.outputs.monitoring.alert_rules import rule_file
from condorscope.store.folder import DiskSpace
from tests.support.ads import NOW, answered, job, parent
from tests.support.gpus import A
from tests.support.needs import program
from tests.support.problems import DOWN, DaemonPool, SimulatedServer, live_snapshot
from tests.support.scrape import Scrape

# For each minute: all is well, just under every limit, or just over it.
MINUTES = "." * 2 + "u" * 17 + "." + "o" * 1 + "." + "o" * 18 + "." * 2
CHANGED = {
    "HTCondorHoldSurge": {"least_jobs": 12, "after": "4m"},
    "HTCondorFeedLagging": {"age": "10m"},
}


def world(now, level):
    """A snapshot in which every rule's figure is at that level, and the series of its workers."""

    def by_level(well, under, over):
        return {".": well, "u": under, "o": over}[level]

    held = (
        job(
            1, proc, JobStatus=5, HoldReasonCode=13, EnteredCurrentStatus=now - 60, QDate=NOW - 9000
        )
        for proc in range(by_level(0, 11, 12))
    )
    idle = job(2, EnteredCurrentStatus=now - by_level(0, 1800, 1801), QDate=NOW - 9000)
    slots = [parent(100, Cpus=10), *(parent(0, machine=name) for name in ("node2", "node3"))]
    lab = DaemonPool(slots, {"ap": [*held, idle], "slow": []})
    lab.duty_cycle, lab.cycle_age = by_level(0.1, 0.95, 0.96), by_level(10, 1200, 1201)
    is_bad = level == "o"
    snapshot = live_snapshot(["farm", "far"] * is_bad, lab=lab, farm=DaemonPool([], {"far": []}))
    read_at = now - by_level(1, 900, 901)
    cards = {"node2": (Card(A, "T4", 0, missing=is_bad), now), "node3": (Card(A, "T4", 0), read_at)}
    targets = [
        ScrapeTarget(f"{n}:9100", now, cards=[c], gpu_dates=[at]) for n, (c, at) in cards.items()
    ]
    gaps = (Gap("lab", "ap", None, None, None, "", next(iter(GapCause))),) * is_bad
    disk = DiskSpace(by_level(90, 10, 9), 100)
    snapshot = replace(
        snapshot,
        schedds=tuple(
            replace(s, detail=DOWN) if is_bad and s.name == "slow" else s for s in snapshot.schedds
        ),
        expected=ExpectedMachines({"node9": ExpectedMachine("node9", "lab")} if is_bad else {}),
        feeds=(FeedState("redis", now - by_level(0, 600, 601), is_up=True),),
        store=StoreState(
            Ledger((Coverage("lab", "ap", None),), gaps), DOWN.failure if is_bad else None, disk
        ),
        extra_sources={HostReading: answered(HostReading(now, targets))},
    )
    holes = [BlackHole("node1", "", None, None, True, 5, "", pools=["lab"])] * is_bad
    workers = f"gpu_card_missing {int(is_bad)}\ngpu_vram_collector_timestamp_seconds {read_at}\n"
    return snapshot, holes, workers


def test_each_twin_fires_in_the_same_minutes(embedded, calendar, tmp_path):
    server = SimulatedServer(embedded, rules=CHANGED)
    rules = [rule for rule in server.checker.rules.values() if rule.twin and rule.check]
    expressions = " ".join(rule.twin.expression for rule in rules)
    series, checks, fired = defaultdict(dict), [], set()
    for minute, level in enumerate(MINUTES):
        calendar.now = NOW + 60 * minute
        snapshot, holes, workers = world(calendar.now, level)
        text = Exposition(server.settings).render(snapshot, clock(), holes).decode()
        for sample in Scrape(text + workers).samples:
            if sample.name in expressions:
                labels = ",".join(f"{key}={json.dumps(it)}" for key, it in sample.labels.items())
                # In a test, Prometheus's clock starts at zero.
                shift = NOW * sample.name.endswith("timestamp_seconds")
                series[f"{sample.name}{{{labels}}}"][minute] = sample.value - shift
        ours = {p.rule for p in server.see(snapshot, black_holes=holes).values()}
        fired |= ours
        firing = [{"labels": f'{{alertname="{name}"}}', "value": 1} for name in sorted(ours)]
        query = 'group by (alertname) (ALERTS{alertstate="firing"})'
        checks.append({"expr": query, "eval_time": f"{minute}m", "exp_samples": firing})
    assert fired == {rule.name for rule in rules}

    def recorded(values):
        minutes = range(len(MINUTES))
        return " ".join(str(values.get(minute, "stale")) for minute in minutes)

    given = [{"series": name, "values": recorded(values)} for name, values in series.items()]
    test = {"interval": "1m", "input_series": given, "promql_expr_test": checks}
    (tmp_path / "rules.yml").write_text(yaml.safe_dump(rule_file(rules)))
    (tmp_path / "test.yml").write_text(json.dumps({"rule_files": ["rules.yml"], "tests": [test]}))
    command = [program("promtool", "prometheus"), "test", "rules", tmp_path / "test.yml"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, (done.stdout + done.stderr)[:3000]
