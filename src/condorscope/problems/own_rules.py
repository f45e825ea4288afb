"""The rules that an admin adds in the settings: a ClassAd constraint, with a count and a delay."""

from collections import Counter
from collections.abc import Iterator
from functools import partial

from condorscope.model import pages
from condorscope.model.ads.ad import text
from condorscope.model.errors import SourceError, UsageError, UserError
from condorscope.model.problems import SubjectKind
from condorscope.model.units.formatting import plural, short_list
from condorscope.model.vocabulary import UNKNOWN_NAME
from condorscope.problems.rule import CannotTell, Limits, Outcome, Rule, RuleInputs, Symptom
from condorscope.settings.sections.rules import RuleSettings
from condorscope.sources.classad.constraints import parse_constraint
from condorscope.sources.classad.to_texts import bound_ad

_USUAL_DELAY = 300


def _jobs(
    name: str, constraint: str, least: int, inputs: RuleInputs, _: Limits
) -> Iterator[Outcome]:
    assert inputs.jobs is not None
    for pool in inputs.snapshot.pools:
        owners, is_whole = Counter[str](), pool.schedds_known
        for schedd in (schedd for schedd in inputs.snapshot.schedds if schedd.pool == pool.name):
            try:
                for like in inputs.jobs.daemons.like_jobs(
                    schedd, constraint, ["Owner"], inputs.now
                ):
                    owners[text(bound_ad(like.ad), "Owner") or UNKNOWN_NAME] += like.jobs
            except SourceError:
                is_whole = False
        if owners.total() >= least:
            jobs = f"{'' if is_whole else 'at least '}{plural(owners.total(), 'job')}"
            whose = short_list([f"{owner} ({n:,})" for owner, n in owners.most_common()], 5)
            link = pages.jobs(constraint=constraint, pool=pool.name)
            yield Symptom(
                pool.name, pool.name, f"{name} holds for {jobs}", link, [f"By owner: {whose}."]
            )
        elif not is_whole:
            yield CannotTell(pool.name)


def _machines(
    name: str, constraint: str, least: int, inputs: RuleInputs, _: Limits
) -> Iterator[Outcome]:
    assert inputs.jobs is not None
    for pool in inputs.snapshot.pools:
        if not (reading := pool.fresh_slots(inputs.now)):
            yield CannotTell(pool.name)
            continue
        # The collector keeps the ads of a machine that has died.
        listed = inputs.jobs.daemons.machines_meeting(pool, constraint)
        found = [machine for machine in listed if machine not in reading.value.silent.machines]
        if len(found) >= least:
            summary = f"{name} holds for {plural(len(found), 'machine')}"
            link = pages.with_query("/machines", constraint=constraint, pool=pool.name)
            yield Symptom(
                pool.name, pool.name, summary, link, [f"Machines: {short_list(found, 10)}."]
            )
        elif len(listed) >= least:
            yield CannotTell(pool.name)


def own_rule(name: str, given: RuleSettings) -> Rule:
    """Makes a rule from its settings. A constraint that cannot be used raises UsageError."""
    written = given.jobs or given.machines or ""
    try:
        constraint = parse_constraint(written).canonical
    except UserError as error:
        raise UsageError(f"rules.{name}: {error}") from None
    kind = "job" if given.jobs else "machine"
    return Rule(
        name=name,
        about=SubjectKind.POOL,
        meaning=f"`{written}` holds for {plural(given.count, kind)} or more.",
        severity="warning",
        after_seconds=_USUAL_DELAY,
        runbook="This is one of this site's own rules. Its page lists what it found.",
        check=partial(_jobs if given.jobs else _machines, name, constraint, given.count),
        is_costly=True,
        # Which jobs meet a constraint can give away what is private in their ads.
        has_private_evidence=bool(given.jobs),
    )
