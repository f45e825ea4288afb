from dataclasses import replace

import pytest

from condorscope.model.causes import Cause, Failure
from condorscope.settings.schema import Settings
from tests.support.ads import (
    GOOD_FOR,
    NOW,
    ScriptedPool,
    job,
    scrape_jobs,
    scrape_of,
    slot,
    snapshot_of,
)

WHOLE_OR_ABSENT = ("allusers_jobs_by_owner_status", "jobs_running")


def test_every_status_has_its_word():
    scrape = scrape_jobs(*(job(JobStatus=code) for code in [*range(9), "2", None]))
    words = "unexpanded idle running removed completed held transferring_output suspended"
    assert scrape.by(WHOLE_OR_ABSENT[0], "job_status") == {
        **dict.fromkeys(words.split(), 1),
        "unknown": 3,
    }


def test_the_compatibility_gauges_have_exactly_their_labels():
    scrape = scrape_of(snapshot_of(lab=ScriptedPool([slot()], {"ap": [job()]})))
    assert {
        'htcondor_allusers_jobs_by_owner_status{job_status="idle",owner="alice",schedd="ap"} 1.0',
        "htcondor_schedd_allusers_up 1.0",
        "htcondor_jobs_running 0.0",
        "htcondor_pool_up 1.0",
        'htcondor_machine_cpu_allocation_ratio{ip="10.0.0.1"} 0.0',
        'htcondor_machine_memory_allocation_ratio{ip="10.0.0.1"} 0.0',
    } <= set(scrape.text.splitlines())


def test_an_empty_queue_is_healthy():
    scrape = scrape_jobs()
    assert (scrape.value("schedd_allusers_up"), scrape.value("jobs_running")) == (1, 0)
    assert scrape.total(WHOLE_OR_ABSENT[0]) is None
    assert scrape.value("schedd_jobs", job_status="idle") == 0


def test_one_failed_schedd_removes_the_totals_and_only_its_own_native_series():
    snapshot = snapshot_of(lab=ScriptedPool(queues={"ap1": [job()], "ap2": [job()]}))
    first, second = snapshot.schedds
    down = replace(second, counts=second.counts.failed(Failure(Cause.REFUSED)))
    scrape = scrape_of(replace(snapshot, schedds=(first, down)))
    assert [scrape.total(name) for name in WHOLE_OR_ABSENT] == [None, None]
    assert scrape.value("schedd_allusers_up") == 0
    assert scrape.by("schedd_up", "schedd") == {"ap1": 1, "ap2": 0}
    assert scrape.by("jobs", "schedd") == scrape.by("jobs_requested_cores", "schedd") == {"ap1": 1}


def test_old_figures_vanish_by_themselves():
    snapshot = snapshot_of(lab=ScriptedPool([slot()], {"ap": [job()]}))
    scrape = scrape_of(snapshot, later=GOOD_FOR + 1)
    about_sources = ("_up", "_info", "last_success_timestamp_seconds", "query_duration_seconds")
    assert [s.name for s in scrape.samples if not s.name.endswith(about_sources)] == []
    assert {s.value for s in scrape.samples if s.name.endswith("_up")} == {0}


def test_dagman_is_told_apart_from_work():
    scrape = scrape_jobs(
        job(JobUniverse=7, Cmd="/usr/bin/condor_dagman"),
        job(JobUniverse=7, Cmd="C:\\condor\\bin\\condor_dagman.exe"),
        job(JobUniverse=12, Cmd="/bin/true"),
        job(Cmd="/home/alice/condor_dagman"),
    )
    assert scrape.by("jobs", "role") == {"dagman": 2, "access_point": 1, "work": 1}
    assert scrape.value("jobs_requested_cores", job_status="idle") == 1


@pytest.mark.parametrize(("paused", "to_come"), [(0, 93), (1, 93), (2, None), (3, None)])
def test_a_factory_counts_until_it_ends(paused, to_come):
    factory = {"Owner": "alice", "TotalSubmitProcs": 100, "JobMaterializeNextProcId": 7}
    scrape = scrape_jobs(factories=[factory | {"JobMaterializePaused": paused}])
    assert scrape.value("jobs_unmaterialized") == to_come


def test_holds_and_the_oldest_idle_job():
    scrape = scrape_jobs(
        job(JobStatus=5, HoldReasonCode=34, EnteredCurrentStatus=NOW - 900),
        job(JobStatus=5, HoldReasonCode=999),
        job(HoldReasonCode=1, EnteredCurrentStatus=NOW - 60),
        job(EnteredCurrentStatus=NOW - 10),
    )
    assert scrape.by("jobs_held", "reason") == {"job_out_of_resources": 1, "unknown": 1}
    assert scrape.value("oldest_idle_job_timestamp_seconds") == NOW - 60


def test_efficiency_leaves_out_jobs_with_no_reading_or_an_impossible_one():
    scrape = scrape_jobs(
        job(JobStatus=2, RequestCpus=4, CpusUsage=1.0),
        job(JobStatus=2, RequestCpus=1, CpusUsage=1.0),
        job(JobStatus=2, RequestCpus=8),
        job(JobStatus=2, CpusUsage=70.0, MachineAttrDetectedCpus0=16),
        job(JobStatus=2, Owner="bob"),
    )
    assert scrape.by("owner_cpu_efficiency_ratio", "owner") == {"alice": 2 / 5}


def test_owners_past_the_cap_fold_into_one_series_with_a_true_sum():
    jobs = [job(Owner=f"user{n}") for n in range(1, 6) for _ in range(n)]
    snapshot = snapshot_of(lab=ScriptedPool(queues={"ap": jobs}))
    scrape = scrape_of(snapshot, Settings(metrics={"max_owners": 2}))
    assert scrape.by("jobs", "owner") == {"user5": 5, "user4": 4, "(other)": 1 + 2 + 3}
    assert len(scrape.by(WHOLE_OR_ABSENT[0], "owner")) == 5


def test_a_declared_gauge_sums_by_group_and_gives_no_part():
    gauge = {"name": "big_mb", "ads": "jobs", "constraint": "RequestCpus > 1", "by": "AcctGroup"}
    settings = Settings(gauges=[gauge | {"sum": "RequestMemory * 2"}])
    jobs = [
        job(AcctGroup="bio", RequestCpus=2, RequestMemory=10),
        job(AcctGroup="bio", RequestCpus=2, RequestMemory=20),
        job(AcctGroup="bio"),
        job(AcctGroup="hep", RequestCpus=2),
        job(AcctGroup="hep", RequestCpus=2, RequestMemory=None),
    ]
    scrape = scrape_of(snapshot_of(settings, lab=ScriptedPool(queues={"ap": jobs})), settings)
    assert scrape.by("big_mb", "acct_group") == {"bio": 60}
    assert scrape.value("declared_unevaluated_ads") == 1


def test_any_owner_stays_one_label_value():
    owners = ['a"} 9\nhtcondor_pool_up 7', "back\\slash\\n", "zoë漢", "tab\there"]
    scrape = scrape_jobs(*(job(Owner=owner) for owner in [*owners, 17, None]))
    assert scrape.by("jobs", "owner") == {**dict.fromkeys(owners, 1), "(unknown)": 2}
    assert scrape.value("pool_up") == 1
