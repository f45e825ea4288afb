"""Failures that rise together across users and machines, and what they share."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from condorscope.analysis.failures.endings import PATH
from condorscope.analysis.failures.incident_evidence import IncidentEvidence
from condorscope.analysis.failures.timeline import EndingTimeline, Positions, RunColumns
from condorscope.model.tables import Row, distinct_rows
from condorscope.model.units.times import moment

_STEP, _STEPS_BRIDGED = 600, 3
_FEWEST_MACHINES = 3
_SHARED, _RARE_OTHERWISE = 0.7, 0.25
_SAMPLE, _FEWEST_SUCCESSES = 2000, 20
_TRAIT_COLUMNS = ("schedd", "site", "system", "hold_message", "working_folder")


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


def _traits(ending: Row) -> set[tuple[str, str]]:
    traits = {(kind, ending[kind]) for kind in ("schedd", "site", "system")}
    for path in (*PATH.findall(ending["hold_message"] or ""), ending["working_folder"] or ""):
        traits |= {
            ("path", path[: cut.start()]) for cut in re.finditer(r"(?<=\w)(?:[/\\]|$)", path)
        }
    return {(kind, value) for kind, value in traits if value}


def _trait_shares(timeline: EndingTimeline, positions: Positions) -> dict[tuple[str, str], float]:
    """The share of some endings that has each trait, going by a sample of them."""
    sample, counts = positions[:: len(positions) // _SAMPLE + 1], Counter[tuple[str, str]]()
    for _, part in timeline.details(sample, _TRAIT_COLUMNS):
        places, cases = distinct_rows(part, _TRAIT_COLUMNS)
        for case, count in zip(cases, np.bincount(places).tolist(), strict=True):
            counts.update(dict.fromkeys(_traits(case), count))
    return {trait: count / len(sample) for trait, count in counts.items()}


def _sample_of_successes(timeline: EndingTimeline) -> Positions:
    total = sum(np.count_nonzero(runs.signature == 0) for _, runs in timeline.stretches())
    step, seen, found = total // _SAMPLE + 1, 0, []
    for first, runs in timeline.stretches():
        successes = np.flatnonzero(runs.signature == 0)
        found.append(first + successes[-seen % step :: step])
        seen += len(successes)
    return np.concatenate(found)


def _shared_traits(
    timeline: EndingTimeline, failures: Positions, successes: Positions
) -> dict[str, str]:
    """Finds the traits that most failures have, and that successes have much less often."""
    if len(successes) < _FEWEST_SUCCESSES:
        successes = _sample_of_successes(timeline)
    shares, otherwise = (_trait_shares(timeline, some) for some in (failures, successes))
    shared: dict[str, str] = {}
    for (kind, value), share in sorted(shares.items(), key=lambda item: len(item[0][1])):
        if share >= _SHARED and share - otherwise.get((kind, value), 0) >= _RARE_OTHERWISE:
            shared[kind] = value
    return shared


def _having(timeline: EndingTimeline, positions: Positions, traits: Mapping[str, str]) -> Positions:
    """Those of some endings that have all these traits."""
    if not traits:
        return positions
    found = []
    for own, part in timeline.details(positions, _TRAIT_COLUMNS):
        places, cases = distinct_rows(part, _TRAIT_COLUMNS)
        found.append(own[np.array([_traits(case) >= traits.items() for case in cases])[places]])
    return np.concatenate(found)


def _failing_and_active_machines(runs: RunColumns) -> tuple[int, int]:
    """Counts the machines with failures, less the worst user's, and all that ran something.

    One user alone is no incident. A job whose machine is unknown counts as a machine.
    """
    machines, failed = np.where(runs.machine > 0, runs.machine, runs.job), runs.signature > 0
    owners = runs.owner[failed].tolist()
    pairs = dict.fromkeys(zip(owners, machines[failed].tolist(), strict=True))
    worst = Counter(owner for owner, _ in pairs).most_common(1)
    failing = {machine for owner, machine in pairs if owner != worst[0][0]}
    return len(failing), len(np.unique(machines))


def _steps(timeline: EndingTimeline, first: int, last: int) -> slice:
    """The positions of the endings in these steps of time."""
    return slice(*timeline.runs.time.searchsorted([first * _STEP, (last + 1) * _STEP]).tolist())


def _steps_with_excess_failures(timeline: EndingTimeline) -> Iterator[int]:
    """Yields the steps of time in which far more machines had failures than is usual."""
    counts = {}
    for _, runs in timeline.stretches():
        for step in map(int, np.unique(runs.time // _STEP)):
            counts[step] = _failing_and_active_machines(timeline.runs[_steps(timeline, step, step)])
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


def _machine_count(timeline: EndingTimeline, positions: Positions) -> int:
    return int(np.count_nonzero(np.unique(timeline.runs.machine[positions])))


def _incident(
    timeline: EndingTimeline, evidence: IncidentEvidence, period: slice
) -> Incident | None:
    """The incident in a period with excess failures, if it was one. Its failures are marked."""
    runs, during = timeline.runs, np.arange(period.start, period.stop)
    if not len(failures := evidence.with_common_cause(during)):
        return None
    successes = during[runs.signature[period] == 0]
    shared = _shared_traits(timeline, failures, successes)
    exposed = _having(timeline, np.sort(np.concatenate([failures, successes])), shared)
    members = exposed[runs.signature[exposed] > 0]
    machines = _machine_count(timeline, members)
    # A few bad machines fail many jobs too, while most of their like go on working.
    is_wide = machines >= 0.4 * _machine_count(timeline, exposed)
    if len(members) < 8 or not is_wide or len(members) < 0.3 * len(exposed):
        return None
    # What they share may leave one user's failures alone.
    if shared and not len(evidence.with_common_cause(exposed)):
        return None
    runs.in_incident[members] = True
    owners, signatures = runs.owner[members].tolist(), Counter[str | None]()
    for alike, count in Counter(zip(runs.mode[members].tolist(), owners, strict=True)).items():
        signatures[timeline.shown_signature(*alike)] += count
    since, until = map(moment, runs.time[members[[0, -1]]].tolist())
    commonest = signatures.most_common(1)[0][0]
    return Incident(since, until, len(members), len(set(owners)), machines, shared, commonest)


def find_incidents(timeline: EndingTimeline) -> list[Incident]:
    """Finds the incidents, and sets `in_incident` on each failure that is part of one."""
    spans: list[list[int]] = []
    for step in _steps_with_excess_failures(timeline):
        if spans and step - spans[-1][1] <= _STEPS_BRIDGED:
            spans[-1][1] = step
        else:
            spans.append([step, step])
    if not (periods := [_steps(timeline, *span) for span in spans]):
        return []
    evidence, incidents = IncidentEvidence(timeline, periods), []
    for period in periods:
        if incident := _incident(timeline, evidence, period):
            incidents.append(incident)
        timeline.unload()
    return incidents
