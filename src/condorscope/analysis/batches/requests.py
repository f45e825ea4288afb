"""What the jobs of a batch or a DAG's stage used, and the submit lines that would fit them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from condorscope.analysis.batches.distribution import Distribution, distribution_of
from condorscope.analysis.batches.limits import MemoryStop, ended_at_limit, limit_of
from condorscope.analysis.batches.memory_retry import (
    MemoryNeed,
    has_retry_command,
    memory_lines,
    memory_sizes,
    reserved,
)
from condorscope.analysis.jobs.sizing import (
    HEADROOM,
    busy_cores,
    fit_request,
    fitting_size,
    is_too_little,
    is_worth_lowering,
    request_line,
    size_after_limit,
)
from condorscope.model.tables import Row
from condorscope.model.units.formatting import count, duration, plural, size

_FEWEST_SUCCESSES, _ALWAYS_ENOUGH = 10, 100
# A starter first samples a job's memory and disk after 8 s. Before that it sees a part at best.
_SAMPLED_SECONDS = 10
# In a shorter job, starting up hides how many cores the work keeps busy.
_BUSY_SECONDS = 60
_MOST_UNSAMPLED = 0.1


@dataclass(frozen=True)
class UseDistribution:
    """What the successful jobs used of memory_bytes, disk_bytes, cores or run_seconds."""

    resource: str
    # The median request. Run time has none.
    requested: float | None
    used: Distribution | None


@dataclass(frozen=True)
class RequestChange:
    """A better request for one resource, as lines for the submit file."""

    resource: str
    # The first request, and then that of each retry.
    amounts: list[float]
    lines: list[str]
    # Over the successful jobs, in byte-hours or core-hours. Null where more is needed.
    saved_hours: float | None
    saved_share: float | None
    reason: str


@dataclass(frozen=True)
class StageRequests:
    """The use of one stage's jobs, and what to request for them."""

    # A DAG's stage, or else the executable.
    stage: str
    jobs: int
    succeeded: int
    resources: list[UseDistribution]
    # Why there is no advice. Null if there is, even if that is to change nothing.
    withheld: str | None
    changes: list[RequestChange]
    notes: list[str]

    @property
    def lines(self) -> list[str]:
        return [line for change in self.changes for line in change.lines]


def _seconds(job: Row) -> float:
    return float(job["last_wall_seconds"] or 0)


def _sampled(job: Row, resource: str) -> float | None:
    """A job's peak of memory or disk. That of a very short job is unknown, and not small."""
    return job[f"{resource}_used_bytes"] if _seconds(job) >= _SAMPLED_SECONDS else None


def _busy(job: Row) -> float | None:
    return busy_cores(job["cpu_efficiency"], job["cores"])


@dataclass
class _StageJobs:
    """A stage's jobs, sorted by what they can tell."""

    succeeded: list[Row] = field(default_factory=list)
    running: list[Row] = field(default_factory=list)
    at_limit: dict[str, list[Row]] = field(default_factory=lambda: {"memory": [], "disk": []})
    # Those that ran and did not succeed, for any other reason.
    others: list[Row] = field(default_factory=list)

    def add(self, job: Row) -> None:
        if job["outcome"] == "succeeded":
            self.succeeded.append(job)
        elif resource := ended_at_limit(job):
            self.at_limit[resource].append(job)
        elif job["outcome"] is None and job["status"] not in ("idle", "held"):
            self.running.append(job)
        elif job["starts"]:
            self.others.append(job)


def _resources(jobs: Sequence[Row]) -> list[UseDistribution]:
    def use(name: str, asked: list[float | None], used: list[float | None]) -> UseDistribution:
        requests = distribution_of(asked)
        return UseDistribution(name, requests.median if requests else None, distribution_of(used))

    sizes = (
        use(f"{r}_bytes", [limit_of(j, r) or None for j in jobs], [_sampled(j, r) for j in jobs])
        for r in ("memory", "disk")
    )
    return [
        *sizes,
        use("cores", [job["requested_cores"] for job in jobs], list(map(_busy, jobs))),
        use("run_seconds", [], [job["last_wall_seconds"] for job in jobs]),
    ]


