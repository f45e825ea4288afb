"""What can hold back a job that has a slot to run in."""

import re
from collections.abc import Iterator

from condorscope.analysis.why.answer import Diagnosis, PoolFacts, Situation, Verdict
from condorscope.collect.pool.match_reads import NegotiatorLimits
from condorscope.collect.pool.shares import SubmitterShare, group_of
from condorscope.model.ads.ad import Ad, instant, number, text
from condorscope.model.daemons import limit_amounts
from condorscope.model.units.formatting import count, date
from condorscope.model.units.times import moment
from condorscope.model.vocabulary import SCHEDULER_UNIVERSE

# A rejection says nothing of now once several negotiation cycles have passed.
_REJECTION_SECONDS = 600
_WAIT = "It starts by itself once there is room."


def _limit(cause: str, summary: str, *suggestions: str) -> Diagnosis:
    return Diagnosis(Verdict.LIMIT, cause, summary, suggestions=list(suggestions))


def submitter_of(job: Ad, pool: PoolFacts) -> SubmitterShare | None:
    """Finds the submitter that a job's usage is charged to, by accounting group or user."""
    user = text(job, "User") or text(job, "Owner") or ""
    name = f"{text(job, 'AccountingGroup') or user.partition('@')[0]}@".lower()
    alike = [share for share in pool.shares if share.name.lower().startswith(name)]
    return max(alike, key=lambda s: s.name.endswith("@" + user.partition("@")[2]), default=None)


def recent_rejection(job: Ad, now: float) -> str | None:
    """The negotiator's reason for rejecting a job, if it is recent and no match came since."""
    rejected = instant(job, "LastRejMatchTime") or 0
    is_current = rejected > max(instant(job, "LastMatchTime") or 0, now - _REJECTION_SECONDS)
    return (text(job, "LastRejMatchReason") or "").strip() or None if is_current else None


def pool_limits(job: Ad, pool: PoolFacts, now: float) -> Iterator[Diagnosis]:
    """Yields what in a pool holds a job back: no negotiator, a limit, a ceiling or a quota."""
    if pool.no_negotiator:
        yield _limit(
            "no_negotiator",
            f"No negotiator is running in {pool.name} ({pool.no_negotiator}), so no job gets "
            "a new match.",
            "Ask the pool's admin to start the negotiator.",
        )
    uses = {limit.name: limit for limit in pool.limits}
    rejection, uncapped = recent_rejection(job, now) or "", False
    for name, amount in limit_amounts(text(job, "ConcurrencyLimits")).items():
        used = uses[name].used if name in uses else 0.0
        cap = NegotiatorLimits(None, pool.cap_settings).cap(name)
        uncapped |= cap is None
        if cap is not None and amount > cap:
            yield _limit(
                "concurrency_limit",
                f"It needs {count(amount)} of the concurrency limit {name}, "
                f"which allows only {count(cap)} in all.",
                f"Ask for less, or ask the admin to raise {name.upper()}_LIMIT.",
            )
        elif cap is not None and used + amount > cap:
            yield _limit(
                "concurrency_limit",
                f"The concurrency limit {name} is reached: {count(used)} of "
                f"{count(cap)} are in use, and it needs {count(amount)}.",
                _WAIT,
            )
    if uncapped and not pool.cap_settings and "concurrency limit" in rejection:
        yield _limit("concurrency_limit", f"The negotiator last said: {rejection}.", _WAIT)
    yield from _share_limits(job, pool)


def _share_limits(job: Ad, pool: PoolFacts) -> Iterator[Diagnosis]:
    cores = number(job, "RequestCpus") or 1
    user, groups = submitter_of(job, pool), {s.name: s for s in pool.shares if s.is_group}
    if user and user.ceiling is not None and (user.use or 0) + cores > user.ceiling:
        yield _limit(
            "ceiling",
            f"{user.name} is at their ceiling: {count(user.use)} of "
            f"{count(user.ceiling)} cores are in use, and it needs {count(cores)}.",
            _WAIT if cores <= user.ceiling else "Ask the admin to raise the ceiling.",
        )
    group = groups.get(group_of(text(job, "AccountingGroup") or "", list(groups)) or "")
    if group is None or group.accepts_surplus is not False or group.quota is None:
        return
    if (group.use or 0) + cores > group.quota:
        yield _limit(
            "group_quota",
            f"Its group {group.name} is at its quota: {count(group.use)} of "
            f"{count(group.quota)} cores are in use, and it needs {count(cores)}.",
            _WAIT if cores <= group.quota else "Ask for fewer cores, or for a larger quota.",
        )


def passed_over(job: Ad, now: float) -> Diagnosis | None:
    """Diagnoses a job that the negotiator lately rejected for its user's priority or share."""
    rejection = recent_rejection(job, now) or ""
    if re.search("priority|submitter limit|fair share|quota|ceiling", rejection):
        summary = f"Slots that fit it are free, but others' shares come first ({rejection})."
        return _limit("user_priority", summary, "Your priority recovers as you use less.")
    return None


def schedd_limit(situation: Situation) -> Diagnosis | None:
    """Diagnoses a schedd that has reached MAX_JOBS_RUNNING."""
    schedd = situation.schedd
    if schedd is None or schedd.max_running_jobs is None:
        return None
    running = max(schedd.shadows or 0, schedd.running_jobs or 0)
    if running < schedd.max_running_jobs:
        return None
    return _limit(
        "schedd_limit",
        f"Its schedd runs as many jobs as it may: {count(running)} of "
        f"{count(schedd.max_running_jobs)} (MAX_JOBS_RUNNING).",
        "It starts once others there end, or the admin raises that setting.",
    )


def on_access_point(job: Ad, situation: Situation) -> Diagnosis:
    """Diagnoses an idle job of the scheduler or the local universe, which needs no slot."""
    kind = "scheduler" if number(job, "JobUniverse") == SCHEDULER_UNIVERSE else "local"
    starts = situation.schedd.starts_universe.get(kind) if situation.schedd else None
    setting = f"START_{kind.upper()}_UNIVERSE"
    if starts is False:
        summary = f"It runs on the access point, whose {setting} allows no more such jobs now."
        return _limit(
            "schedd_limit",
            summary,
            "It starts once others there end, or the admin changes that setting.",
        )
    if job.get("Requirements") is False:
        return Diagnosis(Verdict.NO_MATCH, "requirements", "Its Requirements are false.", ["false"])
    if starts is None:
        summary = f"It runs on the access point, and whether {setting} admits it is unknown."
        return Diagnosis(Verdict.UNKNOWN, "schedd_policy", summary)
    return Diagnosis(
        Verdict.WILL_START, "access_point", "It needs no slot, and its schedd has room to start it."
    )


def deferral(job: Ad, now: float) -> Diagnosis | None:
    """Diagnoses a job that waits for its deferral time, or for the end of a cool-down."""
    for attribute, cause, reason in (
        ("DeferralTime", "deferred", "its deferral_time"),
        ("JobCoolDownExpiration", "cooling_down", "the end of its pause after a failed attempt"),
    ):
        if (when := instant(job, attribute)) and when > now:
            summary = f"Its start is deferred until {date(moment(when))}, {reason}."
            return Diagnosis(Verdict.WILL_START, cause, summary)
    return None
