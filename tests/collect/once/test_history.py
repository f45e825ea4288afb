"""How far a history is read for one question, and what is said of its reach."""

from dataclasses import dataclass, field, replace

import pytest

from condorscope.analysis.pool.completeness import history_completeness
from condorscope.auth.viewer import LOCAL_USER
from condorscope.collect.history.passes import HistoryFollower
from condorscope.collect.history.writes import GatheredWrites
from condorscope.collect.intake import AdIntake
from condorscope.collect.once.history import HistoryLookBack
from condorscope.collect.snapshot import Mode, Snapshot, StoreState
from condorscope.model.ads.ad import PlainAd
from condorscope.model.history import HistoryKind, Ledger, ReachLimit
from condorscope.sources.classad.expressions import satisfies
from condorscope.sources.htcondor.pool_access import HistoryLimits, ScheddAddress
from condorscope.store.history import HistoryStream
from tests.support.ads import NOW, finished
from tests.support.stored import stored

HOUR, USUAL = 3600, HistoryLimits()


def ended(cluster, hours_ago, **more):
    time = NOW - hours_ago * HOUR
    return finished(cluster, CompletionDate=time, EnteredCurrentStatus=time, **more)


@dataclass
class History:
    """A schedd's history, the newest first. It notes how many records each query scans."""

    ads: list
    cap: int
    scans: list = field(default_factory=list)

    def history(self, schedd, query, attributes):
        found, scanned = [], 0
        for ad in map(PlainAd, self.ads[: self.cap]):
            stop = query.stop_at and query.stop_at.global_job_id == ad.get("GlobalJobId")
            if stop or len(found) == query.limit:
                break
            scanned += 1
            found += [ad] if query.constraint == "true" or satisfies(ad, query.constraint) else []
        self.scans.append(scanned)
        return found


def read(store, ads, since=None, constraint="true", limits=USUAL, most=50_000, newest=None):
    schedd, stream = (
        History(ads, limits.scanned_records),
        HistoryStream("p", "ap", HistoryKind.JOBS),
    )
    follower = HistoryFollower(
        GatheredWrites(store), stream, AdIntake(), limits, lambda f, *a: f(*a)
    )
    history = HistoryLookBack(follower, schedd, ScheddAddress("ap", "<127.0.0.1:1>"), most)
    reach = history.read(
        history.start_of_newest(newest, constraint) if newest else since, constraint
    )
    return reach, sorted(job["cluster_id"] for job in stored(store)), schedd.scans


def completeness(reach, since=None, **ledger):
    store = StoreState(Ledger(reach=(reach,), **ledger), None)
    return history_completeness(Snapshot(Mode.LIVE, (), (), store=store), LOCAL_USER, since)


def test_a_short_range_reads_only_the_newest_of_a_long_history(embedded):
    since = NOW - 3.5 * HOUR
    reach, clusters, scans = read(embedded, [ended(n, n) for n in range(1, 5001)], since)
    assert (clusters, scans, reach.limit) == ([1, 2, 3], [1000, 3], None)
    assert not completeness(reach, since).lacks_jobs


def test_the_newest_jobs_that_match_are_found_without_reading_all(embedded):
    ads = [ended(n, n, Owner="bob" if n % 10 else "carol") for n in range(1, 3001)]
    _, clusters, scans = read(embedded, ads, constraint='Owner == "carol"', newest=2)
    assert (clusters, max(scans)) == ([10, 20], 1000)


def test_jobs_that_stayed_in_the_queue_do_not_hide_newer_ones_behind_them(embedded):
    spooled = [ended(n, 240, LeaveJobInQueue=True) for n in range(2, 1102)]
    reach, clusters, _ = read(embedded, [ended(1, 1), *spooled, ended(2000, 2)], NOW - 5 * HOUR)
    assert (clusters, reach.since.timestamp()) == ([1, 2000], NOW - 2 * HOUR)


def test_a_job_that_is_recorded_twice_does_not_end_the_scan(embedded):
    ads = [ended(1, 1), ended(2, 1, Owner="bob"), ended(1, 1), ended(3, 9)]
    assert read(embedded, ads, constraint='Owner == "bob"')[1] == [2]


@pytest.mark.parametrize(
    ("how", "limit", "jobs", "advice"),
    [
        ({"limits": replace(USUAL, scanned_records=4)}, ReachLimit.CAP, 4, "HELPER_MAX_HISTORY"),
        ({"limits": replace(USUAL, file_bytes=1000)}, ReachLimit.ROTATION, 10, "rotated away"),
        ({"most": 6}, ReachLimit.SETTING, 6, "max_remote_jobs"),
    ],
)
def test_a_history_that_is_cut_says_where_and_why(embedded, how, limit, jobs, advice):
    reach, clusters, _ = read(embedded, [ended(n, n) for n in range(1, 11)], **how)
    assert (reach.limit, clusters) == (limit, list(range(1, jobs + 1)))
    history = completeness(reach)
    assert history.is_cut
    assert history.known_since.timestamp() == NOW - jobs * HOUR
    assert advice in history.reach_in_words[0]


def test_a_whole_history_is_a_total_only_for_its_own_time_and_schedd(embedded):
    reach, _, _ = read(embedded, [ended(1, 1), ended(2, 2)])
    assert not completeness(reach).lacks_jobs
    assert completeness(reach, NOW - 3 * HOUR).lacks_jobs
    one_of_many = completeness(reach, unasked_schedds=7)
    assert one_of_many.is_cut
    assert "7 others" in one_of_many.behind_in_words[0]
