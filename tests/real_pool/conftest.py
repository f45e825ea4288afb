import pytest

from tests.support.needs import eventually
from tests.support.pool import AP1, AP2

BACKFILL_SLOT = """
NUM_SLOTS_TYPE_3 = 1
SLOT_TYPE_3 = cpus=4, memory=4096, disk=5%, gpus=0
SLOT_TYPE_3_PARTITIONABLE = true
SLOT_TYPE_3_BACKFILL = true
START = MY.BackfillSlot =!= true
"""


@pytest.fixture(scope="module")
def busy_pool(new_pool):
    """Idle, running and held jobs of three owners, on both schedds. Nothing changes in it."""
    with new_pool(BACKFILL_SLOT) as pool:
        pool.submit("alice", AP1, 2, request_cpus=2, request_memory=3000)
        pool.submit("alice", AP1, 5, requirements="false")
        pool.submit("bob", AP1, 3, hold="true")
        pool.submit("bob", AP2, 1, request_gpus=1)
        pool.submit("carol", AP2, 1, requirements='SlotType=="Static"')
        pool.submit("carol", AP2, 4, requirements="false")
        eventually(lambda: pool.run("condor_status", "-af", "Activity").count("Busy") == 4)
        yield pool
