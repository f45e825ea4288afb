from condorscope.analysis.questions.shortages import shortages
from condorscope.analysis.why.one_job import ScheddQueue
from condorscope.analysis.why.pool_wide import diagnose_queues
from condorscope.analysis.why.waiting_jobs import WaitingJobs
from condorscope.sources.htcondor.pool_access import LikeJobs
from tests.support.verdicts import FITS, machine, situation, waiting

GIB = 2**30


def answer(jobs, *slots):
    pool, known = situation(*slots)
    alike = [LikeJobs(ad, n, f"{c}.0", f"{c}.{n - 1}") for c, (ad, n) in enumerate(jobs, 1)]
    parts = diagnose_queues(pool, known.pools, [ScheddQueue(known, alike)], True, 60)
    found = shortages(WaitingJobs(None, ["lab"], [], *parts))
    assert found.room.jobs + sum(found.other_jobs.values()) == sum(n for _, n in jobs)
    return found


def figures(found):
    return [(s.resource, s.owners, s.jobs_with_room, s.needed) for s in found.room.shortages]


def test_the_resource_that_makes_room_for_most_comes_first():
    found = answer(
        [
            (waiting(RequestMemory=2048), 20),
            (waiting(RequestMemory=2048, Owner="bob"), 10),
            (waiting(RequestMemory=10**6), 7),
            (waiting(JobStatus=5, HoldReasonCode=1), 3),
        ],
        machine("no-memory", Cpus=6, Memory=1024),
        machine("no-cores", Cpus=0, Memory=4096),
        machine("unwilling", Cpus=8, Memory=0, Start=False),
    )
    owners = {"alice": 20, "bob": 10}
    # Six cores take six jobs, which need 12 GiB where 1 is left. 4 GiB take two jobs.
    assert figures(found) == [("memory_bytes", owners, 6, 11 * GIB), ("cores", owners, 2, 2)]
    memory, cores = found.room.shortages
    assert (memory.free_beside["cores"], memory.examples) == (6, ["no-memory"])
    assert cores.free_beside["memory_bytes"] == 4 * GIB
    assert found.other_jobs == {"no_match": 7, "held": 3}
    assert found.summary.startswith("More memory. Of 30 jobs waiting only for room, 6 would fit")


def test_room_that_is_free_now_is_filled_first():
    found = answer([(waiting(), 5), (waiting(Owner="bob"), 5)], machine("n", Cpus=3))
    # Three start and leave 5 GiB, which is enough for five of the other seven.
    assert figures(found) == [("cores", {"alice": 2, "bob": 5}, 5, 5)]
    assert found.other_jobs == {"will_start": 3}


def test_gpus():
    wants = waiting(f"{FITS} && TARGET.GPUs >= RequestGPUs", RequestGPUs=2, RequestCpus=2)
    found = answer([(wants, 9)], machine("gpu", GPUs=1, TotalSlotGPUs=4, Cpus=6), machine("plain"))
    assert figures(found) == [("gpus", {"alice": 9}, 3, 5)]


def test_no_single_resource_helps_on_full_machines_or_static_slots():
    static = {"SlotType": "Static", "State": "Claimed", "Activity": "Busy"}
    found = answer([(waiting(), 4)], machine("full", Cpus=0, Memory=0), machine("s", **static))
    assert (found.room.shortages, found.room.lack_several) == ([], 4)
    assert found.summary.startswith("More machines.")


def test_a_need_that_is_no_request_is_not_guessed():
    found = answer([(waiting(f"{FITS} && TARGET.Memory > 6000"), 4)], machine("n", Memory=4096))
    assert (found.room.shortages, found.room.unclear) == ([], 4)


def test_with_room_for_all_nothing_is_short():
    assert answer([(waiting(), 2)], machine("n")).summary.startswith("None of them.")
