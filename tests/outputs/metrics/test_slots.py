import pytest

from condorscope.model.ads.ad import PlainAd
from condorscope.model.ads.naming import Naming
from condorscope.model.slots import read_slot
from condorscope.settings.schema import Settings
from tests.support.ads import (
    ScriptedPool,
    child,
    job,
    parent,
    scrape_of,
    scrape_slots,
    slot,
    snapshot_of,
)

MIB = 2**20


def test_no_core_is_counted_twice():
    machine = {"TotalCpus": 10, "DetectedCpus": 64}
    scrape = scrape_slots(
        parent(8, 8192, Cpus=5, Memory=2048, **machine),
        child(1, Cpus=3, Memory=6144, **machine),
        slot("slot2", State="Claimed", Activity="Busy", **machine),
        slot("slot3", **machine),
        parent(10, name="backfill4", SlotID=4, BackfillSlot=True, **machine),
        slot(machine="asleep.example", ip="10.0.0.2", Offline=True),
    )
    assert scrape.value("pool_capacity_cores") == 8 + 1 + 1
    assert scrape.value("pool_allocated_cores") == 3 + 1
    assert scrape.value("pool_capacity_memory_bytes") == (8192 + 2 * 1024) * MIB
    assert scrape.by("machine_cpu_allocation_ratio", "ip") == {"10.0.0.1": 0.4}
    assert scrape.value("machine_memory_allocation_ratio") == (6144 + 1024) / 10240
    assert scrape.value("pool_machines") == 1
    assert scrape.total("slots") == 6


@pytest.mark.parametrize("state", ["Owner", "Matched", "Claimed", "Drained"])
def test_a_static_slot_remains_only_while_unclaimed(state):
    scrape = scrape_slots(slot(State=state), slot("slot2"))
    assert scrape.value("machine_cpu_allocation_ratio") == 0.5


def test_a_missing_attribute_leaves_out_the_ratio_and_nothing_else():
    scrape = scrape_slots(
        parent(Cpus=6, TotalSlotMemory=None), slot(machine="node2.example", ip="10.0.0.2")
    )
    assert scrape.by("machine_cpu_allocation_ratio", "ip") == {"10.0.0.1": 0.25, "10.0.0.2": 0}
    assert scrape.by("machine_memory_allocation_ratio", "ip") == {"10.0.0.2": 0}
    assert scrape.value("pool_capacity_memory_bytes") is None


def test_cores_with_no_memory_left_are_stranded_not_free():
    scrape = scrape_slots(parent(Cpus=5, Memory=0), slot("slot2"))
    assert (scrape.value("pool_free_cores"), scrape.value("pool_stranded_cores")) == (1, 5)


def test_glideins_machines_and_slots_are_counted_apart():
    pilots = [parent(Name=f"slot1@glidein_{n}@node1.example", IS_GLIDEIN=True) for n in (1, 2)]
    scrape = scrape_slots(*pilots, child(Name="slot1_1@glidein_1@node1.example", IS_GLIDEIN=True))
    assert (scrape.value("pool_machines"), scrape.value("pool_glideins")) == (1, 2)
    assert scrape.total("slots") == 3
    assert scrape.value("pool_uncounted_slots", reason="orphaned") == 0


def test_gpu_attributes_of_old_and_new_versions_are_read():
    new = {"AssignedGPUs": "GPU-aa, GPU-aa", "GPUs_GPU_aa": PlainAd({"DeviceName": "H100"})}
    scrape = scrape_slots(
        parent(TotalSlotGPUs=2, GPUs=1, **new),
        slot(machine="old", GPUs=1, AssignedGPUs="CUDA0", CUDADeviceName="K80"),
        slot(machine="bare", GPUs=1, AssignedGPUs="CUDA0"),
    )
    assert scrape.by("pool_gpu_cards", "model") == {"H100": 1, "K80": 1, "unknown": 1}
    assert (scrape.value("pool_capacity_gpus"), scrape.value("pool_allocated_gpus")) == (4, 1)


def test_windows_slots_have_their_own_platform():
    scrape = scrape_slots(slot(), slot(machine="pc", OpSys="WINDOWS"))
    assert scrape.by("slots", "platform") == {"X86_64/LINUX": 1, "X86_64/WINDOWS": 1}


def test_a_startd_in_two_pools_is_one_worker():
    both = [parent(Cpus=2)]
    snapshot = snapshot_of(a=ScriptedPool(both), b=ScriptedPool([*both, slot("slot1", "other")]))
    assert scrape_of(snapshot).value("machine_cpu_allocation_ratio") == 6 / 9


def test_a_machines_requests_come_from_its_jobs_or_are_unknown():
    running = job(JobStatus=2, RequestMemory=100)
    slots = [
        child(GlobalJobId=running["GlobalJobId"], Memory=128),
        child(machine="flocked", GlobalJobId="elsewhere#1.0#1"),
    ]
    scrape = scrape_of(snapshot_of(lab=ScriptedPool(slots, {"ap": [running]})))
    assert scrape.by("machine_requested_memory_bytes", "machine") == {"node1.example": 100 * MIB}


def test_machines_past_the_cap_fold_into_one_series_with_a_true_sum():
    slots = [parent(cores, machine=f"node{cores}") for cores in (1, 2, 4, 8)]
    settings = Settings(metrics={"max_machines": 2})
    scrape = scrape_of(snapshot_of(lab=ScriptedPool(slots)), settings)
    assert scrape.by("machine_capacity_cores", "machine") == {"node8": 8, "node4": 4, "(other)": 3}


def test_a_data_slot_and_a_slot_that_is_cleaning_run_no_job():
    ads = [
        child(1, JobId="1.0", GlobalJobId="ap#1.0#1"),
        child(
            2, JobId="1.0", GlobalJobId="ap#1.0#1", IsDataSlot=True, Name="data1_2@node1.example"
        ),
        child(3, JobId="2.0", GlobalJobId="ap#2.0#1", Activity="Cleaning"),
    ]
    slots = [read_slot(PlainAd(ad), Naming()) for ad in ads]
    assert [(s.runs_job, s.job_id) for s in slots] == [(True, "1.0"), (False, None), (False, None)]
    assert len({s.family for s in slots}) == 1
