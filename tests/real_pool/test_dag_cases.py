"""Small DAGs and clusters whose right result is known, through the commands and the pages."""

from pathlib import Path

import pytest

from tests.support import dagman_account as dagman
from tests.support.command import condorscope, condorscope_json
from tests.support.needs import eventually, eventually_passes
from tests.support.pool import AP1, OLDEST, submit_dag

pytestmark = pytest.mark.both_releases

CASES = Path(__file__).parents[1] / "data/cases/dags"
# By the files of one submit: each node's status and attempts.
RESULTS = {
    "plain.dag": {"A": ("done", 1), "B": ("failed", 1), "C": ("futile", 0)},
    "abort-with-success.dag": {"A": ("failed", 1), "B": ("futile", 0), "C": ("futile", 0)},
    "service.dag": {"A": ("done", 1)},
    "plain.dag service.dag": {
        "0.A": ("done", 1),
        "0.B": ("failed", 1),
        "0.C": ("futile", 0),
        "1.A": ("done", 1),
    },
}
FROM_25_ON = {
    "weak-edge.dag": {"A": ("failed", 1), "B": ("done", 1), "C": ("done", 1)},
    "tolerance.dag": {"A": ("done", 1), "B": ("done", 1)},
}


@pytest.fixture(scope="module")
def pool(new_pool):
    with new_pool("NEGOTIATOR_INTERVAL = 1\n") as started:
        yield started


@pytest.fixture
def server(pool, serve):
    return serve("--interval", 2, environment=pool.environment)


def copy_cases(pool, folder):
    for path in CASES.iterdir():
        pool.write(f"{folder}/{path.name}", path.read_text())
    return pool.work / folder


def listed(server, key):
    rows = [row for row in server.api("workflows")["workflows"] if row["id"] == key]
    assert len(rows) == 1
    return rows[0]


def test_each_case_ends_as_dagman_says(pool):
    results, runs = RESULTS | (FROM_25_ON if pool.release != OLDEST else {}), {}
    for number, files in enumerate(results):
        folder = copy_cases(pool, f"case{number}")
        runs[files] = folder, submit_dag(pool, files, folder=folder)
    pool.wait_until_drained()
    for files, (folder, cluster) in runs.items():
        totals = dagman.totals(folder / f"{files.split()[0]}.dagman.out", has_ended=True)
        by_id = condorscope_json("dag", cluster, "--schedd", AP1, environment=pool.environment)
        for workflow in (by_id, *(condorscope_json("dag", folder / f) for f in files.split())):
            nodes = [node for node in workflow["nodes"] if node["kind"] != "service"]
            assert {n["name"]: (n["status"], n["attempts"]) for n in nodes} == results[files]
            assert dagman.our_totals(workflow) == totals, files
    plain = condorscope("dag", runs["plain.dag"][0] / "plain.dag").stdout
    assert "B: Its job ended with exit code 3. It blocks 1 node." in plain
    assert "A -> B" in plain
    if pool.release != OLDEST:
        said = condorscope("dag", runs["tolerance.dag"][0] / "tolerance.dag").stderr
        assert "A: 1 of its 3 jobs failed" in said


def test_the_list_counts_nodes_that_ended_since_dagman_last_renewed_its_ad(pool, server):
    folder = copy_cases(pool, "lagging")
    pool.write(folder / "held.sub", "executable = /bin/true\nhold = true\nqueue\n")
    steps = "".join(f'JOB {name} exit.sub\nVARS {name} code="0"\n' for name in "ABC")
    pool.write(folder / "lag.dag", f"{steps}JOB D held.sub\nPARENT A B C CHILD D\n")
    cluster = submit_dag(pool, "lag.dag", folder=folder)

    def check():
        row, workflow = (
            listed(server, f"dag:{cluster}"),
            server.api(f"workflows/{AP1}/dag:{cluster}")["workflow"],
        )
        assert (row["status"], row["done"], row["held"], row["total"]) == ("held", 3, 1, 4)
        assert (workflow["status"], workflow["by_status"]["done"]) == ("held", 3)
        assert row["estimated_finish"] is workflow["estimated_finish"] is None

    eventually_passes(check)
    assert pool.run("condor_q", "-allusers", cluster, "-af", "DAG_NodesDone").split()[0] == "0"
    pool.clear()


def test_a_cluster_counts_the_jobs_that_are_yet_to_be_materialized(pool, server):
    script = pool.write("first.sh", '#!/bin/sh\ntest "$1" = 0 || exec sleep 600\n', 0o755)
    cluster = pool.submit(
        "dana", AP1, 5, executable=script, arguments="$(Process)", max_materialize=1
    )
    key = f"cluster:{cluster}"

    def shows(status, **counts):
        def check():
            served = server.api(f"workflows/{AP1}/{listed(server, key)['id']}")["workflow"]
            direct = condorscope_json("dag", cluster, "--schedd", AP1, environment=pool.environment)
            for workflow in (served, direct):
                nonzero = {word: n for word, n in workflow["by_status"].items() if n}
                assert (workflow["status"], nonzero) == (status, counts)
            row = listed(server, key)
            assert (row["status"], row["done"], row["failed"], row["total"]) == (status, 1, 0, 5)

        eventually_passes(check)

    shows("running", done=1, running=1, waiting=3)
    pool.run("condor_rm", cluster, owner="dana")
    shows("removed", done=1, removed=4)


def test_a_halt_by_command_shows_in_the_files_and_in_the_ads(pool, server):
    folder = copy_cases(pool, "halted")
    pool.write(folder / "idle.sub", "executable = /bin/true\nrequirements = false\nqueue\n")
    pool.write(folder / "often.conf", "DAGMAN_QUEUE_UPDATE_INTERVAL = 1\n")
    pool.write(folder / "halt.dag", "CONFIG often.conf\nJOB A idle.sub\n")
    cluster = submit_dag(pool, "halt.dag", folder=folder)

    def shows(in_files, in_ads):
        def check():
            assert condorscope_json("dag", folder / "halt.dag")["status"] == in_files
            assert listed(server, f"dag:{cluster}")["status"] == in_ads

        eventually_passes(check)

    shows("running", "running")
    # A DAGMan that is halted before it has submitted anything exits at once.
    eventually(lambda: condorscope_json("dag", folder / "halt.dag")["by_status"]["idle"] == 1)
    halt_file = pool.write(folder / "halt.dag.halt", "")
    # 23.9 puts a halt into its ad only as it exits.
    shows("halted", "running" if pool.release == OLDEST else "halted")
    halt_file.unlink()
    if pool.release != OLDEST:
        pool.run("htcondor", "dag", "resume", cluster, owner="dana")
    shows("running", "running")
    pool.clear()
