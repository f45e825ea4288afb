import tempfile
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from condorscope.analysis.accounting import profiles
from condorscope.analysis.accounting.report import usage_report
from condorscope.analysis.accounting.usage_totals import UsageTotals
from condorscope.auth.viewer import LOCAL_USER
from condorscope.collect.freshness import clock
from condorscope.collect.intake import AdIntake
from condorscope.collect.trend_samples import sample_pools
from condorscope.sources.names.reader import DirectoryReader
from condorscope.store.duckdb.store import EmbeddedStore
from condorscope.store.folder import DataFolder
from condorscope.store.machines import MachineAd
from tests.support.ads import NOW, ScriptedPool, batch, finished, job, parent, snapshot_of, texts
from tests.support.inputs import usage_of

HOUR = 3600


def at(written, zone="UTC"):
    return int(datetime.fromisoformat(written).replace(tzinfo=ZoneInfo(zone)).timestamp())


def ran(cluster, start, seconds, site="east", lost=0, **more):
    """With `lost` seconds in an earlier attempt, which ended an hour before."""
    usual = {
        "QDate": start - lost - HOUR,
        "JobStartDate": start - (lost and lost + HOUR),
        "JobCurrentStartDate": start,
        "CompletionDate": start + seconds,
        "EnteredCurrentStatus": start + seconds,
        "RemoteWallClockTime": float(seconds + lost),
        "CommittedTime": seconds,
        "NumJobStarts": 1 + bool(lost),
        "MachineAttrSite0": site,
        "ProjectName": "Stars",
    }
    return finished(cluster, **usual | more)


def attempt(ad, number, start, seconds, site):
    own = {"NumShadowStarts": number, "JobCurrentStartDate": start, "MachineAttrSite0": site}
    return AdIntake().attempts(texts(ad | own | {"EpochWriteDate": start + seconds})).batch


def totals(store, since=None, until=None, zone=None, settings=None, **pools):
    return UsageTotals(usage_of(store, settings, **pools), LOCAL_USER, since, until, zone)


def hours(store, by, *period, field="core_hours", **more):
    return {
        row.name: getattr(row, field)
        for row in usage_report(totals(store, *period, **more), by, {}).rows
    }


def test_a_job_over_new_year_is_split_and_counted_once(store):
    store.history.write(
        batch(ran(1, at("2025-12-31T22:00"), 5 * HOUR, RequestCpus=4, RequestGPUs=1))
    )
    years = [
        usage_report(totals(store, f"{y}", f"{y + 1}"), "project", {}).total for y in (2025, 2026)
    ]
    assert [(y.core_hours, y.gpu_hours, y.jobs) for y in years] == [(8, 2, 0), (12, 3, 1)]
    assert hours(store, "owner", "2025", "2026", "Europe/Berlin") == {"alice": 4}


@pytest.mark.parametrize("records_first", [True, False])
def test_each_attempt_counts_where_it_ran_whichever_record_comes_first(store, records_first):
    ad = ran(1, NOW, 2 * HOUR, lost=4 * HOUR, NumJobStarts=3, RequestCpus=2)
    if not records_first:
        store.history.write(batch(ad))
        assert hours(store, "site") == {"(unknown)": 8, "east": 4}
        assert hours(store, "site", field="estimated_core_hours") == {"(unknown)": 8, "east": 0}
    store.history.write(attempt(ad, 1, NOW - 9 * HOUR, 3 * HOUR, "west"))
    store.history.write(batch(ad))
    assert hours(store, "site") == {"west": 6, "east": 4, "(unknown)": 2}
    for _ in range(2):
        store.history.write(attempt(ad, 2, NOW - 2 * HOUR, HOUR, "east"))
        store.history.write(attempt(ad, 3, NOW, 2 * HOUR, "east"))
        assert hours(store, "site") == {"west": 6, "east": 6}
        assert hours(store, "site", field="wasted_core_hours") == {"west": 6, "east": 2}
        assert hours(store, "site", field="jobs") == {"west": 0, "east": 1}
        store.tidy(NOW, None, None)


