"""A job has been stopped three times or more, and has lost its work each time."""

from condorscope.analysis.curves.findings import FindingKind
from condorscope.problems.job_findings import finding_rule

RULE = finding_rule(
    FindingKind.RESTARTING,
    name="HTCondorJobRestarting",
    meaning=__doc__,
    words="that lost work in restart after restart",
    runbook="`condorscope job` says what ended each attempt. The job may need checkpoints.",
)
