"""Judges an idle job against one pool's slots: at their full size first, then as they are now."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from condorscope.analysis.why import limits
from condorscope.analysis.why.advice import Adviser, smallest_blocking_set
from condorscope.analysis.why.answer import (
    ClauseMatches,
    Diagnosis,
    PoolFacts,
    Situation,
    SlotCounts,
    Verdict,
)
from condorscope.collect.pool.match_reads import at_full_size
from condorscope.model.ads.ad import Ad, instant, number
from condorscope.model.ads.texts import Indices, Mask, as_mask, encoded
from condorscope.model.units import formatting
from condorscope.sources.classad.clauses import references
from condorscope.sources.classad.matching import (
    JOB,
    SLOT,
    JobSlotMatcher,
    MatchableSlots,
    clauses_of,
)
from condorscope.sources.classad.to_texts import bound_ad

_PARALLEL_UNIVERSE = 11
# The clause that condor_submit adds for a deferred start is about the time, not the machine.
_ABOUT_TIME = "deferraltime"
_LONG_WAIT_SECONDS = 900


@dataclass(frozen=True)
class SlotMatches:
    """The slots that a job admits, those of them that would take it, and those free now."""

    admitted: Indices
    willing: Indices
    free: Indices


class PoolJudge:
    """Diagnoses idle jobs against the slots of one pool."""

    def __init__(self, pool: PoolFacts, known_names: Callable[[], list[str]]) -> None:
        self.pool, self._known_names = pool, known_names
        ads = pool.slot_ads.ads
        self.now, self.full = MatchableSlots(ads), MatchableSlots(at_full_size(ads))
        columns = self.now.columns
        self._machines = encoded(columns.text("Machine").otherwise(columns.text("Name"), "").array)[
            0
        ]
        self._asleep = as_mask(columns.flag("Offline").array)
        self._silent = as_mask(columns.text("Name").among(pool.silent_slots).array)
        self.unclaimed = as_mask(columns.text("State").among(["Unclaimed", "Backfill"]).array)
        self.unclaimed &= ~self._asleep & ~self._silent
        self._draining = as_mask(
            (columns.flag("Draining") | columns.text("State").equals("Drained")).array
        )
        self._size_clauses = {
            clause
            for value in ads.codes("WithinResourceLimits")[1].to_pylist()
            for clause in clauses_of(value)
        }

    def _machine_count(self, rows: Indices) -> int:
        return len(np.unique(self._machines[rows]))

    def _passing(self, pairing: JobSlotMatcher, clauses: list[str], rows: Indices) -> Indices:
        for clause in clauses:
            rows = rows[pairing.holds(clause, JOB, rows)]
        return rows

    def judge(
        self, values: Mapping[str, str], situation: Situation
    ) -> tuple[Diagnosis, SlotMatches]:
        """Diagnoses the job with this ad, and returns the slots that it matches as well."""
        job, full_size, now = (
            bound_ad(dict(values)),
            JobSlotMatcher(values, self.full),
            JobSlotMatcher(values, self.now),
        )
        texts = [
            clause
            for clause in dict.fromkeys(clauses_of(full_size.job.get("requirements", "undefined")))
            if all(reference.name.lower() != _ABOUT_TIME for reference in references(clause))
        ]
        admits = [full_size.holds(clause, JOB, self.full.all) for clause in texts]
        admitted = self.full.all[np.all([self.full.all >= 0, *admits], axis=0)]
        objections = full_size.slot_objections(admitted)
        too_small = {c: rows for c, rows in objections.items() if c in self._size_clauses}
        admitted = _without(admitted, too_small)
        willing = _without(admitted, objections)
        free = self._passing(now, texts, willing[self.unclaimed[willing]])
        free = _without(free, now.slot_objections(free))

        if not len(admitted):
            finding = self._no_match(full_size, texts, admits, too_small)
        elif not len(willing):
            finding = self._refused(
                admitted, {c: r for c, r in objections.items() if c not in too_small}
            )
        else:
            finding = self._matched(job, situation, now, texts, willing, free)
        if finding.verdict is not Verdict.WILL_START and (
            later := limits.deferral(job, situation.now)
        ):
            finding = replace(finding, evidence=[*finding.evidence, later.summary])
        clauses = [
            ClauseMatches(
                text,
                int(mask.sum()),
                self._machine_count(self.full.all[mask]),
                text in finding.blocking,
            )
            for text, mask in zip(texts, admits, strict=True)
        ]
        counts = SlotCounts(len(self.full.all), len(admitted), len(willing), len(free))
        return replace(finding, clauses=clauses, slots=counts), SlotMatches(admitted, willing, free)

    def _no_match(
        self,
        pairing: JobSlotMatcher,
        texts: list[str],
        admits: list[Mask],
        too_small: dict[str, Indices],
    ) -> Diagnosis:
        """Explains a job that admits no slot, even at full size."""
        rows = self.full.all
        if not len(rows):
            return Diagnosis(
                Verdict.NO_MATCH, "no_slots", f"The pool {self.pool.name} has no slot at all."
            )
        if too_small:
            sizes = " and ".join(f"`{clause}`" for clause in too_small)
            summary = (
                f"It can never match: the slots that it admits are too small for it ({sizes})."
            )
            return Diagnosis(
                Verdict.NO_MATCH, "too_large", summary, list(too_small), ["Ask for less."]
            )
        numbers = smallest_blocking_set(admits)
        blocking, together = [texts[n] for n in numbers], admits[numbers[0]].any()
        suited = rows
        for number_, mask in enumerate(admits):
            if number_ not in numbers and mask[suited].any():
                suited = suited[mask[suited]]
        # Advice is of use only if those machines would take the job.
        refusing = {
            c: r for c, r in pairing.slot_objections(suited).items() if c not in self._size_clauses
        }
        suited = willing if len(willing := _without(suited, refusing)) else suited
        adviser = Adviser(pairing, self._known_names)
        for clause in blocking:
            others = [other for other in blocking if other != clause] if together else []
            within = self._passing(pairing, others, suited)
            within = within if len(within) else suited
            among = "" if len(within) == len(rows) else " that suits it otherwise"
            admitted = adviser.advise(clause, within, among)
            suited = suited if together else admitted
        advice = adviser.advice
        reason, edits = ", and ".join(advice.reasons[:3]), advice.edits
        if together:
            reason = "no machine meets " + " and ".join(f"`{c}`" for c in blocking) + " at once"
            # Any one of them is enough.
            edits = dict(list(edits.items())[:1])
        glideins = as_mask(self.now.columns.flag("IS_GLIDEIN").array).any()
        return Diagnosis(
            Verdict.NO_MATCH,
            "requirements",
            f"It can never match: {reason}.",
            blocking,
            advice.suggestions,
            edits,
            ["The pool has glideins, and one that suits it may yet join."] if glideins else [],
        )

    def _refused(self, admitted: Indices, objections: dict[str, Indices]) -> Diagnosis:
        """Explains a job that every slot it admits refuses."""
        machines = formatting.plural(self._machine_count(admitted), "machine")
        if self._draining[admitted].all():
            summary = f"It fits only on {machines} being drained, where no job may start."
            return Diagnosis(
                Verdict.REFUSED,
                "draining",
                summary,
                suggestions=["It can start once the draining ends."],
            )
        ranked = sorted(objections, key=lambda clause: -len(objections[clause]))
        blocking = [c for c in ranked if len(objections[c]) == len(admitted)] or ranked[:5]
        objection = (
            "START is false"
            if blocking[0].lower() == "my.start"
            else f"`{blocking[0]}` is not true"
        )
        about_job = [r.name for c in blocking for r in references(c) if r.scope == "target"]
        advice = (
            f"Check the job's {', '.join(dict.fromkeys(about_job))} against that policy, or ask"
            if about_job
            else "Ask"
        )
        return Diagnosis(
            Verdict.REFUSED,
            "start",
            f"It fits on {machines}, but the START policy there refuses it: {objection}.",
            blocking,
            [f"{advice} the machines' admin."],
            evidence=[
                f"`{c}` fails on {formatting.plural(len(objections[c]), 'slot')}."
                for c in ranked[:5]
            ],
        )

    def _matched(
        self,
        job: Ad,
        situation: Situation,
        now: JobSlotMatcher,
        texts: list[str],
        willing: Indices,
        free: Indices,
    ) -> Diagnosis:
        """Explains a job that some slot would take: it is limited, waits for room, or starts."""
        held_back = [
            limits.deferral(job, situation.now),
            *limits.pool_limits(job, self.pool, situation.now),
            limits.schedd_limit(situation),
        ]
        if found := [finding for finding in held_back if finding]:
            return replace(found[0], evidence=[other.summary for other in found[1:]])
        if number(job, "JobUniverse") == _PARALLEL_UNIVERSE:
            summary = (
                "Slots fit it, and whether the dedicated scheduler can gather enough at "
                "once is unknown."
            )
            return Diagnosis(Verdict.UNKNOWN, "parallel", summary)
        if not len(free):
            return self._busy(job, now, texts, willing)
        if finding := limits.passed_over(job, situation.now):
            return replace(finding, evidence=self._priority(job))
        slots = formatting.plural(len(free), "free slot")
        waited = situation.now - (instant(job, "EnteredCurrentStatus") or situation.now)
        if (
            rejection := limits.recent_rejection(job, situation.now)
        ) and waited > _LONG_WAIT_SECONDS:
            summary = (
                f"It fits {slots} now, yet the negotiator last said: {rejection}. The "
                "cause is unknown."
            )
            return Diagnosis(
                Verdict.UNKNOWN,
                "unexplained",
                summary,
                suggestions=["Ask again after the next negotiation cycle."],
            )
        summary = (
            f"It fits {slots}, and starts at the next negotiation unless jobs ahead of it "
            "take the room."
        )
        return Diagnosis(Verdict.WILL_START, "free_slots", summary, evidence=self._priority(job))

    def _busy(self, job: Ad, now: JobSlotMatcher, texts: list[str], willing: Indices) -> Diagnosis:
        """Explains a job whose willing slots have no room now."""
        machines = formatting.plural(self._machine_count(willing), "machine")
        if (self._asleep | self._silent)[willing].all():
            state = "powered down" if self._asleep[willing].all() else "not reporting"
            return Diagnosis(
                Verdict.BUSY,
                "machines_down",
                f"It fits only on {machines}, now {state}.",
                suggestions=["Tell the pool's admin."],
            )
        short = [clause for clause in texts if not now.holds(clause, JOB, willing).any()]
        wanted = {"gpus": "GPU share", "memory": "memory", "cpus": "cores", "disk": "disk space"}
        lacking = [word for key, word in wanted.items() if any(key in c.lower() for c in short)]
        room = "has room" if not lacking else f"has the {' and '.join(lacking)} free"
        summary = f"It fits on {machines} once running jobs end; none {room} now."
        if lacking[:1] == ["GPU share"]:
            summary = (
                f"It fits on {machines} once running jobs end; every GPU share that suits it "
                "is assigned."
            )
        return Diagnosis(
            Verdict.BUSY,
            "gpus_assigned" if lacking[:1] == ["GPU share"] else "full",
            summary,
            suggestions=["Wait, or ask for less: a smaller job finds room sooner."],
            evidence=self._priority(job),
        )

    def _priority(self, job: Ad) -> list[str]:
        submitter = limits.submitter_of(job, self.pool)
        if submitter is None or submitter.priority is None:
            return []
        ahead = sum(
            bool(s.idle_demand and s.priority and s.priority < submitter.priority)
            for s in self.pool.shares
        )
        who = (
            f"{formatting.plural(ahead, 'waiting user')} ahead"
            if ahead
            else "no waiting user ahead"
        )
        return [
            f"The priority of {submitter.name} is {formatting.count(submitter.priority)} "
            f"(lower goes first), with {who}."
        ]


def _without(rows: Indices, objections: Mapping[str, Indices]) -> Indices:
    if not objections:
        return rows
    kept: Indices = rows[~np.isin(rows, np.concatenate(list(objections.values())))]
    return kept


def needed_slot_attributes(jobs: list[Mapping[str, str]], slots: MatchableSlots) -> set[str]:
    """The slot attributes that these jobs' and slots' Requirements refer to, even indirectly."""
    needed: set[str] = set()
    for job in jobs:
        pairing = JobSlotMatcher(job, slots)
        needed |= (
            pairing.reach("MY.Requirements", JOB)[1] | pairing.reach("MY.Requirements", SLOT)[1]
        )
    return needed
