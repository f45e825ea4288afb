from types import SimpleNamespace

from condorscope.analysis.machines.listing import MachineFilter, choose_machines
from condorscope.analysis.questions.versions import versions
from condorscope.auth.viewer import LOCAL_USER
from condorscope.collect.pool.slot_values import read_slot_values
from condorscope.settings.schema import Settings
from tests.support.ads import ScriptedPool, parent, snapshot_of


def worker(name, release="24.0.6", **more):
    usual = {"CondorVersion": f"$CondorVersion: {release} {name} $", "OpSysAndVer": "Rocky9"}
    return parent(machine=name, **usual | more)


def inputs(*slots):
    pool = ScriptedPool(list(slots))
    daemons = SimpleNamespace(machine_values=lambda _, *asked: read_slot_values(pool, "cm", *asked))
    return snapshot_of(lab=pool), daemons, Settings().mosaic, LOCAL_USER


def test_a_machine_differs_only_from_its_own_peers():
    def gpu(name, model, driver):
        return worker(name, GPUs_DeviceName=model, GPUs_NvidiaDriver=driver)

    given = inputs(
        *(gpu("g1", "L40S", "570"), gpu("g2", "L40S", "570"), gpu("g3", "L40S", "550")),
        gpu("g4", "K80", "470"),
        worker("old", "23.0.1", OpSysAndVer="CentOS7"),
        worker("win", OpSys="WINDOWS", OpSysAndVer="WINDOWS1000"),
        worker("pilot", "25.0.3", IS_GLIDEIN=True),
        parent(machine="mute"),
    )
    found = versions(*given, None, 0.6)
    assert [
        (m.machine, m.version, m.usual, m.usual_machines, m.peers) for m in found.odd_machines
    ] == [
        ("old", "23.0.1", "24.0.6", 5, 6),
        ("old", "CentOS7", "Rocky9", 4, 5),
        ("g3", "550", "570", 2, 3),
    ]
    releases = {use.version: use.machines for use in found.versions if use.software == "HTCondor"}
    assert releases == {"24.0.6": 5, "23.0.1": 1, "25.0.3": 1}
    assert found.summary.startswith(
        "2 machines differ from their peers: old, for one, has HTCondor"
    )
    for use in found.versions:
        assert (
            len(choose_machines(*given, MachineFilter(None, use.constraint), []).table)
            == use.machines
        )


def test_halfway_through_an_upgrade_no_machine_differs():
    found = versions(*inputs(worker("a"), worker("b", "25.0.3")), None, 0.6)
    assert (found.odd_machines, found.machines) == ([], 2)
