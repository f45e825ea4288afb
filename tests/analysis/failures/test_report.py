"""The report on stored and queued jobs: whose jobs it has, their side, and their commands."""

import shlex
import tempfile
import time
from dataclasses import astuple, replace

import classad2
import numpy as np
import pyarrow as pa
import pytest

from condorscope.analysis.failures import range_reader
from condorscope.analysis.failures.evidence import FailureInputs
from condorscope.analysis.failures.report import group_members, report_failures
from condorscope.analysis.why.holds import explain_hold
from condorscope.auth.viewer import LOCAL_USER
from condorscope.collect.freshness import Source
from condorscope.collect.intake import AdIntake
from condorscope.model.ads.ad import PlainAd
from condorscope.model.ads.texts import AdTexts
from condorscope.model.causes import Cause, Failure
from condorscope.model.errors import Unavailable
from condorscope.model.history import JobBatch
from condorscope.model.rows import with_column
from condorscope.store.jobs import in_this_process
from condorscope.store.machines import MachineAd
from tests.support.ads import NOW, ScriptedPool, batch, finished, job, snapshot_of, texts
from tests.support.inputs import reader_of

NO_INPUT = {
    "HoldReasonCode": 13,
    "HoldReasonSubCode": 2,
    "HoldReason": "Transfer input files failure at access point ap while sending files to "
    "execution point slot1@n1. Details: reading from file /home/in.dat: (errno 2) No such file",
}


class InThisProcess:
    for_viewer = staticmethod(in_this_process)


@pytest.fixture(autouse=True)
def _at_the_time_of_the_ads(monkeypatch):
    monkeypatch.setattr(time, "time", lambda: NOW + 60)


def inputs_of(store, queue=(), is_down=False):
    snapshot = snapshot_of(lab=ScriptedPool(queues={"ap": list(queue)}))
    if is_down:
        down = replace(snapshot.schedds[0], counts=Source(failure=Failure(Cause.REFUSED)))
        snapshot = replace(snapshot, schedds=(down,))
    return FailureInputs(reader_of(store, snapshot), store.machines, store.workflows, InThisProcess)


def report(store, queue=(), until=None, owner=None, is_down=False):
    inputs = inputs_of(store, queue, is_down)
    return report_failures(inputs, LOCAL_USER, None, until, owner=owner)


def commands(*arguments, **options):
    return [line for group in report(*arguments, **options).groups for line in group.commands]


def held(cluster, proc=0, **attributes):
    return job(cluster, proc, JobStatus=5, EnteredCurrentStatus=NOW, **NO_INPUT | attributes)


def test_the_owner_filter_reaches_the_groups_their_export_and_their_commands(embedded):
    queue = [held(1), held(1, 1), held(2, Owner="bob")]
    assert commands(embedded, queue) == [
        "condor_release -name ap 1.0 1.1",
        "condor_release -name ap 2.0",
    ]
    (group,) = report(embedded, queue, owner="bob").groups
    assert (group.jobs, group.owners, group.example) == (1, {"bob": 1}, queue[2]["GlobalJobId"])
    assert group.commands == ["condor_release -name ap 2.0"]
    rows = group_members(inputs_of(embedded, queue), LOCAL_USER, group.id, None, None, "bob")
    assert [row[1] for row in rows] == ["2.0"]


def test_a_long_release_names_no_other_job_of_the_cluster(embedded):
    by_choice = {"HoldReasonCode": 1, "HoldReason": "via condor_hold"}
    queue = [held(7, n, **by_choice if n in (0, 100, 102) else {}) for n in range(300)]
    (command,) = commands(embedded, queue)
    constraint = classad2.ExprTree(shlex.split(command)[-1])
    spared = [ad["ProcId"] for ad in queue if not constraint.eval(classad2.ClassAd(ad))]
    assert spared == [0, 100, 102]


def test_more_memory_is_a_number_that_does_not_grow_with_each_run(embedded):
    hold = {"HoldReasonCode": 34, "HoldReason": "Job has gone over cgroup memory limit of 1024 MB"}
    # 1,024 MiB and a half more.
    assert commands(embedded, [held(1, **hold)]) == [
        "condor_qedit -name ap 1.0 RequestMemory 1536",
        "condor_release -name ap 1.0",
    ]
    ran = {"NumJobStarts": 1, "MemoryProvisioned": 1024}
    raised = held(1, RequestMemory=1536, **ran, **hold)
    assert commands(embedded, [raised]) == ["condor_release -name ap 1.0"]


