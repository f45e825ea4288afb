"""Words what users are told: the news of their work, and advice on their waste."""

from collections.abc import Iterator, Sequence

from condorscope.analysis.failures.hold_causes import hold_fix
from condorscope.analysis.jobs.waste_units import UNITS
from condorscope.analysis.status.answer import Batch
from condorscope.analysis.workflows.keys import title_of
from condorscope.model import pages
from condorscope.model.units.formatting import amount, date, percent, plural, short_list, span
from condorscope.problems.notices.letter import (
    CodeLines,
    Heading,
    Letter,
    LetterBlock,
    PageLink,
    Paragraph,
)
from condorscope.problems.notices.message import Tone
from condorscope.problems.notices.text import one_line
from condorscope.problems.users.advice import WasteAdvice
from condorscope.problems.users.holds import HeldJobs
from condorscope.problems.users.news import News

_MOST_OF_A_KIND = 5
_ENDINGS = {"done": "succeeded", "failed": "failed", "removed": "was removed"}
_COUNTS = {
    "done": "succeeded",
    "failed": "failed",
    "removed": "removed",
    "futile": "never ran since one before them failed",
    "held": "held",
    "idle": "idle",
    "pending": "not started",
    "unknown": "with no record of how they ended",
}


def _ending(batch: Batch) -> str:
    return f"{one_line(batch.name, 80)} {_ENDINGS.get(batch.state, 'has left the queue')}"


def _why(job_id: object, schedd: str) -> str:
    return f"`condorscope why {job_id} --schedd {schedd}`"


def _batch(batch: Batch, heading: str) -> Iterator[LetterBlock]:
    yield Heading(heading)
    counts = ", ".join(f"{n:,} {words}" for k, words in _COUNTS.items() if (n := getattr(batch, k)))
    of = f"Of {plural(batch.total, 'node' if batch.is_dag else 'job')}: " if batch.total else ""
    if counts:
        yield Paragraph(f"{of}{counts}.")
    if batch.submitted_at:
        took = batch.finished_at and span((batch.finished_at - batch.submitted_at).total_seconds())
        ended = f", and ended {took} later" if took else ""
        yield Paragraph(f"It was submitted on {batch.schedd} at {date(batch.submitted_at)}{ended}.")
    for trouble in batch.troubles:
        yield Paragraph(f"{str(trouble)[0].upper()}{str(trouble)[1:]}.")
    example = next((t.job_id for t in batch.troubles if t.job_id), batch.cluster_id)
    if not batch.is_over:
        if batch.state != "stuck":
            yield Paragraph("No machine will take its idle jobs.")
        yield Paragraph(f"{_why(example, batch.schedd)} gives the cause and the fix.")
    elif batch.state == "failed" and batch.is_dag:
        yield Paragraph("Once that is mended, submit it again: it goes on from its rescue file.")
    elif batch.state == "failed":
        job = f"`condorscope job {example} --schedd {batch.schedd}`"
        yield Paragraph(f"{job} tells what happened to one of them.")
    if batch.workflow_id.startswith("run:"):
        yield PageLink("Your workflows", pages.with_query("/workflows", owner=batch.owner))
    else:
        yield PageLink("Its page", pages.workflow(batch.workflow_id, batch.schedd))


def _held(groups: Sequence[HeldJobs]) -> Iterator[LetterBlock]:
    """Words the jobs that are held for one cause."""
    first, jobs = groups[0], sum(group.jobs for group in groups)
    example, known = first.example, max(group.known_bytes for group in groups)
    names = [one_line(title_of(group.workflow_id, group.example), 80) for group in groups]
    yield Heading(f"{plural(jobs, 'job')} held in {short_list(names, 3)}")
    yield Paragraph(first.cause if jobs > 1 else first.cause.replace("Each was", "It was", 1))
    if said := example["hold_message"]:
        yield Paragraph(f"HTCondor says of {example['job_id']}: {one_line(said)}")
    yield Paragraph(f"The fix: {hold_fix(example['hold_reason'], said, known)}")
    yield Paragraph(f"{_why(example['job_id'], first.schedd)} gives the commands to release it.")
    yield PageLink("The held jobs", pages.jobs(owner=first.owner, status="held"))


