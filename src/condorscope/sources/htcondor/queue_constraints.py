"""The constraints by which a schedd picks out what has changed in its queue."""

import math
from collections.abc import Collection, Mapping

from condorscope.model.vocabulary import JOB_STATUSES, UNKNOWN_NAME
from condorscope.sources.classad.expressions import equals
from condorscope.sources.htcondor.pool_access import QueuePosition

# A status is dated a moment before the schedd commits it, and only to the second.
_COMMIT_SECONDS = 3
# The schedd tests each job against each term, so longer lists cost more than they save.
_MOST_OWNERS, _MOST_IDS = 8, 50
_STATUS_CODES = {name: code for code, name in JOB_STATUSES.items()}


def changed_since(position: QueuePosition, now: float) -> str:
    """Matches the jobs that are new or have another status, by the schedd's own clock.

    A new job's dates are those of its submission, which can be long before it is in the queue. So
    a new cluster is known by its id, and a late job of a factory by `JobMaterializeDate`, which
    HTCondor 23.9 lacks.
    """
    then = f"time() - {math.ceil(now - position.read_at) + _COMMIT_SECONDS}"
    return (
        f"ClusterId > {position.highest_cluster} || EnteredCurrentStatus >= {then} "
        f"|| (JobMaterializeDate isnt undefined && JobMaterializeDate >= {then})"
    )


def with_status_and_owner(owners: Mapping[str, Collection[str]]) -> str:
    """Matches at least the jobs that have one of these statuses, and one of its owners."""

    def term(status: str, names: Collection[str]) -> str:
        has_status = f"JobStatus == {_STATUS_CODES[status]}" if status in _STATUS_CODES else "true"
        if len(names) > _MOST_OWNERS or UNKNOWN_NAME in names:
            return has_status
        return f"({has_status} && ({' || '.join(equals('Owner', name) for name in names)}))"

    return " || ".join(term(status, names) for status, names in owners.items())


def with_ids(ids: Collection[tuple[int, int]]) -> str:
    """Matches at least the jobs with these cluster and proc ids."""

    def among(attribute: str, values: set[int]) -> str:
        if len(values) > _MOST_IDS:
            return f"{attribute} >= {min(values)} && {attribute} <= {max(values)}"
        return f"member({attribute}, {{{', '.join(map(str, sorted(values)))}}})"

    clusters, procs = map(set, zip(*ids, strict=True))
    return f"{among('ClusterId', clusters)} && {among('ProcId', procs)}"


def left_before(moment: float) -> str:
    """Matches the history records of jobs that surely left the queue before that time.

    A job that was kept in the queue after it ended is written later than its dates say.
    """
    return f'(EnteredCurrentStatus < {int(moment)} && unparse(LeaveJobInQueue) == "false")'
