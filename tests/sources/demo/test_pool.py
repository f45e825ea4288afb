import pytest

from condorscope.collect.pool.reads import read_pool
from condorscope.collect.schedd.reads import read_counts, read_detail
from condorscope.sources.classad.expressions import is_job, satisfies
from condorscope.sources.demo.pool import SimulatedPool
from condorscope.sources.htcondor.job_grouping import group_locally
from condorscope.sources.htcondor.pool_access import AdKind, ScheddAddress
from tests.support.ads import NOW


def test_its_queues_and_slots_agree_and_it_has_the_size_asked_for():
    pool = SimulatedPool(cores=777, seed=3, stopped_at=NOW)
    reading = read_pool(pool, "cm", ())
    slots = reading.slots.to_pylist()
    running = set()
    for schedd in reading.schedds:
        address = ScheddAddress(schedd.daemon.name, "")
        jobs = read_detail(pool, address, 0, ()).jobs.to_pylist()
        assert len(jobs) == read_counts(pool, address).total
        running |= {
            j["global_job_id"] for j in jobs if (j["status"], j["role"]) == ("running", "work")
        }
    assert sum(slot["full_cores"] for slot in slots if slot["slot_type"] != "dynamic") == 777
    assert running == {slot["global_job_id"] for slot in slots} - {None}


def test_the_seed_decides_the_pool():
    def slots(seed):
        return read_pool(SimulatedPool(300, seed, NOW), "cm", ()).slots

    assert slots(1) != slots(2) == slots(2)
    assert slots(1) == slots(1)


def test_its_groups_and_lookups_agree_with_its_jobs():
    pool, schedd = SimulatedPool(900, 3, NOW), ScheddAddress("ap1.demo.example", "")
    ads = [ad for page in pool.job_pages(schedd, ()) for ad in page]
    keys = ("Owner", "JobStatus", "HoldReasonCode")
    for status in (1, 5):
        one_by_one = group_locally(((ad, 1) for ad in ads if ad.get("JobStatus") == status), keys)
        at_once = pool.like_jobs(schedd, f"JobStatus == {status}", keys)
        assert {str(g.ad): g.jobs for g in at_once} == {str(g.ad): g.jobs for g in one_by_one} != {}
    for ad in ads[::97]:
        assert pool.whole_job(schedd, is_job(ad.get("GlobalJobId"))).values == ad.values


@pytest.mark.parametrize(
    ("constraint", "has_any"),
    [
        ('Name =?= "slot1@node057.demo.example" || Name =?= "slot3@lab003.demo.example"', True),
        ('unparse(Memroy) =!= ""', False),
        ('unparse(Memroy) =!= "" || unparse(offline) =!= ""', True),
        ("Memroy is undefined && Cpus > 1", True),
    ],
)
def test_its_collector_skips_only_slots_that_cannot_match(constraint, has_any):
    pool = SimulatedPool(2500, 1, NOW)
    found = [ad.get("Name") for ad in pool.collector_ads("cm", AdKind.SLOT, (), constraint)]
    every = pool.collector_ads("cm", AdKind.SLOT, ())
    assert found == [ad.get("Name") for ad in every if satisfies(ad, constraint)]
    assert bool(found) == has_any
