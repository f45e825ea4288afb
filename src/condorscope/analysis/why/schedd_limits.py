"""How a schedd holds back a job, whether that needs a slot or runs on the access point."""

import re
from collections.abc import Callable, Iterator, Mapping

from condorscope.analysis.why.allowances import Allowance, limit, room_under
from condorscope.analysis.why.answer import Diagnosis, Verdict
from condorscope.collect.pool.match_schedd import (
    STARTED_STATUSES,
    ScheddPolicy,
    UserJobCount,
    user_of,
)
from condorscope.model.ads.ad import Ad, as_flag, instant, is_set, number, text
from condorscope.model.units.formatting import count, date
from condorscope.model.units.times import moment
from condorscope.model.vocabulary import GRID_UNIVERSE, LOCAL_UNIVERSE, SCHEDULER_UNIVERSE
from condorscope.sources.classad.clauses import references, with_names_replaced
from condorscope.sources.classad.expressions import BoundAd, parse_expression, plain_value
from condorscope.sources.classad.literals import written
from condorscope.sources.classad.matching import clauses_of
from condorscope.sources.classad.to_texts import bound_ad

_ONCE_OTHERS_END = "It starts once others there end, or the admin changes that setting."
_WITHOUT_SHADOW = (SCHEDULER_UNIVERSE, LOCAL_UNIVERSE, GRID_UNIVERSE)
# A schedd tests jobs against these too, and leaves them out of the ad that it publishes.
_FROM_SETTINGS = ("ARCH", "OPSYS", "OPSYSANDVER")
_ALIASES = {
    "Memory": "DetectedMemory",
    "Cpus": "DetectedCpus",
    "JobsRunning": "TotalRunningJobs",
    "JobsIdle": "TotalIdleJobs",
    "HasContainer": "true",
    "HasSIF": "true",
}
# A schedd does not say how much disk it has, so only a request up to this is taken to fit.
_DISK_ASSUMED_KB = 4 << 20


def _started(schedd: ScheddPolicy, chosen: Callable[[UserJobCount], bool]) -> int:
    return sum(c.jobs for c in schedd.counts if c.status in STARTED_STATUSES and chosen(c))


def _cap(schedd: ScheddPolicy, name: str, who: str, running: int, cap: float) -> Allowance:
    setting = name.partition(" ")[0]
    summary = f"{who} as many jobs as {setting} allows: {count(running)} of {count(cap)}."
    cause = "user_limit" if name != setting else "schedd_limit"
    reached, is_raced_for = limit(cause, summary, _ONCE_OTHERS_END), setting == "MaxJobsRunning"
    return Allowance(schedd.name, name, cap - running, 1, reached, is_raced_for=is_raced_for)


def running_caps(job: Ad, schedd: ScheddPolicy) -> Iterator[Allowance]:
    """Yields the caps on running jobs that apply: the user's, the project's and the schedd's."""
    own, universe = bound_ad(schedd.ad), number(job, "JobUniverse")
    is_scheduler = universe == SCHEDULER_UNIVERSE
    user, project = user_of(job), (text(job, "ProjectName") or "").lower()

    def running(chosen: Callable[[UserJobCount], bool]) -> int:
        # Jobs of the scheduler universe are counted apart from all others.
        return _started(
            schedd, lambda c: (c.universe == SCHEDULER_UNIVERSE) == is_scheduler and chosen(c)
        )

    users_jobs, kind = (
        running(lambda c: c.user == user),
        " of the scheduler universe" * is_scheduler,
    )
    if (cap := schedd.user_caps.get(user)) is not None:
        name = f"MaxJobsRunning of {user}{kind}"
        yield _cap(schedd, name, f"{user} runs, on this schedd,", users_jobs, cap)
    if (cap := schedd.project_caps.get(project)) is not None:
        name, who = f"MaxJobsRunning of {project}{kind}", f"Its project {project} runs"
        yield _cap(schedd, name, who, running(lambda c: c.project == project), cap)
    if is_scheduler and (cap := number(own, "MaxRunningSchedulerJobsPerOwner")) is not None:
        name = f"MAX_RUNNING_SCHEDULER_JOBS_PER_OWNER for {user}"
        yield _cap(schedd, name, f"{user} runs, on this schedd,", users_jobs, cap)
    if universe not in _WITHOUT_SHADOW and (cap := number(own, "MaxJobsRunning")) is not None:
        shadows = _started(schedd, lambda c: c.universe not in _WITHOUT_SHADOW)
        yield _cap(schedd, "MAX_JOBS_RUNNING", "Its schedd runs", shadows, cap)


def overload(schedd: ScheddPolicy) -> Iterator[Diagnosis]:
    """Yields why a schedd asks the negotiator for no slot at all just now."""
    own = bound_ad(schedd.ad)
    for attribute, reason in (
        ("CurbMatchmaking", "its CURB_MATCHMAKING is true, as when it is overloaded"),
        ("ScheddSwapExhausted", "it has run out of swap space"),
    ):
        if is_set(own, attribute):
            summary = f"Its schedd asks for no new slots, since {reason}."
            yield limit("schedd_limit", summary, "If that lasts, tell the access point's admin.")


