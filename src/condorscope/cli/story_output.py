"""Prints one job's story."""

import shlex
from collections.abc import Iterable, Iterator

from condorscope.analysis.jobs.found import ON_A_MACHINE
from condorscope.analysis.jobs.output import JobReport, OutputTail
from condorscope.analysis.why.answer import WAITS_ITS_TURN
from condorscope.cli.curve_output import print_curve
from condorscope.cli.forecast_output import print_forecasts
from condorscope.cli.terminal import Colour, coloured, note, print_section, print_table, wrapped
from condorscope.model.ads.ad import text
from condorscope.model.jobs.attempts import Attempt
from condorscope.model.jobs.endings import exit_name, signal_name
from condorscope.model.units import formatting
from condorscope.sources.classad.to_texts import bound_ad

_WIDTH, _MOST_ATTEMPTS = 80, 10
_COLOURS: dict[str | None, Colour] = {
    "succeeded": "green",
    "failed": "red",
    "killed": "red",
    "held": "yellow",
}


def _paragraphs(texts: Iterable[str]) -> list[str]:
    """Wraps each text, but for those with a command or a line to copy."""
    return [
        line for text in texts for line in ([text] if "`" in text else wrapped(text, _WIDTH - 2))
    ]


def _facts(report: JobReport) -> Iterator[tuple[str, str]]:
    job, ad = report.job, bound_ad(report.ad)
    if job.command:
        yield "Command", " ".join([job.command, text(ad, "Arguments") or text(ad, "Args") or ""])
    if job.working_folder:
        yield "Folder", job.working_folder
    if job.dag_node:
        yield "DAG", f"node {job.dag_node} of {job.workflow} (job {job.dagman_cluster_id})"
    elif job.workflow:
        yield "Batch", job.workflow
    yield "Submitted", f"{formatting.date(job.submitted_at)}, by {job.owner or formatting.DASH}"
    if job.started_at:
        waited = formatting.duration(job.queue_wait_seconds)
        yield "Started", f"{formatting.date(job.started_at)}, after {waited} in the queue"
    if job.finished_at:
        yield "Ended", formatting.date(job.finished_at)
    if job.wasted_seconds:
        lost, wall = map(formatting.duration, (job.wasted_seconds, job.wall_seconds))
        yield "Lost", f"{lost} of its {wall} on machines"
    for sample in report.samples[-1:] if job.status == "running" else ():
        cores, memory = (
            formatting.amount(sample.cpu_cores, "cores"),
            formatting.size(sample.memory_bytes),
        )
        yield "Latest use", f"{cores} cores, {memory}, at {formatting.date(sample.time)}"


def _ending(attempt: Attempt) -> str:
    if attempt.exit_signal:
        return signal_name(attempt.exit_signal)
    return attempt.ending if attempt.exit_code is None else exit_name(attempt.exit_code)


def _print_attempts(report: JobReport) -> None:
    shown, rows = report.attempts[-_MOST_ATTEMPTS:], []
    for each in shown:
        end = each.ended_at or (report.as_of if each.ending == "running" else None)
        lasted = (end - each.started_at).total_seconds() if end and each.started_at else None
        rows.append(
            [
                *(str(each.number), formatting.date(each.started_at), formatting.duration(lasted)),
                *(each.machine or formatting.DASH, _ending(each)),
            ]
        )
    print()
    print_table(["Attempt", "Started", "Lasted", "Machine", "Ending"], rows, (0, 2))
    remarks = [f"Attempt {each.number}: {each.reason}" for each in shown[-3:] if each.reason]
    if earlier := len(report.attempts) - len(shown):
        remarks.append(f"--json also lists the {earlier:,} before these.")
    if report.unrecorded_attempts:
        others = formatting.plural(report.unrecorded_attempts, "other attempt")
        remarks.append(f"It had {others}, of which the schedd keeps no record.")
    for line in _paragraphs(remarks):
        print(coloured(line, "dim"))


def _print_resources(report: JobReport) -> None:
    rows = (
        [
            formatting.resource(fit.resource),
            formatting.amount(fit.requested, fit.resource),
            formatting.amount(fit.used, fit.resource),
            fit.line or "",
        ]
        for fit in report.resources
    )
    has_better = any(fit.line for fit in report.resources)
    used = "Used so far" if report.job.status in ON_A_MACHINE else "Used"
    print()
    print_table(["Resource", "Requested", used, "Better" * has_better], rows, (1, 2))


def _print_output(kind: str, tail: OutputTail | None) -> None:
    if tail is None:
        return
    if not tail.lines:
        print_section(kind.capitalize(), _paragraphs([tail.refusal or "It is empty."]))
        return
    where = "so far, from its machine" if tail.is_fetched else f"in {tail.path}"
    lines = [line.expandtabs() for line in tail.lines]
    print_section(f"The end of its {kind}, {where}", lines)
    if tail.caution:
        print(coloured(tail.caution, "yellow"))


def _next_step(report: JobReport) -> list[str] | None:
    job = report.job
    if job.role == "dagman":
        return ["dag", str(job.cluster_id)]
    if report.why and not report.why.suggestions:
        return ["why", str(job.job_id)]
    is_one_of_many = job.dag_node or (job.cluster_size or 1) > 1
    return (
        ["status", str(job.cluster_id)]
        if job.outcome in ("failed", "killed") and is_one_of_many
        else None
    )


def print_story(report: JobReport, schedd: str | None, has_server: bool = True) -> None:
    """Prints the report. `schedd` is the one that the user named, for the command to run next."""
    job, why = report.job, report.why
    is_lost = why and why.cause == "machine_missing"
    headline = (
        f"Job {job.job_id} on {job.schedd}: {why.summary if why and is_lost else report.summary}"
    )
    for line in wrapped(headline, _WIDTH):
        print(coloured(line, _COLOURS.get(job.outcome or job.status, "bold")))
    if why:
        print_section("Why", _paragraphs([] if is_lost else [why.summary]))
        print_section("What to do", _paragraphs(why.suggestions))
    findings = (f"{each.text} {each.advice}" for each in report.findings)
    print_section("Warning", [line for each in findings for line in wrapped(each, _WIDTH - 2)])
    is_moving = why.verdict in WAITS_ITS_TURN if why else job.status == "running"
    print_forecasts(report.forecasts, is_moving and not has_server)
    print()
    for title, value in _facts(report):
        first, *rest = wrapped(value, _WIDTH - 12, most=3) or [""]
        print(f"{title:<11} {first}", *(" " * 12 + line for line in rest), sep="\n")
    print_curve(report)
    if report.attempts:
        _print_attempts(report)
    if report.resources:
        _print_resources(report)
    _print_output("stdout", report.stdout)
    _print_output("stderr", report.stderr)
    if report.hidden:
        note(f"This is a job of {job.owner}, so its command, files and reasons are left out.")
    elif step := _next_step(report):
        words = ["condorscope", *step, *(["--schedd", schedd] if schedd else [])]
        print("\nNext:", coloured(shlex.join(words), "bold"))
