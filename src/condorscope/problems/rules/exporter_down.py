"""Prometheus cannot scrape Condorscope. Only Prometheus can tell."""

from condorscope.model.problems import SubjectKind
from condorscope.problems.rule import Rule, Twin

RULE = Rule(
    name="HTCondorExporterDown",
    about=SubjectKind.SERVER,
    meaning=__doc__,
    severity="critical",
    after_seconds=120,
    runbook=(
        "No other HTCondor alert can fire meanwhile. Check that `condorscope serve` runs, and"
        " that its `listen` address is the one that Prometheus scrapes."
    ),
    check=None,
    twin=Twin(
        'up{job="htcondor"} == 0 or absent(up{job="htcondor"})',
        "Prometheus cannot scrape Condorscope {{ $labels.instance }}",
    ),
)
