from dataclasses import dataclass, fields

import pytest

from condorscope.analysis.why.pool_wide import WaitingGroup
from condorscope.auth import policy, public_fields
from condorscope.model.gpus import GpuProcess
from condorscope.model.jobs.attempts import Attempt
from condorscope.model.jobs.job import Job


@pytest.mark.parametrize(
    ("kind", "public", "private"),
    [
        (
            Job,
            public_fields.JOB,
            "command container_image working_folder reason hold_message "
            "workflow workflow_id dag_node dag_parents",
        ),
        (Attempt, public_fields.ATTEMPT, "reason"),
        (GpuProcess, public_fields.GPU_PROCESS, "command"),
        (WaitingGroup, public_fields.WAITING_GROUP, "summary blocking suggestions"),
    ],
)
def test_each_list_has_only_real_fields_and_none_of_an_owners_texts(kind, public, private):
    assert public <= {field.name for field in fields(kind)} - set(private.split())


def test_a_new_field_is_private_until_it_is_listed():
    @dataclass(frozen=True)
    class Process:
        pid: int
        secret: str
        arguments: list

    shown = policy.only_public(Process(7, "xyzzy", ["xyzzy"]), public_fields.GPU_PROCESS)
    assert shown == Process(7, None, [])
