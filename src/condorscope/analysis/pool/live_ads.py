"""The daemons' and users' ads that are not overdue."""

from condorscope.collect.pool.reads import PoolReading
from condorscope.model.daemons import AccountantRecord, Negotiator, Submitter, is_overdue


def live_negotiators(pool: PoolReading) -> list[Negotiator]:
    """The negotiators whose ads are not overdue."""
    return [n for n in pool.negotiators if not is_overdue(n.daemon.heard_at, pool.as_of)]


def live_submitters(pool: PoolReading) -> list[Submitter]:
    """The submitters whose ads are not overdue."""
    return [s for s in pool.submitters if not is_overdue(s.heard_at, pool.as_of)]


def live_users(pool: PoolReading) -> list[AccountantRecord]:
    """The users whose accounting ads are not overdue, with those who use the most first."""
    users = [a for a in pool.accounts if not a.is_group and not is_overdue(a.heard_at, pool.as_of)]
    return sorted(users, key=lambda user: (-(user.weighted_use or 0), user.name))
