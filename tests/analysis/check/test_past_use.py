"""Which earlier jobs count as the same work, and which requests are far from their use."""

from types import SimpleNamespace

import pytest

from condorscope.analysis.check.job_sets import Work
from condorscope.analysis.check.past_use import far_request, past_runs_constraint
from condorscope.model.ads.ad import PlainAd
from condorscope.sources.classad.constraints import parse_constraint
from condorscope.sources.classad.expressions import satisfies

GIB = 1 << 30
WORK = Work("/usr/bin/python3", "fit.py", "fits")


@pytest.mark.parametrize(
    ("changes", "counts"),
    [
        ({}, True),
        ({"Args": "other.py", "JobBatchName": "fits"}, True),
        ({"Args": "refit.py"}, False),
        ({"Owner": "bob"}, False),
        ({"ExitCode": 1}, False),
    ],
)
def test_the_same_work_is_the_owners_script_or_batch(changes, counts):
    ad = {"Owner": "alice", "JobStatus": 4, "ExitCode": 0}
    ad |= {"Cmd": "/usr/bin/python3", "Args": "-u fit.py 3"}
    constraint = past_runs_constraint("alice", WORK)
    parse_constraint(constraint)
    assert satisfies(PlainAd(ad | changes), constraint) is counts


@pytest.mark.parametrize(
    ("used", "asked", "may_grow", "said"),
    [
        ((2, 3, 4), 2, False, "a median of 3"),
        ((2, 3, 4), 2, True, None),
        ((2, 3, 4), 16, False, None),
        ((2, 3, 4), 17, False, "at most 4"),
        ((0.1, 0.1, 0.1), 2, False, None),
        ((2, 3), 64, False, None),
    ],
)
def test_a_request_of_memory_against_past_use(used, asked, may_grow, said):
    past = [SimpleNamespace(workflow=None, memory_used_bytes=each * GIB) for each in used]
    message = far_request("request_memory", asked * GIB, WORK, past, may_grow)
    assert said in message if said else message is None