def start_vanilla(job: Ad, schedd: ScheddPolicy, started: int = 0) -> str | None:
    """Rewrites START_VANILLA_UNIVERSE as a clause of the job's Requirements.

    It is written as it would be once `started` more jobs of the same user run.
    """
    if not (expression := schedd.settings.get("START_VANILLA_UNIVERSE")):
        return None
    user, own = user_of(job), bound_ad(schedd.ad)

    def jobs(*statuses: int) -> int:
        its = (c for c in schedd.counts if c.user == user and c.universe != SCHEDULER_UNIVERSE)
        return sum(c.jobs for c in its if c.status in statuses)

    owner = {
        "name": text(job, "User"),
        "jobsrunning": jobs(*STARTED_STATUSES) + started,
        "jobsidle": max(0, jobs(1) - started),
        "jobsheld": jobs(5),
    }

    def replacement(reference: str) -> str:
        scope, _, name = reference.partition(".")
        if prefix := {"job": "MY", "slot": "TARGET"}.get(scope.lower()):
            return f"{prefix}.{name}" if name else "undefined"
        values = {"owner": owner.get(name.lower()), "schedd": own.get(name) if name else None}
        return written(values.get(scope.lower()))

    try:
        parse_expression(clause := with_names_replaced(expression, replacement))
    except ValueError:
        # A schedd too ignores one that it cannot parse.
        return None
    return clause


def start_vanilla_room(job: Ad, schedd: ScheddPolicy, holds: Callable[[str], bool]) -> Allowance:
    """How many jobs START_VANILLA_UNIVERSE lets start. `holds` tests a clause on its slots."""
    expression = schedd.settings["START_VANILLA_UNIVERSE"]
    summary = f"Its schedd's START_VANILLA_UNIVERSE does not let it start: `{expression}`."
    reached = limit("schedd_policy", summary, "Meet that policy, or ask the access point's admin.")
    room = room_under(lambda started: holds(start_vanilla(job, schedd, started) or "true"))
    name = f"START_VANILLA_UNIVERSE for {user_of(job)}"
    return Allowance(schedd.name, name, room, 1, reached, is_raced_for=True)


def job_attributes_of_policy(schedd: ScheddPolicy) -> set[str]:
    """The job attributes that a schedd's policies can ask about."""
    vanilla = schedd.settings.get("START_VANILLA_UNIVERSE", "")
    others = (schedd.ad.get(f"Start{kind}Universe", "") for kind in ("Local", "Scheduler"))
    named = {reference.name for expression in others for reference in references(expression)}
    return named | set(re.findall(r"(?i)\bJOB\.(\w+)", vanilla))


def _access_point_ad(schedd: ScheddPolicy, more: Mapping[str, str]) -> BoundAd:
    settings = {name: written(schedd.settings.get(name)) for name in _FROM_SETTINGS}
    return bound_ad({**_ALIASES, **settings, "Disk": str(_DISK_ASSUMED_KB), **schedd.ad, **more})


def start_universe(job: BoundAd, schedd: ScheddPolicy) -> Allowance | None:
    """How many jobs START_SCHEDULER_UNIVERSE or START_LOCAL_UNIVERSE lets start, if it is known."""
    universe = number(job, "JobUniverse")
    kind = "Scheduler" if universe == SCHEDULER_UNIVERSE else "Local"
    if not (expression := schedd.ad.get(f"Start{kind}Universe")):
        return None
    running = _started(schedd, lambda c: c.universe == universe)
    own, policy = _access_point_ad(schedd, {}).classad, parse_expression(f"Start{kind}Universe")

    def allows(started: int) -> bool:
        # The count in the collector's ad can be minutes old.
        own[f"Total{kind}JobsRunning"] = running + started
        return bool(as_flag(plain_value(policy, own, job.classad)))

    setting = f"START_{kind.upper()}_UNIVERSE"
    summary = f"It runs on the access point, whose {setting} does not let it start: `{expression}`."
    counts_jobs = "jobsrunning" in expression.lower()
    advice = (
        _ONCE_OTHERS_END if counts_jobs else "Meet that policy, or ask the access point's admin."
    )
    reached = limit("schedd_limit", summary, advice)
    return Allowance(schedd.name, setting, room_under(allows), 1, reached)


def unmet_on_access_point(values: Mapping[str, str], schedd: ScheddPolicy) -> Diagnosis | None:
    """Diagnoses a job that needs no slot, and whose Requirements its schedd does not meet."""
    job, own = bound_ad(dict(values)), _access_point_ad(schedd, {})
    requirements = next((v for name, v in values.items() if name.lower() == "requirements"), "true")
    results = {
        clause: as_flag(plain_value(parse_expression(clause), job.classad, own.classad))
        for clause in clauses_of(requirements)
    }
    unmet = [clause for clause, result in results.items() if not result]
    # The schedd's counts of jobs change, and its disk is not known.
    is_open = re.compile(r"disk|jobs|time", re.IGNORECASE).search
    if never := [c for c in unmet if results[c] is False and not is_open(c)]:
        summary = f"It can never start: it runs on the access point, where `{never[0]}` is false."
        advice = [f"Change or remove `{clause}`." for clause in never]
        return Diagnosis(Verdict.NO_MATCH, "requirements", summary, never, advice)
    if unmet:
        summary = f"It runs on the access point, and whether that meets `{unmet[0]}` is unknown."
        return Diagnosis(Verdict.UNKNOWN, "schedd_policy", summary)
    return None


def deferral(job: Ad, now: float) -> Diagnosis | None:
    """Diagnoses a job that waits for its deferral time, or for the end of a cool-down."""
    for attribute, cause, reason in (
        ("DeferralTime", "deferred", "its deferral_time"),
        ("JobCoolDownExpiration", "cooling_down", "the end of its pause after a failed attempt"),
    ):
        if (when := instant(job, attribute)) and when > now:
            return limit(cause, f"Its start is deferred until {date(moment(when))}, {reason}.")
    return None