def test_a_running_job_counts_up_to_now_and_not_again_when_it_ends(store):
    running = job(
        JobStatus=2, ShadowBday=NOW - HOUR, JobCurrentStartDate=NOW - HOUR, ServerTime=NOW
    )
    queue = ScriptedPool(queues={"ap": [running | {"RemoteWallClockTime": 0.0}, job(2)]})
    inputs = usage_of(store, lab=queue)

    def figures():
        rows = usage_report(UsageTotals(inputs, LOCAL_USER, None, None), "site", {}).rows
        return [(row.name, row.jobs, row.core_hours) for row in rows]

    assert figures() == [("lab", 1, 1)]
    store.history.write(batch(ran(1, NOW - HOUR, 2 * HOUR, site=None)))
    assert figures() == [("lab", 1, 2)]


def test_what_used_no_pool_cores_is_left_out_and_an_unknown_time_is_not_zero(store):
    never = {"JobStatus": 3, "NumJobStarts": 0, "JobCurrentStartDate": None}
    store.history.write(
        batch(
            ran(1, NOW, HOUR, JobUniverse=7, Cmd="condor_dagman"),
            ran(2, NOW, HOUR, JobUniverse=12),
            ran(3, NOW, 0, **never),
            ran(4, NOW, HOUR, RemoteWallClockTime=None, Owner="bob"),
            ran(5, NOW, HOUR, RemoteWallClockTime=1.7e9, Owner="bob"),
            ran(6, NOW, HOUR, JobStatus=3, CommittedTime=0, CompletionDate=None),
        )
    )
    rows = usage_report(totals(store), "owner", {}).rows
    assert [(r.name, r.jobs, r.untimed_jobs, r.core_hours, r.wasted_core_hours) for r in rows] == [
        ("alice", 1, 0, 1, 1),
        ("bob", 2, 2, 0, 0),
    ]


def test_slots_and_jobs_meet_at_one_site_and_an_outage_is_unknown_contribution(store):
    start = at("2026-03-01")
    slots = [
        parent(8, Cpus=6, Site="east", GLIDEIN_Entry_Name="ce1"),
        parent(4, machine="n2", Site="east", GLIDEIN_Entry_Name="ce2"),
        parent(2, machine="n3"),
    ]
    for hour in (0, 1, 3):
        samples = sample_pools(snapshot_of(lab=ScriptedPool(slots)), clock())
        store.trends.add_samples(start + hour * HOUR, HOUR, HOUR, samples)
    store.machines.record(start, [MachineAd("lab", "node1.example", "east", True, 8, "")])
    entered = ran(2, start, HOUR, MachineAttrGLIDEIN_Entry_Name0="ce1")
    store.history.write(
        batch(ran(1, start, 2 * HOUR, site=None), entered, ran(3, start, HOUR, site="far"))
    )
    store.tidy(start + 99 * 86400, None, None)
    own = totals(store, "2026-03-01", "2026-03-01T04:00")
    rows = usage_report(own, "site", {}).rows
    assert [(row.name, row.contributed_core_hours, row.core_hours) for row in rows] == [
        ("east", 36, 3),
        ("far", None, 1),
        ("lab", 6, 0),
    ]
    assert own.watched_share == 0.75

    def cores(site, entry_point=None):
        return [
            s.values[:4]
            for s in profiles.contributor_profile(own, "site", site, entry_point)
            .charts["cores"]
            .series
        ]

    assert cores("east") == [[12, 12, None, 12], [2, 2, None, 2]]
    assert cores("east", "ce2")[0] == [4, 4, None, 4]
    assert profiles.contributor_profile(own, "site", "far").charts["cores"].is_empty
    assert profiles.contributor_profile(own, "site", "east", "ce1").own.core_hours == 1