@pytest.mark.parametrize(("errno", "side"), [(2, "user"), (116, "infrastructure")])
def test_a_hold_is_on_the_side_that_why_names(embedded, errno, side):
    reason = NO_INPUT["HoldReason"].replace("errno 2", f"errno {errno}")
    ad = held(1, HoldReasonSubCode=errno, HoldReason=reason)
    (group,) = report(embedded, [ad]).groups
    assert group.blame == explain_hold(PlainAd(ad)).side == side
    assert group.evidence[1:] == ["None of them is known to have run on a machine."]


def test_an_earlier_attempt_has_its_own_side_and_releases_nothing(embedded):
    ran = {"JobCurrentStartDate": NOW - 900, "EpochWriteDate": NOW - 800, "NumShadowStarts": 1}
    hook = {"HoldReasonCode": 19, "HoldReason": "the hook failed"}
    embedded.history.write(AdIntake().attempts(texts(job(1, **ran, **hook))).batch)
    queue = [held(1, JobCurrentStartDate=NOW - 10, NumJobStarts=2)]
    assert {g.blame: g.commands for g in report(embedded, queue).groups} == {
        "infrastructure": [],
        "user": ["condor_release -name ap 1.0"],
    }


def test_a_hold_has_its_fix_until_the_job_has_been_run_again(embedded):
    (group,) = report(embedded, [held(1)]).groups
    assert (group.fix, group.remarks) == (explain_hold(PlainAd(held(1))).suggestions[0], [])
    ran = {"JobCurrentStartDate": NOW - 900, "EpochWriteDate": NOW - 800, "NumShadowStarts": 1}
    embedded.history.write(AdIntake().attempts(texts(job(1, **ran, **NO_INPUT))).batch)
    embedded.history.write(batch(finished(1, NumJobStarts=2)))
    found = report(embedded)
    (group,) = found.groups
    assert (found.failed, group.jobs, group.retried_jobs, group.fix) == (0, 1, 1, None)
    assert group.remarks == ["Since tried again, and so not counted as failed: 1 job."]


def test_every_name_with_a_failure_has_a_rate(embedded):
    embedded.history.write(batch(*(finished(n, Owner=f"u{n}", ExitCode=1) for n in range(510))))
    found = report(embedded)
    assert (len(found.rates["owner"]), found.more_rates["owner"]) == (500, 10)


