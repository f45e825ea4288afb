"""What `status` suggests for a batch is submitted, and must then do what it promised."""

import re

import pytest

from tests.support.command import condorscope, condorscope_json
from tests.support.needs import eventually
from tests.support.pool import AP1, NEWEST, OLDEST

pytestmark = pytest.mark.both_releases

# These pools have no cgroups. On one the schedd holds a job that outgrows its request, and on the
# other the startd does.
POLICIES = {
    OLDEST: "SYSTEM_PERIODIC_HOLD = JobStatus == 2 && MemoryUsage > RequestMemory\n"
    'SYSTEM_PERIODIC_HOLD_REASON = "Job exceeded its memory request"',
    NEWEST: "use POLICY : HOLD_IF_MEMORY_EXCEEDED",
}
SETTINGS = """
POLLING_INTERVAL = 1
STARTER_INITIAL_UPDATE_INTERVAL = 1
STARTER_UPDATE_INTERVAL = 1
PID_SNAPSHOT_INTERVAL = 1
PERIODIC_EXPR_INTERVAL = 1
PERIODIC_EXPR_TIMESLICE = 1
SCHEDD_INTERVAL = 1
SCHEDD_MIN_INTERVAL = 1
SHADOW_QUEUE_UPDATE_INTERVAL = 1
"""
# A job that has outgrown its slot waits to be stopped, however slow the machine is.
USE_MEMORY = """#!/bin/sh
slot=$(sed -n 's/^Memory = //p' "$_CONDOR_MACHINE_AD")
seconds=$2
[ "$1" -lt "$slot" ] || seconds=3600
exec perl -e '$x = "a"; $x x= $ARGV[0] << 20; sleep $ARGV[1]' "$1" "$seconds"
"""
SIZED = """executable = use.sh
arguments = $(mib) {seconds}
requirements = SlotType != "Static"
{requests}
queue mib from sizes.txt
"""
FAIL = """#!/bin/sh
echo "$@"
echo starting >&2
case "$1" in bad*) [ -e {mended} ] || {{ echo "no sample $1" >&2; exit 3; }} ;; esac
"""
LISTED = """executable = fail.sh
arguments = "$(sample) '$(label)' $(Process)"
request_memory = 128
output = {name}.$(Process).out
error = {name}.$(Process).err
{more}
"""
ITEMS = "queue sample, label from (\ngood0 a\nbad1, it is, long\ngood2 c\nbad3 d\n)"


@pytest.fixture(scope="module")
def pool(new_pool, release):
    with new_pool(SETTINGS + POLICIES[release]) as pool:
        pool.write("use.sh", USE_MEMORY, 0o755)
        pool.write("fail.sh", FAIL.format(mended=pool.work / "mended"), 0o755)
        pool.write("sizes.txt", "20\n" * 10 + "300\n")
        # It runs while the other tests do.
        pool.sized = submit(
            pool, "sized", SIZED.format(seconds=11, requests="request_memory = 256")
        )
        yield pool


def submit(pool, name, content):
    pool.write(f"{name}.sub", content)
    said = pool.run("condor_submit", "-name", AP1, "-terse", f"{name}.sub", owner="alice")
    return int(re.match(r"\d+", said)[0])


def ended(pool, cluster, jobs):
    def ads():
        names = ("ClusterId", "ProcId", "ExitCode", "Arguments", "Out", "NumJobStarts")
        found = [ad for ad in pool.history(AP1, *names) if ad["ClusterId"] == cluster]
        return len(found) == jobs and sorted(found, key=lambda ad: ad["ProcId"])

    return eventually(ads, 180)


def batch_of(pool, cluster, *flags):
    return condorscope_json("status", cluster, *flags, environment=pool.environment)["batch"]


def test_the_failed_items_run_exactly_the_failed_jobs_again(pool, serve, tmp_path):
    # One is a factory's. The other's submit file is gone, so that only its ads tell its items.
    more = {"kept": "max_materialize = 4\nbatch_name = a/b\n", "gone": ""}
    clusters = {n: submit(pool, n, LISTED.format(name=n, more=m + ITEMS)) for n, m in more.items()}
    (pool.work / "gone.sub").unlink()
    first = {name: ended(pool, cluster, 4) for name, cluster in clusters.items()}

    batch = batch_of(pool, clusters["kept"])
    (group,) = batch["failures"]
    assert (group["signature"], group["jobs"]) == ("exit code 3", 2)
    assert group["stderr"]["line"] == f"no sample bad{group['example_job_id'][-1]}"
    assert batch["failed_items"][0]["lines"] == ["1, bad1, it is, long", "3, bad3, d"]

    served = ()
    if pool.release == NEWEST:
        config = tmp_path / "server.toml"
        config.write_text(f'[files]\nfolders = ["{pool.work}"]\naccounts.alice = "nobody"\n')
        server = serve("--config", config, "--interval", 1, environment=pool.environment)
        address, served = f"workflows/{AP1}/batch:alice:a/b", ("--server", server.url)
        eventually(lambda: server.get(f"/api/v1/{address}", None).json().get("batch") == batch)
        assert group["stderr"]["line"] in server.get(f"/{address}").text

    pool.write("mended", "")
    again = {}
    for name, cluster in clusters.items():
        flags = served if name == "kept" else ()
        said = condorscope(
            "status", cluster, "--failed-items", *flags, environment=pool.environment
        )
        pool.write("failed.txt", said.stdout)
        queue_line = re.search(r"^  (queue .* from failed.txt)$", said.stderr, re.MULTILINE)[1]
        again[name] = submit(pool, name, LISTED.format(name=name, more=queue_line))
    for name, cluster in again.items():
        failed = [(ad["Arguments"], ad["Out"], 0) for ad in first[name] if ad["ExitCode"]]
        assert [
            (a["Arguments"], a["Out"], a["ExitCode"]) for a in ended(pool, cluster, 2)
        ] == failed


def test_the_suggested_lines_run_the_batch_to_its_end(pool):
    ended(pool, pool.sized, 10)
    held = ("condor_q", "-name", AP1, "-allusers", "-hold", "-af", "ClusterId")
    eventually(lambda: str(pool.sized) in pool.run(*held).split())
    (stage,) = batch_of(pool, pool.sized)["requests"]
    change = stage["changes"][0]
    assert change["amounts"][0] == 128 << 20
    assert ("retry_request_memory" in change["lines"][1]) == (pool.release != OLDEST)

    lines = "\n".join(line for each in stage["changes"] for line in each["lines"])
    cluster = submit(pool, "again", SIZED.format(seconds=0, requests=lines))
    ads = ended(pool, cluster, 11)
    assert [ad["ExitCode"] for ad in ads] == [0] * 11
    assert [ad["NumJobStarts"] for ad in ads] == [1] * 10 + [2]
