"""How a negotiator holds back a job that has a slot to run in."""

from collections.abc import Iterator

from condorscope.analysis.why.allowances import WAIT, Allowance, limit
from condorscope.analysis.why.answer import Diagnosis, PoolFacts
from condorscope.collect.pool.match_reads import NEW_USER_PRIORITY
from condorscope.collect.pool.shares import SubmitterShare, group_of, is_within
from condorscope.model.ads.ad import Ad, text
from condorscope.model.daemons import limit_amounts
from condorscope.model.units.formatting import count, plural
from condorscope.sources.classad.expressions import satisfies

ASK_ADMIN = "Ask the pool's admin whether that is meant."


def submitter_of(job: Ad, pool: PoolFacts) -> SubmitterShare:
    """Finds the submitter that a job's usage is charged to, by accounting group or user."""
    user, _, domain = (text(job, "User") or text(job, "Owner") or "").partition("@")
    name = f"{text(job, 'AccountingGroup') or user}@"
    alike = [share for share in pool.shares if share.name.lower().startswith(name.lower())]
    known = max(alike, key=lambda share: share.name.endswith("@" + domain), default=None)
    if known and known.priority is not None:
        return known
    # No cycle has seen this submitter lately.
    name = known.name if known else name + domain
    accounts = pool.negotiator.accounts if pool.negotiator else ()
    record = next((account for account in accounts if account.name == name), None)
    return SubmitterShare(
        name=name,
        is_group=False,
        group=group_of(name, [share.name for share in pool.shares if share.is_group]),
        priority=record.priority if record else NEW_USER_PRIORITY if pool.negotiator else None,
        quota=None,
        accepts_surplus=None,
        ceiling=record.ceiling if record else None,
        use=0,
        idle_demand=known.idle_demand if known else None,
    )


def priority_evidence(submitter: SubmitterShare, pool: PoolFacts) -> list[str]:
    """Says what a submitter's priority is, and how many waiting users have a better one."""
    if submitter.priority is None:
        return []
    ahead = sum(
        bool(s.idle_demand and s.priority and s.priority < submitter.priority) for s in pool.shares
    )
    who = plural(ahead, "waiting user") if ahead else "no waiting user"
    return [
        f"The priority of {submitter.name} is {count(submitter.priority)} "
        f"(lower goes first), with {who} ahead."
    ]


def negotiator_bars(job: Ad, pool: PoolFacts) -> Iterator[Diagnosis]:
    """Yields why no negotiator will look at a job at all."""
    if pool.no_negotiator:
        yield limit(
            "no_negotiator",
            f"No negotiator is running in {pool.name} ({pool.no_negotiator}), so no job gets "
            "a new match.",
            "Ask the pool's admin to start the negotiator.",
        )
    wanted = pool.negotiator and pool.negotiator.policy.get("NEGOTIATOR_JOB_CONSTRAINT")
    if wanted and not satisfies(job, wanted):
        summary = f"The negotiator takes only jobs with `{wanted}` (NEGOTIATOR_JOB_CONSTRAINT)."
        yield limit("negotiator_constraint", summary, ASK_ADMIN)


def concurrency_limits(job: Ad, pool: PoolFacts) -> Iterator[Allowance]:
    """Yields each of a job's concurrency limits that has a known cap."""
    uses = {each.name: each.used for each in pool.limits}
    for name, amount in limit_amounts(text(job, "ConcurrencyLimits")).items():
        if (cap := pool.negotiator.cap(name) if pool.negotiator else None) is None:
            continue
        used = uses.get(name, 0.0)
        summary, advice = (
            f"The concurrency limit {name} is reached: {count(used)} of {count(cap)} are in use, "
            f"and it needs {count(amount)}.",
            WAIT,
        )
        if amount > cap:
            summary, advice = (
                f"It needs {count(amount)} of the concurrency limit {name}, "
                f"which allows only {count(cap)} in all.",
                f"Ask for less, or ask the admin to raise {name.upper()}_LIMIT.",
            )
        reached = limit("concurrency_limit", summary, advice)
        yield Allowance(pool.name, f"the concurrency limit {name}", cap - used, amount, reached)


def is_negotiated_for(user: SubmitterShare, pool: PoolFacts) -> bool:
    """Whether a user's group has a quota of its own. One that is allotted nothing is skipped."""
    return any(share.is_group and share.name == user.group and share.quota for share in pool.shares)


def share_limits(user: SubmitterShare, cores: float, pool: PoolFacts) -> Iterator[Allowance]:
    """Yields a submitter's ceiling, and the quota of each group above it that takes no surplus.

    The negotiator makes a match of any size while some of either is left.
    """
    if user.ceiling is not None:
        used, least = user.use or 0, max(1, pool.smallest_slot)
        summary = (
            f"{user.name} is at their ceiling: {count(used)} of {count(user.ceiling)} cores are "
            "in use"
        )
        if used < user.ceiling:
            summary += f", and the pool's smallest slot has {count(least)}"
        advice = WAIT if used else "Ask the admin to raise the ceiling."
        reached = limit("ceiling", f"{summary}.", advice)
        name = f"the ceiling of {user.name}"
        yield Allowance(pool.name, name, user.ceiling - used, cores, reached, least)
    above = [g for g in pool.shares if g.is_group and is_within(user.name, g.name)]
    above.sort(key=lambda group: -len(group.name))
    if above and above[0].regroups:
        return
    if pool.negotiator and pool.negotiator.value("NEGOTIATOR_STRICT_ENFORCE_QUOTA") is False:
        above = above[:1]
    for group in above:
        if group.quota is not None and (group.accepts_surplus is False or group.regroups):
            whose = "Its group" if group is above[0] else "Its parent group"
            reached = limit(
                "group_quota",
                f"{whose} {group.name} is at its quota: {count(group.use)} of "
                f"{count(group.quota)} cores are in use.",
                WAIT if group.quota >= 1 else "Ask the admin for a larger quota.",
            )
            room = group.quota - (group.use or 0)
            yield Allowance(pool.name, f"the quota of {group.name}", room, cores, reached, 1)