def test_a_range_of_many_parts_is_covered_whole(embedded):
    """Four users take turns on 101 machines, five jobs a second. Every 20th job fails."""
    size = 400_000
    n = np.arange(size)
    columns = {
        "global_job_id": [f"ap#1.{number}#1" for number in range(size)],
        "proc_id": n,
        "finished_at": NOW - 81_000.0 + n // 5,
        "owner": pa.array(["u0", "u1", "u2", "u3"]).take(n % 4),
        "machine": pa.array([f"m{number}" for number in range(101)]).take(n % 101),
        "outcome": pa.array(["failed", "succeeded"]).take(np.sign(n % 20)),
        "exit_code": np.where(n % 20, 0, 3),
    }
    jobs = batch(finished(1)).jobs.take(n * 0)
    for name, values in columns.items():
        jobs = with_column(jobs, name, pa.array(values))
    embedded.history.write(JobBatch(jobs, AdTexts(size, {})))
    found = report(embedded)
    assert (found.jobs, found.failed, found.shortened) == (size, size // 20, False)
    assert [astuple(rate) for rate in found.rates["owner"]] == [("u0", size // 20, size // 4)]
    assert sum(rate.jobs for rate in found.rates["machine"]) == size
    assert [set(line.values[1:-3]) for line in found.chart.series] == [{0.05}, {0.2}]
    (group,) = found.groups
    assert (group.jobs, group.machines, group.blame) == (size // 20, 101, "user")
    assert group.first_at.timestamp() == NOW - 81_000
    rows = group_members(inputs_of(embedded), LOCAL_USER, group.id, None, None)
    assert [row[0] for row in rows] == columns["global_job_id"][::20]


def test_a_job_that_fails_in_several_parts_counts_once(store, monkeypatch):
    monkeypatch.setattr(range_reader, "JOBS_IN_A_PART", 2)
    ends = [NOW - 7000 * n for n in range(8)]
    last = {"ExitCode": 3, "NumJobStarts": 2}
    ads = [
        finished(1, n, CompletionDate=end, JobCurrentStartDate=end - 500, **last)
        for n, end in enumerate(ends)
    ]
    store.history.write(batch(*ads))
    first = {"JobCurrentStartDate": NOW - 80_000, "EpochWriteDate": NOW - 79_000}
    runs = [ad | first | {"NumShadowStarts": 1} for ad in ads]
    store.history.write(AdIntake().attempts(texts(*runs)).batch)
    found = report(store)
    (group,) = found.groups
    assert (found.failed, group.jobs, group.first_at.timestamp()) == (8, 8, NOW - 79_000)
    rows = group_members(inputs_of(store), LOCAL_USER, group.id, None, None)
    assert sorted(row[-1].timestamp() for row in rows) == sorted(ends)


def test_a_range_that_is_yet_to_begin_is_empty(embedded):
    embedded.history.write(batch(finished(1, ExitCode=1)))
    found = report_failures(inputs_of(embedded), LOCAL_USER, "2099-01-01", None)
    assert (found.jobs, found.groups, found.chart.series[0].values) == (0, [], [])


def test_a_temporary_folder_that_cannot_be_written_is_named(embedded, monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "gone"))
    with pytest.raises(Unavailable, match="TMPDIR"):
        report(embedded)


def test_a_black_hole_is_in_its_machines_pool_and_recovers_when_a_job_lasts(embedded):
    def on(machine, number, **more):
        return finished(1, number, Cmd="x", LastRemoteHost=f"slot1@{machine}", **more)

    fast = {"ExitCode": 1, "RemoteWallClockTime": 2.0, "JobCurrentStartDate": NOW - 402}
    ads = [on(f"ok{n % 7}", n) for n in range(90)]
    ads += (on("bad", 100 + n, CompletionDate=NOW - 400, **fast) for n in range(12))
    embedded.history.write(batch(*ads))
    embedded.machines.record(NOW, [MachineAd("farm", "bad", None, False, 1, "")])
    (hole,) = report(embedded).black_holes
    assert (hole.machine, hole.pools, hole.ongoing) == ("bad", ["farm"], True)
    since = dict.fromkeys(("JobCurrentStartDate", "ShadowBday", "EnteredCurrentStatus"), NOW - 300)
    lasting = job(2, JobStatus=2, RemoteHost="slot1@bad", NumJobStarts=1, ServerTime=NOW, **since)
    (hole,) = report(embedded, [lasting]).black_holes
    assert (hole.ongoing, hole.recovered) == (False, True)


def dagman(cluster, make=finished, file="in/w.dag", **attributes):
    usual = {
        "JobUniverse": 7,
        "Cmd": "/usr/bin/condor_dagman",
        "Iwd": "/home/my work",
        "JobBatchName": f"{file.rpartition('/')[2]}+{cluster}",
        "Arguments": f"-p 0 -f -l . -Dag {file} -MaxJobs 5 -Priority 0 -UseDagDir",
        "QDate": NOW - 1000 + cluster,
    }
    return make(cluster, **usual | attributes)


def failed_node(dag):
    node = {"DAGManJobId": dag, "DAGNodeName": "b", "JobBatchName": "w.dag+1", "Iwd": "/elsewhere"}
    return finished(dag + 1, ExitCode=3, CompletionDate=NOW - 300, **node)


AGAIN = ["cd '/home/my work' && condor_submit_dag -usedagdir -maxjobs 5 in/w.dag"]


def test_a_failed_dag_is_submitted_again_from_its_folder_until_a_rescue_takes_over(store):
    store.history.write(batch(failed_node(1)))
    assert commands(store) == commands(store, [dagman(1, job)]) == []
    store.history.write(batch(dagman(1, ExitCode=1)))
    assert commands(store) == commands(store, owner="alice") == AGAIN
    assert commands(store, [dagman(5, job)]) == commands(store, is_down=True) == []
    store.history.write(batch(dagman(6, file="other/w.dag"), dagman(7, ExitCode=1)))
    assert commands(store, [dagman(8, job, file="x.dag")]) == AGAIN
    store.history.write(batch(dagman(9, file="./in/w.dag", JobBatchName="at last")))
    # The second range ends before the rescue did.
    assert commands(store) == commands(store, until="2m") == []
    assert report(store, until="2m").failed == 1


def test_a_group_says_which_jobs_its_dags_command_leaves_out(embedded):
    loose = (finished(5, proc, ExitCode=3) for proc in range(2))
    embedded.history.write(batch(failed_node(1), dagman(1, ExitCode=1), *loose))
    (group,) = report(embedded).groups
    assert (group.jobs, group.commands, group.loose_jobs) == (3, AGAIN, 2)
    assert "leave out 2 jobs of no DAG" in group.remarks[0]


def test_a_sub_dag_leads_to_the_dag_that_its_owner_submitted(embedded):
    inner = dagman(3, file="inner.dag", ExitCode=1, DAGManJobId=1, DAGNodeName="sub")
    embedded.history.write(batch(dagman(1, ExitCode=1), inner, failed_node(3)))
    assert commands(embedded) == AGAIN
