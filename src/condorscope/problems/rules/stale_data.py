"""A daemon answers, but its slots, jobs or history cannot be read."""

from collections.abc import Iterator

from condorscope.analysis.pool.health import SourceKind
from condorscope.model.causes import Cause
from condorscope.model.problems import SubjectKind
from condorscope.problems.rule import (
    CannotTell,
    Limits,
    Outcome,
    Rule,
    RuleInputs,
    Symptom,
    Twin,
    evidence_of,
)

_WHAT = {
    SourceKind.SLOTS: ("slots", SubjectKind.POOL),
    SourceKind.JOB_DETAILS: ("job details", SubjectKind.SCHEDD),
    SourceKind.HISTORY: ("finished jobs", SubjectKind.SCHEDD),
    SourceKind.EXTRA: ("readings", SubjectKind.SERVER),
}


def _check(inputs: RuleInputs, limits: Limits) -> Iterator[Outcome]:
    pools = inputs.snapshot.pools
    down = {(s.pool, s.name) for s in inputs.lapsed if s.kind is SourceKind.JOB_COUNTS}
    down |= {(pool.name, pool.name) for pool in pools if not pool.answering_collector(inputs.now)}
    for source in (source for source in inputs.lapsed if source.kind in _WHAT):
        name, pool, (what, kind) = source.name, source.pool or None, _WHAT[source.kind]
        if source.cause is Cause.STARTING or (source.pool, name) in down:
            yield CannotTell(pool, name)
        else:
            summary = f"The {what} of {name} are not current: {source.reason}"
            yield Symptom(name, pool, summary, "/#sources", evidence_of(source), subject_kind=kind)


RULE = Rule(
    name="HTCondorStaleData",
    about=SubjectKind.SCHEDD,
    meaning=__doc__,
    severity="warning",
    after_seconds=600,
    runbook=(
        "The daemon answers, but this query fails or is slow. The overview's Sources table "
        "gives the cause. If it times out, raise `deadline`."
    ),
    check=_check,
    twin=Twin(
        (
            '(htcondor_source_up{kind=~"job_details|history"} == 0 unless on (instance, pool, '
            'source) htcondor_source_up{kind="job_counts"} == 0) or '
            '(htcondor_source_up{kind="slots"} == 0 and on (instance, pool) htcondor_collector_up'
            " == 1)"
        ),
        "The {{ $labels.kind }} of {{ $labels.source }} are not current",
    ),
)
