"""Condorscope's answers in Python, from a server, a data folder or the pool itself.

    with Client() as pool:
        failed = pool.jobs("ExitCode != 0", since="7d").to_pandas()

The names in `__all__`, their signatures and the fields of the results keep working in later
releases. The modules that they come from may change.
"""

from condorscope.analysis.accounting.report import UsageReport
from condorscope.analysis.check.answer import CheckAnswer
from condorscope.analysis.failures.report import FailureReport
from condorscope.analysis.jobs.output import JobReport
from condorscope.analysis.jobs.waste import WasteReport
from condorscope.analysis.machines.listing import Machine, MachineList
from condorscope.analysis.past.overview import PastOverview
from condorscope.analysis.pool.overview import Overview
from condorscope.analysis.stats.result import Stats
from condorscope.analysis.status.answer import Batch, BatchList
from condorscope.analysis.status.waiting import WaitResult
from condorscope.analysis.why.answer import WhyAnswer
from condorscope.analysis.workflows.listing import WorkflowList
from condorscope.analysis.workflows.summary import Workflow
from condorscope.client.questions import Client, PartialAnswer
from condorscope.client.tables import JobList, to_arrow, to_pandas
from condorscope.model.errors import (
    Forbidden,
    LimitExceeded,
    NotFound,
    NotSignedIn,
    RateLimited,
    Unavailable,
    UsageError,
    UserError,
)
from condorscope.model.jobs.job import Job
from condorscope.problems.listing import ProblemList

__all__ = [
    "Batch",
    "BatchList",
    "CheckAnswer",
    "Client",
    "FailureReport",
    "Forbidden",
    "Job",
    "JobList",
    "JobReport",
    "LimitExceeded",
    "Machine",
    "MachineList",
    "NotFound",
    "NotSignedIn",
    "Overview",
    "PartialAnswer",
    "PastOverview",
    "ProblemList",
    "RateLimited",
    "Stats",
    "Unavailable",
    "UsageError",
    "UsageReport",
    "UserError",
    "WaitResult",
    "WasteReport",
    "WhyAnswer",
    "Workflow",
    "WorkflowList",
    "to_arrow",
    "to_pandas",
]
