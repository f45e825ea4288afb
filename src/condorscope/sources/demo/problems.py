"""The simulated pool's past problems. None of them would have shown in its charts."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from condorscope.model import pages
from condorscope.model.problems import Acknowledgement, Problem, SubjectKind
from condorscope.model.units.formatting import date
from condorscope.sources.demo.history import KEPT_SECONDS
from condorscope.sources.demo.slots import silent_since
from condorscope.sources.demo.world import SimulatedWorld


def lasting_faults(now: float) -> dict[str, float]:
    """Since when each rule has held in a demo that starts `now`, by its ads and its history."""
    return {
        "HTCondorBlackHole": now - KEPT_SECONDS,
        "HTCondorIdleBesideFreeCores": now - KEPT_SECONDS,
        "HTCondorGpuMissing": now - KEPT_SECONDS,
        "HTCondorGpuReadingOld": now - 2700,
        "HTCondorMachineMissing": silent_since(now),
    }


def _at(epoch_seconds: float) -> datetime:
    return datetime.fromtimestamp(int(epoch_seconds), UTC)


def simulated_problem(
    rule: str,
    severity: str,
    kind: SubjectKind,
    subject: str,
    summary: str,
    link: str,
    evidence: Sequence[str],
    since: float,
) -> Problem:
    """Makes an open problem of the simulated pool."""
    key = hashlib.sha256(f"{rule} {subject} {int(since)}".encode()).hexdigest()[:12]
    words, start = (summary, list(evidence), link), _at(since)
    return Problem(key, rule, subject, kind, "demo", severity, *words, start, start)


def past_problems(
    world: SimulatedWorld, now: float, severity_of: Callable[[str], str]
) -> Iterator[Problem]:
    """Yields the problems that ended in the day and a half before `now`. An empty pool has none."""
    if not world.machines:
        return
    # The charts' past is sampled at each half hour, and the outage falls between two samples.
    half_hour = now // 1800 * 1800

    def ended(
        rule: str, subject: str, summary: str, hours_ago: float, minutes: float, *evidence: str
    ) -> Problem:
        rule, since = f"HTCondor{rule}", half_hour - hours_ago * 3600
        kind, link = SubjectKind.MACHINE, pages.machine(subject)
        if subject in world.schedds:
            kind, link = SubjectKind.SCHEDD, pages.schedd(subject)
        what = rule, severity_of(rule), kind, subject
        problem = simulated_problem(*what, summary, link, evidence, since)
        return replace(problem, until=_at(since + minutes * 60))

    first, second = world.schedds[:2]
    busy = f"Schedd {second} is busy 98% of the time"
    yield ended("ScheddOverloaded", second, busy, 29.2, 34)
    overloaded = ended("ScheddOverloaded", second, busy, 6.7, 47)
    note = "A script calls condor_q in a loop. I have written to its owner."
    said = Acknowledgement("admin", overloaded.since + timedelta(minutes=22), note)
    yield replace(overloaded, acknowledged=said)
    last = f"Its last answer was at {date(_at(half_hour - 5.9 * 3600 - 45))}."
    yield ended("ScheddDown", second, f"Schedd {second} is down: timeout", 5.9, 19, last)
    stale = f"The finished jobs of {first} are not current: timeout"
    yield ended("StaleData", first, stale, 14.3, 26)
    healthy = [m for m in world.machines if not (m.trouble or m.hardware.glidein)]
    for machine in [m for m in healthy if m.hardware.gpus][:1]:
        old = f"{machine.name} has an old GPU reading"
        problem = ended("GpuReadingOld", machine.name, old, 19.4, 95, "It is 31 min 0 s old.")
        yield replace(problem, recurrences=2)
    # Those that were upgraded last. They must be the fewer, or theirs would be the usual version.
    late = [m for m in healthy if not m.missed_upgrade][: len(healthy) // 3][:40]
    for number, machine in enumerate(late):
        summary = f"{machine.name} runs HTCondor 24.0.5, and most run 24.0.6"
        yield ended("VersionDiffers", machine.name, summary, 35, 27 * 60 + 3 * number)
