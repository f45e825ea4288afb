"""Each user's and group's share of a pool, and the use of each concurrency limit."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass

import pyarrow as pa

from condorscope.collect.pool.match_reads import NegotiatorLimits
from condorscope.collect.pool.reads import PoolReading
from condorscope.collect.snapshot import ScheddState
from condorscope.model.daemons import NO_GROUP, AccountantRecord, is_overdue, limit_amounts

# After each cycle a negotiator sends the records of all who have jobs, within so many seconds.
_ONE_REPORT_SECONDS = 15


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
    # A group's quota, use and demand include those of its subgroups. Null is unknown.
    use: float | None
    # Null while a schedd does not answer. `known_idle_demand` then has that of the others.
    idle_demand: float | None
    known_idle_demand: float = 0
    # A group whose jobs negotiate a second time, as if they were in no group.
    regroups: bool = False


@dataclass(frozen=True)
class LimitUse:
    """How much of one concurrency limit is taken."""

    name: str
    used: float
    # Null where it has none, or the negotiator did not say.
    cap: float | None


def silent_schedds(schedds: Iterable[ScheddState], now: float) -> list[str]:
    """Names those of the schedds whose queues are not known now."""
    return [schedd.name for schedd in schedds if not schedd.counts.fresh(now)]


def shares(pool: PoolReading, down: Collection[str] = ()) -> list[SubmitterShare]:
    """Joins the accountant's records to the submitters' demand. The largest user comes first.

    `down` names the schedds that do not answer, whose submitters' ads are old or gone.
    """
    demand: defaultdict[str, float] = defaultdict(float)
    for submitter in pool.submitters:
        if not is_overdue(submitter.heard_at, pool.as_of):
            demand[submitter.name] += 0 if submitter.schedd in down else submitter.idle_weight
    by_time = sorted(pool.accounts, key=lambda account: account.heard_at or 0)
    accounts = {a.name: a for a in by_time if not is_overdue(a.heard_at, pool.as_of)}
    groups = [name for name, account in accounts.items() if account.is_group and name != NO_GROUP]
    last_report = {account.negotiator: account.heard_at or 0 for account in by_time}

    def own_use(account: AccountantRecord) -> float | None:
        lag = last_report[account.negotiator] - (account.heard_at or 0)
        if account.heard_at and lag > _ONE_REPORT_SECONDS and not account.is_group:
            # The negotiator sees no job of theirs any more, and has left their last record behind.
            return None if down else 0.0
        return account.weighted_use

    found = []
    for name in sorted({*accounts, *demand} - {NO_GROUP}):
        account, is_group = accounts.get(name), name in groups
        use, wanted = own_use(account) if account else None, demand.get(name, 0.0)
        if is_group:
            below = (
                accounts[group].weighted_use or 0 for group in groups if is_within(group, name)
            )
            use = None if use is None else use + sum(below)
            wanted = sum(weight for member, weight in demand.items() if is_within(member, name))
        group = account if is_group else None
        found.append(
            SubmitterShare(
                name=name,
                is_group=is_group,
                group=None if is_group else group_of(name, groups),
                priority=account.priority if account and not is_group else None,
                quota=(group.subtree_quota or group.quota) if group else None,
                accepts_surplus=group.accepts_surplus if group else None,
                ceiling=account.ceiling if account else None,
                use=use,
                idle_demand=None if down else wanted,
                known_idle_demand=wanted,
                regroups=bool(group and group.regroups),
            )
        )
    return sorted(found, key=lambda s: (-(s.use or 0), -s.known_idle_demand, s.name))


def is_within(name: str, group: str) -> bool:
    """Whether a submitter or a subgroup is in a group. Its name is `group.subgroup.user@domain`."""
    return name.lower().startswith(group.lower() + ".")


def group_of(submitter: str, groups: list[str]) -> str | None:
    """The innermost group of a submitter."""
    return max((group for group in groups if is_within(submitter, group)), key=len, default=None)


def limit_use(pool: PoolReading, limits: NegotiatorLimits | None) -> list[LimitUse]:
    """Sums the concurrency limits that the claimed slots say their jobs hold."""
    used = dict.fromkeys(limits.named if limits else (), 0.0)
    if pool.slots is None:
        return []
    # The negotiator counts a silent startd's claims for as long as the collector lists them.
    slots = pa.concat_tables(
        s.select(["concurrency_limits"]) for s in (pool.slots, pool.silent.slots)
    )
    # Not a grouping, whose import would cost a command a tenth of its time.
    for row in slots["concurrency_limits"].value_counts().to_pylist():
        for name, amount in limit_amounts(row["values"]).items():
            used[name] = used.get(name, 0.0) + amount * row["counts"]
    return [
        LimitUse(name, used[name], limits.cap(name) if limits else None) for name in sorted(used)
    ]
