"""One pool's slots, ready for matching. It asks the collector for more, so it runs in a worker."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cache, cached_property

import numpy as np

from condorscope.analysis.why.allowances import limit
from condorscope.analysis.why.answer import Diagnosis, PoolFacts
from condorscope.analysis.why.limits import ASK_ADMIN
from condorscope.analysis.why.mismatch import MismatchContext
from condorscope.analysis.why.preemption import (
    NO_PREEMPTION,
    ClaimedSlots,
    PreemptibleSlots,
    may_preempt,
)
from condorscope.collect.pool.match_reads import (
    SIZES,
    at_full_size,
    complete_slot_ads,
    custom_resources,
    read_attribute_names,
)
from condorscope.collect.pool.shares import SubmitterShare
from condorscope.model.ads.ad import text
from condorscope.model.ads.texts import Indices, Mask, as_mask, encoded
from condorscope.sources.classad.expressions import equals
from condorscope.sources.classad.matching import (
    JOB,
    SLOT,
    JobSlotMatcher,
    MatchableSlots,
    clauses_of,
)
from condorscope.sources.htcondor.pool_access import AdKind, PoolAccess

_SLOTS_SAMPLED = 20


def _needed_attributes(jobs: list[Mapping[str, str]], slots: MatchableSlots) -> set[str]:
    """The slot attributes that these jobs' and slots' Requirements refer to, even indirectly."""
    pairings = (JobSlotMatcher(job, slots) for job in jobs)
    reached = (p.reach("MY.Requirements", side)[1] for p in pairings for side in (JOB, SLOT))
    return set().union(*reached)


class PoolSlots:
    """A pool's slots as they are now and at their full size, with all that some jobs ask about."""

    def __init__(
        self, access: PoolAccess, pool: PoolFacts, jobs: Iterable[Mapping[str, str]]
    ) -> None:
        known, jobs = pool.slot_ads, list(jobs)
        while len(known.ads) and (
            more := _needed_attributes(jobs, MatchableSlots(known.ads)) - known.asked
        ):
            known = complete_slot_ads(access, pool.collector, known, more)
        self._access, self.pool, ads = access, replace(pool, slot_ads=known), known.ads
        self.now, self.full = MatchableSlots(ads), MatchableSlots(at_full_size(ads))
        columns = self.now.columns
        state, self._names = columns.text("State"), columns.text("Name")
        self._machines = encoded(columns.text("Machine").otherwise(self._names, "").array)[0]
        self.asleep = as_mask(columns.flag("Offline").array)
        self.silent = as_mask(self._names.among(pool.silent_slots).array)
        self.unclaimed = as_mask(state.among(["Unclaimed", "Backfill"]).array)
        self.unclaimed &= ~self.asleep & ~self.silent
        self.draining = as_mask((columns.flag("Draining") | state.equals("Drained")).array)
        by_type = columns.text("SlotType").equals("Partitionable")
        self.partitionable = as_mask((columns.flag("PartitionableSlot") | by_type).array)
        # In lower case, with the cores first.
        self.resources = list(dict.fromkeys(map(str.lower, (*SIZES, *custom_resources(ads)))))
        limits = ads.codes("WithinResourceLimits")[1].to_pylist()
        self.size_clauses = {clause for value in limits for clause in clauses_of(value)}
        self.mismatch_context = MismatchContext(
            self.size_clauses, cache(self._attribute_names), self.partitionable
        )

    def machine_count(self, rows: Indices) -> int:
        return int(np.count_nonzero(np.bincount(self._machines[rows])))

    def _attribute_names(self) -> list[str]:
        """Lists the attribute names in the whole ads of a sample of the pool's slots."""
        names = self._names.array.drop_null().to_pylist()
        sample = sorted(names)[:: max(1, len(names) // _SLOTS_SAMPLED)]
        constraint = " || ".join(equals("Name", name) for name in sample) or "false"
        return read_attribute_names(self._access, self.pool.collector, constraint)

    def _setting(self, name: str) -> str | None:
        return self.pool.negotiator.policy.get(name) if self.pool.negotiator else None

    @cached_property
    def negotiated(self) -> Mask:
        """Whether each slot is among those that the negotiator hands out."""
        if not (wanted := self._setting("NEGOTIATOR_SLOT_CONSTRAINT")):
            return np.ones(len(self.now.all), np.bool_)
        ads = self._access.collector_ads(self.pool.collector, AdKind.SLOT, ["Name"], wanted)
        return as_mask(self._names.among([text(ad, "Name") or "" for ad in ads]).array)

    @cached_property
    def _skipped_submitters(self) -> set[tuple[str | None, str | None]]:
        skipped: set[tuple[str | None, str | None]] = set(self.pool.skipped_submitters)
        if wanted := self._setting("NEGOTIATOR_SUBMITTER_CONSTRAINT"):
            key, others = ("ScheddName", "Name"), f"({wanted}) =!= true"
            ads = self._access.collector_ads(self.pool.collector, AdKind.SUBMITTER, key, others)
            skipped.update((text(ad, key[0]), text(ad, key[1])) for ad in ads)
        return skipped

    def constraint_bars(
        self, user: SubmitterShare, schedd: str, willing: Indices
    ) -> Iterator[Diagnosis]:
        """Yields why the negotiator leaves out a submitter, or all the slots that would take it."""
        if (schedd, user.name) in self._skipped_submitters:
            summary = (
                f"The negotiator skips {user.name} on this schedd, by its "
                "NEGOTIATOR_SUBMITTER_CONSTRAINT or by SkipMatchmaking."
            )
            yield limit("negotiator_constraint", summary, ASK_ADMIN)
        if len(willing) and not self.negotiated[willing].any():
            summary = (
                "The negotiator hands out none of the slots that fit it, but only those with "
                f"`{self._setting('NEGOTIATOR_SLOT_CONSTRAINT')}` (NEGOTIATOR_SLOT_CONSTRAINT)."
            )
            yield limit("negotiator_constraint", summary, ASK_ADMIN)

    @cached_property
    def _claimed(self) -> ClaimedSlots:
        return ClaimedSlots(self._access, self.pool)

    def preemptible(
        self, job: Mapping[str, str], clauses: list[str], user: SubmitterShare
    ) -> PreemptibleSlots:
        """The claimed slots that a job can take. They are read only in a pool that preempts."""
        if not may_preempt(self.pool, self.now):
            return NO_PREEMPTION
        return self._claimed.open_to(job, clauses, user)

    def largest_claimed(self, rows: Indices) -> float:
        """The cores of the largest of these claimed slots."""
        return float(np.nanmax(self._claimed.slots.numbers("cpus")[rows], initial=1))

    def open_since(self, free: Indices, claimed: Indices) -> tuple[float, float]:
        """Since when one of the slots has been in its state, and since when one has had its ad."""
        slots, rows = (self.now, free) if len(free) else (self._claimed.slots, claimed)
        entered, heard = (slots.numbers(n)[rows] for n in ("enteredcurrentstate", "lastheardfrom"))
        return float(np.nan_to_num(entered).min()), float(np.nan_to_num(heard).min())
