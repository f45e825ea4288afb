"""A job that should use CPU has used none, and written nothing, for `jobs.stalled_after`."""

from condorscope.analysis.curves.findings import FindingKind
from condorscope.problems.job_findings import finding_rule

RULE = finding_rule(
    FindingKind.STALLED,
    name="HTCondorJobStalled",
    meaning=__doc__,
    words="that stalled",
    runbook="If the stalled jobs share a machine, check its file systems. "
    "`condor_vacate_job` restarts a job.",
)
