"""What to request. A size is the use plus a quarter, rounded up to 128 MiB or 1 GiB."""

import pytest

from condorscope.analysis.batches.distribution import distribution_of
from condorscope.analysis.workflows.summary import NodeRow
from condorscope.cli.batch_output import print_batch
from tests.support.ads import NOW, finished, job
from tests.support.batches import NEWEST, OLDEST, report_of

GIB = 1 << 30


def release(tries):
    return [
        'periodic_release = regexp("memory", HoldReason, "i") && \\',
        f"  (NumHolds < {tries} || NumJobStarts < {tries} && NumHolds < 20)",
    ]


def used(mib, asked=8192):
    sizes = {"RequestMemory": asked, "MemoryProvisioned": asked, "DiskUsage_RAW": 500}
    return sizes | {"ResidentSetSize_RAW": mib * 1024, "Cmd": "/bin/fit"}


def successes(mibs, asked=8192, first=0, **more):
    return [finished(1, first + n, **used(mib, asked) | more) for n, mib in enumerate(mibs)]


def running(proc, mib, seconds=100):
    began = dict.fromkeys(("ShadowBday", "JobCurrentStartDate", "QDate"), NOW - seconds)
    return job(1, proc, JobStatus=2, ServerTime=NOW, RemoteWallClockTime=0, **began, **used(mib))


def held(proc, code=34, subcode=102, reason="Job has gone over cgroup memory limit of 1024 MB"):
    hold = {"HoldReasonCode": code, "HoldReasonSubCode": subcode, "HoldReason": reason}
    ran = {"JobStatus": 5, "CompletionDate": None, "ExitCode": None}
    return finished(1, proc, **used(300, 1024) | hold | ran)


def stage(ads, version=NEWEST):
    (only,) = report_of(ads, version).requests
    return only


def test_each_percentile_is_some_jobs_own_value():
    spread = distribution_of([None, *range(1, 121)])
    assert (spread.least, spread.median, spread.p90, spread.p99) == (1, 60, 108, 119)
    assert (spread.jobs, spread.most, spread.histogram) == (120, 120, [9, *[10] * 10, 11])
    assert distribution_of([None]) is None
    assert distribution_of([0, 0]).histogram[0] == 2


def test_a_request_far_too_high_is_lowered_with_what_that_saves():
    (change,) = stage(successes([700] * 11 + [800])).changes
    assert change.lines == ["request_memory = 1 GB"]
    assert change.saved_share == 7 / 8
    assert change.saved_hours == pytest.approx(12 * 7 * GIB * 600 / 3600)


def test_requests_that_fit_are_left_alone():
    found = stage(successes([800] * 12, asked=1200))
    assert (found.withheld, found.changes, found.notes) == (None, [], [])


@pytest.mark.parametrize(
    ("version", "lines"),
    [
        (NEWEST, ["request_memory = 512 MB", "retry_request_memory = 8 GB"]),
        *(
            (v, ["request_memory = {512, 8192}[min({NumHolds ?: 0, 1})]", *release(2)])
            for v in (OLDEST, "$CondorVersion: 25.0.13 x $", None)
        ),
    ],
)
def test_a_few_large_jobs_get_a_retry_in_the_form_of_the_release(version, lines):
    (change,) = stage(successes([400] * 19 + [6000]), version).changes
    assert change.lines == lines
    # All twenty try half a GiB, and one of them then takes eight.
    assert change.saved_share == pytest.approx(1 - (20 * 0.5 + 8) / (20 * 8))


def test_many_large_jobs_get_no_retry():
    assert stage(successes([400] * 12 + [3000] * 8)).lines == ["request_memory = 3840 MB"]


def test_a_job_held_at_its_limit_needs_more_than_the_limit_whatever_it_shows():
    found = stage([*successes([300] * 12, asked=1024), held(12)])
    assert found.lines == ["request_memory = 384 MB", "retry_request_memory = 1536 MB, 3 GB"]
    assert found.notes[0].startswith("1 job ended at a memory limit of up to 1 GiB")
    assert found.resources[0].used.jobs == 12


