"""A worker runs another HTCondor version than most. Glideins are left out."""

import re
from collections.abc import Iterator

from condorscope.analysis.machines.peers import outliers
from condorscope.analysis.machines.presence import reporting_machines
from condorscope.model import pages
from condorscope.model.problems import SubjectKind
from condorscope.model.tables import rows_of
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

_VERSION = re.compile(r'^CondorVersion = "\$CondorVersion: (\S+)', re.MULTILINE | re.IGNORECASE)
# A machine's ad is noted as seen at least this often.
_SEEN_SECONDS = 2 * 86400


def _check(inputs: RuleInputs, limits: Limits) -> Iterator[Outcome]:
    assert inputs.machines is not None
    yield from inputs.unread_pools()
    known = rows_of(inputs.machines.latest(inputs.date - _SEEN_SECONDS))
    for pool in inputs.snapshot.pools:
        if not (reading := pool.fresh_slots(inputs.now)):
            continue
        workers = reporting_machines(reading, glidein=False)
        versions = {
            row["machine"]: found[1]
            for row in known
            if row["pool"] == pool.name and (found := _VERSION.search(row["ad"]))
        }
        # One that is away may come back with either version.
        yield from (CannotTell(pool.name, name) for name in versions.keys() - workers)
        present = {name: versions[name] for name in workers & versions.keys()}
        for name, own, usual, machines, peers in outliers(present, limits["share"]):
            summary = f"{name} runs HTCondor {own}, and most run {usual}"
            evidence = f"{machines:,} of {plural(peers, 'worker')} run {usual}."
            yield Symptom(name, pool.name, summary, pages.machine(name), [evidence])


RULE = Rule(
    name="HTCondorVersionDiffers",
    about=SubjectKind.MACHINE,
    meaning=__doc__,
    severity="info",
    after_seconds=86400,
    runbook="Upgrade it, or restart HTCondor there if its packages are new already.",
    check=_check,
    limits={
        "share": Limit(
            0.6, "the smallest share of the workers that must agree on the usual version"
        )
    },
    of_one="A machine runs another HTCondor version than most",
    of_several="machines run another HTCondor version than most",
    is_costly=True,
)
