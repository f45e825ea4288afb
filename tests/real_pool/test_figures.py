"""Condorscope's figures against those of HTCondor's own tools."""

import subprocess
import time
from collections import Counter

import pytest
from playwright.sync_api import expect

from tests.support import invariants
from tests.support.command import condorscope, condorscope_json
from tests.support.needs import eventually, eventually_passes, program
from tests.support.pool import AP1, AP2
from tests.support.services import prometheus

STATUS = {1: "idle", 2: "running", 5: "held"}


@pytest.fixture
def server(busy_pool, serve):
    return serve("--interval", 4, environment=busy_pool.environment)


@pytest.mark.both_releases
def test_counts_equal_condor_q(busy_pool, server):
    expected = Counter(
        (schedd, ad["Owner"], STATUS[ad["JobStatus"]])
        for schedd in (AP1, AP2)
        for ad in busy_pool.queue(schedd, "Owner", "JobStatus")
    )
    assert {status for *_, status in expected} == {"idle", "running", "held"}
    scrape = server.scrape()
    for name in ("allusers_jobs_by_owner_status", "jobs"):
        assert scrape.by(name, "schedd", "owner", "job_status") == expected
    assert scrape.value("jobs_running") == 4
    assert scrape.by("jobs_held", "reason") == {"submitted_on_hold": 3}


def test_a_real_pool_keeps_the_invariants_that_the_demo_is_held_to(busy_pool):
    queued = busy_pool.queue(AP1) + busy_pool.queue(AP2)
    invariants.check_jobs(queued, [], time.time())

    def check_collector():
        invariants.check_slots(busy_pool.ads("condor_status"), queued)
        told = (busy_pool.ads("condor_status", kind) for kind in ("-schedd", "-submitters"))
        invariants.check_daemons(*told, queued)

    eventually_passes(check_collector)


@pytest.mark.both_releases
def test_allocation_equals_condor_status(busy_pool, server):
    slots = busy_pool.ads("condor_status")
    claimed = [slot for slot in slots if slot["State"] == "Claimed"]
    assert any(slot.get("BackfillSlot") for slot in slots)
    cores, memory = (sum(slot[name] for slot in claimed) for name in ("Cpus", "Memory"))
    scrape = server.scrape()
    assert scrape.by("machine_cpu_allocation_ratio", "ip") == {"127.0.0.1": cores / 16}
    assert scrape.value("machine_memory_allocation_ratio") == memory / 32768
    assert scrape.value("pool_allocated_cores") == cores == 6
    assert (scrape.value("pool_allocated_gpus"), scrape.total("pool_gpu_cards")) == (1, 2)


@pytest.mark.both_releases
def test_slot_totals_equal_condor_status_total(busy_pool, server):
    header, row, _ = filter(None, busy_pool.run("condor_status", "-total").splitlines())
    name, *numbers = row.split()
    expected = dict(zip(header.lower().split(), map(int, numbers), strict=True))
    (platform,) = server.api("status")["slots"]["total"]["platforms"]
    assert (platform["platform"], platform["total"]) == (name, expected["total"])
    for state in ("owner", "claimed", "unclaimed", "matched", "preempting", "backfill"):
        assert platform["by_state"][state] == expected[state]


def test_looking_back_gives_what_the_overview_and_condor_status_showed(busy_pool, server):
    def figures(status):
        jobs, slots = status["queues"]["total"], status["slots"]["total"]
        assert None not in (jobs, slots)
        owners = {row["owner"]: row["jobs"]["by_status"] for row in jobs["owners"]}
        return owners, [slots[name] for name in ("cores", "memory_bytes", "gpus")]

    def a_whole_sample():
        # A busy machine can make a source stale for a sample, which then rightly has a part.
        past = server.api("status", at="now")
        assert figures(past) == figures(server.api("status"))
        blocks = server.api("blocks", machine="localhost", at=past["at"])
        assert {block["global_job_id"] for block in blocks} - {None} == running
        sizes = server.api("machines/localhost", at=past["at"])["sizes"]
        assert (sizes or {}).get("cores") == past["slots"]["total"]["cores"]

    running = set(busy_pool.run("condor_status", "-af", "GlobalJobId").split()) - {"undefined"}
    assert len(running) == 4
    eventually_passes(a_whole_sample, 120)


def test_daemon_health_and_priorities(server):
    def check():
        scrape = server.scrape()
        daemons = set(scrape.by("daemon_duty_cycle_ratio", "daemon"))
        assert daemons >= {"schedd", "negotiator"}
        assert scrape.value("negotiator_cycle_duration_seconds") is not None
        assert scrape.total("schedd_transfers", state="waiting") == 0
        assert scrape.value("user_priority", user="alice@localhost") >= 500
        assert scrape.value("submitter_jobs", submitter="alice@localhost", job_status="idle") == 5

    eventually_passes(check)


def test_a_pool_given_twice_counts_each_job_and_core_once(busy_pool, serve):
    pools = ("--pool", f"a={busy_pool.address}", "--pool", f"b=localhost:{busy_pool.port}")
    server = serve(*pools, environment=busy_pool.environment)
    assert server.scrape().total("jobs") == 16
    assert server.api("status")["slots"]["total"]["cores"]["capacity"] == 16


def test_listed_schedds_and_declared_gauges(busy_pool, serve, tmp_path):
    (tmp_path / "site.toml").write_text(f"""
        schedds = ["{AP1}", "gone@localhost"]
        gauges = [
          {{name = "mb", ads = "jobs", constraint = "JobStatus == 2", sum = "RequestMemory"}},
          {{name = "cores", ads = "slots", sum = "Cpus", by = ["State"]}},
        ]
    """)
    scrape = serve("--config", tmp_path / "site.toml", environment=busy_pool.environment).scrape()
    assert scrape.by("schedd_up", "schedd") == {AP1: 1, "gone@localhost": 0}
    assert scrape.value("schedd_allusers_up") == 0
    assert (scrape.value("mb"), scrape.value("cores", state="Claimed")) == (6000, 6)


def test_doctor_finds_all_well(busy_pool):
    said = condorscope("doctor", environment=busy_pool.environment).stdout
    assert f"schedd {AP1}: 10 jobs in the queue" in said


def test_doctor_names_a_failed_authentication(new_pool):
    with new_pool("SEC_READ_AUTHENTICATION = REQUIRED\n") as pool:
        no_token = pool.environment | {"_CONDOR_SEC_CLIENT_AUTHENTICATION_METHODS": "IDTOKENS"}
        (check,) = condorscope_json("doctor", environment=no_token, status=1)["checks"]
    assert check["cause"] == "authentication"
    assert "tokens.d" in check["advice"]


def test_promtool_finds_nothing(server, serve):
    for scraped in (server, serve("--demo", "--demo-cores", 400)):
        promtool = [program("promtool", "prometheus"), "check", "metrics"]
        done = subprocess.run(promtool, input=scraped.get("/metrics").content, capture_output=True)
        assert (done.returncode, done.stdout + done.stderr) == (0, b"")


def test_prometheus_scrapes_it(server, tmp_path):
    with prometheus(tmp_path, {"htcondor": [server.url.removeprefix("http://")]}) as scraper:
        eventually(lambda: scraper.values("sum(htcondor_allusers_jobs_by_owner_status)") == [16])


def test_chromium_shows_the_counts(page, server):
    page.goto(server.url)
    for figure, jobs in {"total": 16, "running": 4, "idle": 9, "held": 3}.items():
        expect(page.locator(f"#jobs-{figure}")).to_have_text(str(jobs))
