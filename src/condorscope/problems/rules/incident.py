"""The jobs of several users fail together, on many machines."""

from collections.abc import Iterator

from condorscope.model.problems import SubjectKind
from condorscope.model.units.formatting import (
    plural,
)
from condorscope.problems.rule import (
    CannotTell,
    Limit,
    Limits,
    Outcome,
    Rule,
    RuleInputs,
    Symptom,
)


def _check(inputs: RuleInputs, limits: Limits) -> Iterator[Outcome]:
    if inputs.incidents is None:
        yield CannotTell()
    pool = next((pool.name for pool in inputs.snapshot.all_pools), None)
    for incident in inputs.incidents or ():
        if incident.until and inputs.date - incident.until.timestamp() < limits["quiet"]:
            summary = (
                f"{plural(incident.failures, 'job')} of {plural(incident.users, 'user')} failed"
            )
            summary += f" together on {plural(incident.machines, 'machine')}"
            evidence = [f"They share the {kind} {it}." for kind, it in incident.shared.items()]
            evidence += [f"Most often: {incident.commonest}"] if incident.commonest else []
            since = incident.since.timestamp() if incident.since else None
            # Incidents are looked for among the jobs of all pools together.
            yield Symptom("jobs", pool, summary, "/failures", evidence, since=since)


RULE = Rule(
    name="HTCondorIncident",
    about=SubjectKind.POOL,
    meaning=__doc__,
    severity="critical",
    after_seconds=0,
    runbook=(
        "Open /failures, which says what the failures share. A common path points to a file "
        "server, and a common site to its network."
    ),
    check=_check,
    limits={
        "quiet": Limit(
            1800, "how long there must be no such failure for the incident to end", is_age=True
        )
    },
    has_private_evidence=True,
)
