"""Judges an idle job against one pool's slots: at their full size first, then as they are now."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from condorscope.analysis.why import doubts, limits, mismatch, schedd_limits
from condorscope.analysis.why.allowances import Allowance, limit
from condorscope.analysis.why.answer import (
    ClauseMatches,
    Diagnosis,
    Situation,
    SlotCounts,
    Verdict,
)
from condorscope.analysis.why.competition import Opening
from condorscope.analysis.why.pool_slots import PoolSlots
from condorscope.analysis.why.preemption import PreemptibleSlots, fair_share_left
from condorscope.analysis.why.room import SlotRoom, slot_room
from condorscope.model.ads.ad import is_set, number
from condorscope.model.ads.texts import Indices
from condorscope.model.units.formatting import plural
from condorscope.sources.classad.clauses import references
from condorscope.sources.classad.expressions import BoundAd
from condorscope.sources.classad.matching import (
    JOB,
    JobSlotMatcher,
    clauses_of,
    in_either,
    without_rows,
)
from condorscope.sources.classad.to_texts import bound_ad

_PARALLEL_UNIVERSE = 11
# The clause that condor_submit adds for a deferred start is about the time, not the machine.
_ABOUT_TIME = "deferraltime"
# From 25.12 on, condor_submit leaves the test of disk space to each slot that is new enough.
_LEFT_TO_SLOT = re.compile(r"versionGE\(.*\) \|\| \((TARGET\.Disk >= RequestDisk)\)")
_ROUNDS_OF_ADVICE = 3
_RESOURCE_WORDS = {"gpus": "GPU share", "memory": "memory", "cpus": "cores", "disk": "disk space"}


@dataclass(frozen=True)
class SlotMatches:
    """The slots that a job admits, those of them that would take it, and those free now."""

    admitted: Indices
    willing: Indices
    free: Indices


@dataclass(frozen=True)
class Judgement:
    """A job's diagnosis as if no other job waited, and its opening if nothing holds it back."""

    diagnosis: Diagnosis
    opening: Opening | None = None


def _clauses(job: Mapping[str, str]) -> list[str]:
    """The clauses of a job's Requirements that are about the slot. `job` has lower-case names."""
    clauses = clauses_of(job.get("requirements", "undefined"))
    if "requestedcatalogs" not in job:
        clauses = tuple(_LEFT_TO_SLOT.sub(r"\1", clause) for clause in clauses)
    return [
        clause
        for clause in dict.fromkeys(clauses)
        if all(reference.name.lower() != _ABOUT_TIME for reference in references(clause))
    ]


