"""`check` against what then happens when the same file is submitted."""

import json
import os
import re
from contextlib import chdir
from types import SimpleNamespace

import pytest

from tests.support.command import condorscope
from tests.support.needs import eventually
from tests.support.pool import AP1, AP2

POLICY = """
LICENCE_LIMIT = 2
SCHEDD_MIN_INTERVAL = 1
MAX_JOBS_PER_SUBMISSION = 500
SUBMIT_REQUIREMENT_NAMES = Courteous
SUBMIT_REQUIREMENT_Courteous = Greedy =!= true
SUBMIT_REQUIREMENT_Courteous_REASON = "Take less."
SCHEDD2.JOB_TRANSFORM_NAMES = Shrink
JOB_TRANSFORM_Shrink = SET RequestMemory 100
"""
USUAL = "executable = ok.sh\nshould_transfer_files = yes\n"
SLEEPER = USUAL + "arguments = 3600\n"

# By name: the file, the kind and line of its problem, and what HTCondor does with it.
FAULTY = {
    "no_executable": ("executable = gone.sh\nqueue", "missing_executable", 1, "refused"),
    "empty": ("executable = empty.sh\nqueue", "bad_executable", 1, "refused"),
    "crlf": ("executable = crlf.sh\nqueue", "crlf", 1, "refused"),
    "no_folder": (USUAL + "initialdir = gone\nqueue", "missing_folder", 3, "refused"),
    "bad_expression": (USUAL + "request_memory = 4 gigs\nqueue", "refused", 3, "refused"),
    "bad_line": (USUAL + "request_memory 4GB\nqueue", "refused", 3, "refused"),
    "mark": ("\ufeff" + USUAL + "queue", "refused", 1, "refused"),
    "no_list": (USUAL + "queue from gone.txt", "refused", 3, "refused"),
    "greedy": (USUAL + "+Greedy = true\nqueue", "submit_requirement", 3, "refused"),
    "too_many": (USUAL + "queue 501", "too_many_jobs", 3, "refused"),
    "no_input": (USUAL + "transfer_input_files = gone\nqueue", "missing_input", 3, "held"),
    "no_output_folder": ("executable = ok.sh\noutput = no/out\nqueue", "missing_folder", 2, "held"),
    "no_permission": ("executable = common.sh\nqueue", "not_executable", 1, "held"),
    "no_hash_bang": ("executable = bare.sh\nqueue", "no_interpreter", 1, "held"),
}
SOUND = """
# Made by \\
executable = ok.sh
size = 200MB
if defined size
  request_memory = $(size)
else
  request_memory = 900GB
endif
include : common.inc
arguments = 0 \\
    $(name)
transfer_input_files = data/$(name).txt, data/
output = out/$(name).$(Step).out
error = out/$(name).$(Step).err
log = out/log
+Purpose = "test"
queue 2 name from [1:] (
  absent
  # a comment
  a
  b
)
"""
DAG = """
JOB make make.sub
JOB use {
  executable = ok.sh
  should_transfer_files = yes
  transfer_input_files = $(source)
  arguments = 0
}
VARS use source="made0.txt"
PARENT make CHILD use
"""


@pytest.fixture(scope="module")
def pool(new_pool):
    with new_pool(POLICY) as pool:
        scripts = {"ok.sh": "#!/bin/sh\nsleep ${1:-0}\n", "crlf.sh": "#!/bin/sh\r\ntrue\r\n"}
        scripts |= {"empty.sh": "", "bare.sh": "true\n"}
        for name, content in scripts.items():
            pool.write(name, content, 0o755)
        for name in ("data/a.txt", "data/b.txt", "out/keep"):
            pool.write(name, "data\n")
        pool.write("common.sh", scripts["ok.sh"])
        pool.write("common.inc", "should_transfer_files = yes\nrequest_disk = 100MB\n")
        # An empty pool has made no match, so only its negotiator's ad says that it works.
        eventually(lambda: pool.run("condor_status", "-negotiator", "-af", "Name"))
        yield pool


@pytest.fixture
def check(pool, tmp_path):
    """Runs the command in an empty home, and sees that it leaves no file anywhere."""
    environment = {**pool.environment, "_CONDOR_SEC_CLAIMTOBE_USER": "alice", "HOME": str(tmp_path)}

    def checked(name, content=None, schedd=AP1):
        if content is not None:
            pool.write(name, content + "\n")
        before = set(pool.work.rglob("*"))
        with chdir(pool.work):
            arguments = "check", name, "--schedd", schedd, "--json"
            done = condorscope(*arguments, environment=environment, status=None)
        assert (done.stderr, os.listdir(tmp_path)) == ("", [])
        assert set(pool.work.rglob("*")) == before
        answer = json.loads(done.stdout, object_hook=lambda fields: SimpleNamespace(**fields))
        assert done.returncode == bool(answer.problems or answer.never_runs)
        return answer

    return checked


