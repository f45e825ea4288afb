"""A pool in which a job waits 10 minutes with one core or 2 hours with eight, and runs an hour."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from condorscope.analysis.curves.findings import FindingKind, FlaggedJob, JobVerdicts, OwnerOnSchedd
from condorscope.analysis.forecasts import workflows
from condorscope.analysis.forecasts.jobs import fits_no_machine, job_forecasts
from condorscope.analysis.forecasts.machines import drain_forecast
from condorscope.analysis.forecasts.outlook import Outlook
from condorscope.analysis.forecasts.record import ScoreRecord
from condorscope.analysis.forecasts.scoring import load_scorecards
from condorscope.analysis.jobs.queued import queued_jobs
from condorscope.analysis.why.answer import Verdict
from condorscope.auth.viewer import LOCAL_USER, member
from condorscope.background import ForecastWatch
from condorscope.model.jobs.job import Job
from condorscope.model.rows import from_table
from condorscope.model.tables import where
from tests.support.ads import NOW, ScriptedPool, batch, finished, job, parent, snapshot_of
from tests.support.inputs import reader_of, workflows_of

HOUR = 3600
GOOD = ScoreRecord(scored=50, independent=50, recent_coverage=0.9)


def ran(cluster, submitted, wait=600, run=HOUR, **more):
    start = submitted + wait
    times = {"QDate": submitted, "JobStartDate": start, "JobCurrentStartDate": start}
    ends = {"CompletionDate": start + run, "EnteredCurrentStatus": start + run}
    return finished(cluster, **times, **ends, RemoteWallClockTime=float(run), **more)


def started(cluster, age, **more):
    times = dict.fromkeys(("JobStartDate", "JobCurrentStartDate"), NOW - age)
    on = {"JobStatus": 2, "NumJobStarts": 1, "RemoteHost": "slot1@node1.example"}
    return job(cluster, QDate=NOW - age - 600, **times, **on, **more)


QUEUE = [
    started(1000, 1200),
    job(1001, QDate=NOW - 60, RequestCpus=8, Owner="bob"),
    job(1002, JobStatus=5),
]


def watch_of(store, queue=QUEUE):
    reader = reader_of(store, snapshot_of(lab=ScriptedPool(queues={"ap": queue})))
    watch = ForecastWatch(lambda: reader, workflows_of(reader, store).files, store, set, 60)
    watch.renew()
    return watch, reader


def write_history(store, hours=100):
    small = [ran(n, NOW - n * HOUR) for n in range(4, 4 + hours)]
    large = [
        ran(200 + n, NOW - n * HOUR, 2 * HOUR, RequestCpus=8, Owner="bob")
        for n in range(4, 4 + hours, 3)
    ]
    store.history.write(batch(*small, *large))


@pytest.fixture
def pool(embedded, monkeypatch):
    monkeypatch.setattr(workflows, "time", SimpleNamespace(time=lambda: NOW))
    monkeypatch.setattr(
        "condorscope.analysis.forecasts.scoring._IN_A_REPLAY",
        {"start": 200, "end": 200, "batch": 2, "dag": 2, "drain": 40},
    )
    write_history(embedded)
    watch, reader = watch_of(embedded)
    queued = queued_jobs(reader, LOCAL_USER).jobs
    jobs = {each.cluster_id: each for each in from_table(Job, queued)}
    return SimpleNamespace(outlook=watch.outlook(), reader=reader, queued=queued, jobs=jobs)


def test_jobs_have_the_forecasts_that_their_state_allows(pool):
    [end] = job_forecasts(pool.outlook, pool.jobs[1000], NOW)
    assert (end.text, end.median_seconds) == ("It likely ends in about 40 min.", 2400)
    start, run, smaller = job_forecasts(pool.outlook, pool.jobs[1001], NOW, Verdict.BUSY)
    assert (start.median_seconds, run.median_seconds) == (2 * HOUR - 60, HOUR)
    assert (smaller.kind, smaller.low_seconds) == ("smaller_request", 600)
    assert "with 1 core and up to 1 GiB" in smaller.text
    assert job_forecasts(pool.outlook, pool.jobs[1001], NOW, Verdict.NO_MATCH) == []
    assert job_forecasts(pool.outlook, pool.jobs[1002], NOW, Verdict.HELD) == []

    poor = replace(pool.outlook, records={"end": replace(GOOD, recent_coverage=0.5)})
    for outlook, reason in ((poor, "only 50%"), (Outlook(), "needs a server")):
        [withheld] = job_forecasts(outlook, pool.jobs[1000], NOW)
        assert withheld.high_seconds is None
        assert reason in withheld.ground


def test_neither_a_stalled_job_nor_its_batch_is_promised_an_end(pool, embedded):
    hung = pool.jobs[1000]
    flagged = FlaggedJob(hung.global_job_id, "1000.0", 1000, hung.workflow_id, "running", 1, None)
    verdicts = JobVerdicts({FindingKind.STALLED: {OwnerOnSchedd("alice", "ap"): [flagged]}}, {}, ())
    good = replace(pool.outlook, records={"end": GOOD, "batch": GOOD})
    for outlook, has_end in ((good, True), (replace(good, verdicts=verdicts), False)):
        batches = workflows.WorkflowForecasts(
            outlook, workflows_of(pool.reader, embedded), LOCAL_USER, ()
        )
        found = (
            *job_forecasts(outlook, hung, NOW),
            batches.of("ap", hung.workflow_id),
        )
        assert [(bool(each.range), "stalled" in each.ground) for each in found] == [
            (has_end, not has_end)
        ] * 2


def test_a_request_must_fit_one_machine_in_every_resource():
    slots = [parent(8, 1024), parent(2, 8192, machine="node2.example", ip="10.0.0.2")]
    snapshot = snapshot_of(lab=ScriptedPool(slots))
    asked = [(8, 2**30), (2, 2**33), (8, 2**33), (9, None)]
    found = [
        fits_no_machine(snapshot, {"cores": cores, "memory_bytes": size}) for cores, size in asked
    ]
    assert found == [False, False, True, True]


def test_a_drain_ends_with_its_jobs_or_their_eviction(pool):
    outlook = replace(pool.outlook, records={"drain": GOOD})
    jobs = where(pool.queued, machine="node1.example")
    assert drain_forecast(outlook, jobs, {}, NOW).high_seconds == 2400
    ads = {"slot1": {"ExpectedMachineGracefulDrainingCompletion": str(NOW + 300)}}
    assert drain_forecast(outlook, jobs, ads, NOW).high_seconds == 300


def test_a_batch_goes_by_like_jobs_and_only_for_who_may_see_it(pool, embedded):
    outlook, sources = (
        replace(pool.outlook, records={"batch": GOOD}),
        workflows_of(pool.reader, embedded),
    )

    def of(key, viewer=LOCAL_USER, unmatched=()):
        return workflows.WorkflowForecasts(outlook, sources, viewer, unmatched).of("ap", key)

    assert of("cluster:1000").median_seconds == pytest.approx(2400, rel=0.03)
    assert of("cluster:1001").median_seconds == pytest.approx(3 * HOUR, rel=0.35)
    assert of("cluster:1002").range is None
    assert of("cluster:1001", unmatched={("ap", "cluster:1001")}).range is None
    assert of("cluster:1000", member(owners=frozenset(["bob"]))).range is None


def test_dags_that_ended_are_scored(embedded):
    def dag(number):
        at, own = NOW - 10 * HOUR * number, {"DAGManJobId": 100 * number}
        yield ran(100 * number, at, 0, 4 * 660, JobUniverse=7, Cmd="/usr/bin/condor_dagman")
        for n in range(4):
            parent = {"DAGParentNodeNames": f"step_{n - 1}"} if n else {}
            yield ran(
                100 * number + n + 1,
                at + 660 * n,
                60,
                600,
                DAGNodeName=f"step_{n}",
                **own,
                **parent,
            )

    embedded.history.write(batch(*(ad for number in range(1, 6) for ad in dag(number))))
    watch_of(embedded, [])
    record = load_scorecards(embedded.forecasts)["dag"].record
    assert record.scored >= 5
    assert (record.early, record.late) == (0, 0)


def test_the_record_and_open_predictions_outlive_the_server(store, monkeypatch):
    write_history(store, 25)
    watch_of(store, [started(1000, 1200)])
    before = load_scorecards(store.forecasts)["end"]
    assert [prediction.high for prediction in before.open][:1] in ([HOUR], [2400])

    # The job has run for two hours by the time that another server looks.
    store.history.write(batch(ran(1000, NOW - 1800, run=2 * HOUR)))
    monkeypatch.setattr("tests.support.ads.NOW", NOW + 3 * HOUR)
    watch_of(store, [])
    after = load_scorecards(store.forecasts)["end"]
    assert (before.record.late, after.record.late, after.open) == (0, len(before.open), [])
    assert after.record.scored == before.record.scored + len(before.open)
