"""No negotiator reports to the collector, or a negotiator has long completed no cycle."""

from collections.abc import Iterator

from condorscope.analysis.pool.live_ads import live_negotiators
from condorscope.model.problems import SubjectKind
from condorscope.model.units.formatting import (
    duration,
)
from condorscope.problems.rule import (
    Limit,
    Limits,
    Outcome,
    Rule,
    RuleInputs,
    Symptom,
    Twin,
)


def _check(inputs: RuleInputs, limits: Limits) -> Iterator[Outcome]:
    yield from inputs.unread_pools()
    for pool in inputs.snapshot.pools:
        if not (reading := pool.fresh_slots(inputs.now)):
            continue
        if not (negotiators := live_negotiators(reading.value)):
            yield Symptom(pool.name, pool.name, f"No negotiator reports to {pool.name}", "/#health")
        for negotiator in negotiators:
            if (age := inputs.date - (negotiator.cycle_ended_at or inputs.date)) > limits["age"]:
                summary = f"Negotiator {negotiator.daemon.name} ended no cycle in {duration(age)}"
                yield Symptom(pool.name, pool.name, summary, "/#health")


RULE = Rule(
    name="HTCondorNegotiatorStalled",
    about=SubjectKind.POOL,
    meaning=__doc__,
    severity="critical",
    after_seconds=600,
    runbook=(
        "No job gets a new match. Read NegotiatorLog: the negotiator is often waiting "
        "for a schedd that hangs."
    ),
    check=_check,
    # A negotiator reports each five minutes, and a large pool's cycle can take ten.
    limits={
        "age": Limit(
            1200, "the longest acceptable time since the end of the last cycle", is_age=True
        )
    },
    twin=Twin(
        (
            "time() - htcondor_negotiator_cycle_end_timestamp_seconds > $age or "
            '(htcondor_source_up{kind="slots"} == 1 unless on (instance, pool) '
            'htcondor_daemon_last_heard_timestamp_seconds{daemon="negotiator"})'
        ),
        "The negotiator of {{ $labels.pool }} ends no cycle",
    ),
)