def test_editing_the_names_relabels_the_past_and_drops_nothing(store, tmp_path):
    store.history.write(batch(*(ran(n, NOW, n * HOUR, site) for n, site in enumerate("abc", 1))))
    names = tmp_path / "names.csv"
    names.write_text("site,label,institution,lat,lon\nA,Hill,North,43,-89\nb,Hill\n")
    reader = DirectoryReader([names])

    def totals():
        inputs = replace(usage_of(store), directory=reader.current())
        return UsageTotals(inputs, LOCAL_USER, None, None)

    def by(kind):
        return {row.name: row.core_hours for row in totals().rows(kind, {})}

    assert (by("site"), by("contributor")) == ({"Hill": 3, "c": 3}, {"North": 3, "c": 3})
    own = totals()
    assert [
        (row.name, row.core_hours) for row in profiles.contributor_profile(own, "site", "a").parts
    ] == [
        ("b", 2),
        ("a", 1),
    ]
    atlas = profiles.site_map(own)
    assert [(m.contributor.name, m.latitude) for m in atlas.markers] == [("North", 43)]
    assert [site.name for site in atlas.unplaced_sites] == ["c"]
    names.write_text("kind,name,institution,field\nsite,c,South\nproject,stars,,Astronomy\n")
    assert (by("contributor"), by("field")) == ({"a": 1, "b": 2, "South": 3}, {"Astronomy": 6})


def test_retention_takes_the_usage_of_deleted_jobs_along(store):
    store.history.write(batch(ran(1, NOW - 99 * HOUR, HOUR), ran(2, NOW, 2 * HOUR)))
    store.tidy(NOW + 2 * HOUR, 50 * HOUR, None)
    assert hours(store, "project") == {"Stars": 2}


_turns = ["2025-01-01", "2025-03-09", "2025-03-30", "2025-04-06", "2025-11-02", "2026-01-01"]
_jobs = st.tuples(
    st.builds(
        lambda day, off: at(day) + off, st.sampled_from(_turns), st.integers(-200_000, 99_000)
    ),
    st.integers(0, 40 * 86400) | st.integers(0, 9000),
    st.sampled_from(["east", "west", None]),
    st.just(0) | st.integers(1, 300_000),
    st.fixed_dictionaries(
        {
            "RequestCpus": st.integers(1, 64),
            "Owner": st.sampled_from(["alice", "bob"]),
            "ProjectName": st.sampled_from(["Stars", "Cells", None]),
        }
    ),
)
_zones = ["UTC", "America/Chicago", "Europe/Berlin", "Australia/Lord_Howe", "America/Havana"]


@settings(max_examples=25)
@given(st.lists(_jobs, min_size=1, max_size=12), st.sampled_from(_zones))
def test_every_grouping_and_every_month_adds_up_to_what_arithmetic_gives(jobs, zone):
    def expected(since, until):
        seconds = 0
        for start, length, _, lost, more in jobs:
            for begin, end in ((start, start + length), (start - HOUR - lost, start - HOUR)):
                overlap = min(end, at(until, zone)) - max(begin, at(since, zone))
                seconds += more["RequestCpus"] * max(0, overlap)
        return pytest.approx(seconds / HOUR, abs=1e-6)

    # CommittedTime is what tells the last attempt from the others.
    jobs = [
        (start, length or bool(lost), site, lost, more) for start, length, site, lost, more in jobs
    ]
    with tempfile.TemporaryDirectory() as folder, EmbeddedStore(DataFolder(Path(folder))) as store:
        store.history.write(
            batch(*(ran(n, own[0], int(own[1]), *own[2:4], **own[4]) for n, own in enumerate(jobs)))
        )
        year = totals(store, "2025-01-01", "2026-01-01", zone)
        firsts = [f"{2025 + month // 12}-{month % 12 + 1:02}-01" for month in range(13)]
        ended = [
            at(firsts[0], zone) < start + length <= at(firsts[-1], zone)
            for start, length, *_ in jobs
        ]
        for by in ("project", "owner", "site"):
            found = usage_report(year, by, {}, "month")
            for parts in (found.rows, found.periods, year.rows(by, {})):
                assert sum(part.core_hours for part in parts) == expected(firsts[0], firsts[-1])
                assert sum(part.jobs for part in parts) == sum(ended)
            assert [p.core_hours for p in found.periods] == list(map(expected, firsts, firsts[1:]))
        days = usage_report(year, "site", {"owner": "bob"}, "day").periods
        assert len(days) == 365
        bob = sum(row.core_hours for row in year.rows("owner", {}) if row.name == "bob")
        assert sum(day.core_hours for day in days) == pytest.approx(bob)
