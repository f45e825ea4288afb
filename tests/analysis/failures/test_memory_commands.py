"""The command that raises the memory of held jobs."""

from dataclasses import replace

from condorscope.analysis.failures.groups import group_failures
from tests.analysis.failures.test_planted_faults import ending

MIB = 1 << 20


def test_each_held_job_gets_twice_what_it_had_as_a_number():
    def held(job_id, had, asked):
        sizes = {"memory_bytes": had and had * MIB, "memory_requested_bytes": asked * MIB}
        found = ending(1, "m", "dana", "hold", status="held", job_id=job_id, **sizes)
        return replace(found, signature="held: over its memory limit")

    # The request of 1.1 has been raised already, and is not to be doubled again.
    endings = [held("1.0", 1024, 1000), held("1.1", 1024, 2048), held("2.0", None, 4096)]
    (group,) = group_failures(endings, [])
    assert [command for command in group.commands if "qedit" in command] == [
        "condor_qedit -name ap 1.0 1.1 RequestMemory 2048",
        "condor_qedit -name ap 2.0 RequestMemory 8192",
    ]
