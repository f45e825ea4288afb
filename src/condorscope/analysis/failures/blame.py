"""Tells whether the user or the infrastructure is to blame for a group of failures."""

from collections import Counter

import numpy as np
import pyarrow as pa

from condorscope.analysis.failures.group_tallies import GroupTally
from condorscope.analysis.failures.timeline import EndingTimeline, grouped, is_among
from condorscope.analysis.why.holds import INFRASTRUCTURE, USER
from condorscope.model.tables import counts_in_parts

UNCLEAR = "unclear"


class RunCounts:
    """Counts successes and failures outside incidents and black holes, by work and by machine."""

    def __init__(self, timeline: EndingTimeline) -> None:
        counted = counts_in_parts(
            pa.table({"work": r.work, "machine": r.machine, "failed": r.signature > 0}).filter(
                (r.machine > 0) & ~r.in_incident & ~r.on_black_hole
            )
            for _, r in timeline.stretches()
        )
        self._machine, self._failed, self._count = (
            counted[name].to_numpy() for name in ("machine", "failed", "count")
        )
        self._of_work = grouped(counted["work"].to_numpy())
        self._by_machine = np.zeros((len(timeline.machines), 2), np.int64)
        np.add.at(self._by_machine, (self._machine, self._failed.astype(int)), self._count)
        self.black_holes: set[int] = set()
        for _, runs in timeline.stretches():
            self.black_holes.update(runs.machine[runs.on_black_hole].tolist())

    def of_works(self, works: set[int], machines: set[int], is_there: bool) -> Counter[bool]:
        """Counts by whether they failed the runs of some work, on these machines or off them."""
        none = np.empty(0, np.intp)
        rows = np.concatenate([self._of_work.get(work, none) for work in works])
        rows = rows[is_among(self._machine[rows], machines) == is_there]
        return _by_failure(np.bincount(self._failed[rows], self._count[rows], 2))

    def on_machines(self, machines: set[int]) -> Counter[bool]:
        """Counts by whether they failed all runs on these machines."""
        return _by_failure(self._by_machine[list(machines)].sum(axis=0))


def _by_failure(counts: np.ndarray) -> Counter[bool]:
    return Counter({False: int(counts[0]), True: int(counts[1])})


def blame(group: GroupTally, tallies: RunCounts) -> tuple[str, list[str]]:
    """Decides whose side a group's failures are on, and gives the evidence in sentences."""
    machines = group.machines
    same_work = tallies.of_works(group.works, machines, is_there=False)
    other_work = tallies.on_machines(machines)
    other_work -= tallies.of_works(group.all_works, machines, is_there=True)
    there = "this machine" if len(machines) == 1 else f"these {len(machines):,} machines"
    evidence = [
        f"On other machines, the same work succeeded in {same_work[False]:,} of "
        f"{same_work.total():,} runs."
        if same_work.total()
        else "The same work ran on no other machine.",
        f"On {there}, other work failed in {other_work[True]:,} of {other_work.total():,} runs."
        if other_work.total()
        else "No other work ran where it failed.",
    ]
    if not machines:
        evidence = ["None of them is known to have run on a machine."]
    if group.in_incident:
        return INFRASTRUCTURE, ["They failed in an incident, along with other users' jobs."]
    if group.black_hole:
        cause = f"They failed while {group.black_hole} was a black hole."
        return INFRASTRUCTURE, [cause, evidence[0]]
    if (hold := group.mode.hold) and hold.side in (USER, INFRASTRUCTURE):
        return hold.side, [hold.sentence, *evidence]
    if machines and machines <= tallies.black_holes:
        return UNCLEAR, ["They failed only where there was a black hole at some time.", *evidence]
    others_fail = other_work[True] / other_work.total() if other_work.total() >= 3 else None
    if (
        others_fail is not None
        and others_fail >= 0.5
        and same_work[False] >= max(3, 4 * same_work[True])
    ):
        return INFRASTRUCTURE, evidence
    # Many machines are unlikely to be broken for one user's work alone.
    is_spread = len(machines) >= 3 and len(group.owners) == 1
    if (
        others_fail is not None
        and others_fail <= 0.25
        and group.failures >= 3
        and (is_spread or not same_work[False])
    ):
        return USER, evidence
    return USER if is_spread and others_fail is None and not same_work[False] else UNCLEAR, evidence