def _by_cause(held: Sequence[HeldJobs]) -> list[list[HeldJobs]]:
    causes: dict[str, list[HeldJobs]] = {}
    for group in sorted(held, key=lambda group: -group.jobs):
        causes.setdefault(group.cause, []).append(group)
    return sorted(causes.values(), key=lambda groups: -sum(group.jobs for group in groups))


def _title(news: News) -> str:
    held, bad = sum(group.jobs for group in news.held), [b for b in news.ended if b.state != "done"]
    parts = [f"{plural(held, 'job')} {'is' if held == 1 else 'are'} held"] if held else []
    if len(news.stuck) == 1:
        parts.append(f"{one_line(news.stuck[0].name, 80)} is stuck")
    elif news.stuck:
        parts.append(f"{len(news.stuck):,} workflows are stuck")
    if len(news.ended) == 1:
        parts.append(_ending(news.ended[0]))
    elif news.ended:
        outcome = f"ended, {len(bad):,} without success" if bad else "succeeded"
        parts.append(f"{len(news.ended):,} workflows {outcome}")
    return "; ".join(parts)


def news_letter(news: News, stop_path: str) -> Letter:
    """One message for all the news. It describes a few of each kind, and counts the rest."""
    blocks: list[LetterBlock] = []
    causes, ended = _by_cause(news.held), sorted(news.ended, key=lambda b: b.state == "done")
    for groups in causes[:_MOST_OF_A_KIND]:
        blocks += _held(groups)
    for batch in news.stuck[:_MOST_OF_A_KIND]:
        blocks += _batch(batch, f"{one_line(batch.name, 80)} is stuck")
    for batch in ended[:_MOST_OF_A_KIND]:
        blocks += _batch(batch, _ending(batch))
    rest = {
        "Jobs held for other causes": sum(g.jobs for c in causes[_MOST_OF_A_KIND:] for g in c),
        "More workflows that are stuck": len(news.stuck[_MOST_OF_A_KIND:]),
        "More workflows that ended": len(ended[_MOST_OF_A_KIND:]),
    }
    if any(rest.values()):
        blocks.append(Heading("Not described above"))
        blocks += (Paragraph(f"{what}: {number:,}.") for what, number in rest.items() if number)
        blocks.append(PageLink("Your workflows", "/workflows"))
    if len(causes) + len(news.stuck) + len(ended) == 1 and not causes:
        # The title says the same.
        del blocks[0]
    tone: Tone = "warning" if news.held or news.stuck else "success"
    tone = "warning" if any(batch.state != "done" for batch in ended) else tone
    tone = "failure" if any(batch.state == "failed" for batch in ended) else tone
    return Letter(_title(news), blocks, tone, PageLink("Stop these messages", stop_path))


def _advice(advice: WasteAdvice) -> Iterator[LetterBlock]:
    unit, user = UNITS[advice.resource], advice.figures
    asked, used = (amount(it, advice.resource) for it in (user.largest_request, user.largest_use))
    yield Heading(f"Idle {unit.noun}")
    yield Paragraph(
        f"In {plural(user.measured_jobs, 'job')}, {'at least ' * advice.is_partial}"
        f"{unit.write(user.wasted)} {unit.name} stood idle, which is {percent(user.wasted_share)} "
        f"of what they were given. The largest request was {asked}, and the largest use {used}."
    )
    for change in advice.changes:
        yield Paragraph(f"For {change.work}, write in the submit file:")
        yield CodeLines(change.lines)
        yield Paragraph(change.reason)
        yield PageLink("The figures", change.link)


def advice_letter(owner: str, advice: Sequence[WasteAdvice], stop_path: str) -> Letter:
    nouns = " and ".join(UNITS[each.resource].noun for each in advice)
    opening = Paragraph(
        f"In the last seven days, the jobs of {owner} held {nouns} that they did not use. "
        "A smaller request fits on more machines, and leaves room for more jobs."
    )
    blocks = [opening, *(block for each in advice for block in _advice(each))]
    stop = PageLink("Send me no more advice", stop_path)
    return Letter(f"Your jobs ask for more {nouns} than they use", blocks, stop=stop)
