"""What is wrong with a batch, in a few words."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from condorscope.analysis.failures.hold_causes import hold_cause
from condorscope.analysis.status.answer import Trouble
from condorscope.analysis.status.idle_causes import IdleCause
from condorscope.analysis.why.answer import Verdict
from condorscope.model.jobs.groups import JobGroup
from condorscope.model.vocabulary import UNKNOWN

_MOST_OF_A_KIND = 3
# These codes say only that a policy or a person did it, so HTCondor's own text says more.
_SAID_BY_TEXT = ("job_policy", "system_policy", "startd_held_job", "unspecified", UNKNOWN)


def hold_in_brief(reason: str | None, message: str | None) -> str:
    cause = hold_cause(reason, message)
    if cause.exceeded:
        return f"over {cause.exceeded}"
    if reason in _SAID_BY_TEXT and message:
        return re.sub(r"^Error from \S+: ", "", message).rstrip(". ")
    return cause.sentence.removeprefix("Each was held because ").rstrip(".")


def _gathered(troubles: Iterable[Trouble]) -> list[Trouble]:
    """Joins those with the same words, and sums up all but the most common."""
    joined: dict[str, Trouble] = {}
    for each in troubles:
        first = joined.get(each.text)
        joined[each.text] = replace(first, jobs=first.jobs + each.jobs) if first else each
    ranked = sorted(joined.values(), key=lambda each: (not each.is_wrong, -each.jobs))
    if len(ranked) <= _MOST_OF_A_KIND:
        return ranked
    rest = ranked[_MOST_OF_A_KIND - 1 :]
    jobs, text = sum(each.jobs for each in rest), f"for {len(rest):,} other reasons"
    return [*ranked[: _MOST_OF_A_KIND - 1], replace(rest[0], jobs=jobs, text=text)]


def _trouble(group: JobGroup) -> Trouble | None:
    job_id = f"{group.cluster_id}.{group.first_proc}"
    if group.progress == "held":
        text = hold_in_brief(group.hold_reason, group.detail)
        return Trouble("held", group.jobs, text, job_id, group.hold_reason != "spooling_input")
    if group.progress == "failed":
        return Trouble("failed", group.jobs, group.detail or "no exit code is known", job_id)
    if group.progress == "pending" and group.detail:
        return Trouble("paused", group.jobs, group.detail)
    return None


def after_reruns(troubles: Iterable[Trouble], groups: Sequence[JobGroup]) -> Iterator[Trouble]:
    """Marks a batch's failures as dealt with if a cluster of it was submitted after the last."""
    failed = [group for group in groups if group.progress == "failed" and group.jobs]
    last_end = max((group.finished_at or math.inf for group in failed), default=math.inf)
    last_cluster = max((group.cluster_id or 0 for group in failed), default=0)
    later = (g.cluster_id or 0 for g in groups if (g.submitted_at or 0) >= last_end)
    rerun = min((cluster for cluster in later if cluster > last_cluster), default=None)
    for trouble in troubles:
        if rerun and trouble.kind == "failed":
            text = f"{trouble.text}, before cluster {rerun} was submitted"
            trouble = replace(trouble, text=text, is_wrong=False)
        yield trouble


def troubles_of(groups: Iterable[JobGroup], idle: Iterable[IdleCause]) -> list[Trouble]:
    """The holds, failures and waits of a batch, in that order."""
    by_kind: dict[str, list[Trouble]] = {"held": [], "failed": [], "paused": [], "idle": []}
    for trouble in filter(None, (_trouble(group) for group in groups if group.jobs)):
        by_kind[trouble.kind].append(trouble)
    by_kind["idle"] = [
        Trouble("idle", cause.jobs, cause.text, cause.job_id, cause.verdict is not Verdict.BUSY)
        for cause in idle
    ]
    return [trouble for troubles in by_kind.values() for trouble in _gathered(troubles)]
