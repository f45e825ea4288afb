"""Some finished jobs of a schedd were gone before they could be stored."""

from collections.abc import Iterator

from condorscope.model.history import Gap
from condorscope.model.problems import SubjectKind
from condorscope.model.units.formatting import (
    date,
    plural,
)
from condorscope.problems.rule import (
    CannotTell,
    Limits,
    Outcome,
    Rule,
    RuleInputs,
    Symptom,
    Twin,
)


def _check(inputs: RuleInputs, limits: Limits) -> Iterator[Outcome]:
    store, pools = inputs.snapshot.store, {pool.name for pool in inputs.snapshot.pools}
    if not (store and store.ledger):
        yield CannotTell()
        return
    by_schedd: dict[tuple[str, str], list[Gap]] = {}
    for gap in store.ledger.gaps:
        if gap.pool in pools:
            by_schedd.setdefault((gap.pool, gap.schedd), []).append(gap)
    for (pool, schedd), gaps in by_schedd.items():
        summary = f"The history of {schedd} has {plural(len(gaps), 'gap')}"
        latest = f"The last is between {date(gaps[-1].since)} and {date(gaps[-1].until)}."
        yield Symptom(schedd, pool, summary, "/#history-notices", [latest, gaps[-1].remedy])


RULE = Rule(
    name="HTCondorHistoryGap",
    about=SubjectKind.SCHEDD,
    meaning=__doc__,
    severity="warning",
    after_seconds=60,
    runbook=(
        "Import that schedd's history files before they rotate away. The overview gives the "
        "command, and the setting to raise."
    ),
    check=_check,
    twin=Twin("htcondor_history_gaps > 0", "The stored history of {{ $labels.schedd }} has a gap"),
)
