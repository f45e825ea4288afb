"""Answers `why` for a whole cluster, from one job of each kind that is not doing well."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from condorscope.analysis.why.answer import Verdict, WhyAnswer
from condorscope.model.tables import Row
from condorscope.model.units.formatting import plural, short_list

# The kinds that need attention come first.
_ORDER = ("held", "idle", "failed", "killed", "removed", "running")
_KINDS_OF_HOLD, _MOST_NAMED = 3, 20


def _kind(job: Row) -> str:
    return str(job["outcome"] or job["status"])


def _place(kind: str) -> int:
    return _ORDER.index(kind) if kind in _ORDER else len(_ORDER)


def _examples(jobs: Sequence[Row]) -> list[Row]:
    """Picks the jobs to ask about, in the order of `_ORDER`.

    The last idle job is among them, since there may be room for the first and not for all.
    """
    firsts: dict[tuple[str, object], Row] = {}
    for job in jobs:
        firsts.setdefault((_kind(job), _kind(job) == "held" and job["hold_reason"]), job)
    held = [job for job in firsts.values() if _kind(job) == "held"][:_KINDS_OF_HOLD]
    idle = [job for job in jobs if _kind(job) == "idle"]
    ended = [job for job in firsts.values() if _kind(job) in ("failed", "killed", "removed")]
    ended.sort(key=lambda job: _place(_kind(job)))
    chosen = [*held, *idle[:1], *idle[1:][-1:], *ended]
    return chosen or [min(jobs, key=lambda job: _place(_kind(job)))]


def _held_alike(jobs: Sequence[Row], answer: WhyAnswer) -> Iterator[str]:
    """Names the other jobs that an answer's commands, which are for one job, would leave held."""
    reasons = {job["job_id"]: job["hold_reason"] for job in jobs if _kind(job) == "held"}
    if answer.job_id in reasons:
        own = reasons.pop(answer.job_id)
        if others := [job_id for job_id, reason in reasons.items() if reason == own]:
            yield f"Also held for this cause: {short_list(others, _MOST_NAMED)}."


def why_of_cluster(jobs: Sequence[Row], ask: Callable[[Row], WhyAnswer]) -> WhyAnswer:
    """Answers for the job that most needs attention, and says how all the others stand."""
    jobs = sorted(jobs, key=lambda job: job["proc_id"])
    answers = list(map(ask, _examples(jobs)))
    size = max(len(jobs), *(job["cluster_size"] or 0 for job in jobs))
    if size == 1:
        return answers[0]
    lead = next((a for a in answers if a.verdict is not Verdict.WILL_START), answers[0])
    counts = dict(sorted(Counter(map(_kind, jobs)).items(), key=lambda pair: _place(pair[0])))
    parts = [f"{count:,} {kind.replace('_', ' ')}" for kind, count in counts.items()]
    if size > len(jobs):
        parts.append(f"{size - len(jobs):,} in neither the queue nor the known history")
    others = [answer for answer in answers if answer.summary != lead.summary]
    return replace(
        lead,
        summary=f"{lead.summary} Its cluster has {plural(size, 'job')}: {', '.join(parts)}.",
        suggestions=[
            *lead.suggestions,
            *_held_alike(jobs, lead),
            *(f"Job {a.job_id}: {line}" for a in others for line in a.suggestions),
        ],
        evidence=[*lead.evidence, *(f"Job {a.job_id}: {a.summary}" for a in others)],
        cluster_jobs=counts,
    )
