"""Each user's and group's share of a pool, and the use of each concurrency limit."""

from collections import defaultdict
from dataclasses import dataclass

from condorscope.collect.pool.match_reads import NegotiatorLimits
from condorscope.collect.pool.reads import PoolReading
from condorscope.model.daemons import NO_GROUP, is_overdue, limit_amounts
from condorscope.model.tables import group_sums, rows_of


@dataclass(frozen=True)
class SubmitterShare:
    """A user's or group's quota, use and demand, in slot weights, which are mostly cores."""

    name: str
    is_group: bool
    group: str | None
    priority: float | None
    quota: float | None
    accepts_surplus: bool | None
    ceiling: float | None
    use: float | None
    idle_demand: float


@dataclass(frozen=True)
class LimitUse:
    """How much of one concurrency limit is taken."""

    name: str
    used: float
    # Null where it has none, or the negotiator did not say.
    cap: float | None


def shares(pool: PoolReading) -> list[SubmitterShare]:
    """Joins the accountant's records to the submitters' demand. The largest user comes first."""
    demand: defaultdict[str, float] = defaultdict(float)
    for submitter in pool.submitters:
        if not is_overdue(submitter.heard_at, pool.as_of):
            demand[submitter.name] += submitter.idle_weight
    live = (a for a in pool.accounts if not is_overdue(a.heard_at, pool.as_of))
    accounts = {a.name: a for a in sorted(live, key=lambda account: account.heard_at or 0)}
    groups = [name for name, account in accounts.items() if account.is_group and name != NO_GROUP]
    found = []
    for name in sorted({*accounts, *demand} - {NO_GROUP}):
        account, is_group = accounts.get(name), name in groups
        own = group_of(name, groups)
        members = (n for n in demand if group_of(n, groups) == name)
        found.append(
            SubmitterShare(
                name=name,
                is_group=is_group,
                group=None if is_group else own,
                priority=account.priority if account and not is_group else None,
                quota=account.quota if account and is_group else None,
                accepts_surplus=account.accepts_surplus if account and is_group else None,
                ceiling=account.ceiling if account else None,
                use=account.weighted_use if account else None,
                idle_demand=sum(demand[n] for n in members) if is_group else demand.get(name, 0.0),
            )
        )
    return sorted(found, key=lambda share: (-(share.use or 0), -share.idle_demand, share.name))


def group_of(submitter: str, groups: list[str]) -> str | None:
    """The innermost group of a submitter, whose name is `group.subgroup.user@domain`."""
    within = (group for group in groups if submitter.lower().startswith(group.lower() + "."))
    return max(within, key=len, default=None)


def limit_use(pool: PoolReading, limits: NegotiatorLimits | None) -> list[LimitUse]:
    """Sums the concurrency limits that the claimed slots say their jobs hold."""
    used = dict.fromkeys(limits.named if limits else (), 0.0)
    if pool.slots is None:
        return []
    for row in rows_of(group_sums(pool.slots, ["concurrency_limits"])):
        for name, amount in limit_amounts(row["concurrency_limits"]).items():
            used[name] = used.get(name, 0.0) + amount * row["count"]
    return [
        LimitUse(name, used[name], limits.cap(name) if limits else None) for name in sorted(used)
    ]
