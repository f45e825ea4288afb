"""A job's memory grows steadily, and at that rate will reach its limit."""

from condorscope.analysis.curves.findings import FindingKind
from condorscope.problems.job_findings import finding_rule

RULE = finding_rule(
    FindingKind.MEMORY_GROWING,
    name="HTCondorJobMemoryGrowing",
    meaning=__doc__,
    words="whose memory will reach its limit",
    runbook="The job's owner should look for a memory leak, or raise `request_memory`, "
    "before the job is held.",
)
