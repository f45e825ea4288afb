"""Reasons to promise nothing to a job that nothing is known to hold back."""

import re
from collections.abc import Iterator

from condorscope.analysis.why.allowances import limit
from condorscope.analysis.why.answer import Diagnosis, PoolFacts, Situation, Verdict
from condorscope.model.ads.ad import Ad, instant, is_set, number, text
from condorscope.model.units.formatting import duration, plural
from condorscope.sources.classad.expressions import BoundAd

# A rejection says nothing of now once several negotiation cycles have passed.
_REJECTION_SECONDS = 600
# A schedd tells the collector of a new job, and starts one that needs no slot, within seconds.
_ANNOUNCED_SECONDS, ACCESS_POINT_PATIENCE = 10, 60
_CYCLES, _FAILED_STARTS = 2, 3
_FOR_PRIORITY = re.compile("priority|submitter limit|fair share|quota|ceiling")
_TELL_ADMIN = "If it still waits after the next cycle, show this to the pool's admin."


def patience(pool: PoolFacts) -> float:
    """The seconds after which a job that fits a free slot has surely been negotiated for twice."""
    return _ANNOUNCED_SECONDS + _CYCLES * pool.cycle_seconds


def recent_rejection(job: Ad, now: float) -> str | None:
    """The negotiator's reason for rejecting a job, if it is recent and no match came since."""
    rejected = instant(job, "LastRejMatchTime") or 0
    is_current = rejected > max(instant(job, "LastMatchTime") or 0, now - _REJECTION_SECONDS)
    return _last_reason(job) if is_current else None


def _last_reason(job: Ad) -> str | None:
    return (text(job, "LastRejMatchReason") or "").strip() or None


def _waited(job: Ad, now: float, since: float = 0) -> float:
    """How long a job has been idle and free to start, counted at most from `since`."""
    idle_since = instant(job, "EnteredCurrentStatus") or now
    pauses = (instant(job, name) or 0 for name in ("DeferralTime", "JobCoolDownExpiration"))
    return now - max(idle_since, since, *pauses)


def long_wait(
    job: Ad, pool: PoolFacts, now: float, free_since: float, seen_at: float
) -> str | None:
    """Says that a job has sat through negotiation beside slots that fit it, if it has.

    One of those slots has been unclaimed since `free_since`, and has had its present ad since
    `seen_at`. A partitionable slot does not say since when it has had room.
    """
    if pool.stalled_seconds:
        return None
    rejected = recent_rejection(job, now) and (instant(job, "LastRejMatchTime") or 0) > seen_at
    if (waited := _waited(job, now, free_since)) >= patience(pool):
        cycles = f"at least {plural((waited - _ANNOUNCED_SECONDS) // pool.cycle_seconds, 'cycle')}"
    elif rejected:
        cycles = "a cycle"
    else:
        return None
    reason = _last_reason(job)
    said = f"HTCondor's last reason is: {reason}" if reason else "HTCondor has given no reason"
    return f"has sat through {cycles} of negotiation. {said}."


def passed_over(job: Ad, now: float, fits: str, wait: str) -> Diagnosis:
    """Diagnoses a job after a `long_wait`. `fits` says what there is for it."""
    summary = f"It {fits}, yet it {wait}"
    if _FOR_PRIORITY.search(recent_rejection(job, now) or ""):
        return limit("user_priority", summary, "Your priority recovers as you use less.")
    return Diagnosis(Verdict.UNKNOWN, "unexplained", summary, suggestions=[_TELL_ADMIN])


def _unknown(cause: str, fits: str, doubt: str) -> Diagnosis:
    return Diagnosis(Verdict.UNKNOWN, cause, f"It {fits}, but {doubt}. No start is promised.")


def doubts(
    job: BoundAd, situation: Situation, pool: PoolFacts | None, fits: str
) -> Iterator[Diagnosis]:
    """Yields what cannot be foreseen of a job. `pool` is None for one that needs no slot."""
    if failure := situation.schedd.failure:
        yield _unknown("limits_unread", fits, f"its schedd's limits cannot be read ({failure})")
    if pool is None:
        if (waited := _waited(job, situation.now)) >= ACCESS_POINT_PATIENCE:
            doubt = f"its schedd has not started it in {duration(waited // 60 * 60)} or more"
            yield _unknown("unexplained", fits, doubt)
        return
    if pool.stalled_seconds:
        doubt = f"no negotiation cycle has ended in {duration(pool.stalled_seconds)}"
        yield _unknown("negotiator_stalled", fits, doubt)
    failed = (number(job, "NumShadowStarts") or 0) - (number(job, "NumJobStarts") or 0)
    if failed >= _FAILED_STARTS:
        reason = text(job, "VacateReason") or text(job, "LastVacateReason")
        doubt = f"{plural(failed, 'attempt')} to start it failed" + f" ({reason})" * bool(reason)
        yield _unknown("failed_starts", fits, doubt)
    if text(job, "ConcurrencyLimits") and pool.negotiator is None:
        yield _unknown("limits_unread", fits, "the caps of its concurrency limits cannot be read")
    if "ConcurrencyLimits" in job.classad and job.get("ConcurrencyLimits") is None:
        yield _unknown("limits_unread", fits, "its concurrency limits depend on the machine")
    if is_set(job, "OCUWanted"):
        yield _unknown("owned_capacity", fits, "it runs only on capacity that its owner holds")
