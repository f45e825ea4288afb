import random
import subprocess
import time

import pytest
from playwright.sync_api import expect

from condorscope.web import links
from tests.support.command import condorscope, condorscope_json
from tests.support.needs import eventually
from tests.support.pool import AP1, AP2

EPOCHS = "JOB_EPOCH_HISTORY = $(SPOOL)/epoch_history\nSCHEDD2.JOB_EPOCH_HISTORY =\n"
# A rotated file is named by the second, so two rotations within one would lose the first.
ROTATING = "MAX_HISTORY_LOG = 250000\nMAX_HISTORY_ROTATIONS = 50\n"
SHORT = {"executable": "/bin/true", "arguments": "x"}


@pytest.fixture(scope="module")
def pool(new_pool):
    with new_pool(EPOCHS + ROTATING) as started:
        yield started


def listed(pool):
    """A schedd that is killed may write a job's record again."""
    return sorted({ad["GlobalJobId"] for s in (AP1, AP2) for ad in pool.history(s, "GlobalJobId")})


def finished_keys(server):
    jobs = server.api("jobs", limit=10_000)["jobs"]
    return sorted(job["global_job_id"] for job in jobs if job["outcome"])


def test_killed_at_random_it_stores_exactly_what_condor_history_lists(pool, serve, tmp_path):
    (tmp_path / "files.toml").write_text(
        f'[history.files]\n"{AP1}" = "{pool.folder}/spool/history"\n'
        f'"{AP2}" = "{pool.folder}/spool2/history"\n'
    )
    ways = [
        ("--data", tmp_path / "remote"),
        ("--data", tmp_path / "files", "--config", tmp_path / "files.toml"),
    ]

    def start(ready):
        return [
            serve("--interval", 1, *way, environment=pool.environment, ready=ready) for way in ways
        ]

    dice = random.Random(7)
    for turn in range(5):
        servers = start(ready=turn == 0)
        pool.submit("alice", AP1, 50, **SHORT)
        pool.submit("bob", AP2, 15, **SHORT | {"executable": "/bin/false"})
        pool.run("condor_rm", "-name", AP1, pool.submit("carol", AP1, 10, hold="true"))
        time.sleep(dice.uniform(2, 6))
        for server in servers:
            server.process.kill()
        if turn == 2:
            pool.wait_until_drained()
            pool.schedd(AP2).kill()
    servers = start(ready=True)
    pool.wait_until_drained()
    assert len(listed(pool)) == 375
    assert len(list(pool.folder.glob("spool/history.*"))) >= 2
    for server in servers:
        eventually(lambda server=server: finished_keys(server) == listed(pool))
        eventually(lambda server=server: server.scrape().total("jobs_finished_total") == 375)
        scrape = server.scrape()
        assert scrape.by("history_gaps", "schedd") == {AP1: 0, AP2: 0}
        assert scrape.total("jobs_finished_total", outcome="failed") == 75
        assert scrape.total("jobs_finished_total", outcome="removed") == 50
    remote, files = (server.api("jobs", limit=1000)["jobs"] for server in servers)
    assert remote == files


def test_a_job_keeps_its_address_and_its_evicted_attempt(pool, serve, page):
    server = serve("--interval", 2, environment=pool.environment)
    log = pool.work / "evicted.log"
    cluster = pool.submit(
        "dana", AP1, 1, 'MY.Path="C:\\temp"', arguments=15, environment="K=hunter2", log=log
    )
    wanted = 'Owner == "DANA" && Path == "C:\\\\temp" && regexp("\\\\d", Args)'
    (job,) = eventually(
        lambda: server.api("jobs", constraint=wanted + " && JobStatus == 2")["jobs"]
    )
    eventually(lambda: page.goto(server.url + links.job(job["global_job_id"])).ok)
    expect(page.locator("#summary")).to_contain_text("running")
    assert "hunter2" not in page.content()
    time.sleep(2)
    pool.run("condor_vacate_job", "-name", AP1, cluster)
    expect(page.locator("#summary")).to_contain_text("succeeded", timeout=120_000)
    assert all("404" in said or "503" in said for said in page.complaints)
    page.complaints.clear()

    (ad,) = [ad for ad in pool.history(AP1) if ad["ClusterId"] == cluster]
    story = server.api(f"jobs/{cluster}.0", schedd=AP1)
    assert [attempt["ending"] for attempt in story["attempts"]] == ["evicted", "exited"]
    assert story["job"]["wall_seconds"] == ad["RemoteWallClockTime"]
    assert story["job"]["wasted_seconds"] == ad["RemoteWallClockTime"] - ad["CommittedTime"] > 0
    assert set(ad) - set(story["ad"]) == {"Environment"}
    assert server.api("jobs", constraint=wanted)["total"] == 1
    assert condorscope_json("import", log)["known_jobs"] == 1


