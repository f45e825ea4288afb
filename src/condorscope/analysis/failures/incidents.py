"""Failures that rise together across users and machines, and what they share."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from condorscope.analysis.failures.endings import PATH, Ending
from condorscope.analysis.failures.incident_evidence import IncidentEvidence
from condorscope.model.units.times import moment

_STEP, _STEPS_BRIDGED = 600, 3
_FEWEST_MACHINES = 3
_SHARED, _RARE_OTHERWISE = 0.7, 0.25


@dataclass(frozen=True)
class Incident:
    """A period in which the jobs of several users failed together on many machines."""

    since: datetime | None
    until: datetime | None
    failures: int
    users: int
    machines: int
    # What the failures have in common: any of path, schedd, site and system.
    shared: dict[str, str]
    commonest: str | None


def _traits(ending: Ending) -> set[tuple[str, str]]:
    job = ending.job
    traits = {("schedd", job["schedd"]), ("site", job["site"]), ("system", ending.system)}
    for path in (*PATH.findall(ending.hold_message or ""), job["working_folder"] or ""):
        traits |= {
            ("path", path[: cut.start()]) for cut in re.finditer(r"(?<=\w)(?:[/\\]|$)", path)
        }
    return {(kind, value) for kind, value in traits if value}


def _shared_traits(failures: Sequence[Ending], successes: Sequence[Ending]) -> dict[str, str]:
    """Finds the traits that most failures have, and that successes have much less often."""
    among = [
        Counter(t for e in some[:: len(some) // 2000 + 1] for t in _traits(e))
        for some in (failures, successes)
    ]
    sizes = [len(some[:: len(some) // 2000 + 1]) or 1 for some in (failures, successes)]
    shared: dict[str, str] = {}
    for (kind, value), count in sorted(among[0].items(), key=lambda item: len(item[0][1])):
        share = count / sizes[0]
        if share >= _SHARED and share - among[1][kind, value] / sizes[1] >= _RARE_OTHERWISE:
            shared[kind] = value
    return shared


def _failing_machines(endings: Sequence[Ending]) -> int:
    """Counts machines with failures, less the worst user's: one user alone is no incident."""
    pairs = {
        (ending.owner, ending.machine or ending.job["job_id"]) for ending in endings if ending.kind
    }
    worst = Counter(owner for owner, _ in pairs).most_common(1)
    return len({machine for owner, machine in pairs if owner != worst[0][0]})


def _steps_with_excess_failures(steps: dict[int, list[Ending]]) -> Iterator[int]:
    """Yields the steps of time in which far more machines had failures than is usual."""
    counts = {
        step: (_failing_machines(in_step), len({e.machine or e.job["job_id"] for e in in_step}))
        for step, in_step in steps.items()
    }
    calm = sorted(counts.values(), key=lambda pair: pair[0] / pair[1])[
        : max(1, len(counts) * 3 // 4)
    ]
    # With too short a past to go by, one machine in ten.
    usual = (
        (sum(f for f, _ in calm) + 0.5) / (sum(a for _, a in calm) + 1) if len(counts) > 3 else 0.1
    )
    for step, (failing, active) in sorted(counts.items()):
        expected = usual * active
        if failing >= _FEWEST_MACHINES and failing > 1.5 * expected + 4 * math.sqrt(
            expected * (1 - usual)
        ):
            yield step


def find_incidents(endings: Sequence[Ending]) -> list[Incident]:
    """Finds the incidents, and sets `incident` on each failure that is part of one."""
    steps: dict[int, list[Ending]] = {}
    for ending in endings:
        steps.setdefault(int(ending.time // _STEP), []).append(ending)
    periods: list[list[int]] = []
    for step in _steps_with_excess_failures(steps) if steps else ():
        if periods and step - periods[-1][1] <= _STEPS_BRIDGED:
            periods[-1][1] = step
        else:
            periods.append([step, step])
    incidents: list[Incident] = []
    evidence = IncidentEvidence(endings if periods else ())
    for first, last in periods:
        during = [ending for step in range(first, last + 1) for ending in steps.get(step, ())]
        if not (failures := evidence.with_common_cause(during)):
            continue
        successes = [e for e in during if not e.kind]
        shared = _shared_traits(
            failures, successes if len(successes) >= 20 else [e for e in endings if not e.kind]
        )
        exposed = [e for e in (*failures, *successes) if _traits(e) >= shared.items()]
        members = [ending for ending in exposed if ending.kind]
        machines = {ending.machine for ending in members} - {None}
        # A few bad machines fail many jobs too, while most of their like go on working.
        is_wide = len(machines) >= 0.4 * len({ending.machine for ending in exposed} - {None})
        if len(members) < 8 or not is_wide or len(members) < 0.3 * len(exposed):
            continue
        # What they share may leave one user's failures alone.
        if shared and not evidence.with_common_cause(exposed):
            continue
        for ending in members:
            ending.incident = len(incidents)
        commonest = Counter(ending.shown_signature for ending in members).most_common(1)[0][0]
        users = len({ending.owner for ending in members})
        times = moment(members[0].time), moment(members[-1].time)
        incidents.append(Incident(*times, len(members), users, len(machines), shared, commonest))
    return incidents
