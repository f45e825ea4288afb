from condorscope.collect.pool.reads import read_pool
from condorscope.collect.schedd.reads import read_counts, read_detail
from condorscope.sources.classad.expressions import is_job
from condorscope.sources.demo.pool import SimulatedPool
from condorscope.sources.htcondor.job_grouping import group_locally
from condorscope.sources.htcondor.pool_access import ScheddAddress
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