@pytest.mark.both_releases
def test_what_htcondors_tools_print_imports_alike(pool, tmp_path):
    pool.submit("erin", AP1, 2, **SHORT)
    pool.wait_until_drained()
    found = []
    for form in ("-long", "-json", "-jsonl", "-xml"):
        dump = pool.run("condor_history", "-name", AP1, "erin", form).encode()
        condorscope("import", "--data", tmp_path / form, stdin=dump)
        found.append(condorscope_json("jobs", "--data", tmp_path / form))
    assert len(found[0]) == 2
    assert found == [found[0]] * 4


def test_a_local_schedds_files_are_found_and_no_cap_limits_them(new_pool, serve):
    with new_pool("HISTORY_HELPER_MAX_HISTORY = 5\n") as pool:
        pool.run("condor_rm", "-name", AP1, pool.submit("alice", AP1, 20, hold="true"))
        pool.wait_until_drained()
        own_files = {"_CONDOR_HISTORY": str(pool.folder / "spool/history")}
        server = serve(environment=pool.environment | own_files)
        eventually(lambda: len(finished_keys(server)) == 20)


def test_a_low_cap_gives_a_gap_and_importing_the_files_closes_it(new_pool, serve, page):
    with new_pool("HISTORY_HELPER_MAX_HISTORY = 10\n") as pool:

        def end_jobs(count):
            pool.run("condor_rm", "-name", AP1, pool.submit("alice", AP1, count, hold="true"))
            pool.wait_until_drained()

        server = serve("--interval", 2, environment=pool.environment)
        eventually(lambda: server.scrape().total("history_gaps") == 0)
        for total in (6, 12, 18):
            end_jobs(6)
            eventually(lambda total=total, server=server: len(finished_keys(server)) == total)
        assert server.scrape().total("history_gaps") == 0
        server.stop()
        end_jobs(40)
        server = serve("--interval", 2, environment=pool.environment)
        eventually(lambda: server.scrape().by("history_gaps", "schedd") == {AP1: 1, AP2: 0})
        assert "has a gap" in condorscope("jobs", "--count").stderr
        for path in ("/", "/jobs", "/users/alice"):
            page.goto(server.url + path)
            expect(page.locator("#gaps")).to_contain_text("HISTORY_HELPER_MAX_HISTORY")
        assert condorscope_json("import", *pool.folder.glob("spool/history*"))["closed_gaps"] == 1
        eventually(lambda: server.scrape().total("history_gaps") == 0)
        assert finished_keys(server) == listed(pool)


def test_a_full_disk_loses_nothing_says_so_and_leaves_metrics_serving(pool, small_disk, serve):
    options = ("--interval", 2, "--data", small_disk / "data")
    server = serve(*options, environment=pool.environment)
    eventually(
        lambda: finished_keys(server) == listed(pool) and server.scrape().total("history_gaps") == 0
    )
    subprocess.run(["dd", "if=/dev/zero", f"of={small_disk}/filler"], capture_output=True)
    pool.submit("fay", AP1, 20, **SHORT)
    pool.wait_until_drained()
    for _ in ("as it fills", "after a start on the full disk"):
        eventually(lambda server=server: server.scrape().value("store_up") == 0)
        eventually(lambda server=server: server.scrape().value("pool_capacity_cores") == 16)
        assert "the disk is full" in server.get("/").text
        assert "the disk is full" in server.log.read_text()
        server.process.kill()
        server = serve(*options, environment=pool.environment)
    (small_disk / "filler").unlink()
    eventually(lambda: server.scrape().value("store_up") == 1)
    eventually(lambda: finished_keys(server) == listed(pool))
    assert server.scrape().total("history_gaps") == 0


def test_a_job_that_has_just_ended_is_still_counted(pool, serve):
    server = serve("--interval", 4, environment=pool.environment)
    eventually(lambda: server.api("status")["history"]["behind"] == [])
    sleeps = {"arguments": "$(Process)", "MY.Trial": 7, "hold": "true", "batch_name": "ending"}
    cluster = pool.submit(count=8, **sleeps)

    def counts():
        listed = server.api("jobs", workflow="ending")["jobs"]
        by_constraint = server.api("jobs", constraint="Trial == 7")["found"]
        by_attribute = server.api("stats", by="Trial", workflow="ending")["total"]["jobs"]
        return (len(listed), by_constraint, by_attribute), all(job["outcome"] for job in listed)

    eventually(lambda: counts()[0] == (8, 8, 8))
    pool.run("condor_release", "-name", AP1, cluster, owner="alice")
    seen = set()
    eventually(lambda: seen.add((found := counts())[0]) or found[1], 120)
    assert seen == {(8, 8, 8)}