def submit(pool, name, schedd=AP1):
    """Returns the cluster, or None if the file is refused."""
    said = pool.run("condor_submit", "-name", schedd, "-terse", name, owner="alice", check=False)
    found = re.match(r"(\d+)\.", said)
    return found and int(found[1])


def statuses(pool, cluster, schedd=AP1):
    return sorted(pool.run("condor_q", "-name", schedd, cluster, "-af", "JobStatus").split())


def exit_codes(pool, constraint):
    return pool.run("condor_history", "-const", constraint, "-af", "ExitCode").split()


@pytest.mark.both_releases
def test_as_many_run_at_once_as_it_says_and_none_that_could_never(pool, check):
    """It comes first, since it needs the pool empty."""
    # The partitionable slot has 28 GiB, and the two static ones are too small.
    wide = check("wide.sub", SLEEPER + "request_memory = 9GB\nqueue 5")
    assert (wide.verdict, wide.at_once, wide.prospects[0].room_when_empty) == ("will_start", 3, 3)
    lines = "concurrency_limits = licence\nrequest_memory = $(m)\nqueue 4 m in (100MB, 64GB)"
    mixed = check("mixed.sub", SLEEPER + lines)
    assert (mixed.verdict, mixed.never_runs, mixed.problems) == ("no_match", True, [])
    assert [(p.first, p.never_runs, p.room_now) for p in mixed.prospects] == [
        ("item 64GB", True, 0),
        ("item 100MB", False, 2),
    ]
    assert "request_memory = 28672" in mixed.suggestions[-1]
    # The second schedd's transform makes it fit, so no verdict may be given there.
    changed = check("mixed.sub", schedd=AP2)
    assert (changed.verdict, changed.cause) == ("unknown", "job_transforms")

    expected = {
        submit(pool, "wide.sub"): list("11222"),
        submit(pool, "mixed.sub"): list("11111122"),
    }
    eventually(lambda: all(statuses(pool, cluster) == it for cluster, it in expected.items()))
    # That the negotiator has rejected the rest shows that no more will start.
    for cluster in expected:
        rejected = "-const", f"ClusterId == {cluster} && JobStatus == 1 && LastRejMatchTime > 0"
        eventually(lambda rejected=rejected: pool.run("condor_q", "-all", *rejected, "-af", "Cmd"))
    assert {cluster: statuses(pool, cluster) for cluster in expected} == expected


@pytest.mark.both_releases
def test_each_problem_is_one_that_htcondor_refuses_or_holds(pool, check):
    for name, (content, *_) in FAULTY.items():
        pool.write(f"{name}.sub", content + "\n")
    # As the nodes of one DAG they cost one reading of the pool.
    answer = check("all.dag", "\n".join(f"JOB {name} {name}.sub" for name in FAULTY))
    found = {(problem.file, problem.kind, problem.line) for problem in answer.problems}
    assert found == {(f"{name}.sub", kind, line) for name, (_, kind, line, _) in FAULTY.items()}

    clusters = {name: submit(pool, f"{name}.sub") for name in FAULTY}
    refused = {name for name, cluster in clusters.items() if not cluster}
    assert refused == {name for name, case in FAULTY.items() if case[3] == "refused"}
    for cluster in filter(None, clusters.values()):
        eventually(lambda cluster=cluster: statuses(pool, cluster) == ["5"])


@pytest.mark.both_releases
def test_sound_files_have_no_problem_and_run_to_their_end(pool, check):
    answer = check("sound.sub", SOUND)
    assert (answer.problems, answer.notes, answer.jobs) == ([], [], 4)
    cluster = submit(pool, "sound.sub")
    eventually(lambda: exit_codes(pool, f"ClusterId == {cluster}") == ["0"] * 4)


def test_a_sound_dag_runs_and_its_work_is_then_compared_with_the_history(pool, check):
    pool.write("past.sh", "#!/bin/sh\n", 0o755)
    pool.write("big", "x" * (3 << 20))
    work = "executable = past.sh\nshould_transfer_files = yes\ntransfer_input_files = big\n"
    pool.write("make.sub", work + "output = made$(Process).txt\nrequest_disk = 100MB\nqueue 3\n")
    dag = check("sound.dag", DAG)
    assert (dag.problems, dag.notes, dag.nodes, dag.jobs, dag.never_runs) == ([], [], 2, 4, False)
    pool.run("condor_submit_dag", "sound.dag", owner="alice")
    eventually(lambda: exit_codes(pool, "JobUniverse == 7") == ["0"], 120)
    eventually(lambda: exit_codes(pool, "DAGNodeName isnt undefined") == ["0"] * 4)

    (problem,) = check("again.sub", work + "request_disk = 1MB\nqueue").problems
    assert (problem.kind, problem.line) == ("far_request_disk", 4)
    assert "your last 3 successful jobs of past.sh used a median of 3" in problem.message
