"""Which claimed slots a job can take from their jobs, by a machine's rank or by user priority."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from condorscope.analysis.why.answer import PoolFacts
from condorscope.collect.pool.match_reads import read_slot_ads
from condorscope.collect.pool.shares import SubmitterShare, group_of
from condorscope.model.ads.texts import AdTexts, Attribute, Indices, as_mask, encoded
from condorscope.sources.classad.clauses import references
from condorscope.sources.classad.evaluated_ads import EvaluatedAds
from condorscope.sources.classad.literals import written
from condorscope.sources.classad.matching import SLOT, JobSlotMatcher, MatchableSlots
from condorscope.sources.htcondor.pool_access import PoolAccess

_CLAIMED = 'State == "Claimed" && PartitionableSlot =!= true && PreemptingUser is undefined'
_CLAIM_ATTRIBUTES = ("CurrentRank", "RemoteUser", "AccountingGroup", "RetirementTimeRemaining")
_NONE: Indices = np.zeros(0, np.int32)


@dataclass(frozen=True)
class PreemptibleSlots:
    """The claimed slots that a job can take now, and how many more it can once they retire."""

    by_rank: Indices
    by_priority: Indices
    retiring: int = 0

    @property
    def all(self) -> Indices:
        return np.union1d(self.by_rank, self.by_priority)


NO_PREEMPTION = PreemptibleSlots(_NONE, _NONE)


def priority_policy(pool: PoolFacts) -> str | None:
    """The pool's PREEMPTION_REQUIREMENTS, unless that is unknown or never true."""
    if pool.negotiator is None:
        return None
    policy = pool.negotiator.policy.get("PREEMPTION_REQUIREMENTS", "false")
    return (
        policy if references(policy) or pool.negotiator.value("PREEMPTION_REQUIREMENTS") else None
    )


def may_preempt(pool: PoolFacts, slots: MatchableSlots) -> bool:
    """Whether the negotiator preempts at all, and some policy could have it do so."""
    if pool.negotiator is None or pool.negotiator.value("NEGOTIATOR_CONSIDER_PREEMPTION") is False:
        return False
    return bool(priority_policy(pool) or slots.references("rank"))


def _standing(pool: PoolFacts, user: SubmitterShare | None, prefix: str) -> dict[str, str]:
    """The attributes that the negotiator adds to an ad, for the job's or the slot's user."""
    group = next((s for s in pool.shares if user and s.is_group and s.name == user.group), None)
    values = {
        "UserPrio": user and user.priority,
        "UserResourcesInUse": user and user.use,
        "Group": group and group.name,
        "GroupQuota": group and group.quota,
        "GroupResourcesInUse": group and group.use,
        "NegotiatingGroup": group.name if group else "<none>",
    }
    return {prefix + name: written(value) for name, value in values.items()}


def fair_share_left(user: SubmitterShare, pool: PoolFacts) -> float:
    """The cores by which a user is surely under their share, up to which they preempt others."""
    if not user.priority:
        return 0
    groups = {share.name: share.quota or 0 for share in pool.shares if share.is_group}
    # A group is sure of its quota less those of its subgroups, and so is the pool's root.
    below = (quota for name, quota in groups.items() if group_of(name, list(groups)) == user.group)
    cores = max(0, (groups[user.group] if user.group else pool.cores) - sum(below))
    peers = (s for s in pool.shares if s.group == user.group and s.name != user.name)
    weights = sum(1 / s.priority for s in peers if s.priority and (s.use or s.idle_demand))
    left = cores / (1 + user.priority * weights) - (user.use or 0)
    # A user who has nothing is under any share.
    return left if user.use else max(left, 1)


class ClaimedSlots:
    """A pool's claimed slots, with what the negotiator adds to their ads before it matches."""

    def __init__(self, access: PoolAccess, pool: PoolFacts) -> None:
        self._pool, self._policy = pool, priority_policy(pool)
        named = (reference.name for reference in references(self._policy or ""))
        among = _CLAIMED if self._policy else f'{_CLAIMED} && unparse(Rank) =!= "0.0"'
        if handed_out := pool.negotiator and pool.negotiator.policy.get(
            "NEGOTIATOR_SLOT_CONSTRAINT"
        ):
            among += f" && ({handed_out})"
        wanted = [*pool.slot_ads.asked, *_CLAIM_ATTRIBUTES, *named]
        ads = read_slot_ads(access, pool.collector, wanted, among).ads
        columns = EvaluatedAds(ads)
        users = columns.text("AccountingGroup").otherwise(columns.text("RemoteUser"), "").array
        self._user_of_slot, names = encoded(users)
        self._users: list[str] = names.to_pylist()
        self.slots = MatchableSlots(AdTexts(len(ads), {**ads.attributes, **self._of_users()}))
        self._reporting = ~as_mask(columns.text("Name").among(pool.silent_slots).array)

    def _of_users(self) -> dict[str, Attribute]:
        shares = {share.name: share for share in self._pool.shares}
        each = [_standing(self._pool, shares.get(name), "Remote") for name in self._users]
        by_user, rows = AdTexts.from_dicts(each), np.arange(len(self._user_of_slot), dtype=np.int32)
        return {
            key: Attribute(it.name, rows, by_user.codes(key)[0][self._user_of_slot], it.values)
            for key, it in by_user.attributes.items()
        }

    def open_to(
        self, job: Mapping[str, str], clauses: list[str], user: SubmitterShare
    ) -> PreemptibleSlots:
        """Finds the slots that match a job both ways, and whose own job it may displace."""
        standing = _standing(self._pool, user, "Submitter")
        standing["SubmittorPrio"] = standing["SubmitterUserPrio"]
        pairing = JobSlotMatcher({**job, **standing}, self.slots)
        rows = pairing.matching(clauses, self.slots.all[self._reporting])
        by_rank = rows[pairing.holds("MY.Rank > MY.CurrentRank", SLOT, rows)]
        by_priority = _NONE
        if self._policy and fair_share_left(user, self._pool) > 0:
            is_other = np.array([name != user.name for name in self._users], np.bool_)
            rows = np.setdiff1d(rows[is_other[self._user_of_slot[rows]]], by_rank)
            allowed = f"MY.Rank >= MY.CurrentRank && ({self._policy})"
            by_priority = rows[pairing.holds(allowed, SLOT, rows)]
        retires = self.slots.numbers("retirementtimeremaining") > 0
        return PreemptibleSlots(
            by_rank[~retires[by_rank]],
            by_priority[~retires[by_priority]],
            int(retires[by_rank].sum() + retires[by_priority].sum()),
        )
