from condorscope.collect.readings import read_counts, read_detail, read_pool
from condorscope.sources.access import ScheddAddress
from condorscope.sources.demo.pool import SimulatedPool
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
