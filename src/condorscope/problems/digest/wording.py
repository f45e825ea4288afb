"""Words a digest, and the message that the accounting report is attached to."""

from collections.abc import Callable, Iterator
from datetime import datetime
from zoneinfo import ZoneInfo

from condorscope.analysis.accounting.gaps import gaps_in_words
from condorscope.analysis.accounting.report import UsageReport
from condorscope.analysis.jobs.waste_units import UNITS
from condorscope.model import pages
from condorscope.model.units.formatting import (
    DASH,
    count,
    dates_in,
    hours,
    label,
    lower_bound,
    percent,
    plural,
    resource,
    short_list,
    span,
)
from condorscope.problems.digest.figures import Digest, ProblemsOfRule
from condorscope.problems.notices.letter import (
    Figures,
    Heading,
    Letter,
    LetterBlock,
    PageLink,
    Paragraph,
)

_MOST_GAPS, _MOST_RULES, _TOP_ROWS = 6, 12, 10
_BLAME = {"user": "on the user's side", "infrastructure": "on the pool's side"}


def _local(when: datetime | None, zone: str) -> str:
    return f"{when.astimezone(ZoneInfo(zone)):%a %b %-d %H:%M}" if when else DASH


def _period(since: datetime | None, until: datetime | None, zone: str) -> Paragraph:
    return Paragraph(f"From {_local(since, zone)} until {_local(until, zone)}, time zone {zone}.")


def _link(digest: Digest, words: str, path: str, **more: str) -> PageLink:
    since, until = (f"{time:%FT%TZ}" for time in (digest.since, digest.until))
    return PageLink(words, pages.with_query(path, since=since, until=until, **more))


def _bound(value: float, is_partial: bool, write: Callable[[float], str] = hours) -> str:
    """Writes a sum. One that is only a part is a lower bound, and unknown if it is zero."""
    return write(value) if not is_partial else lower_bound(write(value)) if value else DASH


def _gaps(gaps: list[str]) -> Iterator[LetterBlock]:
    yield from (Paragraph(gap, is_warning=True) for gap in gaps[:_MOST_GAPS])
    if more := len(gaps[_MOST_GAPS:]):
        yield Paragraph(f"There are {more:,} more such faults in the data.", is_warning=True)


def _change(now: float, before: float) -> str:
    if not before:
        return DASH
    return f"{now / before - 1:+.0%}" if round(100 * (now / before - 1)) else "0%"


def _use(digest: Digest) -> Iterator[LetterBlock]:
    yield Heading("Use")
    when = "" if digest.was_watched_throughout else " while they were watched"
    for use in digest.capacity:
        unit = UNITS[use.resource]
        before = use.earlier_share is not None and f", against {percent(use.earlier_share)} before"
        yield Paragraph(
            f"{percent(use.share)} of the {unit.noun} were allocated{when}{before or ''}: "
            f"{hours(use.allocated_hours)} of {hours(use.capacity_hours)} {unit.name}."
        )
    if not digest.capacity:
        yield Paragraph("No slot was seen in this period, so the capacity is unknown.")
    usage, earlier, rows = digest.usage, digest.earlier_usage, []
    for name, title, write in (
        ("jobs", "Jobs ended", count),
        ("core_hours", "Core hours", hours),
        ("gpu_hours", "GPU hours", hours),
        ("wasted_core_hours", "Core hours of evicted and removed attempts", hours),
    ):
        value, then = getattr(usage, name), getattr(earlier, name, None)
        is_partial = digest.is_partial or (name != "jobs" and usage.untimed_jobs > 0)
        compared = [] if then is None else [write(then), _change(value, then)]
        if name == "jobs" and digest.counts_running_jobs:
            # The period before has only those that ended in it.
            title, compared = "Jobs ended or running", [DASH] * len(compared)
        if value or then or name in ("jobs", "core_hours"):
            rows.append([title, _bound(value, is_partial, write), *compared])
    yield Figures(["By the jobs' ads", "This period", *["Before", "Change"] * bool(earlier)], rows)
    if not earlier:
        yield Paragraph("It is not compared with the period before, as jobs may be missing in one.")


