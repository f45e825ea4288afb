"""Each way in which `wait` ends, on a real pool."""

import os
import subprocess

import pytest

from tests.support.command import COMMAND, condorscope
from tests.support.needs import eventually
from tests.support.pool import AP1, submit_dag

pytestmark = pytest.mark.both_releases


@pytest.fixture(scope="module")
def pool(new_pool):
    with new_pool("PERIODIC_EXPR_INTERVAL = 1\n") as started:
        yield started


@pytest.fixture
def wait(pool):
    def run(named, *more, status):
        done = condorscope("wait", named, *more, environment=pool.environment, status=status)
        return done.stdout + done.stderr

    return run


def test_each_exit_status(pool, wait):
    good = pool.submit(count=2, executable="/bin/true", log=pool.work / "good.log")
    three = pool.submit(executable="/bin/sh", arguments="\"-c 'exit 3'\"", success_exit_code=3)
    # Its first job fails while the second still runs.
    bad = pool.submit(
        count=2, executable="/bin/sleep", arguments="$(Process)000$CHOICE(Process,x,s)"
    )
    held, removed = pool.submit(hold="true"), pool.submit(requirements="false")
    never = pool.submit(request_memory="64GB")
    # It is held once, and releases itself.
    passing = pool.submit(
        executable="/bin/true",
        on_exit_hold="NumJobStarts < 2",
        periodic_release="time() - EnteredCurrentStatus > 3",
        log=pool.work / "passing.log",
    )
    pool.run("condor_rm", removed)
    assert "1 job succeeded" in wait(passing, status=0)
    assert "Job was held" in (pool.work / "passing.log").read_text()
    assert "2 jobs succeeded" in wait(good, status=0)
    wait(three, status=0)
    assert "1 failed: exit code 1" in wait(bad, status=1)
    wait(bad, "--until", "ended", "--timeout", 0, status=3)
    assert "is running" in wait(f"{bad}.1", "--until", "running", status=0)
    assert "1 held: it was submitted on hold" in wait(held, status=1)
    assert "1 removed" in wait(removed, status=1)
    assert "no machine has 64 GiB" in wait(never, "--until", "running", "--timeout", 1, status=3)
    assert "There is no job 999" in wait(999, status=1)


def test_a_dag_by_its_file_and_by_its_id(pool, wait):
    pool.write("node.sub", f"executable = /bin/ls\narguments = {pool.work}/mended\nqueue\n")
    dag = pool.write("again.dag", "JOB A node.sub\n")
    assert "has not been submitted" in wait(dag, status=1)
    first = submit_dag(pool, dag)
    assert "Node A failed" in wait(dag, status=1)
    assert "1 failed" in wait(first, status=1)
    eventually(lambda: first not in [ad["ClusterId"] for ad in pool.queue(AP1, "ClusterId")])
    # The node fails once more, and its retry succeeds. The files still tell of the failed run.
    mend = pool.write("mend.sh", f"#!/bin/sh\n[ $1 = 0 ] || touch {pool.work}/mended\n", 0o755)
    pool.write("again.dag", f"JOB A node.sub\nSCRIPT PRE A {mend} $RETRY\nRETRY A 1\n")
    second = submit_dag(pool, "-force again.dag")
    with in_background(pool, second) as by_id:
        assert "1 node succeeded" in wait(dag, status=0)
        assert by_id.wait(120) == 0


def in_background(pool, job):
    command = [*COMMAND, "wait", str(job), "--timeout", "200"]
    return subprocess.Popen(
        command, env=os.environ | pool.environment, stderr=subprocess.PIPE, text=True
    )


def test_it_survives_a_restart_of_the_schedd(pool):
    cluster = pool.submit(executable="/bin/true", requirements="MY.MayRun =?= true")
    with in_background(pool, cluster) as waiting:
        with pool.killed(pool.schedd(AP1)):
            assert "Still waiting" in waiting.stderr.readline()
        eventually(
            lambda: "Set" in pool.run("condor_qedit", cluster, "MayRun", "true", check=False)
        )
        assert waiting.wait(200) == 0
