import time

import pytest

from condorscope.analysis.status.waiting import releases_itself
from condorscope.analysis.workflows.states import state_of, with_subdags


@pytest.mark.parametrize(
    ("status", "counts", "blocked", "state"),
    [
        ("running", {"idle": 3}, 0, "queued"),
        ("running", {"ready": 3}, 0, "queued"),
        ("running", {"idle": 3, "done": 1}, 0, "running"),
        ("running", {"idle": 3}, 2, "queued"),
        ("running", {"idle": 3, "done": 1}, 3, "stuck"),
        ("running", {"idle": 3, "post": 1}, 3, "running"),
        ("running", {"idle": 1, "held": 1}, 1, "stuck"),
        ("running", with_subdags({"running": 1}, ["stuck"]), 0, "stuck"),
        ("running", with_subdags({"running": 2}, ["stuck", "queued"]), 0, "queued"),
        ("halted", {"running": 1}, 0, "halted"),
        ("halted", {"ready": 1}, 0, "stuck"),
        ("held", {"running": 1}, 0, "stuck"),
        ("failed", {"failed": 1}, 0, "failed"),
    ],
)
def test_a_workflow_is_stuck_only_if_nothing_in_it_can_move(status, counts, blocked, state):
    assert state_of(status, counts, blocked) == state


@pytest.mark.parametrize(
    ("code", "release", "is_passing"),
    [
        (34, "false", False),
        (34, "NumHolds < 3", True),
        (34, "NumHolds < 2", False),
        (34, "time() - EnteredCurrentStatus > 3600", True),
        (1, "true", False),
        (16, "false", True),
    ],
)
def test_a_hold_passes_only_if_htcondor_will_end_it(code, release, is_passing):
    ad = {"JobStatus": "5", "NumHolds": "2", "EnteredCurrentStatus": str(int(time.time()))}
    assert (
        releases_itself(ad | {"HoldReasonCode": str(code), "PeriodicRelease": release})
        is is_passing
    )