def _why_withheld(jobs: _StageJobs, total: int) -> str | None:
    """Says why the successes so far cannot speak for the stage, if they cannot."""
    done, needed = jobs.succeeded, max(_FEWEST_SUCCESSES, min(_ALWAYS_ENOUGH, total // 10))
    if len(done) < needed:
        return f"Advice needs {needed} successful jobs, and this has {len(done)}."
    early = "The jobs that have finished are not typical"
    for resource in ("memory", "disk"):
        name = f"{resource}_used_bytes"
        most = max(_sampled(job, resource) or 0 for job in done)
        largest = max((job[name] or 0 for job in jobs.running), default=0)
        if most and largest > most * HEADROOM and fitting_size(largest) > fitting_size(most):
            return (
                f"{early}: they used at most {size(most)} of {resource}, and a running job uses "
                f"{size(largest)}."
            )
    longest = max(map(_seconds, done))
    longer = sum(_seconds(job) > longest * HEADROOM + 60 for job in jobs.running)
    # A few stragglers among many successes are no reason to wait.
    if longer > len(done) / 20:
        return (
            f"{early}: they took at most {duration(longest)}, which "
            f"{plural(longer, 'running job')} passed long ago."
        )
    return None


def _needs(jobs: _StageJobs, resource: str, stops: Mapping[str, MemoryStop]) -> list[MemoryNeed]:
    """The request that would fit each success, and each other job that is known to need more."""
    name, needs = f"{resource}_used_bytes", []
    for job in jobs.succeeded:
        need = fitting_size(job[name] or 0)
        if resource == "memory" and job["global_job_id"] in stops:
            # No sample need have seen the peak that stopped it. Its last request is proven.
            need = max(need, limit_of(job, resource))
        needs.append(MemoryNeed(need, _seconds(job)))
    most, usual = max(needs).size, sum(need.seconds for need in needs) / len(needs)
    for job in jobs.at_limit[resource]:
        known = max(limit_of(job, resource), job[name] or 0)
        needs.append(MemoryNeed(size_after_limit(known), max(usual, _seconds(job))))
    for job in (*jobs.running, *jobs.others):
        need = fitting_size(job[name] or 0)
        if resource == "memory" and job["global_job_id"] in stops:
            need = max(need, limit_of(job, resource))
        if need > most:
            needs.append(MemoryNeed(need, max(usual, _seconds(job))))
    return needs


def _reason(resource: str, sizes: Sequence[float], needs: Sequence[MemoryNeed]) -> str:
    above = sum(need.size > sizes[0] for need in needs)
    if above:
        return (
            f"{size(sizes[0])} of {resource} fits all but {count(above)} of {count(len(needs))} "
            "jobs. One that is stopped there starts again with more."
        )
    if len(sizes) > 1:
        return (
            f"{size(sizes[0])} of {resource} fits all that is known. A job that is stopped there "
            "starts again with more."
        )
    return f"{size(sizes[0])} of {resource} fits the largest known use, with room to spare."


def _would_retry(jobs: _StageJobs, stops: Mapping[str, MemoryStop]) -> bool:
    """Whether a retry can work, which takes a pool that holds a job at its memory limit."""
    if stopped := jobs.at_limit["memory"]:
        return all(job["hold_reason"] for job in stopped)
    let_through = (
        (job["memory_used_bytes"] or 0) > HEADROOM * (job["memory_bytes"] or math.inf)
        for job in jobs.succeeded
    )
    return bool(stops) or not any(let_through)


def _size_change(
    jobs: _StageJobs, resource: str, stops: Mapping[str, MemoryStop], version: str | None
) -> RequestChange | None:
    """The better request for memory or disk, if the present one is too low or far too high."""
    name, needs = f"{resource}_used_bytes", _needs(jobs, resource, stops)
    is_memory, stopped = resource == "memory", jobs.at_limit[resource]
    may_retry = is_memory and _would_retry(jobs, stops)
    sizes = memory_sizes(needs) if may_retry else [max(needs).size]
    if stopped and may_retry:
        # Nobody knows how much those need, so there is one more step.
        sizes.append(2 * sizes[-1])
    asked = [
        (limit, job[name] or 0, need)
        for job, need in zip(jobs.succeeded, needs, strict=False)
        if (limit := limit_of(job, resource))
    ]
    seconds = sum(need.seconds for _, _, need in asked)
    before = sum(limit * need.seconds for limit, _, need in asked)
    after = reserved(sizes, [need for _, _, need in asked])
    is_short = stopped or (is_memory and stops)
    is_over = any(is_too_little(limit, used) for limit, used, _ in asked)
    is_lower = seconds and is_worth_lowering(before / seconds, after / seconds)
    if not (is_short or is_over or is_lower):
        return None
    by_command = has_retry_command(version) and all(s.by_the_machine for s in stops.values())
    reason = _reason(resource, sizes, needs)
    if is_over and not is_short:
        reason = f"Some jobs used more {resource} than they asked for. {reason}"
    column, saves = f"{resource}_bytes", after < before
    return RequestChange(
        resource=column,
        amounts=sizes,
        lines=memory_lines(sizes, by_command) if is_memory else [request_line(column, sizes[0])],
        saved_hours=(before - after) / 3600 if saves else None,
        saved_share=1 - after / before if saves else None,
        reason=reason,
    )


def _cores_change(succeeded: Sequence[Row]) -> RequestChange | None:
    jobs = [job for job in succeeded if job["requested_cores"] and _busy(job) is not None]
    requests = {job["requested_cores"] for job in jobs}
    long = [job for job in jobs if _seconds(job) >= _BUSY_SECONDS]
    busy = distribution_of(map(_busy, long))
    # Jobs that ask for different numbers of cores do so on purpose.
    if busy is None or len(requests) > 1 or len(long) < len(succeeded) / 2:
        return None
    asked = requests.pop()
    fit = fit_request("cores", asked, busy.p90, is_final=True)
    if fit.better is None or fit.line is None:
        return None
    spared = asked - fit.better
    return RequestChange(
        resource="cores",
        amounts=[fit.better],
        lines=[fit.line],
        saved_hours=spared * sum(map(_seconds, jobs)) / 3600 if spared > 0 else None,
        saved_share=spared / asked if spared > 0 else None,
        reason=f"Nine in ten jobs kept at most {busy.p90:.2f} cores busy, on average over a run.",
    )


def _limit_notes(jobs: _StageJobs, stops: Mapping[str, MemoryStop]) -> list[str]:
    notes = [
        f"{plural(len(stopped), 'job')} ended at a {resource} limit of up to "
        f"{size(max(limit_of(job, resource) for job in stopped) or None)}, and needed more than "
        "any figure here shows."
        for resource, stopped in jobs.at_limit.items()
        if stopped
    ]
    if later := sum(job["global_job_id"] in stops for job in jobs.succeeded):
        notes.append(f"{plural(later, 'job')} succeeded only after a stop at the memory limit.")
    return notes


def _unsampled_note(resources: Sequence[str], unknown: int, succeeded: int) -> str:
    note = (
        f"The {' and '.join(resources)} use of {plural(unknown, 'successful job')} is unknown, "
        f"since that takes a sample and a run of at least {_SAMPLED_SECONDS} s."
    )
    is_too_many = unknown > _MOST_UNSAMPLED * succeeded
    return f"{note} So there is no advice on {' or '.join(resources)}." if is_too_many else note


def stage_requests(
    stage: str,
    rows: Sequence[Row],
    unseen: int,
    stops: Mapping[str, MemoryStop],
    schedd_version: str | None,
) -> StageRequests:
    """Works out what to request for one stage.

    `unseen` counts its jobs that have no row, and `stops` has by GlobalJobId the jobs that were
    stopped for their memory in any attempt.
    """
    jobs, total = _StageJobs(), len(rows) + unseen
    for row in rows:
        jobs.add(row)
    own_stops = {key: stops[key] for row in rows if (key := row["global_job_id"]) in stops}
    withheld, notes = _why_withheld(jobs, total), _limit_notes(jobs, own_stops)
    done, changes = jobs.succeeded, list[RequestChange | None]()
    unsampled: dict[int, list[str]] = {}
    for resource in ("memory", "disk"):
        unknown = sum(_sampled(job, resource) is None for job in done)
        unsampled.setdefault(unknown, []).append(resource)
        if unknown <= _MOST_UNSAMPLED * len(done) and not withheld:
            changes.append(_size_change(jobs, resource, own_stops, schedd_version))
    notes += (_unsampled_note(names, n, len(done)) for n, names in unsampled.items() if n)
    if not withheld:
        changes.append(_cores_change(done))
    return StageRequests(
        stage, total, len(done), _resources(done), withheld, list(filter(None, changes)), notes
    )
