"""The one verdict for a file: that of its worst-placed job, unless something puts it in doubt."""

from dataclasses import replace
from typing import NamedTuple

from condorscope.analysis.check.access_point import AccessPoint
from condorscope.analysis.check.answer import JobProspect
from condorscope.analysis.check.prospects import JudgedSet, judge_sets
from condorscope.analysis.check.reading import ReadSubmit
from condorscope.analysis.check.schedd_rules import transforms_changing
from condorscope.analysis.why.answer import Diagnosis, Verdict, WhyAnswer
from condorscope.analysis.why.explanation import JobExplainer
from condorscope.model.units.formatting import plural, short_list
from condorscope.sources.classad.clauses import references

_WORST_FIRST = (
    *(Verdict.NO_MATCH, Verdict.REFUSED, Verdict.UNKNOWN, Verdict.LIMIT),
    *(Verdict.BUSY, Verdict.WILL_START, Verdict.NOT_WAITING, Verdict.HELD),
)
_JUDGING_SECONDS = 10


class PoolVerdict(NamedTuple):
    """A file's diagnosis, and the prospect of each set of its jobs, the worst first."""

    diagnosis: Diagnosis
    prospects: list[JobProspect]
    at_once: int | None = None


def unknown(cause: str, reason: str, *suggestions: str) -> PoolVerdict:
    summary = f"Whether it would match is unknown: {reason}"
    return PoolVerdict(Diagnosis(Verdict.UNKNOWN, cause, summary, [], list(suggestions)), [])


def _report_objections(read: ReadSubmit, judged: list[JudgedSet], point: AccessPoint) -> None:
    """Adds what the schedd would say of the submit to the file's findings."""
    problems, notes, settings = read.findings.problems, read.findings.notes, point.settings or {}
    for each in judged:
        commands = {
            name.removeprefix("my.").replace("_", ""): at for name, at in each.jobs.places.items()
        }
        for rule in each.unmet:
            place = next(
                (commands[n] for n in rule.attributes if n in commands), each.jobs.queued_at
            )
            said = f"the submit requirement {rule.name} of {point.schedd.name}: {rule.reason}"
            if rule.is_warning:
                notes.add(place, "submit_requirement", f"It gets a warning from {said}", rule.name)
            elif transforms_changing(settings, rule.attributes):
                message = f"Unless a job transform changes that, it fails {said}"
                notes.add(place, "submit_requirement", message, rule.name)
            else:
                problems.add(place, "submit_requirement", f"It fails {said}", rule.name)
    most = settings.get("MAX_JOBS_PER_SUBMISSION", "")
    if read.largest_submit and most.isdecimal() and read.largest_submit[0] > int(most):
        jobs, place = read.largest_submit
        message = (
            f"It queues {plural(jobs, 'job')}, and {point.schedd.name} takes {int(most):,} in one "
            "submit. Add `max_idle = 1000`, which has the schedd queue them as it goes."
        )
        problems.add(place, "too_many_jobs", message)


def _for_a_file(answer: WhyAnswer) -> WhyAnswer:
    """Drops the advice that only a queued job can follow."""
    return replace(answer, suggestions=[s for s in answer.suggestions if "condor_qedit" not in s])


def _doubt(point: AccessPoint, worst: JudgedSet) -> PoolVerdict | None:
    """Says why the jobs that the schedd would queue may differ from those that were judged."""
    if point.settings is None:
        reason = f"{point.schedd.name} does not say which defaults and job transforms it has."
        return None if worst.prospect.never_runs else unknown("schedd_unread", reason)
    own = {r.name.lower() for r in references(worst.ad.get("requirements", ""))} & set(worst.ad)
    if names := transforms_changing(point.settings, point.matched_attributes | own):
        reason = f"the schedd's job transform {short_list(names, 3)} may change what it asks for."
        return unknown("job_transforms", reason)
    return None


def _at_once(read: ReadSubmit, judged: list[JudgedSet]) -> int | None:
    if read.is_dag or len(read.sets) > 1 or read.jobs is None:
        return None
    room, most = judged[0].prospect.room_now, judged[0].jobs.most_queued
    return None if room is None else min(room, read.jobs, most or read.jobs)


def judge_file(read: ReadSubmit, point: AccessPoint) -> PoolVerdict:
    """Judges a file's jobs against the pool, and adds the schedd's objections to its findings."""
    source, seconds = point.source, point.search_seconds
    arguments = read.sets, read.user, point.situation, point.settings or {}
    judged = source.workers.for_viewer(
        judge_sets, source.access, *arguments, _JUDGING_SECONDS, deadline=_JUDGING_SECONDS + seconds
    )
    judged.sort(key=lambda j: (not j.prospect.never_runs, _WORST_FIRST.index(j.prospect.verdict)))
    _report_objections(read, judged, point)
    worst, prospects = judged[0], [each.prospect for each in judged]
    if doubt := _doubt(point, worst):
        evidence = [f"As it is written: {worst.prospect.summary}"]
        return PoolVerdict(replace(doubt.diagnosis, evidence=evidence), [])
    reason = read.unmatched
    if len(judged) < len(read.sets):
        reason = f"only {len(judged):,} of its {len(read.sets):,} kinds of job were judged"
    elif len(read.sets) > 1 and not all(each.is_counted for each in read.sets) and read.jobs:
        reason = "its jobs differ, and only a sample of them was judged"
    if reason and not worst.prospect.never_runs:
        return unknown("partly_checked", f"{reason}.")._replace(prospects=prospects)
    explainer = JobExplainer(source, None, seconds)
    answer = _for_a_file(
        explainer.why_if_queued(
            worst.ad, point.snapshot, point.schedd, point.situation, point.facts
        )
    )
    if len(judged) > 1:
        answer = replace(answer, summary=f"For {worst.jobs.first}: {answer.summary}")
    if worst.jobs.ad.get("jobstatus") == "5":
        held = "It is submitted on hold, and this is what happens once it is released."
        answer = replace(answer, evidence=[held, *answer.evidence])
    return PoolVerdict(answer, prospects, _at_once(read, judged))
