"""A job has run twice as long as the slowest of its siblings that succeeded."""

from condorscope.analysis.curves.findings import FindingKind
from condorscope.problems.job_findings import finding_rule

RULE = finding_rule(
    FindingKind.OVERDUE,
    name="HTCondorJobOverdue",
    meaning=__doc__,
    words="running far longer than siblings",
    runbook="On the workflow's page, compare the job's CPU and memory use with that of the "
    "other jobs.",
)