class JobInPool:
    """One idle job, matched against the slots of one pool."""

    def __init__(self, values: Mapping[str, str], slots: PoolSlots, situation: Situation) -> None:
        self._slots, self._situation = slots, situation
        self._job: BoundAd = bound_ad(dict(values))
        self._pool = slots.pool
        self._full, self._now = (JobSlotMatcher(values, ads) for ads in (slots.full, slots.now))
        self._clauses, rows = _clauses(self._full.job), slots.full.all
        self._admits = {clause: self._full.holds(clause, JOB, rows) for clause in self._clauses}
        admitted = rows[np.all([rows >= 0, *self._admits.values()], axis=0)]
        objections = self._full.slot_objections(admitted)
        self._too_small = {c: r for c, r in objections.items() if c in slots.size_clauses}
        self._refusals = {c: r for c, r in objections.items() if c not in slots.size_clauses}
        admitted = without_rows(admitted, self._too_small.values())
        willing = without_rows(admitted, self._refusals.values())
        # What is left of a slot can suit a job that the whole slot does not.
        free = self._now.matching(self._clauses, rows[slots.unclaimed])
        self.matches = SlotMatches(in_either(admitted, free), in_either(willing, free), free)
        self._user = limits.submitter_of(self._job, self._pool)
        self._policy = list(
            filter(None, [schedd_limits.start_vanilla(self._job, situation.schedd)])
        )
        self._preemptible = slots.preemptible(values, self._clauses + self._policy, self._user)

    @property
    def _is_matched(self) -> bool:
        # A claimed slot's ad has more than an empty one's, so it may be the only one to match.
        return bool(len(self.matches.willing) or len(self._preemptible.all))

    def opening(self) -> Opening | None:
        """What the job would take if nothing holds it back. It is quicker than `judge`."""
        return self._matched().opening if self._is_matched else None

    def room_when_empty(self) -> float:
        """How many such jobs the slots that would take it hold, with no other job in them."""
        slots, willing = self._slots, self.matches.willing
        rows = willing[(slots.negotiated & ~slots.asleep & ~slots.silent)[willing]]
        resources, partitionable = slots.resources, slots.partitionable
        room = slot_room(self._full, self._clauses, resources, rows, partitionable, rows[:0])
        return float(room.jobs.sum())

    def judge(self, rounds_of_advice: int = _ROUNDS_OF_ADVICE) -> Judgement:
        """Diagnoses the job. Its advice is tried out, and added to, that many times."""
        slots, matches, opening = self._slots, self.matches, None
        if self._is_matched:
            matched = self._matched()
            finding, opening = matched.diagnosis, matched.opening
        elif not len(matches.admitted):
            finding = self._tried_out(self._no_match(), rounds_of_advice)
        else:
            is_draining = bool(slots.draining[matches.admitted].all())
            machines = plural(slots.machine_count(matches.admitted), "machine")
            finding = mismatch.refused(matches.admitted, self._refusals, machines, is_draining)
        later = schedd_limits.deferral(self._job, self._situation.now)
        if later and later.cause != finding.cause:
            finding = replace(finding, evidence=[*finding.evidence, later.summary])
        clauses = [
            ClauseMatches(
                text,
                int(mask.sum()),
                slots.machine_count(slots.full.all[mask]),
                text in finding.blocking,
            )
            for text, mask in self._admits.items()
        ]
        counts = SlotCounts(
            len(slots.full.all), len(matches.admitted), len(matches.willing), len(matches.free)
        )
        return Judgement(replace(finding, clauses=clauses, slots=counts), opening)

    def _no_match(self) -> Diagnosis:
        rows = self._slots.full.all
        if not len(rows):
            summary = f"The pool {self._pool.name} has no slot at all."
            return Diagnosis(Verdict.NO_MATCH, "no_slots", summary)
        # A slot tests each request itself, also where the job's Requirements do not.
        for clause in self._too_small:
            for name in (reference.name for reference in references(clause)):
                if name.lower().removeprefix("request") in set(self._slots.resources) - {
                    name.lower()
                }:
                    request = f"TARGET.{name[len('Request') :]} >= {name}"
                    self._admits[request] = self._full.holds(request, JOB, rows)
        if np.all([rows >= 0, *self._admits.values()], axis=0).any():
            summary = "It can never match: the slots that it admits are too small for it."
            blocking = list(self._too_small)
            return Diagnosis(Verdict.NO_MATCH, "too_large", summary, blocking, ["Ask for less."])
        return mismatch.no_match(self._full, self._admits, self._slots.mismatch_context)

    def _tried_out(self, finding: Diagnosis, rounds: int) -> Diagnosis:
        """Judges the job as its advice would leave it, and keeps only edits that make it match."""
        if not rounds or not (finding.edits or finding.new_requirements):
            return replace(finding, edits={}, new_requirements=None)
        changes = {name.lower(): str(value) for name, value in finding.edits.items()}
        if finding.new_requirements:
            changes["requirements"] = finding.new_requirements
        # The edited job is a new one to the negotiator.
        kept = {n: v for n, v in self._full.job.items() if not n.startswith(("entered", "lastrej"))}
        then = JobInPool(kept | changes, self._slots, self._situation).judge(rounds - 1).diagnosis
        suggestions = list(finding.suggestions)
        if then.edits or then.new_requirements:
            return replace(
                finding,
                suggestions=suggestions + then.suggestions,
                edits=finding.edits | then.edits,
                new_requirements=then.new_requirements or finding.new_requirements,
            )
        if then.verdict in (Verdict.NO_MATCH, Verdict.REFUSED):
            suggestions.append(f"That alone is not enough. {then.summary}")
            return replace(finding, suggestions=suggestions, edits={}, new_requirements=None)
        if then.verdict is not Verdict.WILL_START:
            suggestions.append(f"It may still wait after that. {then.summary}")
        return replace(finding, suggestions=suggestions)

    def _matched(self) -> Judgement:
        """Explains a job that some slot would take: it is limited, waits for room, or can start."""
        job, slots, user, preemptible = self._job, self._slots, self._user, self._preemptible
        free = self.matches.free[slots.negotiated[self.matches.free]]
        free = self._now.passing(self._policy, free)
        room = self._room(free, preemptible)
        allowances = self._allowances(free, room)
        quotas = [each for each in allowances if each.when_reached.cause == "group_quota"]
        is_at_quota = not all(quota.jobs() for quota in quotas)
        if is_at_quota and len(preemptible.by_rank) and limits.is_negotiated_for(user, self._pool):
            # A machine's rank goes before any quota.
            free, preemptible = free[:0], replace(preemptible, by_priority=free[:0])
            room = self._room(free, preemptible)
            allowances = [each for each in allowances if each not in quotas]
        reached = [allowance.when_reached for allowance in allowances if not allowance.jobs()]
        if bars := [*self._bars(), *reached]:
            return Judgement(replace(bars[0], evidence=[other.summary for other in bars[1:]]))
        is_parallel = number(job, "JobUniverse") == _PARALLEL_UNIVERSE
        if is_parallel or is_set(job, "WantParallelScheduling"):
            summary = (
                "Slots fit it, and whether the dedicated scheduler can gather enough at "
                "once is unknown."
            )
            return Judgement(Diagnosis(Verdict.UNKNOWN, "parallel", summary))
        evidence = limits.priority_evidence(user, self._pool)
        if not len(room.slots):
            return Judgement(self._busy(preemptible, evidence))
        if not len(free) and not len(preemptible.by_rank):
            share = limit("user_priority", "It is over its fair share.")
            left, name = fair_share_left(user, self._pool), f"the fair share of {user.name}"
            cores = slots.largest_claimed(preemptible.by_priority)
            allowances.append(
                Allowance(self._pool.name, name, left, cores, share, min(left, cores))
            )
        elif len(preemptible.by_priority) and not self._is_within_share(room, preemptible):
            # A user's share bounds those, so only the other slots count towards a promise.
            is_bounded = np.isin(room.slots, preemptible.by_priority + len(slots.now.all))
            room = replace(room, unsure=is_bounded)
        opening = self._opening(free, preemptible, room, allowances)
        return Judgement(replace(opening.doubt or opening.promise, evidence=evidence), opening)

    def _is_within_share(self, room: SlotRoom, preemptible: PreemptibleSlots) -> bool:
        """Whether the user stays under their fair share even if they get all of this room."""
        cores = max(room.need[0], self._slots.largest_claimed(preemptible.all))
        return bool(room.jobs.sum() * cores <= fair_share_left(self._user, self._pool))

    def _room(self, free: Indices, preemptible: PreemptibleSlots) -> SlotRoom:
        resources, partitionable = self._slots.resources, self._slots.partitionable
        return slot_room(self._now, self._clauses, resources, free, partitionable, preemptible.all)

    def _bars(self) -> list[Diagnosis]:
        """What keeps the job from any match, however much room there is."""
        schedd = self._situation.schedd
        later = schedd_limits.deferral(self._job, self._situation.now)
        return [
            *([later] if later else []),
            *limits.negotiator_bars(self._job, self._pool),
            *self._slots.constraint_bars(self._user, schedd.name, self.matches.willing),
            *schedd_limits.overload(schedd),
        ]

    def _allowances(self, free: Indices, room: SlotRoom) -> list[Allowance]:
        job, schedd, slots = self._job, self._situation.schedd, self._slots
        # A job is charged for all the cores of a static slot.
        static = slots.now.numbers("cpus")[free[~slots.partitionable[free]]]
        cores = float(np.nanmax(static, initial=room.need[0]))
        found = [
            *limits.concurrency_limits(job, self._pool),
            *limits.share_limits(self._user, cores, self._pool),
            *schedd_limits.running_caps(job, schedd),
        ]
        if self._policy and len(self.matches.willing):
            pairing, rows = (self._now, free) if len(free) else (self._full, self.matches.willing)
            found.append(
                schedd_limits.start_vanilla_room(
                    job, schedd, lambda clause: bool(pairing.holds(clause, JOB, rows).any())
                )
            )
        return found

    def _opening(
        self,
        free: Indices,
        preemptible: PreemptibleSlots,
        room: SlotRoom,
        allowances: list[Allowance],
    ) -> Opening:
        job, situation = self._job, self._situation
        cause, fits, when = "free_slots", f"fits {plural(len(free), 'free slot')}", ""
        if not len(free):
            cause, rows, right = "preempts_by_rank", preemptible.by_rank, "whose RANK prefers it"
            if not len(rows):
                cause, rows = "preempts_by_priority", preemptible.by_priority
                right = "under PREEMPTION_REQUIREMENTS"
            fits = f"can preempt the job in {plural(len(rows), 'slot')} {right}"
            when = ", as soon as that job has left"
        summary = f"It {fits}, and starts within three negotiation cycles{when}."
        since = self._slots.open_since(free, preemptible.all)
        wait = doubts.long_wait(job, self._pool, situation.now, *since)
        doubt = next(doubts.doubts(job, situation, self._pool, fits), None)
        return Opening(
            promise=Diagnosis(Verdict.WILL_START, cause, summary),
            submitter=(situation.schedd.name, self._user.name),
            allowances=allowances,
            pool=self._pool.name,
            room=room,
            doubt=doubts.passed_over(job, situation.now, fits, wait) if wait else doubt,
            long_wait=wait,
            is_matching=self._pool.is_matching,
        )

    def _busy(self, preemptible: PreemptibleSlots, evidence: list[str]) -> Diagnosis:
        """Explains a job whose willing slots have no room now."""
        slots, willing = self._slots, self.matches.willing
        machines = plural(slots.machine_count(willing), "machine")
        if (slots.asleep | slots.silent)[willing].all():
            state = "powered down" if slots.asleep[willing].all() else "not reporting"
            return Diagnosis(
                Verdict.BUSY,
                "machines_down",
                f"It fits only on {machines}, now {state}.",
                suggestions=["Tell the pool's admin."],
            )
        short = [c.lower() for c in self._clauses if not self._now.holds(c, JOB, willing).any()]
        lacking = [word for key, word in _RESOURCE_WORDS.items() if any(key in c for c in short)]
        cause, room = "full", "none has room now"
        if lacking[:1] == ["GPU share"]:
            cause, room = "gpus_assigned", "every GPU share that suits it is assigned"
        elif lacking:
            room = f"none has the {' and '.join(lacking)} free now"
        if preemptible.retiring:
            retiring = plural(preemptible.retiring, "slot")
            evidence = [f"It can preempt in {retiring} once the retirement time ends.", *evidence]
        return Diagnosis(
            Verdict.BUSY,
            cause,
            f"It fits on {machines} once running jobs end; {room}.",
            suggestions=[
                "Wait. If it asks for more than it needs, a smaller request can find room sooner."
            ],
            evidence=evidence,
        )