def _problem(row: ProblemsOfRule, zone: str) -> Paragraph:
    start = _local(row.since, zone)
    if row.until is None:
        state = "not known to have ended" if row.is_end_unknown else "still open"
        when = f"Since {start}, and {state}"
    else:
        lasted = span((row.until - row.since).total_seconds())
        when = f"From {start}, for {'at most ' * row.is_end_unknown}{lasted}"
    others, others_open = row.problems - 1, row.open - (row.until is None)
    more = f" {others:,} more of this kind, {others_open:,} of them still open." if others else ""
    return Paragraph(f"{label(row.severity)}: {row.summary.rstrip('.')}. {when}.{more}")


def _problems(digest: Digest) -> Iterator[LetterBlock]:
    yield Heading("Problems")
    yield from (_problem(row, digest.time_zone) for row in digest.problems[:_MOST_RULES])
    if more := sum(row.problems for row in digest.problems[_MOST_RULES:]):
        yield Paragraph(f"There were {more:,} more of other kinds.")
    if digest.problems:
        yield _link(digest, "All problems", "/problems")
    else:
        whole = digest.was_watched_throughout
        yield Paragraph("There was none." if whole else "None was seen while the pool was watched.")


def _users(digest: Digest) -> Iterator[LetterBlock]:
    if not digest.top_users:
        return
    has_gpus, rows = bool(digest.usage.gpu_hours), []
    for user in digest.top_users:
        lacks_hours = digest.is_partial or user.untimed_jobs > 0
        row = [user.name, _bound(user.core_hours, lacks_hours)]
        row += [_bound(user.gpu_hours, lacks_hours)] * has_gpus
        rows.append(
            [*row, _bound(user.jobs, digest.is_partial, count), percent(user.cpu_efficiency)]
        )
    yield Heading("Top users")
    yield Figures(["User", "Core hours", *["GPU hours"] * has_gpus, "Jobs", "CPU use"], rows)
    if digest.more_users:
        yield Paragraph(f"{plural(digest.more_users, 'other user')} ran jobs too.")
    yield _link(digest, "The report", "/report", by="owner")


def _waits(digest: Digest) -> Iterator[LetterBlock]:
    if not (waits := digest.waits) or not (waits.jobs or waits.idle_now):
        return
    yield Heading("Waits")
    if waits.jobs:
        typical = f"the mean wait for a start was {span(waits.mean_seconds or 0)}"
        if waits.median_seconds is not None:
            typical = (
                f"half started within {span(waits.median_seconds)} and nine in ten within "
                f"{span(waits.ninetieth_percentile_seconds or 0)}"
            )
        yield Paragraph(
            f"Of {plural(waits.jobs, 'job')} that ran and ended, {typical}. The longest wait was "
            f"{span(waits.longest_seconds or 0)}."
        )
    if waits.idle_now:
        longest = waits.longest_idle_seconds
        oldest = "" if longest is None else f", the oldest for {span(longest)}"
        yield Paragraph(f"Idle as this was written: {plural(waits.idle_now, 'job')}{oldest}.")
        yield PageLink("Why they wait", "/waiting")


def _failures(digest: Digest) -> Iterator[LetterBlock]:
    if not (found := digest.failures) or not (found.jobs or found.groups):
        return
    yield Heading("Failures")
    jobs = plural(found.jobs, "known job" if digest.is_partial else "job")
    share = f" ({percent(found.failed / found.jobs)})" if found.failed else ""
    yield Paragraph(f"{found.failed:,} of {jobs} failed or went on hold{share}.")
    if found.black_holes:
        yield Paragraph(f"Machines that ate jobs: {short_list(found.black_holes, 5)}.")
    if found.only_own:
        yield Paragraph("The groups have only your own jobs.")
    for group in found.groups:
        what = f"{group.signature.rstrip('.')}" + (f", in {group.command}" if group.command else "")
        blame = f" It is {_BLAME[group.blame]}." if group.blame in _BLAME else ""
        owners = short_list(list(group.owners), 3)
        yield Paragraph(f"{plural(group.jobs, 'job')} of {owners}: {what}.{blame}")
    if found.groups:
        more = f", with {plural(found.more_groups, 'more group')}" if found.more_groups else ""
        yield _link(digest, f"All failures{more}", "/failures")


