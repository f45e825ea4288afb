"""A job holds several cores, and uses one."""

from condorscope.analysis.curves.findings import FindingKind
from condorscope.problems.job_findings import finding_rule

RULE = finding_rule(
    FindingKind.ONE_CORE,
    name="HTCondorJobUsesOneCore",
    meaning=__doc__,
    words="holding several cores and using one",
    runbook="Its owner should set `request_cpus = 1`, or have the program use more threads.",
)
