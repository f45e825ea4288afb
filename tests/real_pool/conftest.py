import shutil
import tempfile
from pathlib import Path

import pytest

from tests.support.command import AS_NOBODY, condorscope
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


@pytest.fixture
def user_environment(pool, monkeypatch):
    """An empty home, which must stay so, and a temporary folder that must be left empty."""
    monkeypatch.delenv("XDG_DATA_HOME")
    monkeypatch.delenv("CONDORSCOPE_CONFIG")
    with tempfile.TemporaryDirectory() as home, tempfile.TemporaryDirectory() as scratch:
        for folder in (home, scratch):
            shutil.chown(folder, "nobody")
        yield pool.environment | {"HOME": home, "TMPDIR": scratch, "TZ": "Asia/Tokyo"}
        assert [*Path(home).iterdir(), *Path(scratch).iterdir()] == []


@pytest.fixture
def as_user(user_environment):
    return lambda *words, **more: condorscope(
        *words, environment=user_environment, under=AS_NOBODY, **more
    )