def _waste(digest: Digest) -> Iterator[LetterBlock]:
    parts = [part for part in digest.waste or () if part.users or part.unmeasured_jobs]
    if parts:
        yield Heading("Waste, in the jobs that ended")
    for part in parts:
        unit = UNITS[part.resource]
        rows = [
            [u.owner, _bound(u.wasted, digest.is_partial, unit.write), percent(u.wasted_share)]
            for u in part.users
        ]
        if rows:
            yield Figures([resource(part.resource), f"Idle {unit.name}", "Of given"], rows)
        if part.unmeasured_jobs:
            jobs = plural(part.unmeasured_jobs, "job")
            yield Paragraph(f"The use of {unit.noun} was not measured in {jobs}.")
    if parts:
        yield _link(digest, "What they should request", "/waste")


def _title(digest: Digest) -> str:
    problems, is_whole = sum(row.problems for row in digest.problems), digest.was_watched_throughout
    facts = [
        f"{percent(use.share)} of cores allocated"
        for use in digest.capacity
        if use.resource == "cores" and is_whole
    ]
    facts += [plural(problems, "problem")] if problems else ["no problem"] * is_whole
    facts += ["gaps in the data"] * bool(digest.gaps)
    day = digest.until.astimezone(ZoneInfo(digest.time_zone))
    return f"Pool digest{' (simulated)' * digest.is_simulated} of {day:%b %-d}: {', '.join(facts)}"


def digest_letter(digest: Digest) -> Letter:
    blocks: list[LetterBlock] = [_period(digest.since, digest.until, digest.time_zone)]
    blocks += [Heading("Gaps in the data"), *_gaps(digest.gaps)] if digest.gaps else []
    for section in (_use, _problems, _users, _waits, _failures, _waste):
        blocks += section(digest)
    return Letter(_title(digest), blocks)


def report_letter(report: UsageReport) -> Letter:
    """The report's largest rows, for a message that has all of it attached."""
    basis, kind = report.basis, label(report.by)
    with dates_in(zone := ZoneInfo(basis.time_zone)):
        gaps = list(gaps_in_words(basis))
    rows = [
        [
            name,
            _bound(figures.jobs, basis.is_partial, count),
            _bound(figures.core_hours, basis.is_partial or figures.untimed_jobs > 0),
            _bound(figures.gpu_hours, basis.is_partial or figures.untimed_jobs > 0),
        ]
        for name, figures in (
            *((r.name, r) for r in report.rows[:_TOP_ROWS]),
            ("Total", report.total),
        )
    ]
    more = len(report.rows[_TOP_ROWS:])
    rest = f"The total includes {plural(more, 'more row')}. " if more else ""
    since, until = (time.astimezone(zone) for time in (basis.since, basis.until) if time)
    # A page would take a bare date as `until` to include that day.
    period = {"since": since.isoformat(), "until": until.isoformat(), "time_zone": basis.time_zone}
    return Letter(
        f"Usage by {kind.lower()}, from {since:%F} until {until:%F}",
        [
            _period(since, until, basis.time_zone),
            *_gaps(gaps),
            Figures([kind, "Jobs", "Core hours", "GPU hours"], rows),
            Paragraph(f"{rest}The whole report is attached, as a page and as CSV."),
            PageLink(
                "The report on the server", pages.with_query("/report", by=report.by, **period)
            ),
        ],
    )
