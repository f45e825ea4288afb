"""Explains a job that no slot would take: it admits none, or those that it admits refuse it."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass

from condorscope.analysis.why.advice import Adviser, smallest_blocking_set
from condorscope.analysis.why.answer import Diagnosis, Verdict
from condorscope.model.ads.texts import Indices, Mask, as_mask
from condorscope.model.units import formatting
from condorscope.sources.classad.clauses import references
from condorscope.sources.classad.matching import JOB, JobSlotMatcher, clauses_of, without_rows

# Slot attributes that change while the machine stays the same.
CHANGING_ATTRIBUTES = {
    *("currenttime", "mycurrenttime", "clockmin", "clockday", "keyboardidle", "consoleidle"),
    *("loadavg", "totalloadavg", "condorloadavg", "totalcondorloadavg", "state", "activity"),
    "numdynamicslots",
}
_CLOCK = re.compile(r"\b(time|random)\(", re.IGNORECASE)


@dataclass(frozen=True)
class MismatchContext:
    """What it takes, beside the job, to explain a mismatch in one pool."""

    # The clauses of the slots' own Requirements that only compare a request with their size.
    size_clauses: Collection[str]
    # Lists the attributes that machines have, which takes a query.
    known_names: Callable[[], list[str]]
    partitionable: Mask


def _may_come_true(pairing: JobSlotMatcher, clause: str, partitionable: Mask) -> bool:
    """Whether a clause depends on the time, on a machine's load, or on a slot getting smaller."""
    in_job, in_slot = pairing.reach(clause, JOB)
    texts = (clause, *(pairing.job.get(name, "") for name in in_job))
    if in_slot & CHANGING_ATTRIBUTES or any(map(_CLOCK.search, texts)):
        return True
    found = pairing.slot_comparison(clause)
    if not found or found[0].lower() not in ("cpus", "memory", "disk", "gpus"):
        return False
    larger = f"TARGET.{found[0]} >= ({found[1].right}) && ({found[1].right}) > 0"
    rows = pairing.slots.all[partitionable]
    return found[1].sign in ("<", "<=", "==") and bool(pairing.holds(larger, JOB, rows).any())


def no_match(
    pairing: JobSlotMatcher, admits: Mapping[str, Mask], context: MismatchContext
) -> Diagnosis:
    """Explains a job that admits no slot, even at full size. `admits` has each clause's slots."""
    rows, texts = pairing.slots.all, list(admits)
    blocking = [texts[number] for number in smallest_blocking_set(list(admits.values()))]
    together = bool(admits[blocking[0]].any())
    passing = [_may_come_true(pairing, clause, context.partitionable) for clause in blocking]
    if any(passing) if together else all(passing):
        clause = blocking[passing.index(True)]
        summary = (
            f"No slot meets `{clause}` now. That can change, so whether it will start is unknown."
        )
        advice = [f"Wait, or change `{clause}`."]
        return Diagnosis(Verdict.UNKNOWN, "changing_requirements", summary, blocking, advice)
    suited = rows
    for clause, mask in admits.items():
        if clause not in blocking and mask[suited].any():
            suited = suited[mask[suited]]
    # Advice is of use only if those machines would take the job.
    objections = pairing.slot_objections(suited)
    refusing = [where for c, where in objections.items() if c not in context.size_clauses]
    suited = willing if len(willing := without_rows(suited, refusing)) else suited
    adviser = Adviser(pairing, context.known_names)
    for clause in blocking:
        within = pairing.passing([c for c in blocking if together and c != clause], suited)
        within = within if len(within) else suited
        among = "" if len(within) == len(rows) else " that suits it otherwise"
        admitted = adviser.advise(clause, within, among)
        suited = suited if together else admitted
    found = adviser.advice
    reason, edits, rewrites = ", and ".join(found.reasons[:3]), found.edits, found.rewrites
    if together:
        reason = "no machine meets " + " and ".join(f"`{c}`" for c in blocking) + " at once"
        # Any one change is enough.
        edits = dict(list(edits.items())[:1])
        rewrites = {} if edits else dict(list(rewrites.items())[:1])
    own = clauses_of(pairing.job.get("requirements", "undefined"))
    kept = filter(None, (rewrites.get(clause, clause) for clause in own))
    glideins = as_mask(pairing.slots.columns.flag("IS_GLIDEIN").array).any()
    return Diagnosis(
        Verdict.NO_MATCH,
        "requirements",
        f"It can never match: {reason}.",
        blocking,
        found.suggestions,
        edits,
        ["The pool has glideins, and one that suits it may yet join."] if glideins else [],
        new_requirements=(" && ".join(f"({c})" for c in kept) or "true") if rewrites else None,
    )


def refused(
    admitted: Indices, objections: Mapping[str, Indices], machines: str, is_draining: bool
) -> Diagnosis:
    """Explains a job that every slot it admits refuses. `machines` counts their machines."""
    if is_draining:
        return Diagnosis(
            Verdict.REFUSED,
            "draining",
            f"It fits only on {machines} being drained, where no job may start.",
            suggestions=["It can start once the draining ends."],
        )
    ranked = sorted(objections, key=lambda clause: -len(objections[clause]))
    blocking = [c for c in ranked if len(objections[c]) == len(admitted)] or ranked[:5]
    is_bare = blocking[0].lower() == "my.start"
    objection = "START is false" if is_bare else f"`{blocking[0]}` is not true"
    about_job = [r.name for c in blocking for r in references(c) if r.scope == "target"]
    check = f"Check the job's {', '.join(dict.fromkeys(about_job))} against that policy, or ask"
    return Diagnosis(
        Verdict.REFUSED,
        "start",
        f"It fits on {machines}, but the START policy there refuses it: {objection}.",
        blocking,
        [f"{check if about_job else 'Ask'} the machines' admin."],
        evidence=[
            f"`{c}` fails on {formatting.plural(len(objections[c]), 'slot')}." for c in ranked[:5]
        ],
    )