def test_a_schedds_own_policy_is_answered_by_a_release_on_any_version():
    by_schedd = held(12, 26, 0, "Job exceeded its memory request")
    assert stage([*successes([300] * 12, asked=1024), by_schedd]).lines[1:] == release(3)


def test_a_hold_that_only_mentions_memory_is_no_limit():
    other = held(12, 13, 2, "reading memory_over_time.csv: (errno 2) No such file")
    assert stage([*successes([300] * 12, asked=1024), other]).lines == ["request_memory = 384 MB"]


def test_where_the_kernel_kills_or_nothing_stops_a_job_there_is_no_retry():
    killed = finished(1, 12, **used(1000, 1024), ExitBySignal=True, ExitSignal=9)
    assert stage([*successes([300] * 12, 1024), killed]).lines == ["request_memory = 1536 MB"]
    assert stage(successes([300] * 12 + [3000], 1024)).lines == ["request_memory = 3840 MB"]


def test_a_job_that_was_stopped_in_an_earlier_attempt_keeps_the_request_that_worked():
    earlier = {"NumJobStarts": 2, "LastRemoteWallClockTime": 300.0}
    hold = {"LastHoldReasonCode": 21, "LastHoldReasonSubCode": 102}
    usual = successes([300] * 12, 1024)
    found = stage([*usual, *successes([300], 4096, 12, **earlier, **hold)])
    assert found.changes[0].amounts == [384 << 20, 4 * GIB]
    assert stage([*usual, *successes([300], 4096, 12, **earlier)]).changes[0].amounts == [384 << 20]


@pytest.mark.parametrize(
    ("ads", "why"),
    [
        (successes([300] * 9), "Advice needs 10 successful jobs, and this has 9."),
        (successes([300] * 20, TotalSubmitProcs=5000), "needs 100 successful jobs"),
        ([*successes([300] * 12), running(12, 2048)], "a running job uses 2 GiB"),
        ([*successes([300] * 12), running(12, 300, 7200)], "they took at most 10 min"),
    ],
)
def test_there_is_no_advice_from_too_few_or_only_the_short_jobs(ads, why):
    found = stage(ads)
    assert why in found.withheld
    assert found.changes == []


@pytest.mark.parametrize("short", [{"ResidentSetSize_RAW": 0}, {"RemoteWallClockTime": 3.0}])
def test_memory_that_was_never_sampled_is_unknown_and_not_small(short):
    found = stage(successes([4] * 12, RemoteUserCpu=1.0, RemoteSysCpu=0.0, **short))
    assert (found.resources[0].used, found.changes) == (None, [])
    assert "no advice on memory" in found.notes[0]


def test_cores_and_disk():
    asked = {"RequestCpus": 8, "RequestDisk": 10 << 20, "RemoteUserCpu": 1000.0}
    disk, cores = stage(successes([800] * 12, 1024, **asked)).changes
    assert [*disk.lines, *cores.lines] == ["request_disk = 128 MB", "request_cpus = 2"]
    assert cores.saved_hours == pytest.approx(12 * 6 * 600 / 3600)


def test_each_stage_of_a_dag_gets_its_own_advice():
    names = [f"{word}{n}" for word in ("small", "large") for n in range(10)]
    ads = [
        finished(n + 2, DAGNodeName=name, **used(300 if "small" in name else 3000))
        for n, name in enumerate(names)
    ]
    nodes = [NodeRow(name, "done", 1, name[:-1]) for name in names]
    assert {each.stage: each.lines for each in report_of(ads, nodes=nodes).requests} == {
        "small": ["request_memory = 384 MB"],
        "large": ["request_memory = 3840 MB"],
    }


def test_the_text_fits_80_columns_and_is_harmless(capsys):
    long = {"RemoteWallClockTime": 86_000.0, "QDate": NOW - 90_000, "RequestDisk": 1023_000}
    hold = held(12, reason="over its memory \u202e" + "limit " * 40)
    print_batch(report_of([*successes([1023] * 12, 1000, **long), hold], OLDEST))
    lines = capsys.readouterr().out.splitlines()
    assert max(map(len, lines)) <= 80
    assert "    " + release(2)[0] in lines
    assert "\u202e" not in "".join(lines)
